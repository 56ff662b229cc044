"""A filter on one server, through each client library, blocking and asyncio."""

import asyncio
import os
import socket
import threading

import numpy as np
import pyarrow as pa
import pytest
import redis
import redis.asyncio
from ironbloom import (
    AsyncRedisFilter,
    Filter,
    InDoubtError,
    MissingError,
    RedisFilter,
    ServerError,
)
from servers import HOST, MODULE, PROJECT, Relay, tool

FILES = PROJECT / "tests/fixtures/format-2/files"
AWKWARD = [
    b"",
    b"a\nb",
    b"a\r",
    b"\r\n",
    b"\xef\xbb\xbfa",
    b"\x1f\x8b",
    b" a ",
    b"\xff\0",
]


def load(server, name, numbers, shards):
    lines = "".join(f"{number}\n" for number in numbers)
    tool(
        "load",
        name,
        "--as=lines",
        "--shards",
        shards,
        "--force",
        "--url",
        server.url,
        lines=lines,
    )


def test_each_kind_answers_bit_for_bit_as_in_the_process(server, stack):
    client = stack.client(server.port)
    for kind, more in [
        ("bloom", []),
        ("counting", []),
        ("cuckoo", []),
        ("window", [10**9]),
    ]:
        shared = getattr(stack.Filter, kind)(
            client, kind, 1000, 0.05, *more, seed="secret"
        )
        local = getattr(Filter, kind)(1000, 0.05, *more, seed="secret")
        for one in [shared, local]:
            assert one.add_many([*AWKWARD, b"a\r", 7]) == [True] * len(AWKWARD) + [
                False,
                True,
            ]
            assert not one.add("7") and one.add("new")
            one.update(np.arange(5000))
        asked = [*AWKWARD, *range(20_000)]
        assert shared.contains_many(asked) == local.contains_many(asked)
        assert shared.contains_many(asked[2:3] + asked[4:]) == local.contains_many(
            asked[2:3] + asked[4:]
        )
        assert all(item in shared for item in AWKWARD)
        assert shared.contains_many(pa.array([1, None])).to_pylist() == [True, None]
        assert shared.pull().contains_many(asked) == local.contains_many(asked)
        assert len(shared) == len(local) and shared.stats()["kind"] == kind
        if kind in ("counting", "cuckoo"):
            assert shared.count(7) == local.count(7) >= 3
            assert shared.remove(7) and shared.count(7) == local.count(7) - 1
        else:
            with pytest.raises(ServerError):
                shared.remove(7)
        shared.clear()
        assert len(shared) == 0
        shared.delete()
    assert server.client.keys() == []


def test_it_finds_the_second_names_or_says_that_the_module_is_missing(launch):
    beside = launch(module="coexist yes")
    shared = RedisFilter.cuckoo(beside.client, b"\xff key", 100)
    assert shared.add("a") and beside.run("ICF.EXISTS", b"\xff key", "a") == 1
    shared.compact()
    with pytest.raises(ServerError, match="not loaded"):
        RedisFilter(launch(module=None).client, "seen", missing_ok=True).add("a")


@pytest.mark.skipif("REDISBLOOM" not in os.environ, reason="needs its module's path")
@pytest.mark.parametrize("ours", ["", f"loadmodule {MODULE} coexist yes"])
def test_it_reads_and_copies_redisblooms_filters(launch, ours):
    server = launch(f"loadmodule {os.environ['REDISBLOOM']}\n{ours}", module=None)
    for family in ["BF", "CF"]:
        server.run(f"{family}.INSERT", family, "ITEMS", "a", "b")
        theirs, copy = (RedisFilter(server.client, it) for it in [family, "copy"])
        copy.push(theirs.pull())
        assert copy.contains_many(["a", 1]) == [True, False] and len(copy) == 2
        assert server.run(f"{family}.EXISTS", "copy", "b") == 1
        copy.delete()
        with pytest.raises(MissingError):
            copy.contains_many(["a"])
    assert RedisFilter(server.client, "BF").add("c") and theirs.remove("a")


