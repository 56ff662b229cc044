"""Servers that are down or frozen, and clients whose settings get in the way."""

import asyncio
import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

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
from redis.backoff import ConstantBackoff
from redis.cache import CacheConfig
from servers import HOST, free_port, wait_until

# Far beyond any deadline of a test, so a call that obeyed its client would hang.
FOR_EVER = 100_000


def is_held_up(server):
    return server.client.info("clients")["blocked_clients"] > 0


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
    getattr(server, fault)()
    time.sleep(0.05)
    # The first has a connection already, and the others must make one.
    for call, argument, is_in_doubt in [
        (shared.add, "a", fault == "freeze"),
        (shared.add, "a", False),
        (shared.contains_many, ["a"], False),
        (shared.push, Filter.bloom(10), False),
    ]:
        with pytest.raises(ConnectionError) as failure:
            call(argument)
        assert isinstance(failure.value, InDoubtError) == is_in_doubt
        assert isinstance(failure.value, stack.library.ConnectionError)


def test_a_refusal_is_the_librarys_error_too_and_can_be_pickled(server, stack):
    client = stack.client(server.port)
    server.run("SET", "text", "x")
    for name, ours in [("missing", MissingError), ("text", ServerError)]:
        with pytest.raises(stack.library.ResponseError) as failure:
            stack.Filter(client, name).add("a")
        assert isinstance(failure.value, ours)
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
    left = lambda: paused.client.info("clients")["connected_clients"] == 1
    wait_until("the loop has closed its connections", left)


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
