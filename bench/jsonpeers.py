"""Decodes a file of JSON lines into Arrow, on one thread, for each request on stdin."""

import json
import sys
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.json as pa_json

# The benchmark checks that this is its own eventSchema.
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "at": pa.timestamp("us", "UTC"),
        "kind": pa.string(),
        "user": pa.struct({"id": pa.int64(), "name": pa.string(), "country": pa.string()}),
        "session": pa.string(),
        "url": pa.string(),
        "amount": pa.float64(),
        "quantity": pa.int32(),
        "paid": pa.bool_(),
        "tags": pa.list_(pa.string()),
    }
)
BATCH_ROWS = 8192


def main(path: str) -> None:
    pa.set_cpu_count(1)
    lines = pa.py_buffer(Path(path).read_bytes())
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")  # it would be printed among the answers
    empty = database.from_arrow(SCHEMA.empty_table())
    columns = {name: str(kind) for name, kind in zip(empty.columns, empty.types, strict=True)}
    columns["at"] = "TIMESTAMP"  # the same instants, without the cost of a time zone

    def read_duckdb() -> pa.RecordBatchReader:
        return database.read_json(path, format="newline_delimited", columns=columns).to_arrow_reader(BATCH_ROWS)

    def read_pyarrow() -> pa.RecordBatchReader:
        return pa_json.open_json(
            pa.BufferReader(lines),
            pa_json.ReadOptions(use_threads=False),
            pa_json.ParseOptions(explicit_schema=SCHEMA, unexpected_field_behavior="ignore"),
        )

    for line in sys.stdin:
        request = json.loads(line)
        read = {"DuckDB": read_duckdb, "pyarrow": read_pyarrow}[request["Peer"]]
        if request["Output"]:
            with pa.ipc.new_stream(request["Output"], SCHEMA) as output:
                output.write_table(read().read_all().cast(SCHEMA))
        start = time.process_time_ns()
        rows = sum(batch.num_rows for batch in read())
        print(json.dumps({"Rows": rows, "CPU": time.process_time_ns() - start}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
