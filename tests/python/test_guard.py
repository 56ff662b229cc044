"""The guard's interface. test_guard_scenarios.py takes it through crashes and failovers."""

import asyncio
import datetime
import os
import signal
import sqlite3
import threading
import time
import uuid
from decimal import Decimal

import pytest
import redis
import valkey
from ironbloom import AsyncGuard, Guard, _guarding
from servers import HOST, wait_until
from sqlalchemy import text

FILTER = "{users}:filter"


@pytest.fixture(autouse=True)
def patience(request, monkeypatch):
    """A busy machine must not pass for a frozen server."""
    if "frozen" not in request.node.name:
        monkeypatch.setattr(_guarding, "LOOKUP_TIMEOUT", _guarding.WRITE_TIMEOUT)


def guard_of(client, rows, **options):
    options = {"keys": lambda: list(rows), "grace": 0, "error": 1e-6} | options
    return Guard(client, "users", capacity=100, **options)


def await_absent(guard):
    wait_until("it guards", lambda: guard.ask("stranger")[0] == "absent")


def never(key):
    pytest.fail(f"the database was asked for {key!r}")


@pytest.mark.parametrize(
    ("kind", "module", "cached"),
    [(redis.Redis, "", b"row"), (valkey.Valkey, "coexist yes", "row")],
)
def test_it_fills_itself_and_fails_open(launch, kind, module, cached):
    server, rows = launch(module=module), ["ann", 7, None]
    client = kind(HOST, server.port, decode_responses=cached == "row")
    with guard_of(client, rows, checks=0) as guard:
        await_absent(guard)
        with guard.adding(b"\xff", None):
            rows.append(b"\xff")
        client.set("cached", "row")
        assert {guard.ask(item, "other") for item in ["ANN", "007", b"\xff"]} == {
            ("maybe", None)
        }
        assert guard.ask("ann", "cached") == ("hit", cached)
        assert (guard.get("bob", never), guard.get("ann", str.upper)) == (None, "ANN")
        assert guard.get(None, lambda key: "a row with no key") == "a row with no key"
        with pytest.raises(TypeError):
            guard.ask(7.0)
        with guard.adding("committed"):
            server.kill()
        assert guard.ask("stranger") == ("unguarded", None)
        with (
            pytest.raises((redis.ConnectionError, valkey.ConnectionError)),
            guard.adding("bob"),
        ):
            pytest.fail("it let the writer commit")


def test_uuids_decimals_and_dates_are_keys(server):
    one, day = uuid.uuid4(), datetime.date(2026, 1, 2)
    with guard_of(server.client, [one, Decimal("1.50"), Decimal("7E+2"), day]) as guard:
        await_absent(guard)
        for key in [
            one,
            one.bytes,
            one.hex.upper(),
            Decimal("1.5"),
            "1.500",
            700,
            "2026-01-02",
        ]:
            assert guard.ask(key)[0] == "maybe", key


@pytest.mark.once
@pytest.mark.parametrize(
    ("engine", "column", "stored", "asked"),
    [
        ("postgresql", "citext", "José@Example.com", "JOSÉ@example.com"),
        ("postgresql", "char(8)", "ann", "ann"),
        ("postgresql", "uuid", str(uuid.UUID(int=0xAB << 120)), "{AB" + "0" * 30 + "}"),
        ("postgresql", "numeric(6, 2)", "7", "+7.0"),
        ("mysql", "varchar(40)", "José", "jo\u200bse"),
        ("mysql", "binary(16)", b"ann", b"ann" + bytes(13)),
        ("mysql", "int(5) zerofill", "7", "07"),
    ],
)
def test_it_finds_what_the_database_finds(
    request, server, engine, column, stored, asked
):
    database = request.getfixturevalue(engine)
    database.create("spelt", column, [stored])
    rows = [key for (key,) in database.run("SELECT k FROM spelt")]
    with (
        guard_of(server.client, rows, checks=0) as guard,
        database.engine.connect() as connection,
    ):
        await_absent(guard)
        query = text("SELECT 1 FROM spelt WHERE k = :k")
        assert guard.get(asked, lambda key: connection.scalar(query, {"k": key})) == 1


def test_it_finds_what_sqlite_finds(server):
    database = sqlite3.connect(":memory:")
    database.executescript(
        "CREATE TABLE t (k COLLATE NOCASE); INSERT INTO t VALUES ('Ann')"
    )
    with guard_of(server.client, ["Ann"], checks=0) as guard:
        await_absent(guard)
        query = "SELECT k FROM t WHERE k = ?"
        assert guard.get(
            "aNN", lambda key: database.execute(query, [key]).fetchone()
        ) == ("Ann",)


def test_a_frozen_server_delays_one_lookup_whatever_the_clients_settings(
    server, caplog
):
    client = redis.Redis(HOST, server.port, socket_timeout=None)
    with guard_of(client, []) as guard:
        await_absent(guard)
        before = server.client.info("bf")["bf_guard_absent"]
        server.process.send_signal(signal.SIGSTOP)
        assert {guard.ask("stranger") for _ in range(20)} == {("unguarded", None)}
        server.process.send_signal(signal.SIGCONT)
        assert server.client.info("bf")["bf_guard_absent"] <= before + 1
        await_absent(guard)
    assert "cannot ask" in caplog.text


