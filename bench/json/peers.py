"""Decodes a file of JSON lines into Arrow, on one thread, for each request on stdin.

Its folder holds records.jsonl, schema.arrows and ondemand.so.
"""

import ctypes
import io
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import arro3.core
import arro3.io
import duckdb
import pyarrow as pa
import pyarrow.json as pa_json

BATCH_ROWS = 8192
BATCH_BYTES = 1 << 20
# In the order of Kind in ondemand.cpp.
KINDS = ["int64", "int32", "double", "bool", "string", "timestamp", "list", "struct"]
SIMDJSON_PADDING = 64


class Column:
    """A column of ondemand.cpp."""

    def __init__(self, library: ctypes.CDLL, field: pa.Field, parent: int | None = None) -> None:
        self.library, self.type = library, field.type
        kind = next(i for i, name in enumerate(KINDS) if str(field.type).startswith(name))
        self.address: int = library.add_column(ctypes.c_void_p(parent), kind, field.name.encode())
        self.children = [Column(library, field.type.field(i), self.address) for i in range(field.type.num_fields)]

    def buffer(self, index: int) -> bytes:
        size = ctypes.c_size_t()
        start = self.library.buffer(ctypes.c_void_p(self.address), index, ctypes.byref(size))
        return ctypes.string_at(start, size.value)

    def array(self, rows: int) -> pa.Array:
        def bits(flags: bytes) -> pa.Buffer:
            return pa.Array.from_buffers(pa.uint8(), rows, [None, pa.py_buffer(flags)]).cast(pa.bool_()).buffers()[1]

        values = self.buffer(1)
        buffers = [
            bits(self.buffer(0).ljust(rows, b"\1")),
            bits(values) if pa.types.is_boolean(self.type) else pa.py_buffer(values),
            pa.py_buffer(self.buffer(2)),
        ]
        child_rows = int.from_bytes(values[-4:], sys.byteorder) if pa.types.is_list(self.type) else rows
        children = [child.array(child_rows) for child in self.children]
        return pa.Array.from_buffers(self.type, rows, buffers[: self.type.num_buffers], children=children or None)


class Simdjson:
    """Fills its own buffers. Only the check of its output makes Arrow arrays of them."""

    def __init__(self, path: Path, schema: pa.Schema, lines: bytes) -> None:
        self.library = ctypes.CDLL(str(path))
        self.library.add_column.restype = self.library.buffer.restype = ctypes.c_void_p
        self.library.decode.restype = ctypes.c_long
        self.library.decode.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_bool]
        self.root = Column(self.library, pa.field("", pa.struct(schema)))
        self.are_events = "session" in schema.names
        source = io.BytesIO(lines)
        batches = iter(lambda: b"".join(source.readlines(BATCH_BYTES)), b"")
        self.padded = [batch + bytes(SIMDJSON_PADDING) for batch in batches]

    def row_counts(self) -> Iterator[int]:
        for batch in self.padded:
            rows = self.library.decode(self.root.address, batch, len(batch) - SIMDJSON_PADDING, self.are_events)
            if rows < 0:
                raise ValueError("simdjson refused a record")
            yield rows

    def batches(self) -> Iterator[pa.RecordBatch]:
        return (pa.RecordBatch.from_struct_array(self.root.array(rows)) for rows in self.row_counts())


def main(folder: Path) -> None:
    pa.set_cpu_count(1)
    path = str(folder / "records.jsonl")
    lines = Path(path).read_bytes()
    schema = pa.ipc.open_stream(folder / "schema.arrows").schema
    simdjson = Simdjson(folder / "ondemand.so", schema, lines)
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")  # it would be printed among the answers
    empty = database.from_arrow(schema.empty_table())
    # The same instants, without the cost of a time zone.
    kinds = [str(kind).removesuffix(" WITH TIME ZONE") for kind in empty.types]
    columns = dict(zip(empty.columns, kinds, strict=True))

    def read_duckdb() -> pa.RecordBatchReader:
        return database.read_json(path, format="newline_delimited", columns=columns).to_arrow_reader(BATCH_ROWS)

    def read_pyarrow() -> pa.RecordBatchReader:
        return pa_json.open_json(
            pa.BufferReader(lines),
            pa_json.ReadOptions(use_threads=False),
            pa_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )

    def read_arrow_rs() -> Iterator[arro3.core.RecordBatch]:
        return iter(arro3.io.read_json(path, schema, batch_size=1024))

    readers = {"DuckDB": read_duckdb, "pyarrow": read_pyarrow, "arrow-rs": read_arrow_rs, "simdjson": simdjson.batches}
    for line in sys.stdin:
        request = json.loads(line)
        peer = request["Peer"]
        read = readers[peer]
        if request["Output"]:
            with pa.ipc.new_stream(request["Output"], schema) as output:
                for batch in read():
                    output.write_batch(pa.record_batch(batch).cast(schema))
        start = time.process_time_ns()
        rows = sum(simdjson.row_counts() if peer == "simdjson" else (batch.num_rows for batch in read()))
        print(json.dumps({"Rows": rows, "CPU": time.process_time_ns() - start}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