def test_a_missing_filter_is_an_error_unless_it_means_empty(server, stack):
    client = stack.client(server.port)
    lost = stack.Filter.counting(client, "seen", 100)
    for shared in [lost, stack.Filter(client, "seen")]:
        for name, arguments in [
            ("contains_many", [["a"]]), ("contains_many", [["a\n"]]), ("add", ["a"]), ("count", ["a"]),
            ("remove", ["a"]), ("stats", []), ("clear", []), ("pull", []),
        ]:  # fmt: skip
            # Each starts from a filter that was there at the last call.
            stack.Filter.counting(client, "seen", 100)
            shared.add("a")
            server.run("DEL", "seen")
            with pytest.raises(MissingError, match="seen"):
                getattr(shared, name)(*arguments)
    lenient = stack.Filter(client, "seen", missing_ok=True)
    assert (5 in lenient, len(lenient), lenient.count("a")) == (False, 0, 0)
    with pytest.raises(MissingError):
        lenient.add("a")
    assert server.client.keys() == []


def test_a_filter_with_a_ttl_is_created_and_renewed_only_by_an_add(server):
    shown = RedisFilter.window(
        server.client, "shown", 100, 0.01, 60, refresh=True, ttl=500
    )
    assert not any(shown.contains_many(["a", 1])) and len(shown) == 0
    assert server.client.keys() == []
    shown.add("first")
    server.run("EXPIRE", "shown", 100)
    assert shown.add("a") and server.run("TTL", "shown") > 300
    for _ in range(2):
        server.run("DEL", "shown")
        assert "a" not in shown and shown.add("a") and shown.stats()["window"] == 60
    shown.push(Filter.window(100, 0.01, 60, refresh=True))
    assert server.run("TTL", "shown") > 300


def test_a_filter_with_a_ttl_is_empty_until_its_first_add(server):
    week, day, idle = (
        RedisFilter.bloom(server.client, name, 100, seed="secret", ttl=500)
        for name in ["week", "day", "idle"]
    )
    local = Filter.bloom(100, seed="secret")
    assert week.stats() == local.stats() and week.pull().to_bytes() == local.to_bytes()
    week.merge(idle)
    week.intersect(idle)
    with pytest.raises(MissingError, match="lost"):
        week.merge(RedisFilter(server.client, "lost"))
    assert server.client.keys() == []
    day.add("a")
    assert week.overlap(day) == {"union": 1, "intersection": 0, "error": 0}
    for combine in [week.merge, week.intersect]:
        combine(day)
        assert "a" in week and 300 < server.run("TTL", "week") <= 500
    week.intersect(idle)
    assert "a" not in week and 300 < server.run("TTL", "week") <= 500


@pytest.mark.parametrize("kind", ["bloom", "counting", "cuckoo"])
def test_a_filter_grows_whatever_the_servers_default(launch, kind):
    server = launch(module="bf-expansion-factor 0 cf-expansion-factor 0")
    shared = getattr(RedisFilter, kind)(server.client, "seen", 10)
    shared.update(range(1000))
    assert all(shared.contains_many(range(1000)))


def test_a_handle_creates_its_filter_again_after_shards_were_there(server):
    shared = RedisFilter.bloom(server.client, "seen", 100, missing_ok=True)
    load(server, "seen", range(100), 2)
    with pytest.raises(ServerError, match="shards"):
        shared.add("a")
    assert 5 in shared
    RedisFilter(server.client, "seen").delete()
    assert shared.add("a") and "a" in shared


@pytest.mark.skipif("REDISBLOOM" not in os.environ, reason="needs its module's path")
def test_a_client_notices_that_the_server_has_gained_our_module(launch):
    config = f"loadmodule {os.environ['REDISBLOOM']}\nenable-module-command yes"
    server = launch(config, module=None)
    with pytest.raises(ServerError, match="another Bloom filter module"):
        RedisFilter.bloom(server.client, "seen", 100)
    server.run("MODULE", "LOAD", str(MODULE), "coexist", "yes")
    assert RedisFilter.bloom(server.client, "seen", 100).add("a")


def test_a_handle_recovers_when_the_commands_change_their_names(server):
    shared = RedisFilter.bloom(server.client, "seen", 100, ttl=500)
    assert shared.add("a")
    server.kill()
    config = server.folder / "server.conf"
    config.write_text(
        config.read_text().replace(f'{MODULE}"', f'{MODULE}" coexist yes')
    )
    assert server.start()
    with pytest.raises(ServerError, match="unknown command"):
        shared.add("b")
    assert shared.add("b")


