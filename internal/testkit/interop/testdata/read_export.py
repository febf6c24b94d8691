"""Reads two exports with several readers, as docs/export.md says to, and writes what each finds."""

import datetime
import json
import sys
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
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


def start_spark() -> SparkSession:
    builder = SparkSession.builder.master("local[1]")
    builder.config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    return builder.config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1").getOrCreate()


def with_spark(spark: SparkSession, lake: str) -> dict:
    spark.read.option("mergeSchema", True).parquet(lake).createTempView("t")
    return by_sql(lambda sql: spark.sql(sql).collect())


def unified(lake: str) -> ds.Dataset:
    first = ds.dataset(lake, partitioning="hive")
    schemas = [first.schema, *(fragment.physical_schema for fragment in first.get_fragments())]
    return ds.dataset(lake, partitioning="hive", schema=pa.unify_schemas(schemas, promote_options="permissive"))


def with_pyarrow(lake: str) -> dict:
    table = unified(lake)
    rows = table.to_table().flatten().select(["offset", "topic", "date", "hour", "value.name", "value.tags"])
    found = {name: table.to_table(filter=f[1])["offset"].to_pylist() for name, f in FILTERS.items()}
    return {"rows": sorted(list(row.values()) for row in rows.to_pylist()), **found}


def widened(spark: SparkSession, lake: str) -> dict:
    """Gives each reader's rows of a lake whose numbers have widened, and what the files tell of themselves."""
    files = sorted(map(str, Path(lake).glob("*/*.parquet")))
    glob, columns = f"{lake}/**/*.parquet", ["shop", "price", "big"]
    by_commit = [[name for name in files if f"part-{commit:010}" in name] for commit in (1, 2)]
    old, new = (spark.read.option("basePath", lake).parquet(*names) for names in by_commit)
    frames = [pl.scan_parquet(name, hive_partitioning=True, hive_schema={"shop": pl.String}) for name in files]
    found: dict[str, list] = {
        "duckdb": duckdb.sql(f"SELECT shop, price, big FROM read_parquet('{glob}', union_by_name = true)").fetchall(),
        "pyarrow": [list(row.values()) for row in unified(lake).to_table(columns=columns).to_pylist()],
        "polars": pl.concat(frames, how="diagonal_relaxed").select(columns).collect().rows(),
        "spark": old.unionByName(new, allowMissingColumns=True).select(*columns).collect(),
    }
    footer = pq.ParquetFile(files[0])
    chunk = footer.metadata.row_group(0).column(0)
    return {
        **{reader: sorted([shop, price, str(big)] for shop, price, big in rows) for reader, rows in found.items()},
        "page index": chunk.has_column_index and chunk.has_offset_index,
        "field IDs": all(b"PARQUET:field_id" in field.metadata for field in footer.schema_arrow),
        "type of mixed": duckdb.sql(f"SELECT typeof(mixed) FROM '{files[0]}'").fetchall()[0][0],
    }


lake, session = sys.argv[1], start_spark()
answers: dict[str, object] = {
    "duckdb": with_duckdb(lake),
    "pyarrow": with_pyarrow(lake),
    "spark": with_spark(session, lake),
}
answers["polars"] = pl.scan_parquet(f"{lake}/**/*.parquet", extra_columns="ignore").collect()["offset"].to_list()
answers["widened"] = widened(session, sys.argv[2])
session.stop()
Path(sys.argv[3]).write_text(json.dumps(answers))
