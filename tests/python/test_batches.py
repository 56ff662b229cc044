"""Iterables, NumPy and Arrow: the same items, and answers of the matching kind."""

import subprocess
import sys
import tracemalloc

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from ironbloom import Filter

WORDS = ["", "a", "bücher", "𝄞", "a\0b", "longer than a view holds inline"]
WORDS += [f"word{number}" for number in range(1500)]
BYTES = [word.encode() for word in WORDS]


def exact(items=()):
    seen = Filter.bloom(10_000, 1e-12)
    for item in items:
        seen.add(item)
    return seen


def assert_holds(array, items):
    filled = exact()
    filled.update(array)
    assert filled.to_bytes() == exact(items).to_bytes()
    answers = exact(items[::2]).contains_many(array)
    assert list(np.asarray(answers)) == [place % 2 == 0 for place in range(len(items))]


@pytest.mark.parametrize("code", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_integers_are_their_decimal_text(code):
    numbers = [np.iinfo(code).min, np.iinfo(code).max, *range(1, 100)]
    texts, array = [str(number) for number in numbers], np.array(numbers, code)
    for same in [array, array.astype(f">{code}"), pa.array(array), pl.Series(array)]:
        assert_holds(same, texts)
    assert_holds(array[::-3], texts[::-3])
    assert_holds(pa.array(array)[5:], texts[5:])


STRINGS = {
    "generator": lambda: iter(WORDS),
    "numpy str": lambda: np.array(WORDS),
    "numpy objects": lambda: np.array(WORDS, object),
    "numpy StringDType": lambda: np.array(WORDS, np.dtypes.StringDType()),
    "string": lambda: pa.array(WORDS),
    "large_string": lambda: pa.array(WORDS, pa.large_string()),
    "string_view": lambda: pa.array(WORDS, pa.string_view()),
    "binary": lambda: pa.array(BYTES),
    "large_binary": lambda: pa.array(BYTES, pa.large_binary()),
    "binary_view": lambda: pa.array(BYTES, pa.binary_view()),
    "dictionary": lambda: pa.array(["x", *WORDS]).dictionary_encode()[1:],
    "chunks": lambda: pa.chunked_array([WORDS[:3], [], WORDS[3:]]),
    "table": lambda: pa.table({"word": ["x", *WORDS]})[1:],
    "stream": lambda: pa.table({"word": WORDS}).to_reader(100),
    "pandas": lambda: pd.Series(WORDS),
    "pandas objects": lambda: pd.Series(WORDS, dtype=object),
    "pandas index": lambda: pd.Index(WORDS),
    "pandas frame": lambda: pd.DataFrame({"word": WORDS}),
    "polars": lambda: pl.Series(WORDS),
    "polars categories": lambda: pl.Series(WORDS, dtype=pl.Categorical),
    "duckdb": lambda: duckdb.from_arrow(pa.table({"word": WORDS})),
}


@pytest.mark.parametrize("name", STRINGS)
def test_strings_are_their_utf8(name):
    filled = exact()
    filled.update(STRINGS[name]())
    assert filled.to_bytes() == exact(WORDS).to_bytes()
    answers = exact(WORDS[::2]).contains_many(STRINGS[name]())
    assert list(np.asarray(answers)) == [place % 2 == 0 for place in range(len(WORDS))]


def test_numpy_bytes_are_taken_only_if_they_are_text():
    texts = [word for word in BYTES if b"\0" not in word]
    assert_holds(np.array(texts), texts)
    for binary in [b"a\0b\0", b"\0\0\0A"]:
        with pytest.raises(TypeError, match="drops the zeros"):
            exact().update(np.array([b"A\0\0\0", binary]))


def test_fixed_size_binary_keeps_its_zeros():
    assert_holds(pa.array([b"a\0", b"\0\0"], pa.binary(2)), [b"a\0", b"\0\0"])
    numbers = [number.to_bytes(8, "little") for number in [8, 2**46, 2**63]]
    assert_holds(pa.array(numbers, pa.binary(8)), numbers)


def test_answers_select_rows_in_their_own_library():
    known = exact([1, 3])
    assert known.contains_many((1, 2)) == [True, False]
    ids = np.arange(4)
    assert ids[known.contains_many(ids)].tolist() == [1, 3]
    assert pa.array(ids).filter(known.contains_many(pa.array(ids))).to_pylist() == [
        1,
        3,
    ]
    frame = pl.DataFrame({"id": [0, 1, None, 3]})
    assert frame.filter(known.contains_many(frame["id"]))["id"].to_list() == [1, 3]
    for values in [[0, 1, 2, 3], [0, 1, None, 3]]:
        frame = pd.DataFrame({"id": values}, index=list("dcba"), dtype="Int64")
        assert frame[known.contains_many(frame["id"])].index.tolist() == ["c", "a"]


@pytest.mark.parametrize(
    "array",
    [
        pa.array([None, "a", None, "b"]),
        pa.chunked_array([[None], ["a"], [None, "b"]], pa.string()),
        pa.array([None, "a", None, "b"]).dictionary_encode(),
        pa.array([None, "a", None, "b"]).dictionary_encode("encode"),
        pa.array([None, {"x": "a"}, {"x": None}, {"x": "b"}]),
    ],
)
def test_a_null_is_never_added_and_gets_a_null(array):
    seen = exact(["b"])
    assert seen.contains_many(array).to_pylist() == [None, False, None, True]
    assert seen.add_many(array).to_pylist() == [None, True, None, False]
    assert len(seen) == 2


def test_empty_batches_and_columns_of_nulls():
    seen = exact()
    for empty in [[], np.array([]), pa.array([]), pa.chunked_array([], pa.int8())]:
        assert len(seen.add_many(empty)) == 0
    for nulls in [pa.nulls(2), pa.nulls(2, pa.string()).dictionary_encode()]:
        assert seen.add_many(nulls).to_pylist() == [None, None]
    assert len(seen) == 0


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ("apple", "single one"),
        (b"apple", "single one"),
        (5, "not iterable"),
        (np.array([1.0]), "floats"),
        (np.array([True]), "str, bytes or int"),
        (np.array(["2020-01-01"], "datetime64[D]"), 'form="keys"'),
        (np.ma.array([1], mask=[True]), "str, bytes or int|only integer"),
        (np.zeros((2, 2), int), "one dimension"),
        (pa.array([1.0]), "Float64"),
        (pd.Series([1, None]), "Float64"),
        (pa.table({"a": [1], "b": [2]}), "2 columns"),
    ],
)
def test_what_is_no_batch_of_items_is_refused(items, words):
    seen = exact()
    with pytest.raises((TypeError, ValueError), match=words):
        seen.update(items)
    assert len(seen) == 0


