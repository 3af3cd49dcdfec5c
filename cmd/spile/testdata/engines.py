"""Prints, as JSON, the rows that each engine reads from spile's output in the working
folder. Cells are spelt as the simulator spells them. The arguments are the spelling of
null, and the engines."""

import datetime
import decimal
import json
import sys


def spell(value):
    if value is None:
        return sys.argv[1]
    if isinstance(value, bytes):
        return value.hex().upper()
    if isinstance(value, decimal.Decimal):
        return format(value.normalize(decimal.Context(prec=38)), "f")
    if isinstance(value, datetime.datetime):
        utc = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
        return utc.isoformat(timespec="microseconds") + "Z"
    return str(value)


def pyarrow():
    import pyarrow.parquet as pq

    for path in "out/e.parquet", "parts", "drop/e":
        yield path, pq.read_table(path).to_pylist()


def polars():
    import polars as pl

    for path in "out/e.parquet", "parts", "drop/e/**/*.parquet":
        yield path, pl.read_parquet(path).to_dicts()
    yield "tables/e", pl.read_delta("tables/e").to_dicts()


def deltalake():
    import pyarrow as pa
    from deltalake import DeltaTable, QueryBuilder

    table = DeltaTable("tables/e")
    yield "tables/e", table.to_pyarrow_table().to_pylist()
    yield "tables/e in SQL", pa.table(QueryBuilder().register("e", table).execute("SELECT * FROM e").read_all()).to_pylist()


def spark_session():
    from pyspark.sql import SparkSession

    return SparkSession.builder.config(map={
        "spark.master": "local[1]", "spark.ui.enabled": False,
        "spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1",
        # As in Spark 3, which refuses early dates from a file that does not name its calendar.
        "spark.sql.parquet.datetimeRebaseModeInRead": "EXCEPTION",
    }).getOrCreate()


def snapshot():
    import polars as pl
    import pyarrow.parquet as pq

    yield "pyarrow", pq.read_table("out/e.parquet").to_pylist()
    yield "polars", pl.read_parquet("out/e.parquet").to_dicts()
    session = spark_session()
    yield "spark", session.read.parquet("out/e.parquet").toArrow().to_pylist()
    session.stop()


def spark():
    session = spark_session()
    for path in "out/e.parquet", "parts":
        yield path, session.read.parquet(path).toArrow().to_pylist()
    changes = session.read.option("recursiveFileLookup", True).option("mergeSchema", True).parquet("drop/e")
    yield "drop/e", changes.toArrow().to_pylist()
    # Without Delta's jars, Spark can still read a checkpoint and its files, and write one in parts.
    checkpoint = session.read.parquet("tables/e/_delta_log/00000000000000000010.checkpoint.parquet")
    paths = ["tables/e/" + row.path for row in checkpoint.where("add IS NOT NULL").select("add.path").collect()]
    yield "the checkpoint's files", session.read.parquet(*paths).toArrow().to_pylist()
    checkpoint.repartition(2).write.parquet("checkpoint")
    session.stop()


def present(rows):
    """Merges change files, and leaves other rows as they are."""
    if "__operation_type" not in rows[0]:
        return rows
    last = {row["ID"]: row for row in sorted(rows, key=lambda row: row["__sequence_number"])}
    return [row for row in last.values() if row["__operation_type"] in "LIU"]


json.dump({
    f"{engine} on {what}": [{name: spell(value) for name, value in row.items()} for row in present(rows)]
    for engine in sys.argv[2:]
    for what, rows in globals()[engine]()
}, sys.stdout)
