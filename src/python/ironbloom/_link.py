"""Delivers the protocol's posts. The protocol decides where they go, and what is retried."""

from __future__ import annotations

import asyncio
import importlib
import os
import queue
import ssl
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

from ._clients import Node, Settings, library_of
from ._native import Call
from ._types import Client, Item

if TYPE_CHECKING:
    from typing_extensions import Self

Commands: TypeAlias = Sequence[Sequence[Item]]
Pool: TypeAlias = asyncio.LifoQueue[Any]
P = TypeVar("P", queue.LifoQueue[Any], Pool)
T = TypeVar("T")

READ_BYTES = 1 << 16


class _Link(Settings):
    """A pool has a place for each connection that a node may get, at first empty."""

    IS_ASYNC: ClassVar[bool]

    @classmethod
    def of(cls, client: Client) -> Self:
        """Clients that share a pool share a link, which lives as long as the pool."""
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
        members = vars(members.get("connection_pool", client))
        if "_ironbloom" not in members:
            members["_ironbloom"] = cls(client)
        link: Self = members["_ironbloom"]
        return link

    def _filled(self, pool: P) -> P:
        for _ in range(self.most_connections):
            pool.put_nowait(None)
        return pool

    def _resume(self, call: Call[Any]) -> list[Node]:
        try:
            return call.resume()
        except self.OURS as error:
            raise self.own(error) from None

    def _fail(self, call: Call[Any], post: int, error: BaseException) -> None:
        is_silence = isinstance(
            error, (*self.errors, asyncio.TimeoutError, queue.Empty)
        )
        if not is_silence or isinstance(error, self._exceptions.AuthenticationError):
            raise error
        call.fail(post, str(error) or "it does not answer", True)


class Link(_Link):
    IS_ASYNC = False

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        # By process too, since a forked child must not use its parent's.
        self._pools: dict[tuple[int, Node], queue.LifoQueue[Any]] = {}

    def send(
        self, key: Item, commands: Commands, timeout: float, is_repeatable: bool = True
    ) -> Any:
        """The undecoded reply to each command, which may be a ServerError."""
        return self.run(self.server.send(key, commands, timeout, is_repeatable))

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

    def _deliver(self, call: Call[Any], post: int, node: Node) -> None:
        if pause := call.pause(post):
            time.sleep(pause)
        place, has_turn, connection = (os.getpid(), node), False, None
        pool = self._pools.get(place) or self._pools.setdefault(
            place, self._filled(queue.LifoQueue())
        )
        try:
            connection, has_turn = pool.get(timeout=call.time_left(post)), True
            if connection is None or not _is_idle(connection._sock):
                connection = self.connection(node, call.time_left(post))
                connection.connect()
            socket, commands = connection._sock, call.take_bytes(post)
            socket.settimeout(call.time_left(post))
            socket.sendall(commands)
            while call.feed(post, socket.recv(READ_BYTES)):
                socket.settimeout(call.time_left(post))
        except BaseException as error:  # noqa: BLE001 - _fail raises the others
            connection = connection and connection.disconnect()
            self._fail(call, post, error)
        finally:
            if has_turn:
                pool.put(connection)


def _is_idle(socket: Any) -> bool:
    """It has nothing to read, unless the server has closed it."""
    socket.settimeout(0)
    try:
        socket.recv(1)
    except (BlockingIOError, ssl.SSLWantReadError):
        return True
    except OSError:
        pass
    socket.close()
    return False


class AsyncLink(_Link):
    IS_ASYNC = True

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        # Python 3.10 has no asyncio.timeout, so both libraries bring one.
        module = importlib.import_module(f"{self._library}.asyncio.connection")
        self._within = module.async_timeout
        self._pools: dict[object, tuple[Pool, AsyncIterator[Pool]]] = {}

    async def send(
        self, key: Item, commands: Commands, timeout: float, is_repeatable: bool = True
    ) -> Any:
        """As `Link.send`."""
        return await self.run(self.server.send(key, commands, timeout, is_repeatable))

    async def run(self, call: Call[T]) -> T:
        while nodes := self._resume(call):
            posts = [self._deliver(call, *post) for post in enumerate(nodes)]
            await (asyncio.gather(*posts) if posts[1:] else posts[0])
        return call.result

    async def _deliver(self, call: Call[Any], post: int, node: Node) -> None:
        if pause := call.pause(post):
            await asyncio.sleep(pause)
        place, has_turn, connection = (asyncio.get_running_loop(), node), False, None
        if place not in self._pools:
            life = _life_of(self._filled(asyncio.LifoQueue()), self._pools, place)
            self._pools[place] = await anext(life), life
        pool = self._pools[place][0]
        try:
            async with self._within(call.time_left(post)):
                connection, has_turn = await pool.get(), True
                if connection is None or not _is_open(connection):
                    _close(connection)
                    connection = self.connection(node, call.time_left(post))
                    await connection.connect()
            connection._writer.write(call.take_bytes(post))
            async with self._within(call.time_left(post)):
                while call.feed(post, await connection._reader.read(READ_BYTES)):
                    pass
        except BaseException as error:  # noqa: BLE001 - _fail raises the others
            connection = _close(connection)
            self._fail(call, post, error)
        finally:
            if has_turn:
                pool.put_nowait(connection)


# Keeps the collector from finding a pool's connections before they are closed.
_OPEN: set[Pool] = set()


async def _life_of(pool: Pool, pools: Any, place: object) -> AsyncIterator[Pool]:
    """An event loop ends a generator when it shuts down, or the link is gone."""
    _OPEN.add(pool)
    try:
        yield pool
    finally:
        _OPEN.remove(pool)
        del pools[place]
        while not pool.empty():
            _close(pool.get_nowait())


def _is_open(connection: Any) -> bool:
    return not (connection._reader.at_eof() or connection._writer.is_closing())


def _close(connection: Any) -> Any:
    """At once, even with bytes that a frozen server has not taken."""
    if connection and connection._writer:
        connection._writer.transport.abort()
        connection._writer = None
