"""A filter on a server, over an asyncio client."""

from __future__ import annotations

from collections.abc import Coroutine, Iterable
from typing import Any, overload

from ._link import AsyncLink
from ._named import NamedFilter
from ._native import Call, Filter
from ._types import Array, Duration, Item, Items, Overlap, Stats


class AsyncRedisFilter(NamedFilter[AsyncLink, Coroutine[Any, Any, "AsyncRedisFilter"]]):
    """`RedisFilter` for redis.asyncio and valkey.asyncio.

    Await every method, and the constructors `bloom`, `counting`, `cuckoo` and `window`.
    Write `await f.contains(item)` for `item in f`, and `await f.len()` for `len(f)`.
    """

    _LINK = AsyncLink

    async def add(self, item: Item, /) -> bool:
        """See `RedisFilter.add`."""
        return bool(await self._link.run(self._handle.one("add", item)))

    async def contains(self, item: Item, /) -> bool:
        """Says whether the item may be present. False is certain."""
        return bool(await self._link.run(self._handle.one("contains", item)))

    async def update(self, items: Items, /) -> None:
        """See `RedisFilter.update`."""
        await self._many("add", items)

    @overload
    async def add_many(self, items: Array, /) -> Any: ...
    @overload
    async def add_many(self, items: Iterable[Item], /) -> list[bool]: ...
    async def add_many(self, items: Items, /) -> Any:
        """See `RedisFilter.add_many`."""
        return await self._many("add", items)

    @overload
    async def contains_many(self, items: Array, /) -> Any: ...
    @overload
    async def contains_many(self, items: Iterable[Item], /) -> list[bool]: ...
    async def contains_many(self, items: Items, /) -> Any:
        """See `RedisFilter.contains_many`."""
        return await self._many("contains", items)

    async def remove(self, item: Item, /) -> bool:
        """See `RedisFilter.remove`."""
        return bool(await self._link.run(self._handle.one("remove", item)))

    async def count(self, item: Item, /) -> int:
        """See `RedisFilter.count`."""
        return await self._link.run(self._handle.one("count", item))

    async def clear(self) -> None:
        """See `RedisFilter.clear`."""
        await self._link.run(self._handle.tell("CLEAR"))

    async def compact(self) -> None:
        """See `RedisFilter.compact`."""
        await self._link.run(self._handle.tell("COMPACT"))

    async def delete(self) -> None:
        """See `RedisFilter.delete`."""
        await self._link.run(self._handle.delete())

    async def merge(self, other: AsyncRedisFilter, /) -> None:
        """See `RedisFilter.merge`."""
        await self._link.run(self._handle.merge(self._handle_beside(other)))

    async def intersect(self, other: AsyncRedisFilter, /) -> None:
        """See `RedisFilter.intersect`."""
        await self._link.run(self._handle.intersect(self._handle_beside(other)))

    async def overlap(self, other: AsyncRedisFilter, /) -> Overlap:
        """See `RedisFilter.overlap`."""
        return await self._link.run(self._handle.overlap(self._handle_beside(other)))

    async def len(self) -> int:
        """Returns the number of items, as `len()` of a `Filter` does."""
        return await self._link.run(self._handle.len())

    async def stats(self) -> Stats:
        """See `RedisFilter.stats`."""
        return await self._link.run(self._handle.stats())

    async def pull(self) -> Filter:
        """See `RedisFilter.pull`."""
        return await self._link.run(self._handle.pull())

    async def push(
        self, filter: Filter, /, *, replace: bool = True, ttl: Duration | None = None
    ) -> None:
        """See `RedisFilter.push`."""
        await self._link.run(self._handle.push(filter, replace, ttl))

    async def _opened(self, reserves: bool) -> AsyncRedisFilter:
        if reserves:
            await self._link.run(self._handle.reserve())
        return self

    async def _many(self, verb: str, items: Items) -> Any:
        calls: list[Call[bytes]] = []
        container = self._handle.many(verb, items, calls.append)
        return container.fill(b"".join([await self._link.run(call) for call in calls]))