def test_an_add_that_cannot_be_confirmed_is_in_doubt(server):
    load(server, "known", range(100), 2)
    relay = Relay(server)
    shared = RedisFilter(redis.Redis(HOST, relay.port), "known", timeout=3)
    assert 5 in shared
    # As a load leaves it when it is killed after its swap.
    server.run("RENAME", "known", "old")
    relay.word = b"TYPE"
    relay.listener.shutdown(socket.SHUT_RDWR)
    with pytest.raises(InDoubtError):
        shared.add("a")
    relay.listener.close()


def test_another_capacity_is_no_error_but_another_window_is(server):
    for ttl in [None, 500]:
        first = RedisFilter.window(server.client, f"{ttl}", 100, 0.01, 60, ttl=ttl)
        assert first.add("a")
        larger = RedisFilter.window(server.client, f"{ttl}", 5000, 0.01, 60, ttl=ttl)
        assert larger.add_many(["a", "b"]) == [False, True]
        with pytest.raises(ServerError, match="different window"):
            RedisFilter.window(server.client, f"{ttl}", 100, 0.01, 9, ttl=ttl).add("c")


def test_a_new_handle_takes_one_command_a_call(server):
    RedisFilter.cuckoo(server.client, "seen", 100).add("a")
    server.run("CONFIG", "RESETSTAT")
    assert RedisFilter(server.client, "seen").contains_many(["a", 1]) == [True, False]
    assert RedisFilter.bloom(server.client, "new", 100, form="hex", ttl=9).add("ab" * 8)
    counts = server.client.info("commandstats")
    ours = {
        name.lower(): it["calls"] for name, it in counts.items() if "config" not in name
    }
    assert ours == {"cmdstat_bf.has": 1, "cmdstat_bf.put": 1}


def test_mistakes_are_named(server):
    server.run("SET", "text", "x")
    RedisFilter.bloom(server.client, "seen", 100)
    with pytest.raises(ServerError, match="different kind"):
        RedisFilter.counting(server.client, "seen", 100)
    with pytest.raises(ServerError, match="only a cuckoo filter"):
        RedisFilter(server.client, "seen").compact()
    with pytest.raises(ValueError, match="timeout over 0"):
        RedisFilter(server.client, "seen", timeout=0)
    text = RedisFilter(server.client, "text", missing_ok=True)
    for call in [lambda: "a" in text, text.delete, lambda: text.push(Filter.bloom(10))]:
        with pytest.raises(ServerError, match="its type is string"):
            call()
    with pytest.raises(TypeError, match="needs RedisFilter"):
        AsyncRedisFilter(server.client, "seen")
    with pytest.raises(TypeError, match="no client"):
        RedisFilter(server.url, "seen")
    server.run("BF.RESERVE", "tiny", 0.001, 2, "NONSCALING")
    with pytest.raises(ServerError, match="full"):
        RedisFilter(server.client, "tiny").update(range(5))
    server.run("CONFIG", "SET", "requirepass", "right")
    with pytest.raises(redis.AuthenticationError):
        RedisFilter(
            redis.Redis(
                HOST, server.port, password="wrong", retry=server.client.get_retry()
            ),
            "seen",
        ).add("a")


def test_it_follows_loads_and_minds_a_lost_shard(server, stack):
    client = stack.client(server.port)
    strict, lenient = (
        stack.Filter(client, "known"),
        stack.Filter(client, "known", missing_ok=True),
    )
    for start, shards in [(0, 1), (1000, 4), (2000, 3)]:
        load(server, "known", range(start, start + 1000), shards)
        for shared in [strict, lenient]:
            assert np.flatnonzero(shared.contains_many(np.arange(3000))).tolist() == [
                *range(start, start + 1000)
            ]
        assert (
            strict.add("new")
            and "new" in lenient
            and strict.stats()["shards"] == shards
        )
    server.run("DEL", server.run("HGET", "known", 1))
    with pytest.raises(MissingError, match="shard 1"):
        strict.contains_many(range(2000, 3000))
    assert 600 < sum(lenient.contains_many(range(2000, 3000))) < 730
    strict.delete()
    assert server.client.keys() == []


