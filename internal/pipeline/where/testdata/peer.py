"""Prints the rows of an Arrow stream that DuckDB selects for each condition, or its error."""

import json
import sys
from pathlib import Path

import duckdb
import pyarrow as pa

rows, conditions, zone = sys.argv[1:]
db = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
db.register("stream", pa.ipc.open_stream(Path(rows).read_bytes()).read_all())
db.execute("SET TimeZone = ?", [zone])
db.execute("CREATE TABLE data AS FROM stream")
db.execute("PRAGMA disable_optimizer")
answers: list[dict[str, object]] = []
for condition in json.loads(Path(conditions).read_text()):
    try:
        answers.append({"rows": [row for (row,) in db.execute(f"SELECT id FROM data WHERE {condition}").fetchall()]})
    except duckdb.Error as error:
        answers.append({"error": str(error)})
json.dump(answers, sys.stdout)
