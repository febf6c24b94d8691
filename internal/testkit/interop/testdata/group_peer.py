"""A librdkafka member of a group, which joins or leaves at each line of input.

Arguments: brokers, group, topic, protocol.
"""

import select
import sys

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

brokers, group, topic, protocol = sys.argv[1:]
classic = {"partition.assignment.strategy": "cooperative-sticky", "heartbeat.interval.ms": 100}
orders = sys.stdin.buffer.raw


def assigned(_consumer: Consumer, partitions: list[TopicPartition]) -> None:
    print("assigned", len(partitions), flush=True)


def revoked(consumer: Consumer, partitions: list[TopicPartition]) -> None:
    try:
        consumer.commit(asynchronous=False)
    except KafkaException as failure:
        if failure.args[0].code() != KafkaError._NO_OFFSET:
            raise
    print("revoked", len(partitions), flush=True)


while orders.readline():
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": group,
            "group.protocol": protocol,
            **(classic if protocol == "classic" else {}),
            "fetch.wait.max.ms": 50,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
        }
    )
    consumer.subscribe([topic], on_assign=assigned, on_revoke=revoked)
    while not select.select([orders], [], [], 0)[0]:
        if (message := consumer.poll(0.02)) is not None:
            if message.error():
                raise KafkaException(message.error())
            print("record", message.partition(), message.offset(), flush=True)
    orders.readline()
    consumer.close()
