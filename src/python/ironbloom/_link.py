"""Does the I/O of a `Call`, an operation of the Rust protocol.

A call yields posts, each a batch of commands for one node, and a link sends them and
feeds the replies back. The call decides where they go, and what is retried.
"""

from __future__ import annotations

import asyncio
import importlib
import os
import select
import ssl
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

from ._clients import MOST_CONNECTIONS, Node, Settings, library_of
from ._native import Call, ServerError
from ._types import Client, Item

if TYPE_CHECKING:
    from typing_extensions import Self

Commands: TypeAlias = Sequence[Sequence[Item]]
# A semaphore that counts a node's connections in use, and the idle ones.
Pool: TypeAlias = tuple[Any, list[Any]]
T = TypeVar("T")

READ_BYTES = 1 << 16


class _Link(Settings):
    IS_ASYNC: ClassVar[bool]

    @classmethod
    def of(cls, client: Client) -> Self:
        """Returns the link of the client's pool, which lives and closes with that pool."""
        if library_of(client.__class__)[1] != cls.IS_ASYNC:
            twin = "RedisFilter or Guard"
            twin = twin if cls.IS_ASYNC else "AsyncRedisFilter or AsyncGuard"
            raise TypeError(f"this client needs {twin}")
        members = vars(client)
        if members.get("connection") or members.get("single_connection_client"):
            raise TypeError(
                "a single-connection client may have selected another database; "
                "give a client with a pool, and its database as db="
            )
        owner = members.get("connection_pool", client)
        links: dict[str, Self] = vars(owner)
        if "_ironbloom" not in links:
            link = links.setdefault("_ironbloom", cls(client))
            of_cluster = "aclose" if cls.IS_ASYNC else "close"
            link._close_with(owner, of_cluster if owner is client else "disconnect")
        return links["_ironbloom"]

    def send(self, key: Item, commands: Commands, timeout: float) -> Any:
        """Runs commands on the key's node. A reply is undecoded, or a ServerError."""
        return self.run(self.server.send(key, commands, timeout))

    def run(self, call: Call[Any]) -> Any:
        """Returns the call's result, or for asyncio a coroutine that gives it."""
        raise NotImplementedError

    def close(self) -> None:
        """Closes the idle connections. A later call opens new ones."""
        raise NotImplementedError

    def _close_with(self, owner: object, name: str) -> None:
        method, weak = getattr(type(owner), name), weakref.ref(owner)

        def close_both(*arguments: Any, **options: Any) -> Any:
            self.close()
            return weak() and method(weak(), *arguments, **options)

        setattr(owner, name, close_both)

    def _resume(self, call: Call[Any]) -> list[Node]:
        try:
            return call.resume()
        except self.OURS as error:
            raise self.own(error) from None

    def _fail(self, call: Call[Any], post: int, error: BaseException) -> None:
        is_silence = isinstance(error, (*self.errors, asyncio.TimeoutError))
        if not is_silence or isinstance(error, self._exceptions.AuthenticationError):
            raise error
        # The client library reads only the replies to its handshake, such as SELECT.
        is_refusal = isinstance(error, self._exceptions.ResponseError)
        if is_refusal and not str(error).startswith("BUSY"):
            raise self.own(ServerError(f"the server says: {error}")) from None
        may_pass = not isinstance(error.__context__, ssl.SSLCertVerificationError)
        call.fail(post, str(error) or "it does not answer", may_pass)


def _taken(idle: list[Any]) -> Iterator[Any]:
    """Pops connections, while other threads may do so too."""
    with suppress(IndexError):
        while True:
            yield idle.pop()


def _is_quiet(socket: Any) -> bool:
    """An idle socket has nothing to read, unless the server has closed it."""
    if not hasattr(select, "poll"):
        return not select.select([socket], [], [], 0)[0]
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return not poll.poll(0)


class Link(_Link):
    IS_ASYNC = False

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        # By process too, since a forked child must not use its parent's.
        self._pools: dict[tuple[int, Node], Pool] = {}

    def run(self, call: Call[T]) -> T:
        while nodes := self._resume(call):
            try:
                for post, node in enumerate(nodes):
                    self._deliver(call, post, node)
            except KeyboardInterrupt:
                # So that an upload removes its keys.
                for post in range(len(nodes)):
                    call.fail(post, "interrupted", False)
                with suppress(*self.errors):
                    self.run(call)
                raise
        return call.result

    def close(self) -> None:
        for _, idle in [*self._pools.values()]:
            for connection in _taken(idle):
                connection.disconnect()

    def _deliver(self, call: Call[Any], post: int, node: Node) -> None:
        if pause := call.pause(post):
            time.sleep(pause)
        place, has_turn, connection = (os.getpid(), node), False, None
        turns, idle = self._pools.get(place) or self._pools.setdefault(
            place, (threading.Semaphore(self.most_connections), [])
        )
        try:
            if not (has_turn := turns.acquire(timeout=call.time_left(post))):
                raise TimeoutError
            for connection in _taken(idle):
                if _is_quiet(connection._sock):
                    break
                connection.disconnect()
            else:
                connection = self.connection(node, call.time_left(post))
                connection.connect()
            socket, commands = connection._sock, call.take_bytes(post)
            socket.settimeout(call.time_left(post))
            socket.sendall(commands)
            while call.feed(post, socket.recv(READ_BYTES)):
                socket.settimeout(call.time_left(post))
        except BaseException as error:  # noqa: BLE001 - _fail raises the others
            if connection:
                connection.disconnect()
            self._fail(call, post, error)
        else:
            idle.append(connection)
        finally:
            if has_turn:
                turns.release()


