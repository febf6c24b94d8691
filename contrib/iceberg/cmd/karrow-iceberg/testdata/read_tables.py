"""Reads tables with four readers, and prints what each finds: by question, by reader, the rows as text."""

import datetime
import decimal
import json
import site
import sys
from collections.abc import Iterable
from pathlib import Path

import duckdb
import polars as pl
from pyiceberg.catalog import load_catalog
from pyspark.sql import Row, SparkSession


def plain(value: object) -> object:
    if isinstance(value, Row):
        value = value.asDict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in sorted(value.items())}
    if isinstance(value, list) and value and isinstance(value[0], tuple) and not isinstance(value[0], Row):
        return plain(dict(value))
    if isinstance(value, list) and value and isinstance(value[0], dict) and set(value[0]) == {"key", "value"}:
        return plain({entry["key"]: entry["value"] for entry in value})
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, datetime.datetime):
        return (value.astimezone(datetime.UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat()
    if isinstance(value, bytes | bytearray):
        return value.hex()
    return str(value) if isinstance(value, decimal.Decimal | datetime.date) else value


def spelt(rows: Iterable[Iterable[object]]) -> list[str]:
    return sorted(json.dumps(plain(list(row)), separators=(",", ":"), ensure_ascii=False) for row in rows)


def start_duckdb() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ("httpfs", "avro", "iceberg"):
        db.load_extension(str(next(Path(site.getsitepackages()[0]).glob(f"**/{name}.duckdb_extension"))))
    return db


def start_spark(jars: str) -> SparkSession:
    builder = SparkSession.builder.master("local[1]").config("spark.jars", jars).config("spark.ui.enabled", "false")
    builder.config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    return builder.config("spark.driver.host", "127.0.0.1").config("spark.sql.session.timeZone", "UTC").getOrCreate()


def answer(db: duckdb.DuckDBPyConnection, spark: SparkSession, question: dict) -> dict[str, object]:
    table = load_catalog("default", uri=question["catalog"]).load_table(question["table"])
    columns, where = question["columns"], question["where"] or "true"
    scan = table.scan(row_filter=where, selected_fields=tuple(columns)).to_arrow().select(columns)
    listed = ", ".join(f'"{name}"' for name in columns)
    return {
        "pyiceberg": spelt(row.values() for row in scan.to_pylist()),
        "polars": spelt(pl.scan_iceberg(table).filter(pl.sql_expr(where)).select(columns).collect().rows()),
        "duckdb": spelt(
            db.sql(f"SELECT {listed} FROM iceberg_scan('{table.metadata_location}') WHERE {where}").fetchall()
        ),
        "spark": spelt(
            spark.read.format("iceberg").load(table.metadata_location).where(where).select(*columns).collect()
        ),
    }


database, session = start_duckdb(), start_spark(sys.argv[1])
answers = [answer(database, session, question) for question in json.load(sys.stdin)]
session.stop()
Path(sys.argv[2]).write_text(json.dumps(answers))
