"""Writes a JSON topic to one typed Parquet file with confluent-kafka and pyarrow, and prints what that cost."""

import json
import resource
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.json as pa_json
import pyarrow.parquet as pq
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

VALUE = pa.schema({"id": pa.int64(), "user": pa.int64(), "kind": pa.string(), "cents": pa.int64(), "note": pa.string()})
PARSE = pa_json.ParseOptions(explicit_schema=VALUE, unexpected_field_behavior="ignore")
READ = pa_json.ReadOptions(use_threads=False, block_size=8 << 20)
BATCH_ROWS, GROUP_ROWS = 4096, 128 << 10


def convert(messages: list[Message], topic: str) -> pa.Table:
    lines = b"\n".join(filter(None, map(Message.value, messages)))
    return pa.table(
        {
            "key": pa.array(list(map(Message.key, messages)), pa.binary()),
            "value": pa_json.read_json(pa.py_buffer(lines), READ, PARSE).to_struct_array(),
            "topic": pa.repeat(topic, len(messages)),
            "partition": pa.array(list(map(Message.partition, messages)), pa.int32()),
            "offset": pa.array(list(map(Message.offset, messages)), pa.int64()),
            "timestamp": pa.array([m.timestamp()[1] for m in messages], pa.timestamp("ms", "UTC")),
            "timestampType": pa.repeat(pa.scalar(0, pa.int32()), len(messages)),
        }
    )


def export(brokers: str, topic: str, folder: Path) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": "unused",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "fetch.queue.backoff.ms": 10,  # the default leaves it idle for a second at a time
        }
    )
    partitions = [
        TopicPartition(topic, p, OFFSET_BEGINNING) for p in consumer.list_topics(topic).topics[topic].partitions
    ]
    left = sum(end - start for start, end in map(consumer.get_watermark_offsets, partitions))
    consumer.assign(partitions)
    writer, group = None, []
    while left > 0:
        messages = consumer.consume(min(left, BATCH_ROWS))
        left -= len(messages)
        group.append(convert(messages, topic))
        if left == 0 or len(group) * BATCH_ROWS >= GROUP_ROWS:
            # Dictionaries of the other columns would be built only to be abandoned.
            repeating = ["topic", "partition", "timestampType", "value.kind"]
            writer = writer or pq.ParquetWriter(folder / "part.parquet", group[0].schema, use_dictionary=repeating)
            writer.write_table(pa.concat_tables(group))
            group = []
    if writer:
        writer.close()
    consumer.close()


def main(brokers: str, topic: str, folder: str) -> None:
    Path(folder).mkdir()
    cpu, wall = time.process_time_ns(), time.monotonic_ns()
    export(brokers, topic, Path(folder))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"cpu": time.process_time_ns() - cpu, "wall": time.monotonic_ns() - wall, "peakRss": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
