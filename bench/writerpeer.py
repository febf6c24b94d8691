"""Writes the batches of an Arrow stream as Parquet with pyarrow, on one thread, and prints what that cost.

Given a Parquet file too, it first checks that pyarrow reads the same cells from that.
"""

import json
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq


def write(table: pa.Table) -> int:
    sink = pa.MockOutputStream()  # only counts
    pq.write_table(table, sink, compression="snappy")
    return int(sink.size())


def main(stream: str, *to_check: str) -> None:
    pa.set_cpu_count(1)
    table = pa.ipc.open_stream(pa.OSFile(stream)).read_all()
    for path in to_check:
        if not pq.read_table(path, page_checksum_verification=True).cast(table.schema).equals(table):
            sys.exit("pyarrow reads other cells than were written")
    write(table)  # warms the allocator
    start = time.process_time_ns()
    size = write(table)
    print(json.dumps({"CPU": time.process_time_ns() - start, "Bytes": size}))


if __name__ == "__main__":
    main(*sys.argv[1:])
