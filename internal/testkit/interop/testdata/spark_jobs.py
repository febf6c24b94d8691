"""Run Kafka jobs on a local Spark and write down what each one read.

Usage: spark_jobs.py JOBS.json OUTCOMES.json JAR...

The Go types sparkJob and sparkOutcome describe the two files.
"""

import base64
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

Json = dict[str, Any]


def start_spark(jars: list[str], scratch: Path) -> SparkSession:
    os.environ.pop("SPARK_HOME", None)  # the pinned Spark, not one installed on this machine
    settings: Json = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "768m",
        "spark.driver.extraClassPath": ":".join(jars),
        # Short runs are quicker without the optimizing compiler and generated code.
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir={scratch}",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def encode(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


def collect(frame: DataFrame) -> list[Json]:
    """Give every column of every row, and the task that read it."""
    frame = frame.withColumns({"timestamp": sql.unix_micros("timestamp"), "task": sql.spark_partition_id()})
    rows = [row.asDict(recursive=True) for row in frame.collect()]
    for row in rows:
        row["key"], row["value"] = encode(row["key"]), encode(row["value"])
        for header in row.get("headers") or []:
            header["value"] = encode(header["value"])
    return rows


def stream(spark: SparkSession, job: Json, batches: list[list[Json]]) -> None:
    frames = []
    if job["besideRateSource"]:
        ticks = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 1).load()
        frames.append(ticks.select("timestamp").where("value < 0"))
    for _ in range(2 if job["twoSources"] else 1):
        reader = spark.readStream.format("kafka").options(**job["options"])
        frames.append((reader.name(job["sourceName"]) if job["sourceName"] else reader).load())

    def sink(frame: DataFrame, batch_id: int) -> None:
        batches.append(collect(frame))
        if batch_id + 1 == job["crashInBatch"]:
            raise RuntimeError("crash before the commit")

    union = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
    writer = union.writeStream.foreachBatch(sink).option("checkpointLocation", job["checkpoint"])
    writer.trigger(availableNow=True).start().awaitTermination()


def run(spark: SparkSession, job: Json) -> Json:
    spark = spark.newSession()
    for key, value in (job["conf"] or {}).items():
        spark.conf.set(key, value)
    outcome: Json = {"batches": []}
    try:
        if job["checkpoint"]:
            stream(spark, job, outcome["batches"])
        else:
            frame = spark.read.format("kafka").options(**job["options"]).load()
            outcome["columns"] = frame.columns
            outcome["batches"].append(collect(frame))
    except (PySparkException, Py4JJavaError) as error:
        outcome["error"] = str(error)[:2000]
    return outcome


def main() -> None:
    jobs_file, outcomes_file = Path(sys.argv[1]), Path(sys.argv[2])
    jobs = json.loads(jobs_file.read_text())
    spark = start_spark(sys.argv[3:], outcomes_file.parent)
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda job: run(spark, job), jobs))
    outcomes_file.write_text(json.dumps(outcomes))
    spark.stop()


if __name__ == "__main__":
    main()
