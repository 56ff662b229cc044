"""Servers, and every kind of client for them."""

import asyncio
import inspect
import threading

import databases
import pytest
import redis
import redis.asyncio
import valkey
import valkey.asyncio
from ironbloom import AsyncRedisFilter, RedisFilter
from servers import HOST, Server, wait_until


def pytest_collection_modifyitems(items):
    for item in items:
        if "launch" in item.fixturenames:
            item.add_marker("server")
        if "site" in item.fixturenames:
            item.add_marker("crawl")


@pytest.fixture
def launch(tmp_path_factory):
    started = []

    def start(config="", module="", is_sentinel=False):
        started.append(
            Server(tmp_path_factory.mktemp("server"), config, module, is_sentinel)
        )
        return started[-1]

    yield start
    for server in started:
        server.kill()
    assert not any("panicked" in server.log() for server in started)


@pytest.fixture
def server(launch):
    return launch()


@pytest.fixture(params=["", "coexist yes"], ids=["drop-in", "coexist"])
def mode(request):
    """The module's load arguments."""
    return request.param


@pytest.fixture
def cluster(launch):
    """Two primaries, with half of the slots each."""
    nodes = [launch("cluster-enabled yes") for _ in range(2)]
    for number, node in enumerate(nodes):
        node.run("CLUSTER", "ADDSLOTSRANGE", number * 8192, number * 8192 + 8191)
        node.run("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
    nodes[1].run("CLUSTER", "MEET", HOST, nodes[0].port, nodes[0].bus)
    wait_until(
        "it forms", lambda: all(b"state:ok" in n.run("CLUSTER", "INFO") for n in nodes)
    )
    return nodes


@pytest.fixture
def watched(launch):
    primary = launch()
    replica = launch(f"replicaof {HOST} {primary.port}")
    wait_until(
        "it is in sync", lambda: replica.client.info()["master_link_status"] == "up"
    )
    # A busy machine must not make it think that the primary is down.
    config = f"sentinel monitor main {HOST} {primary.port} 1\nsentinel down-after-milliseconds main 600000"
    return primary, replica, launch(config, module=None, is_sentinel=True)


@pytest.fixture(scope="session")
def postgresql():
    with databases.postgresql() as database:
        yield database


@pytest.fixture(scope="session")
def mysql():
    with databases.mysql() as database:
        yield database


class Awaited:
    """An AsyncRedisFilter, or that class, with the interface of its blocking twin."""

    def __init__(self, twin, loop):
        self.twin, self.loop = twin, loop

    def __getattr__(self, name):
        def call(*arguments, **options):
            arguments = [a.twin if isinstance(a, Awaited) else a for a in arguments]
            result = getattr(self.twin, name)(*arguments, **options)
            result = asyncio.run_coroutine_threadsafe(result, self.loop).result()
            return (
                Awaited(result, self.loop)
                if isinstance(result, AsyncRedisFilter)
                else result
            )

        return call

    def __call__(self, *arguments, **options):
        return Awaited(self.twin(*arguments, **options), self.loop)

    def __contains__(self, item):
        return self.contains(item)

    def __len__(self):
        return self.len()


class Stack:
    """One client library, blocking or asyncio, with its options."""

    def __init__(self, library, options, loop):
        self.library, self.options, self.loop = library, options, loop
        is_async = "asyncio" in library.__name__
        self.Filter = Awaited(AsyncRedisFilter, loop) if is_async else RedisFilter
        self.name = library.__name__.partition(".")[0].title()
        self.clients = []

    def client(self, port, suffix="", **options):
        kind = getattr(self.library, self.name + suffix)
        self.clients.append(kind(host=HOST, port=port, **self.options, **options))
        return self.clients[-1]

    def primary(self, sentinel):
        watcher = self.library.Sentinel([(HOST, sentinel.port)])
        self.clients += [*watcher.sentinels, watcher.master_for("main", **self.options)]
        return self.clients[-1]

    def close(self):
        for client in self.clients:
            closing = getattr(client, "aclose", client.close)()
            if inspect.iscoroutine(closing):
                asyncio.run_coroutine_threadsafe(closing, self.loop).result()


STACKS = {
    "redis": (redis, {"protocol": 2}),
    "redis-asyncio-resp3-decoded": (
        redis.asyncio,
        {"protocol": 3, "decode_responses": True},
    ),
    "valkey-resp3-decoded": (valkey, {"protocol": 3, "decode_responses": True}),
    "valkey-asyncio": (valkey.asyncio, {}),
}


@pytest.fixture(params=STACKS)
def stack(request):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    stack = Stack(*STACKS[request.param], loop)
    yield stack
    stack.close()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