def test_trust_expires_when_the_scans_fail_and_that_is_logged_once(server, caplog):
    rows = ["ann"]

    def keys():
        yield rows.pop()

    with guard_of(server.client, rows, keys=keys, every=2) as guard:
        await_absent(guard)
        wait_until("it expires", lambda: guard.ask("stranger")[0] == "unguarded")
        assert server.client.info("everything")["bf_guard_expired"] > 0
    assert caplog.text.count("pop from empty list") == 1


def test_a_commit_within_the_grace_needs_no_second_add(server):
    rows = []
    with guard_of(server.client, rows, grace=3) as guard:
        guard.add("slow")
        server.run("FLUSHALL")
        time.sleep(1.5)
        rows.append("slow")
        await_absent(guard)
        assert guard.ask("slow")[0] == "maybe"


def test_a_check_that_races_with_a_writer_is_no_miss(server, caplog):
    with guard_of(server.client, [], checks=1e9) as guard:
        await_absent(guard)
        assert guard.get("ann", lambda key: guard.add(key) or "row") == "row"
        assert "lacked" not in caplog.text
        assert guard.get("bob\n", lambda key: "row") == "row"
        assert "lacked 'bob\\n'" in caplog.text


def test_refill_stops_guarding_until_a_new_scan_has_ended(server):
    rows, may_end = [], threading.Event()

    def keys():
        yield from rows
        assert not rows or may_end.wait(120)

    with guard_of(server.client, rows, keys=keys) as guard:
        await_absent(guard)
        rows.append("imported")
        guard.refill()
        assert guard.ask("stranger")[0] == "unguarded"
        may_end.set()
        await_absent(guard)
        assert guard.ask("imported")[0] == "maybe"


def test_no_reader_believes_a_primary_that_sentinel_has_replaced(watched):
    primary, replica, sentinel = watched
    client = redis.Sentinel([(HOST, sentinel.port)]).master_for("main")
    with guard_of(client, [], grace=1) as guard:
        await_absent(guard)
        wait_until(
            "it fails over", lambda: sentinel.attempt("SENTINEL", "FAILOVER", "main")
        )

        def has_moved():
            guard.ask("bob")
            return (
                int(sentinel.run("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1])
                == replica.port
            )

        wait_until("it names the replica", has_moved)
        assert primary.run("BF.GUARD", FILTER, "bob")[0] == b"unguarded"
        assert guard.ask("bob")[0] == "unguarded"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_refills_by_itself(server):
    parent_has_closed, announce = os.pipe()
    with guard_of(server.client, ["ann"]) as guard:
        await_absent(guard)
        if (child := os.fork()) == 0:
            try:
                os.read(parent_has_closed, 1)
                guard.refill()
                await_absent(guard)
                os._exit(guard.ask("ann")[0] != "maybe")
            finally:
                os._exit(2)
    os.write(announce, b"!")
    assert os.waitpid(child, 0)[1] == 0


def test_it_adds_to_a_filter_of_release_0_3_but_never_believes_it(server, caplog):
    server.run("BF.RESERVE", FILTER, 1e-6, 100)
    server.run("BF.ADD", FILTER, "Ann")
    server.run("BF.TRUST", FILTER, "YES")
    with guard_of(server.client, ["Ann", "bob"]) as guard:
        assert guard.ask("ann")[0] == "unguarded"
        guard.add("bob")
        wait_until("it says why", lambda: "different form" in caplog.text)
        assert guard.ask("ann")[0] == "unguarded"
        # The old processes go on guarding.
        assert [server.run("BF.GUARD", FILTER, it)[0] for it in ["bob", "x"]] == [
            b"maybe",
            b"absent",
        ]
        server.run("DEL", FILTER)
        await_absent(guard)
        assert guard.ask("ann")[0] == "maybe"


@pytest.mark.parametrize(
    "options", [{"every": 0}, {"grace": -1}, {"form": "nouns"}, {"error": 2}]
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(ValueError):
        guard_of(redis.Redis(HOST, 1), [], **options)


@pytest.mark.parametrize("library", [redis.asyncio, valkey.asyncio])
def test_the_asyncio_twin(server, library):
    rows = [f"row{number}" for number in range(2500)]

    async def keys():
        for row in rows:
            yield row

    async def find(key):
        return key if key in rows else None

    async def await_guarding(guard):
        while (await guard.ask("stranger"))[0] != "absent":
            await asyncio.sleep(0.01)

    async def main():
        client = library.from_url(server.url)
        async with AsyncGuard(
            client, "users", keys=keys, capacity=100, error=1e-6, grace=0, checks=1e9
        ) as guard:
            await await_guarding(guard)
            async with guard.adding("added"):
                rows.append("added")
            assert {
                (await guard.ask(row))[0] for row in [*rows[::500], *rows[-2:]]
            } == {"maybe"}
            rows.extend(["imported", "too"])
            assert await guard.get("imported", find) == "imported"
            await await_guarding(guard)
            assert (await guard.ask("too"))[0] == "maybe"
            rows.append("bulk")
            await guard.refill()
            await await_guarding(guard)
            assert (await guard.ask("bulk"))[0] == "maybe"
            server.process.send_signal(signal.SIGSTOP)
            assert await guard.get("row1", find) == "row1"
            with pytest.raises(ConnectionError):
                await guard.add("late")
        assert FILTER not in [task.get_name() for task in asyncio.all_tasks()]

    asyncio.run(asyncio.wait_for(main(), 120))
