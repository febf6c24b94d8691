"""Reads an export with three readers, as docs/export.md says to, and writes what each finds."""

import datetime
import json
import sys
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
from pyspark.sql import SparkSession

TEN = datetime.datetime(2024, 3, 1, 10, tzinfo=datetime.UTC)
# Each is a chance for statistics to hide a row.
FILTERS = {
    "empty name": ("value.name = ''", ds.field("value", "name") == ""),
    "name after z": ("value.name > 'z'", ds.field("value", "name") > "z"),
    "x above 100": ("value.x > 100", ds.field("value", "x") > 100),
    "stamped 10:00": ("t.timestamp = '2024-03-01 10:00:00+00:00'", ds.field("timestamp") == TEN),
}


def by_sql(query: Callable[[str], list]) -> dict:
    rows = query("SELECT t.offset, topic, CAST(date AS STRING), CAST(hour AS INT), value.name, value.tags FROM t")
    found = {name: [row[0] for row in query(f"SELECT t.offset FROM t WHERE {f[0]}")] for name, f in FILTERS.items()}
    return {"rows": sorted(map(list, rows)), **found}


def with_duckdb(lake: str) -> dict:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute(f"CREATE VIEW t AS FROM read_parquet('{lake}/**/*.parquet', union_by_name = true)")
    return by_sql(lambda sql: db.sql(sql).fetchall())


def with_spark(lake: str) -> dict:
    builder = SparkSession.builder.master("local[1]")
    builder.config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    spark = builder.config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1").getOrCreate()
    spark.read.option("mergeSchema", True).parquet(lake).createTempView("t")
    found = by_sql(lambda sql: spark.sql(sql).collect())
    spark.stop()
    return found


def with_pyarrow(lake: str) -> dict:
    first = ds.dataset(lake, partitioning="hive")
    schemas = [first.schema, *(fragment.physical_schema for fragment in first.get_fragments())]
    table = ds.dataset(lake, partitioning="hive", schema=pa.unify_schemas(schemas, promote_options="permissive"))
    rows = table.to_table().flatten().select(["offset", "topic", "date", "hour", "value.name", "value.tags"])
    found = {name: table.to_table(filter=f[1])["offset"].to_pylist() for name, f in FILTERS.items()}
    return {"rows": sorted(list(row.values()) for row in rows.to_pylist()), **found}


lake = sys.argv[1]
answers = {"duckdb": with_duckdb(lake), "pyarrow": with_pyarrow(lake), "spark": with_spark(lake)}
Path(sys.argv[2]).write_text(json.dumps(answers))