def test_no_command_is_long(server):
    shared = RedisFilter.bloom(server.client, "seen", 100_000)
    server.run("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 1000)
    for items, least in [
        (range(100_000), 50),
        ([b"%d" % n * 20_000 for n in range(10, 110)], 10),
    ]:
        for call, command in [
            (shared.update, b"BF.PUT"),
            (shared.contains_many, b"BF.HAS"),
        ]:
            server.run("SLOWLOG", "RESET")
            call(items)
            assert (
                sum(
                    entry[3][0] == command for entry in server.run("SLOWLOG", "GET", -1)
                )
                >= least
            )


def test_every_kind_of_file_is_pushed_and_pulled_whole(server, stack):
    shared, items = (
        stack.Filter(stack.client(server.port), "f"),
        [f"item-{n}" for n in range(2000)],
    )
    for path in sorted(FILES.glob("*.ibf")):
        local = Filter.open(path)
        shared.push(local)
        assert (
            shared.contains_many(items)
            == shared.pull().contains_many(items)
            == local.contains_many(items)
        )
        shards = local.stats()["shards"]
        assert (
            server.run("DBSIZE") == shards + (shards > 1)
            and server.run("TTL", "f") == -1
        )
        if path.name == "guava.ibf":
            with pytest.raises(TypeError, match="funnel"):
                shared.add(5)
    with pytest.raises(ServerError, match="exists"):
        shared.push(Filter.bloom(10), replace=False)
    shared.push(Filter.bloom(10), ttl=500)
    assert 300 < server.run("TTL", "f") <= 500


def test_readers_never_miss_during_pushes_and_a_failed_one_leaves_the_old(server):
    shared, local = RedisFilter(server.client, "f"), Filter.open(FILES / "shards.ibf")
    items, large = [f"item-{number}" for number in range(100)], Filter.bloom(3_000_000)
    large.update([*items, *range(100_000)])
    shared.push(local)
    writer = threading.Thread(
        target=lambda: [shared.push(one) for one in [large, local, local] * 3]
    )
    writer.start()
    while writer.is_alive():
        assert all(shared.contains_many(items)) and all(
            shared.pull().contains_many(items)
        )
    keys = set(server.client.keys())
    server.run(
        "CONFIG", "SET", "maxmemory", server.client.info()["used_memory"] + 1_000_000
    )
    with pytest.raises(ServerError, match="cannot store f"):
        shared.push(large)
    assert all(shared.contains_many(items)) and set(server.client.keys()) == keys


def test_filters_are_combined_on_the_server(server, stack):
    client = stack.client(server.port)
    week, day = (stack.Filter.bloom(client, name, 100) for name in ["week", "day"])
    day.add("a")
    week.add("b")
    week.merge(day)
    assert week.contains_many(["a", "b"]) == [True, True]
    assert week.overlap(day) == {"union": 2, "intersection": 1, "error": 0}
    week.intersect(day)
    assert week.contains_many(["a", "b"]) == [True, False]
    week.delete()
    with pytest.raises(MissingError):
        week.merge(day)


def test_an_add_is_never_repeated_but_a_lookup_is(server, stack):
    relay = Relay(server)
    shared = stack.Filter.counting(stack.client(relay.port), "seen", 100)
    relay.word = b"PUT"
    with pytest.raises(InDoubtError):
        shared.add("a")
    relay.word = b"COPIES"
    assert shared.count("a") == 1 and not relay.word
    relay.listener.close()


def test_it_outlasts_idle_connections_and_a_restart(launch, stack):
    server = launch("appendonly yes\nappendfsync always")
    shared = stack.Filter.bloom(stack.client(server.port), "seen", 100, timeout=120)
    server.run("CLIENT", "KILL", "TYPE", "normal")
    assert shared.add("a")
    server.kill()
    threading.Timer(0.2, server.start).start()
    assert "a" in shared


def test_tasks_share_a_filter_and_may_be_cancelled(server):
    async def main():
        async with redis.asyncio.Redis(host=HOST, port=server.port) as client:
            shared = await AsyncRedisFilter.bloom(client, "seen", 1000, 1e-9)
            claims = await asyncio.gather(
                *(shared.add(number // 3) for number in range(300))
            )
            assert sum(claims) == 100
            server.run("CLIENT", "PAUSE", 120_000, "WRITE")
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(shared.add("late"), 0.05)
            server.run("CLIENT", "UNPAUSE")
            assert await shared.contains_many(iter([5, 500])) == [True, False]
            assert await client.echo("own reply") == b"own reply"

    asyncio.run(main())
