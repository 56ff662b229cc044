"""A filter in this process: its kinds, its items, its files and its threads."""

import copy
import doctest
import enum
import json
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import ironbloom
import numpy as np
import pyarrow as pa
import pytest
from ironbloom import Filter
from servers import PROJECT, tool, wait_until

FILES = PROJECT / "tests/fixtures/format-2/files"
RECORDS = [
    json.loads(line) for line in (FILES / "expected.jsonl").read_text().splitlines()
]
KINDS = {
    "bloom": Filter.bloom,
    "counting": Filter.counting,
    "cuckoo": Filter.cuckoo,
    "window": lambda capacity, error: Filter.window(
        capacity, error, timedelta(hours=1)
    ),
}


def test_the_example_in_the_docstring():
    assert doctest.testmod(ironbloom) == (0, 4)


@pytest.mark.parametrize("kind", KINDS)
def test_it_loses_nothing_and_keeps_its_rate_as_it_grows(kind):
    seen = KINDS[kind](1000, 0.01)
    assert [seen.add("apple"), seen.add("apple"), len(seen) > 0] == [True, False, True]
    assert seen.add_many(["pear", "apple", "pear"]) == [True, False, False]
    seen.update(range(50_000))
    assert all(seen.contains_many(range(50_000)))
    assert sum(seen.contains_many(range(50_000, 250_000))) <= 2000
    stats = seen.stats()
    assert (stats["kind"], stats["capacity"], stats["target_error"]) == (
        kind,
        1000,
        0.01,
    )
    assert stats.keys() == ironbloom.Stats.__annotations__.keys()
    assert kind in repr(seen)
    seen.clear()
    assert len(seen) == 0 and "apple" not in seen


class Colour(enum.IntEnum):
    RED = 7


@pytest.mark.parametrize(
    ("item", "sent"),
    [
        ("bücher", "bücher".encode()),
        ("", b""),
        (-42, b"-42"),
        (2**64 + 1, b"18446744073709551617"),
        (Colour.RED, b"7"),
        (np.uint64(2**64 - 1), b"18446744073709551615"),
        (np.str_("a"), b"a"),
        (bytearray(b"\0\xff"), b"\0\xff"),
        (memoryview(b"abcd")[::2], b"ac"),
    ],
)
def test_an_item_is_what_a_redis_client_would_send(item, sent):
    one, many = Filter.bloom(10, 1e-9), Filter.bloom(10, 1e-9)
    one.add(item)
    many.update([item])
    assert sent in one and sent in many and item in one and sent + b"0" not in one


@pytest.mark.parametrize(
    "item", [1.0, True, None, ("a",), np.float32(1), np.bool_(True)]
)
def test_other_things_are_refused(item):
    seen = Filter.bloom(10)
    for call in [seen.add, seen.__contains__, lambda item: seen.contains_many([item])]:
        with pytest.raises(TypeError, match="str, bytes or int"):
            call(item)
    assert len(seen) == 0


@pytest.mark.parametrize(
    "create",
    [
        lambda: Filter.bloom(0),
        lambda: Filter.bloom(-1),
        lambda: Filter.bloom(10, 0),
        lambda: Filter.cuckoo(10, 1),
        lambda: Filter.counting(10, float("nan")),
        lambda: Filter.window(10, 0.01, 0),
        lambda: Filter.window(10, 0.01, -5),
        lambda: Filter.bloom(10).add("\ud800"),
        lambda: Filter.bloom(10).remove("a"),
        lambda: Filter.bloom(10).count("a"),
    ],
)
def test_a_bad_value_is_a_value_error(create):
    with pytest.raises(ValueError):
        create()


@pytest.mark.parametrize("kind", ["counting", "cuckoo"])
def test_copies_are_counted_and_removed(kind):
    sessions = KINDS[kind](1000, 1e-6)
    sessions.update(["red", "red"])
    assert not sessions.add("red") and sessions.count("red") == 3
    assert [sessions.remove("red") for _ in range(4)] == [True, True, True, False]
    assert "red" not in sessions


def test_a_window_forgets_but_not_early():
    recent, start = Filter.window(100, 1e-6, 1), time.time()
    recent.add("a")
    wait_until("it is forgotten", lambda: "a" not in recent)
    assert time.time() - start >= 0.999


def test_a_union_has_the_items_of_both():
    monday, tuesday = Filter.bloom(2000, 1e-6), Filter.bloom(2000, 1e-6)
    monday.update(range(1000))
    tuesday.update(range(1000, 2000))
    assert all((monday | tuesday).contains_many(range(2000))) and 1500 not in monday
    same = monday
    monday |= tuesday
    monday |= monday
    assert (
        same is monday and all(monday.contains_many(range(2000))) and 5 not in tuesday
    )
    before = monday.to_bytes()
    for other in [
        Filter.bloom(10, 1e-6),
        Filter.bloom(2000, 1e-6, seed="x"),
        Filter.cuckoo(2000),
    ]:
        with pytest.raises(ValueError):
            monday.merge(other)
    with pytest.raises(TypeError):
        monday | {"a"}
    assert monday.to_bytes() == before