def test_as_in_a_set_the_items_before_a_failure_stay():
    seen = exact()
    with pytest.raises(ZeroDivisionError):
        seen.update(12 // number for number in [1, 2, 0, 3])
    assert seen.contains_many([12, 6, 4]) == [True, True, False]


def test_an_iterable_may_use_the_filter_that_it_feeds():
    seen = exact(["a"])
    seen.update(word for word in ["a", "b"] if word not in seen and seen.add(word * 2))
    assert seen.contains_many(["aa", "b", "bb"]) == [False, True, True]


def test_arrays_cost_no_python_object_for_each_item():
    seen, ids = exact(), np.arange(1000, 201_000)
    for array in [ids, ids.astype(str), pa.array(ids.astype(str))]:
        tracemalloc.start()
        seen.contains_many(array)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2 * len(ids)


def test_it_needs_no_other_package():
    program = """
import sys
sys.modules.update(pyarrow=None, redis=None, valkey=None, scrapy=None)
import ironbloom
assert "numpy" not in sys.modules
import pandas, polars, pytest
known = ironbloom.Filter.bloom(10, 1e-9)
known.update(pandas.Series([1, 3]))
assert known.contains_many(pandas.Series(["1", "2"], [7, 8])).to_dict() == {7: True, 8: False}
with pytest.raises(ImportError, match="nulls needs pyarrow"):
    known.update(pandas.Series(["4", None]))
class Stream:
    __arrow_c_stream__ = polars.Series([3, None, 4]).__arrow_c_stream__
assert polars.Series(known.contains_many(Stream())).to_list() == [True, None, False]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