class _Lane(asyncio.Semaphore):
    """Calls for one node wait here before their clocks start, so a burst cannot time out.

    Each timeout has its own lane, or a hasty call could wait behind patient ones.
    """

    # Why the last call gave up, if it did.
    silence = ""


class AsyncLink(_Link):
    IS_ASYNC = True

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        # Python 3.10 has no asyncio.timeout, so both libraries bring one.
        module = importlib.import_module(f"{self._library}.asyncio.connection")
        self._within = module.async_timeout
        self._loops: dict[asyncio.AbstractEventLoop, tuple[Any, ...]] = {}

    async def run(self, call: Call[T]) -> T:
        loop, start = asyncio.get_running_loop(), time.monotonic()
        pools, lanes, _ = self._loops.get(loop) or await self._begin_in(loop)
        async with (lane := lanes[call.node, int(call.timeout)]):
            if lane.silence and time.monotonic() - start >= call.timeout:
                raise self.own(ConnectionError(lane.silence))
            try:
                while nodes := self._resume(call):
                    posts = [self._deliver(call, pools, *it) for it in enumerate(nodes)]
                    await (asyncio.gather(*posts) if posts[1:] else posts[0])
            except ConnectionError as error:
                lane.silence = str(error)
                raise
            lane.silence = ""
        return call.result

    def close(self) -> None:
        for loop, (pools, *_) in [*self._loops.items()]:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(_close_idle, pools)

    async def _begin_in(self, loop: asyncio.AbstractEventLoop) -> tuple[Any, ...]:
        most = self.most_connections
        life = _life_of(defaultdict(lambda: (asyncio.Semaphore(most), [])))
        lanes: dict[object, _Lane] = defaultdict(lambda: _Lane(MOST_CONNECTIONS))
        for ended in [it for it in [*self._loops] if it.is_closed()]:
            self._loops.pop(ended, None)
        return self._loops.setdefault(loop, (await anext(life), lanes, life))

    async def _deliver(
        self, call: Call[Any], pools: dict[Node, Pool], post: int, node: Node
    ) -> None:
        if pause := call.pause(post):
            await asyncio.sleep(pause)
        (turns, idle), has_turn, connection = pools[node], False, None
        try:
            async with self._within(call.time_left(post)):
                has_turn = await turns.acquire()
                while idle and not _is_open(idle[-1]):
                    _close(idle.pop())
                if idle:
                    connection = idle.pop()
                else:
                    connection = self.connection(node, call.time_left(post))
                    await connection.connect()
            connection._writer.write(call.take_bytes(post))
            is_owed = True
            while is_owed:
                async with self._within(call.time_left(post)):
                    is_owed = call.feed(post, await connection._reader.read(READ_BYTES))
            idle.append(connection)
        except BaseException as error:  # noqa: BLE001 - _fail raises the others
            _close(connection)
            self._fail(call, post, error)
        finally:
            if has_turn:
                turns.release()


# Keeps the collector from finding connections before they are closed.
_OPEN: dict[int, object] = {}


async def _life_of(pools: dict[Node, Pool]) -> AsyncIterator[object]:
    """The event loop ends this generator when it shuts down, or when the link is gone."""
    try:
        yield _OPEN.setdefault(id(pools), pools)
    finally:
        _close_idle(pools)
        del _OPEN[id(pools)]


def _close_idle(pools: dict[Node, Pool]) -> None:
    for _, idle in pools.values():
        while idle:
            _close(idle.pop())


def _is_open(connection: Any) -> bool:
    """Asks the socket too, since a busy event loop may not have seen it close."""
    writer = connection._writer
    is_closed = connection._reader.at_eof() or writer.is_closing()
    return not is_closed and _is_quiet(writer.get_extra_info("socket"))


def _close(connection: Any) -> None:
    """Closes it at once, even with bytes that a frozen server has not taken."""
    if connection and connection._writer:
        connection._writer.transport.abort()
        connection._writer = None