def test_an_intersection_keeps_what_both_have_and_an_overlap_counts_it():
    monday, tuesday = Filter.bloom(100_000), Filter.bloom(100_000)
    monday.update(np.arange(100_000))
    tuesday.update(np.arange(70_000, 170_000))
    expected = {"union": 170_000, "intersection": 30_000}
    overlap = monday.overlap(tuesday)
    assert abs(overlap["intersection"] - 30_000) <= overlap.pop("error") <= 900
    assert overlap == pytest.approx(expected, rel=0.03)
    both = monday & tuesday
    assert both.contains_many(np.arange(70_000, 100_000)).all()
    assert both.contains_many(np.arange(70_000)).mean() <= 0.01 and 5 in monday
    monday &= tuesday
    assert monday.to_bytes() == both.to_bytes()
    with pytest.raises(ValueError):
        monday.overlap(Filter.cuckoo(100_000))


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["file"])
def test_every_kind_of_file_answers_as_its_server_did(record, tmp_path):
    opened = Filter.open(FILES / record["file"])
    opened.save(tmp_path / "again.ibf")
    items = [f"item-{number}" for number in range(4000)]
    expected = [*range(record["added"]), *record["false_positives"]]
    copies = [pickle.loads(pickle.dumps(opened)), copy.deepcopy(opened), opened.copy()]
    for same in [opened, Filter.open(str(tmp_path / "again.ibf")), *copies]:
        assert same.stats()["kind"] == record["kind"]
        assert np.flatnonzero(same.contains_many(items)).tolist() == expected
        assert [number for number, item in enumerate(items) if item in same] == expected


def test_the_tool_and_the_package_read_each_others_shards(tmp_path):
    path = tmp_path / "known.ibf"
    tool(
        "load", f"file:{path}", "--as", "lines", "--shards", 4, lines="1\n2\n3\n4\n5\n"
    )
    known = Filter.open(path)
    assert known.add_many(np.arange(4, 8)).tolist() == [False, False, True, True]
    assert known.add(8) and known.stats()["shards"] == 4 and len(known) == 8
    known.save(path)
    assert tool("check", f"file:{path}", lines="0\n1\n7\n8\n9\n") == "1\n7\n8\n"


def test_a_bad_file_is_refused_by_name(tmp_path):
    whole, path = Filter.bloom(10).to_bytes(), tmp_path / "bad.ibf"
    for data in [
        b"",
        b"a,b\n",
        whole[:-1],
        whole + b"\0",
        whole[:40] + b"?" + whole[41:],
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match="bad.ibf"):
            Filter.open(path)
        with pytest.raises(ValueError):
            Filter.from_bytes(data)
    for call in [Filter.open, Filter.bloom(10).save]:
        with pytest.raises(FileNotFoundError, match="nowhere"):
            call(tmp_path / "nowhere/a.ibf")


def test_a_filter_from_guava_takes_no_bare_integer():
    guavas = Filter.open(FILES / "guava.ibf")
    for items in [[5], np.arange(3), pa.array([5])]:
        for call in [guavas.update, guavas.contains_many]:
            with pytest.raises(TypeError, match="funnel"):
                call(items)
    with pytest.raises(TypeError, match="funnel"):
        guavas.add(5)
    assert guavas.add((5).to_bytes(8, "little"))


def test_threads_lose_no_item():
    seen, other = Filter.bloom(4_000_000, 1e-6), Filter.bloom(4_000_000, 1e-6)

    def work(number):
        start = number * 1_000_000
        for first in range(start, start + 200_000, 20_000):
            seen.update(np.arange(first + 200, first + 20_000))
            assert all(seen.add(n) and n in seen for n in range(first, first + 100))
            seen.update(range(first + 100, first + 200))
        # In both directions at once, which must not deadlock.
        (seen if number % 2 else other).merge(other if number % 2 else seen)
        return seen.contains_many(np.arange(start, start + 200_000)).all()

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(4)))


@pytest.mark.parametrize("array", [np.asarray, pa.array])
def test_other_threads_run_during_array_work(array):
    seen, ids = Filter.bloom(2_000_000), array(np.arange(2_000_000))

    def was_seen_half_done():
        seen.clear()
        worker = threading.Thread(target=seen.update, args=[ids])
        worker.start()
        sizes = set()
        while worker.is_alive():
            sizes.add(len(seen))
        return sizes - {0, len(seen)}

    wait_until("this thread runs meanwhile", was_seen_half_done)
