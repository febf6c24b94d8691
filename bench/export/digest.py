"""Prints what DuckDB finds in each folder given: its records, and a digest of every cell."""

import json
import sys
from pathlib import Path

import duckdb

CELLS = 'key, value, topic, "partition", "offset", epoch_us("timestamp"), timestampType'

db = duckdb.connect(config={"autoinstall_known_extensions": False})
for folder in map(Path, sys.argv[1:]):
    rows = db.read_parquet(f"{folder}/**/*.parquet")
    places = rows.select('"partition", "offset"')
    if (folder / "_karrow/rejected").exists():
        places = places.union(db.read_json(f"{folder}/_karrow/rejected/*.jsonl").select('"partition", "offset"'))
    [(count, digest)] = rows.aggregate(f"count(*), sum(hash({CELLS}))").fetchall()
    [(records, distinct)] = places.aggregate('count(*), count(DISTINCT ("partition", "offset"))').fetchall()
    print(json.dumps({"rows": count, "digest": str(digest), "records": records, "distinct": distinct}))
