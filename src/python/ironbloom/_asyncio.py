"""A filter on a server, over an asyncio client."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

from ._link import AsyncLink
from ._named import NamedFilter
from ._native import Call, Filter
from ._types import Array, Client, Duration, Item, Items, Options, Overlap, Stats

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class AsyncRedisFilter(NamedFilter[AsyncLink]):
    """`RedisFilter` for redis.asyncio and valkey.asyncio.

    `await f.contains(item)` stands for `item in f`, and `await f.len()` for `len(f)`.
    """

    _LINK = AsyncLink

    @classmethod
    async def bloom(
        cls,
        client: Client,
        name: str | bytes,
        capacity: int,
        error: float = 0.01,
        **options: Unpack[Options],
    ) -> Self:
        """As `RedisFilter.bloom`."""
        return await cls._open(client, name, Filter.bloom, capacity, error, **options)

    @classmethod
    async def counting(
        cls,
        client: Client,
        name: str | bytes,
        capacity: int,
        error: float = 0.01,
        **options: Unpack[Options],
    ) -> Self:
        """As `RedisFilter.counting`."""
        return await cls._open(
            client, name, Filter.counting, capacity, error, **options
        )

    @classmethod
    async def cuckoo(
        cls,
        client: Client,
        name: str | bytes,
        capacity: int,
        error: float = 0.01,
        **options: Unpack[Options],
    ) -> Self:
        """As `RedisFilter.cuckoo`."""
        return await cls._open(client, name, Filter.cuckoo, capacity, error, **options)

    @classmethod
    async def window(
        cls,
        client: Client,
        name: str | bytes,
        capacity: int,
        error: float,
        window: Duration,
        *,
        refresh: bool = False,
        **options: Unpack[Options],
    ) -> Self:
        """As `RedisFilter.window`."""
        return await cls._open(
            client,
            name,
            Filter.window,
            capacity,
            error,
            window,
            refresh=refresh,
            **options,
        )

    async def add(self, item: Item, /) -> bool:
        """As `RedisFilter.add`."""
        return bool(await self._link.run(self._handle.one("add", item)))

    async def contains(self, item: Item, /) -> bool:
        """As `RedisFilter.__contains__`."""
        return bool(await self._link.run(self._handle.one("contains", item)))

    async def update(self, items: Items, /) -> None:
        """As `RedisFilter.update`."""
        await self._many("add", items)

    @overload
    async def add_many(self, items: Array, /) -> Any: ...
    @overload
    async def add_many(self, items: Iterable[Item], /) -> list[bool]: ...
    async def add_many(self, items: Items, /) -> Any:
        """As `RedisFilter.add_many`."""
        return await self._many("add", items)

    @overload
    async def contains_many(self, items: Array, /) -> Any: ...
    @overload
    async def contains_many(self, items: Iterable[Item], /) -> list[bool]: ...
    async def contains_many(self, items: Items, /) -> Any:
        """As `RedisFilter.contains_many`."""
        return await self._many("contains", items)

    async def remove(self, item: Item, /) -> bool:
        """As `RedisFilter.remove`."""
        return bool(await self._link.run(self._handle.one("remove", item)))

    async def count(self, item: Item, /) -> int:
        """As `RedisFilter.count`."""
        return await self._link.run(self._handle.one("count", item))

    async def clear(self) -> None:
        """As `RedisFilter.clear`."""
        await self._link.run(self._handle.tell("CLEAR"))

    async def compact(self) -> None:
        """As `RedisFilter.compact`."""
        await self._link.run(self._handle.tell("COMPACT"))

    async def delete(self) -> None:
        """As `RedisFilter.delete`."""
        await self._link.run(self._handle.delete())

    async def merge(self, other: AsyncRedisFilter, /) -> None:
        """As `RedisFilter.merge`."""
        await self._link.run(self._handle.combine("MERGE", self._handle_beside(other)))

    async def intersect(self, other: AsyncRedisFilter, /) -> None:
        """As `RedisFilter.intersect`."""
        await self._link.run(self._handle.combine("INTER", self._handle_beside(other)))

    async def overlap(self, other: AsyncRedisFilter, /) -> Overlap:
        """As `RedisFilter.overlap`."""
        return await self._link.run(self._handle.overlap(self._handle_beside(other)))

    async def len(self) -> int:
        """As `RedisFilter.__len__`."""
        return await self._link.run(self._handle.len())

    async def stats(self) -> Stats:
        """As `RedisFilter.stats`."""
        return await self._link.run(self._handle.stats())

    async def pull(self) -> Filter:
        """As `RedisFilter.pull`."""
        return await self._link.run(self._handle.pull())

    async def push(
        self, filter: Filter, /, *, replace: bool = True, ttl: Duration | None = None
    ) -> None:
        """As `RedisFilter.push`."""
        await self._link.run(self._handle.push(filter, replace, ttl))

    @classmethod
    async def _open(cls, *arguments: Any, **options: Any) -> Self:
        new = cls._described(*arguments, **options)
        if options.get("ttl") is None:
            await new._link.run(new._handle.reserve())
        return new

    async def _many(self, verb: str, items: Items) -> Any:
        calls: list[Call[bytes]] = []
        container = self._handle.many(verb, items, calls.append)
        return container.fill(b"".join([await self._link.run(call) for call in calls]))
