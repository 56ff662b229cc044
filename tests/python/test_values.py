"""Equal values match whichever library holds them, or the call raises TypeError."""

import datetime as dt
import hashlib
import itertools
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import ironbloom
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from ironbloom import Filter, RedisFilter

DIGESTS = [hashlib.md5(b"%d" % number).digest() for number in range(40)]
# Bytes that a library could take for padding, or for the end of a string.
DIGESTS += [digest[:15] + b"\0" for digest in DIGESTS[:4]]
DIGESTS += [b"\0" + digest[1:] for digest in DIGESTS[:4]]
UUIDS = [uuid.UUID(bytes=digest) for digest in DIGESTS]
DECIMALS = [Decimal(text) for text in ["0", "1E+3", "7.50", "-0.001", "1E-7", "-12"]]
INTEGERS = [0, 7, -12, 1000, 2**62, -(2**63)]
DATES = [dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(2024, 2, 29)]
DATES += [dt.date(1700, 1, 1)]
WORDS = ["a", "bücher", "𝄞", "two words"]


def in_duckdb(kind):
    def relation(values):
        texts = [it if isinstance(it, bytes) else str(it) for it in values]
        return duckdb.from_arrow(pa.table({"x": texts})).select(f"x::{kind}")

    return relation


def each(convert):
    return lambda values: [convert(value) for value in values]


def in_arrow(kind):
    return lambda values: pa.array(values, kind)


def in_numpy(kind):
    return lambda values: np.array(values, kind)


EVERY_TYPE = {
    "list": list,
    "numpy objects": in_numpy(object),
    "pyarrow": pa.array,
    "pyarrow table": lambda values: pa.table({"x": values}),
    "pandas": pd.Series,
    "pandas frame": lambda values: pd.DataFrame({"x": values}),
    "pandas index": pd.Index,
    "pandas categories": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "polars objects": lambda values: pl.Series(values, dtype=pl.Object),
    "polars frame": lambda values: pl.Series(values, dtype=pl.Object).to_frame(),
}
TYPES = {
    "uuid": (UUIDS, {"duckdb": in_duckdb("uuid")}),
    "decimal": (
        DECIMALS,
        {
            "duckdb": in_duckdb("decimal(18, 7)"),
            "decimal64": in_arrow(pa.decimal64(18, 8)),
            "decimal256": in_arrow(pa.decimal256(60, 20)),
        },
    ),
    "date": (
        DATES,
        {
            "duckdb": in_duckdb("date"),
            "duckdb to pandas": lambda values: in_duckdb("date")(values).df(),
            "date64": in_arrow(pa.date64()),
            "numpy days": in_numpy("M8[D]"),
            "numpy hours": in_numpy("M8[h]"),
            "numpy nanoseconds": in_numpy("M8[ns]"),
            "numpy scalars": each(np.datetime64),
            "pandas times": lambda values: pd.Series(pd.to_datetime(values)),
            "pandas scalars": each(pd.Timestamp),
        },
    ),
    "integer": (
        INTEGERS,
        {
            "duckdb": in_duckdb("bigint"),
            "duckdb hugeint": in_duckdb("hugeint"),
            "numpy": np.array,
            "numpy scalars": each(np.int64),
            "decimals": each(lambda value: Decimal(f"{value}.00")),
        },
    ),
    "string": (WORDS, {"duckdb": in_duckdb("varchar"), "numpy": np.array}),
    "bytes": (
        DIGESTS,
        {
            "duckdb": in_duckdb("blob"),
            "fixed size": in_arrow(pa.binary(16)),
            "numpy S": np.array,
            "numpy S scalars": lambda values: list(np.array(values)),
            "pandas S": lambda values: pd.Series(values).astype("S16"),
            "numpy V": in_numpy("V16"),
            "numpy V scalars": lambda values: list(np.array(values, "V16")),
        },
    ),
}
ONLY_FOR_KEYS = {"duckdb hugeint", "decimals", "numpy S", "numpy S scalars", "pandas S"}


def answers(known, items):
    return [bool(answer) for answer in np.asarray(known.contains_many(items))]


@pytest.mark.parametrize("form", ["lines", "keys"])
@pytest.mark.parametrize("kind", TYPES)
def test_every_pair_of_libraries(kind, form):
    values, own = TYPES[kind]
    holders, filters = EVERY_TYPE | own, {}
    for name, hold in holders.items():
        known = Filter.bloom(100, 1e-12, form=form)
        needs_keys = kind in ("uuid", "decimal", "date") or name in ONLY_FOR_KEYS
        if needs_keys and form != "keys":
            for call in [known.update, known.contains_many, Filter.from_items]:
                with pytest.raises(TypeError, match='form="keys"'):
                    call(hold(values))
            assert len(known) == 0
        else:
            known.update(hold(values[::2]))
            filters[name] = known
    expected = [place % 2 == 0 for place in range(len(values))]
    for built, asked in itertools.product(filters, repeat=2):
        found = answers(filters[built], holders[asked](values))
        assert found == expected, f"built from {built}, asked with {asked}"


