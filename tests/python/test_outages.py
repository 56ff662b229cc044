"""Servers that are down or frozen, and clients whose settings get in the way."""

import asyncio
import gc
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import redis
import redis.asyncio
import valkey
from ironbloom import (
    AsyncRedisFilter,
    Filter,
    InDoubtError,
    MissingError,
    RedisFilter,
    ServerError,
)
from redis.backoff import ConstantBackoff
from redis.cache import CacheConfig
from servers import HOST, free_port, wait_until

# Far beyond any deadline of a test, so a call that obeyed its client would hang.
FOR_EVER = 100_000


def is_held_up(server):
    return server.client.info("clients")["blocked_clients"] > 0


def freeze(server):
    server.freeze()
    os.waitpid(server.process.pid, os.WUNTRACED)


def connections(server):
    """Other than the one that asks."""
    return server.client.info("clients")["connected_clients"] - 1


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_the_timeout_bounds_a_call_whatever_the_client_says(server, stack, fault):
    retry = sys.modules[f"{stack.library.__name__}.retry"].Retry
    client = stack.client(
        server.port,
        socket_timeout=FOR_EVER,
        socket_connect_timeout=FOR_EVER,
        retry=retry(ConstantBackoff(FOR_EVER), 3),
    )
    stack.Filter.bloom(client, "seen", 100)
    shared = stack.Filter(client, "seen", timeout=0.1)
    # It must get as far as sending its add, however busy the machine is.
    first = stack.Filter(client, "seen", timeout=3) if fault == "freeze" else shared
    freeze(server) if fault == "freeze" else server.kill()
    # The first has a connection already, and the others must make one.
    for call, argument, is_in_doubt in [
        (first.add, "a", fault == "freeze"),
        (shared.add, "a", False),
        (shared.contains_many, ["a"], False),
        (shared.push, Filter.bloom(10), False),
    ]:
        with pytest.raises(ConnectionError) as failure:
            call(argument)
        assert isinstance(failure.value, InDoubtError) == is_in_doubt
        assert isinstance(failure.value, stack.library.ConnectionError)
        assert str(server.port) in repr(failure.value)


def test_a_refusal_is_the_librarys_error_too_and_can_be_pickled(server, stack):
    client = stack.client(server.port)
    server.run("SET", "text", "x")
    for name, ours in [("missing", MissingError), ("text", ServerError)]:
        with pytest.raises(stack.library.ResponseError) as failure:
            stack.Filter(client, name).add("a")
        assert isinstance(failure.value, ours)
        assert repr(failure.value) == f"{ours.__name__}({str(failure.value)!r})"
        assert vars(failure.value) == vars(stack.library.ResponseError())
        assert isinstance(pickle.loads(pickle.dumps(failure.value)), ours)


def test_a_paused_server_holds_up_no_call_to_another(launch):
    paused, other = launch(), launch()

    async def main():
        slow, quick = [
            await AsyncRedisFilter.bloom(
                redis.asyncio.Redis(host=HOST, port=it.port),
                "f",
                1000,
                1e-9,
                timeout=FOR_EVER,
            )
            for it in (paused, other)
        ]
        paused.run("CLIENT", "PAUSE", FOR_EVER * 1000, "WRITE")
        waiting = asyncio.gather(*map(slow.add, range(200)))
        await asyncio.to_thread(wait_until, "they wait", lambda: is_held_up(paused))
        assert await quick.add("a") and not waiting.done()
        paused.run("CLIENT", "UNPAUSE")
        assert all(await waiting)

    asyncio.run(main())
    wait_until("the loop has closed its connections", lambda: not connections(paused))


def test_a_burst_of_tasks_waits_its_turn_and_fails_together(server):
    async def main():
        client = redis.asyncio.Redis(host=HOST, port=server.port)
        shared = await AsyncRedisFilter.bloom(client, "seen", 100_000, 1e-9, timeout=60)
        assert all(await asyncio.gather(*map(shared.add, range(12_000))))
        assert await shared.len() == 12_000 and connections(server) <= 64
        freeze(server)
        # Were each 64 to wait for a timeout of their own, this would take 3 minutes.
        hasty = AsyncRedisFilter(client, "seen", timeout=1)
        burst = asyncio.gather(*map(hasty.add, range(12_000)), return_exceptions=True)
        failures = await asyncio.wait_for(burst, 120)
        assert all(isinstance(it, ConnectionError) for it in failures)
        assert sum(isinstance(it, InDoubtError) for it in failures) <= 64

    asyncio.run(main())


def test_the_wait_for_a_turn_is_no_part_of_the_timeout(server):
    async def main():
        client = redis.asyncio.Redis(host=HOST, port=server.port)
        link = AsyncRedisFilter(client, "seen")._link
        # 64 at a time, they take 6 seconds in all.
        slow = [link.send("k", [("BLPOP", "k", "0.2")], 4) for _ in range(64 * 30)]
        assert await asyncio.gather(*slow) == [[None]] * len(slow)

    asyncio.run(main())


def test_a_reply_may_take_over_half_of_the_timeout(server):
    link = RedisFilter(server.client, "seen")._link
    assert link.send("k", [("BLPOP", "k", 6)], 11) == [None]


