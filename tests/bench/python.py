"""The Python package beside its peers. docs/performance.md has the method.

Usage: python.py MODULE [ROUNDS [calls|opening|server ...]]
"""

import asyncio
import inspect
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import abloom
import ironbloom
import numpy as np
import pyarrow as pa
import pybloomfilter
import rbloom
import redis
import redis.asyncio

HOSTS, ROWS, ERROR = 1_000_000, 10_000_000, 0.01
MODULE, ROUNDS = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 5
USERS, WINDOW, LOOPBACK = 500, 86_400, "127.0.0.1"
CONTENDERS: dict[str, Callable[[], Any]] = {
    "ironbloom": lambda: ironbloom.Filter.bloom(HOSTS, ERROR),
    "rbloom": lambda: rbloom.Bloom(HOSTS, ERROR),
    "abloom": lambda: abloom.BloomFilter(HOSTS, ERROR, serializable=True),
    "pybloomfiltermmap3": lambda: pybloomfilter.BloomFilter(HOSTS, ERROR),
}
OPENING = """
import sys, time, ironbloom
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
before, start = peak(), time.process_time()
kept = {}
print(time.process_time() - start, peak() - before)
"""


def host_names(count: int, seed: int) -> list[str]:
    bits, ends = random.Random(seed).getrandbits, ["com", "net", "org", "co.uk"]
    return [f"{bits(8 + n % 24):x}.{bits(40):x}.{ends[n % 4]}" for n in range(count)]


def loop_of_adds(seen: Any, items: list[str]) -> None:
    for item in items:
        seen.add(item)


def loop_of_lookups(seen: Any, items: list[Any]) -> None:
    for item in items:
        item in seen  # noqa: B015 - only the time counts


def look_up_array(seen: Any, array: Any) -> None:
    if isinstance(seen, ironbloom.Filter):
        seen.contains_many(array)
    else:
        # The quickest way that a peer has. Small lists stay in the cache.
        for start in range(0, len(array), 10_000):
            _ = [item in seen for item in array[start : start + 10_000].tolist()]


def nanoseconds(work: Callable[[Any, Any], object], seen: Any, items: Any) -> float:
    start = time.process_time_ns()
    work(seen, items)
    return (time.process_time_ns() - start) / len(items)


def compare_calls() -> None:
    hosts, strangers = host_names(HOSTS, 1), host_names(HOSTS, 2)
    ids = np.random.default_rng(3).integers(0, 10**9, ROWS)
    column = pa.concat_arrays([pa.array(hosts), *[pa.array(strangers)] * 9])
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for turn in range(ROUNDS):
        for name, create in list(CONTENDERS.items())[:: -1 if turn % 2 else 1]:
            seen, known = create(), create()
            known.update(ids[:HOSTS].tolist())
            works: dict[str, tuple[Callable[[Any, Any], object], Any, Any]] = {
                "`f.add(item)`": (loop_of_adds, seen, hosts),
                "`item in f`, present": (loop_of_lookups, seen, hosts),
                "`item in f`, absent": (loop_of_lookups, seen, strangers),
                "`update` of a list": (lambda f, all: f.update(all), create(), hosts),
                "10M NumPy integers": (look_up_array, known, ids),
                "10M Arrow strings": (look_up_array, seen, column),
            }
            for label, work in works.items():
                figures[label][name].append(nanoseconds(*work))
    print(f"| CPU for an item, ns | {' | '.join(CONTENDERS)} |")
    print("|---|" + "--:|" * len(CONTENDERS))
    for label, row in figures.items():
        print(
            f"| {label} | {' | '.join(f'{median(row[n]):.1f}' for n in CONTENDERS)} |"
        )


def compare_opening(path: Path) -> None:
    large = ironbloom.Filter.bloom(740_000_000, ERROR)
    for start in range(0, 4 * ROWS, ROWS):
        large.update(np.arange(start, start + ROWS))
    large.save(path)
    del large
    size = path.stat().st_size
    ways = {
        "`Filter.open`": "ironbloom.Filter.open(sys.argv[1])",
        "`file.read()`": "open(sys.argv[1], 'rb').read()",
    }
    runs = defaultdict(list)
    for _ in range(ROUNDS):
        for label, way in ways.items():
            command = [sys.executable, "-c", OPENING.format(way), str(path)]
            runs[label].append([*map(float, subprocess.check_output(command).split())])
    print(
        f"\n| A file of {size / 1e9:.2f} GB | CPU, s | Peak memory, against its size |"
    )
    print("|---|--:|--:|")
    for label, found in runs.items():
        seconds, peak = (median(each) for each in zip(*found, strict=True))
        print(f"| {label} | {seconds:.2f} | {peak / size:.3f} |")


