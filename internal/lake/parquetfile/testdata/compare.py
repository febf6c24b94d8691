"""Checks each Parquet file in a folder against the Arrow stream of the same name."""

import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def check_statistics(file: pq.ParquetFile) -> None:
    for group in range(file.num_row_groups):
        rows, metadata = file.read_row_group(group), file.metadata.row_group(group)
        for chunk in map(metadata.column, range(metadata.num_columns)):
            if chunk.path_in_schema not in rows.column_names or chunk.statistics is None:
                continue
            values = rows[chunk.path_in_schema]
            assert chunk.statistics.null_count == values.null_count, chunk
            if chunk.statistics.has_min_max and not pa.types.is_temporal(values.type):
                assert pc.min_max(values).as_py() == {"min": chunk.statistics.min, "max": chunk.statistics.max}, chunk


def check_duckdb(path: Path, want: pa.Table) -> None:
    lacking = ("decimal256", "null", "timestamp[ns")  # DuckDB has no such types
    columns = ", ".join(f.name for f in want.schema if not any(name in str(f.type) for name in lacking))
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.register("want", want.select(columns.split(", ")))
    got = db.sql(f"SELECT {columns} FROM read_parquet(?)", params=[str(path)]).to_arrow_table()
    assert got.equals(db.sql("FROM want").to_arrow_table().cast(got.schema)), path


paths = sorted(Path(sys.argv[1]).glob("*.parquet"))
for path in paths:
    file = pq.ParquetFile(path, page_checksum_verification=True)
    got = file.read()
    got.validate(full=True)
    want = pa.ipc.open_stream(path.with_suffix(".arrows").read_bytes()).read_all().cast(got.schema)
    assert got.equals(want), (path, got.schema)
    check_statistics(file)
    check_duckdb(path, want)
print(len(paths), "files agree")