def test_a_busy_event_loop_adds_after_the_server_closed_its_connection(server):
    async def main():
        client = redis.asyncio.Redis(host=HOST, port=server.port)
        shared = await AsyncRedisFilter.bloom(client, "seen", 100)
        assert server.run("CLIENT", "KILL", "TYPE", "normal") == 1
        assert await shared.add("a")

    asyncio.run(main())


def test_a_database_that_does_not_exist_is_refused_at_once(server, stack):
    shared = stack.Filter(stack.client(server.port, db=99), "seen", timeout=120)
    with pytest.raises(ServerError, match="DB index"):
        shared.add("a")


def test_closing_the_client_closes_our_connections(server, stack):
    shared = stack.Filter.bloom(stack.client(server.port), "seen", 100)
    for item in "ab":
        assert shared.add(item) and connections(server) == 1
        stack.close()
        wait_until("it is closed", lambda: not connections(server))


def test_a_dropped_client_is_freed_without_the_collector(server):
    gc.disable()
    try:
        pool = valkey.ConnectionPool(host=HOST, port=server.port)
        RedisFilter.bloom(valkey.Valkey(connection_pool=pool), "seen", 100)
        pool = weakref.ref(pool)
        assert pool() is None
    finally:
        gc.enable()


def test_the_database_is_the_one_that_the_client_was_made_with(server):
    client = redis.Redis(HOST, server.port, db=1)
    client.select(2)
    RedisFilter.bloom(client, "seen", 100)
    assert [*server.client.info("keyspace")] == ["db1"]


def test_threads_stay_within_the_clients_max_connections(server):
    client = redis.Redis(HOST, server.port, max_connections=2)
    shared = RedisFilter.bloom(client, "seen", 1000, 1e-9, timeout=FOR_EVER)
    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(shared.add, [n // 2 for n in range(400)])) == 200
    assert server.client.info("stats")["total_connections_received"] <= 3


IN_FLIGHT = """
import asyncio, sys, threading, ironbloom, redis.asyncio
client = redis.asyncio.Redis.from_url(sys.argv[1])
add = ironbloom.AsyncRedisFilter(client, "seen", timeout=100_000).add("a")
threading.Thread(target=asyncio.run, args=[add], daemon=True).start()
sys.stdin.read()
"""


def test_the_interpreter_exits_with_a_call_in_flight(server):
    server.run("CLIENT", "PAUSE", FOR_EVER * 1000, "WRITE")
    command = [sys.executable, "-c", IN_FLIGHT, server.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
        try:
            wait_until("the add waits", lambda: is_held_up(server))
            child.communicate(timeout=120)
        finally:
            child.kill()
    assert child.returncode == 0


def test_a_client_side_cache_is_left_out(server, monkeypatch):
    monkeypatch.setattr(
        redis.connection.CacheProxyConnection, "MIN_ALLOWED_VERSION", "7"
    )
    monkeypatch.setattr(
        redis.connection.CacheProxyConnection,
        "DEFAULT_SERVER_NAME",
        server.client.info().get("server_name", "redis"),
    )
    client = redis.Redis(
        HOST, server.port, db=2, protocol=3, cache_config=CacheConfig()
    )
    client.set("cached", "1")
    shared = RedisFilter.bloom(client, "seen", 100)
    for item in "abc":
        assert client.get("cached") == b"1"
        assert (item in shared, shared.add(item), item in shared) == (False, True, True)
    assert client.exists("seen")


def test_a_single_connection_client_is_refused(server, stack):
    client = stack.client(server.port, single_connection_client=True)
    with pytest.raises(TypeError, match="single-connection"):
        stack.Filter(client, "seen")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_connections_of_its_own(server):
    shared = RedisFilter.bloom(server.client, "seen", 1000, 1e-9)
    shared.update(range(0, 400, 2))
    child = os.fork()
    is_right = False
    try:
        is_right = all((n in shared) == (n % 2 == 0) for n in range(bool(child), 400))
    finally:
        if not child:
            os._exit(not is_right)
    assert is_right and os.waitpid(child, 0)[1] == 0


def test_tls_and_unix_sockets(launch, stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    key, certificate, socket = (str(folder / name) for name in "kcs")
    making = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}"
    subprocess.run(
        [*making.split(), "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    server = launch(
        f"unixsocket {socket}\ntls-auth-clients no\ntls-key-file {key}\ntls-cert-file {certificate}"
    )

    def is_listening():
        server.tls_port = free_port()
        with suppress(redis.ResponseError):
            return server.run("CONFIG", "SET", "tls-port", server.tls_port)

    wait_until("a port is free", is_listening)
    secure = stack.client(server.tls_port, ssl=True, ssl_ca_certs=certificate)
    shared = stack.Filter.bloom(secure, "seen", 1_000_000)
    shared.update(range(20_000))
    assert shared.add("a") and len(shared.pull()) == len(shared)
    assert "a" in stack.Filter(stack.client(0, unix_socket_path=socket), "seen")
    doubting = stack.client(server.tls_port, ssl=True)
    with pytest.raises(ConnectionError, match="certificate") as failure:
        stack.Filter(doubting, "seen").add("a")
    assert "gave up" not in str(failure.value)