def test_a_key_also_matches_its_text_and_its_bytes():
    known = Filter.from_items([*UUIDS, *DECIMALS, *DATES], 1e-12, form="keys")
    assert all(value in known for value in [*UUIDS, *DECIMALS, *DATES])
    texts = [*map(str, UUIDS), "1000", "7.5", "0.0000001", "2024-02-29"]
    for same in [texts, [Decimal("-0.0"), 1000], DIGESTS, np.array(DIGESTS)]:
        assert all(answers(known, same))
    # On its way from one library to another, a UUID may lose its type.
    relation, array = in_duckdb("uuid")(UUIDS), pa.array(UUIDS)
    for same in [relation.pl(), relation.df(), pl.Series(array), array.to_pandas()]:
        assert all(answers(known, same))
    known.update(in_duckdb("hugeint")([2**127 - 1]))
    assert 2**127 - 1 in known


@pytest.mark.parametrize("value", [UUIDS[0], DECIMALS[0], DATES[0]])
def test_a_single_value_needs_keys_too(value):
    known = Filter.bloom(10, 1e-9)
    for call in [known.add, known.__contains__]:
        with pytest.raises(TypeError, match='form="keys"'):
            call(value)


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ([dt.datetime(2024, 1, 1, 12)], "at midnight"),
        ([dt.datetime(2024, 1, 1, tzinfo=dt.timezone.utc)], "no time zone"),
        ([pd.Timestamp(1), pd.NaT], "at midnight"),
        (np.array(["2024-01-01T00:00:01"], "M8[s]"), "at midnight"),
        (np.array(["NaT"], "M8[D]"), "at midnight"),
        (np.array(["2024-01"], "M8[M]"), "at midnight"),
        (pa.array([1], pa.timestamp("us")), "at midnight"),
        (pa.array([0], pa.timestamp("us", "UTC")), "no time zone"),
        (pd.Series(pd.period_range("2024-01", periods=1, freq="M")), "pandas.period"),
        (pl.Series([1], dtype=pl.Int128), "cast it"),
        (np.zeros(1, "i4,i4"), "not numpy.void"),
        (pl.Series([object()], dtype=pl.Object), "not object"),
        (pl.Series([*UUIDS, None], dtype=pl.Object).to_arrow(), "memory addresses"),
        (pl.DataFrame({"id": UUIDS}).to_arrow(), "memory addresses"),
        (pl.LazyFrame({"id": UUIDS}).collect_batches(), "memory addresses"),
        (in_duckdb("uhugeint")([2**128 - 1]), "not UHUGEINT; cast it"),
        (in_duckdb("bit")(["0101"]), "not BIT; cast it"),
    ],
)
def test_what_has_no_agreed_bytes_is_refused_by_keys_too(items, words):
    with pytest.raises(TypeError, match=words):
        Filter.bloom(10, form="keys").update(items)


def test_a_filter_on_a_server_has_the_same_rules(server):
    keys = RedisFilter.bloom(server.client, "keys", 100, 1e-12, form="keys")
    keys.update(in_duckdb("uuid")(UUIDS))
    assert all(answers(keys, pa.array(UUIDS))) and UUIDS[0] in keys
    lines = RedisFilter.bloom(server.client, "lines", 100, 1e-12)
    for call in [lines.update, lines.contains_many, lambda it: lines.add(it[0])]:
        with pytest.raises(TypeError, match='form="keys"'):
            call(UUIDS)
    assert len(lines) == 0


def test_an_exponent_cannot_ask_for_gigabytes():
    with pytest.raises(ValueError, match="digits"):
        Filter.bloom(10, form="keys").add(Decimal("1E+999999999"))


def test_polars_objects_keep_their_nulls_and_select_rows():
    known = Filter.from_items(UUIDS[:1], form="keys")
    frame = pl.DataFrame({"id": [UUIDS[1], None, uuid.UUID(str(UUIDS[0]))]})
    assert known.contains_many(frame["id"]).to_list() == [False, None, True]
    assert frame.filter(known.contains_many(frame["id"]))["id"].to_list() == UUIDS[:1]


@pytest.mark.parametrize(("keys", "dtype"), [(UUIDS, object), (range(48), "Int64")])
def test_the_guides_filter_keeps_every_row_that_pandas_joins(keys, dtype):
    guide = Path(__file__).parents[2] / "docs/recipes/prefilter.md"
    code = guide.read_text().split("```python")[1].split("```")[0]
    customers = pd.DataFrame({"id": [*keys[:3], None]}, dtype=dtype)
    orders = pd.DataFrame({"customer": [None, *keys]}, dtype=dtype)
    names = {"ironbloom": ironbloom, "customers": customers, "orders": orders}
    exec(code, names)  # noqa: S102
    joined, quick = (
        rows.merge(customers, left_on="customer", right_on="id")
        for rows in [orders, names["orders"]]
    )
    assert len(joined) == 4 and quick.equals(joined) and len(names["orders"]) < 8
