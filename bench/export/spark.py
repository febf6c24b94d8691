"""Writes a JSON topic to typed Parquet with Spark, into each folder named on stdin, and prints what that cost."""

import json
import os
import re
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def spent(pid: str) -> tuple[int, int]:
    """Gives a process's CPU time and peak memory so far. Only Linux has these files."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return (int(user) + int(system)) * 10**9 // os.sysconf("SC_CLK_TCK"), int(peak) * 1024


def main(brokers: str, topic: str, schema: str, *jars: str) -> None:
    spark = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.extraClassPath", os.pathsep.join(jars))
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("ERROR")
    [pid] = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()  # the JVM
    for folder in sys.stdin:
        (cpu, _), wall = spent(pid), time.monotonic_ns()
        records = (
            spark.read.format("kafka").option("kafka.bootstrap.servers", brokers).option("subscribe", topic).load()
        )
        records.withColumn("value", F.from_json(F.col("value").cast("string"), schema)).write.parquet(folder.strip())
        cpu_after, peak = spent(pid)
        print(json.dumps({"cpu": cpu_after - cpu, "wall": time.monotonic_ns() - wall, "peakRss": peak}), flush=True)
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
