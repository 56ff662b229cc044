"""Drop the rows of a large table that cannot match a smaller one, before they are shuffled."""

from collections.abc import Iterator
from operator import or_

import pyarrow as pa
from ironbloom import Filter
from pyspark.sql import DataFrame, SparkSession

Batches = Iterator[pa.RecordBatch]


def filter_of(table: DataFrame, column: str, error: float = 0.01) -> Filter:
    # Parts merge only if each has the capacity of the whole.
    empty = Filter.bloom(max(table.count(), 1), error, form="keys")

    def build(batches: Batches) -> Batches:
        part = empty.copy()
        for batch in batches:
            part.update(batch)
        yield pa.record_batch({"part": [part.to_bytes()]})

    rows = table.select(column).mapInArrow(build, "part binary").rdd
    parts = rows.map(lambda row: Filter.from_bytes(row.part))
    whole: Filter = parts.treeAggregate(empty, or_, or_)
    return whole


def candidates(table: DataFrame, column: str, known: Filter) -> DataFrame:
    shared = table.sparkSession.sparkContext.broadcast(known)

    def keep(batches: Batches) -> Batches:
        for batch in batches:
            # A null key may match too, as with eqNullSafe.
            may_match = shared.value.contains_many(batch[column]).fill_null(True)
            yield batch.filter(may_match)

    return table.mapInArrow(keep, table.schema)


if __name__ == "__main__":
    spark = SparkSession.builder.getOrCreate()
    customers = spark.range(0, 1_000_000, 20, numPartitions=4)
    orders = spark.range(1_000_000).selectExpr("id AS number", "nullif(id, 40) AS id")
    kept = candidates(orders, "id", filter_of(customers, "id")).cache()
    exact, quick = orders.join(customers, "id"), kept.join(customers, "id")
    print(f"rows kept: {kept.count()} of {orders.count()}")
    print(f"rows joined: {quick.count()} of {exact.count()}")
    print(f"rows lost: {exact.exceptAll(quick).count()}")