Shape = Callable[[str, list[str]], Any]


def shapes(client: Any, kind: Any) -> dict[str, tuple[Shape, Shape, str]]:
    """For each: the plain command, our constructor, and our method."""
    send = client.execute_command
    creation = [
        "CAPACITY",
        1000,
        "ERROR",
        ERROR,
        "WINDOW",
        WINDOW,
        "EX",
        WINDOW,
        "RENEW",
    ]

    def look_up(key: str, items: list[str]) -> Any:
        return send("BF.MEXISTS", key, *items)

    def add(key: str, items: list[str]) -> Any:
        return send("BF.MADD", key, *items)

    def insert(key: str, items: list[str]) -> Any:
        return send("BF.INSERT", key, *creation, "ITEMS", *items)

    def named(key: str, _: list[str]) -> Any:
        return kind(client, key)

    def expiring(key: str, _: list[str]) -> Any:
        return kind.window(client, key, 1000, ERROR, WINDOW, ttl=WINDOW)

    def reserved(key: str, _: list[str]) -> Any:
        return kind.window(client, key, 1000, ERROR, WINDOW)

    return {
        "`window(…, ttl=…).add_many`": (insert, expiring, "add_many"),
        "`window(…, ttl=…).contains_many`": (look_up, expiring, "contains_many"),
        "`RedisFilter(…).add_many`": (add, named, "add_many"),
        "`RedisFilter(…).contains_many`": (look_up, named, "contains_many"),
        "`window(…).contains_many`, two round trips": (
            look_up,
            reserved,
            "contains_many",
        ),
    }


async def microseconds(begin: Shape, method: str | None, items: list[str]) -> float:
    start = time.perf_counter()
    for user in range(USERS):
        result = begin(f"shown:{user}", items)
        result = await result if inspect.iscoroutine(result) else result
        if method:
            result = getattr(result, method)(items)
            result = await result if inspect.iscoroutine(result) else result
    return (time.perf_counter() - start) / USERS * 1e6


async def compare_clients(port: int) -> None:
    print(
        "\n| A call of 20 items, with its constructor | Client | redis-py, µs | ironbloom, µs | Ratio |"
    )
    print("|---|---|--:|--:|--:|")
    items = host_names(20, 1)
    async with redis.asyncio.Redis(host=LOOPBACK, port=port) as awaited:
        for name, calls in {
            "Blocking": shapes(redis.Redis(LOOPBACK, port=port), ironbloom.RedisFilter),
            "asyncio": shapes(awaited, ironbloom.AsyncRedisFilter),
        }.items():
            for label, (plain, constructor, method) in calls.items():
                rounds = [
                    (
                        await microseconds(plain, None, items),
                        await microseconds(constructor, method, items),
                    )
                    for _ in range(ROUNDS)
                ]
                theirs, ours = (median(each) for each in zip(*rounds, strict=True))
                print(
                    f"| {label} | {name} | {theirs:.0f} | {ours:.0f} | {ours / theirs:.2f} |"
                )


def compare_on_a_server(folder: str) -> None:
    with socket.create_server((LOOPBACK, 0)) as listener:
        port = listener.getsockname()[1]
    command = [os.environ.get("REDIS_SERVER", "redis-server"), "--loadmodule", MODULE]
    command += ["--bind", LOOPBACK, "--port", str(port), "--save", "", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout and any(
                "Ready to accept" in it for it in server.stdout
            )
            asyncio.run(compare_clients(port))
        finally:
            server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sections: dict[str, Callable[[], None]] = {
            "calls": compare_calls,
            "opening": lambda: compare_opening(Path(folder) / "large.ibf"),
            "server": lambda: compare_on_a_server(folder),
        }
        for section in sys.argv[3:] or sections:
            sections[section]()
