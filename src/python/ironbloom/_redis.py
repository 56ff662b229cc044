"""A filter on a server, over a blocking client."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, overload

from ._link import Link
from ._named import NamedFilter
from ._native import Filter
from ._types import Array, Duration, Item, Items, Overlap, Stats


class RedisFilter(NamedFilter[Link, "RedisFilter"]):
    """A filter on the server of your redis-py or valkey-py client. Threads may share it.

    `RedisFilter(client, name)` refers to a filter that exists, and sends nothing yet.
    `bloom`, `counting`, `cuckoo` and `window` create one. It opens its own connections
    with the client's settings, so give the database as `db=`: `select` has no effect.

    A missing filter or shard raises MissingError, or counts as empty with `missing_ok`.
    A call that gets no answer within `timeout` seconds raises ConnectionError. A write
    whose reply was lost is never sent again, and raises InDoubtError.
    """

    _LINK = Link

    def add(self, item: Item, /) -> bool:
        """Adds an item, and says whether it was new. Of racing callers, one gets True."""
        return bool(self._link.run(self._handle.one("add", item)))

    def __contains__(self, item: Item, /) -> bool:
        """Says whether the item may be present. False is certain."""
        return bool(self._link.run(self._handle.one("contains", item)))

    def update(self, items: Items, /) -> None:
        """Adds the items of an iterable or an array. An array's nulls are skipped."""
        self._handle.many("add", items, self._link.run)

    @overload
    def add_many(self, items: Array, /) -> Any: ...
    @overload
    def add_many(self, items: Iterable[Item], /) -> list[bool]: ...
    def add_many(self, items: Items, /) -> Any:
        """Adds the items like `update`, and says for each item whether it was new."""
        return self._many("add", items)

    @overload
    def contains_many(self, items: Array, /) -> Any: ...
    @overload
    def contains_many(self, items: Iterable[Item], /) -> list[bool]: ...
    def contains_many(self, items: Items, /) -> Any:
        """Says for each item whether it may be present. See `Filter.contains_many`."""
        return self._many("contains", items)

    def remove(self, item: Item, /) -> bool:
        """Removes one copy of an item, and says whether it did. See `Filter.remove`."""
        return bool(self._link.run(self._handle.one("remove", item)))

    def count(self, item: Item, /) -> int:
        """Returns how often the item was added and not removed. See `Filter.count`."""
        return self._link.run(self._handle.one("count", item))

    def clear(self) -> None:
        """Empties the filter, and keeps its parameters."""
        self._link.run(self._handle.tell("CLEAR"))

    def compact(self) -> None:
        """Frees the memory that a cuckoo filter no longer needs after removals."""
        self._link.run(self._handle.tell("COMPACT"))

    def delete(self) -> None:
        """Removes the filter and its shards from the server."""
        self._link.run(self._handle.delete())

    def merge(self, other: RedisFilter, /) -> None:
        """Adds every item of `other`, on the server. See `Filter.merge`.

        Both need the same client, no shards, and in a cluster the same hash slot.
        """
        self._link.run(self._handle.merge(self._handle_beside(other)))

    def intersect(self, other: RedisFilter, /) -> None:
        """Keeps only the items that `other` holds too. The rules of `merge` apply."""
        self._link.run(self._handle.intersect(self._handle_beside(other)))

    def overlap(self, other: RedisFilter, /) -> Overlap:
        """Estimates how many items the two filters share. The rules of `merge` apply."""
        return self._link.run(self._handle.overlap(self._handle_beside(other)))

    def __len__(self) -> int:
        """Returns the number of items, as `len()` of a `Filter` does."""
        return self._link.run(self._handle.len())

    def stats(self) -> Stats:
        """Returns the filter's kind, size and error rates."""
        return self._link.run(self._handle.stats())

    def pull(self) -> Filter:
        """Downloads a copy, with every item that the filter held when the call began."""
        return self._link.run(self._handle.pull())

    def push(
        self, filter: Filter, /, *, replace: bool = True, ttl: Duration | None = None
    ) -> None:
        """Uploads `filter` to this key. Readers see the old filter or all of the new one.

        With `replace=False`, an existing filter raises ServerError. The key expires after
        `ttl`, or else the constructor's. A failure leaves the old filter, unless its message
        says otherwise.
        """
        self._link.run(self._handle.push(filter, replace, ttl))

    def _opened(self, reserves: bool) -> RedisFilter:
        if reserves:
            self._link.run(self._handle.reserve())
        return self

    def _many(self, verb: str, items: Items) -> Any:
        answers = bytearray()
        container = self._handle.many(
            verb, items, lambda call: answers.extend(self._link.run(call))
        )
        return container.fill(bytes(answers))
