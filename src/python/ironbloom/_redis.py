"""A filter on a server, over a blocking client."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

from ._link import Link
from ._named import NamedFilter
from ._native import Filter
from ._types import Array, Client, Duration, Item, Items, Options, Overlap, Stats

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class RedisFilter(NamedFilter[Link]):
    """A filter on the server of your redis-py or valkey-py client.

    It has the methods of `Filter`, and threads may share it. The constructor names a
    filter that exists, and sends nothing; `bloom` and its like create one.

    A missing filter or shard raises MissingError, or counts as empty with `missing_ok`.
    A call that gets no answer within `timeout` seconds raises ConnectionError. A write
    whose reply was lost is never sent again, and raises InDoubtError.
    """

    _LINK = Link

    @classmethod
    def bloom(
        cls,
        client: Client,
        name: str | bytes,
        capacity: int,
        error: float = 0.01,
        **options: Unpack[Options],
    ) -> Self:
        """Opens a Bloom filter, and creates it if it is missing.

        One that exists with another kind, form, seed or error rate raises ServerError.
        With `missing_ok`, an add creates it again if it is lost later. With `ttl`, only
        an add creates it, it expires that long after the last add, and `missing_ok` is
        implied.
        """
        return cls._open(client, name, Filter.bloom, capacity, error, **options)

    @classmethod
    def counting(
        cls,
        client: Client,
        name: str | bytes,
        capacity: int,
        error: float = 0.01,
        **options: Unpack[Options],
    ) -> Self:
        """As `bloom`, for a counting filter, which can remove and count."""
        return cls._open(client, name, Filter.counting, capacity, error, **options)

    @classmethod
    def cuckoo(
        cls,
        client: Client,
        name: str | bytes,
        capacity: int,
        error: float = 0.01,
        **options: Unpack[Options],
    ) -> Self:
        """As `bloom`, for a cuckoo filter, which can remove and count."""
        return cls._open(client, name, Filter.cuckoo, capacity, error, **options)

    @classmethod
    def window(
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
        """As `bloom`, for a filter that forgets. See `Filter.window`."""
        return cls._open(
            client,
            name,
            Filter.window,
            capacity,
            error,
            window,
            refresh=refresh,
            **options,
        )

    def add(self, item: Item, /) -> bool:
        """Adds an item, and says whether it was new. Only one caller is told so."""
        return bool(self._link.run(self._handle.one("add", item)))

    def __contains__(self, item: Item, /) -> bool:
        """Whether the item may be present."""
        return bool(self._link.run(self._handle.one("contains", item)))

    def update(self, items: Items, /) -> None:
        """Adds the items of an iterable or an array, except nulls."""
        self._handle.many("add", items, self._link.run)

    @overload
    def add_many(self, items: Array, /) -> Any: ...
    @overload
    def add_many(self, items: Iterable[Item], /) -> list[bool]: ...
    def add_many(self, items: Items, /) -> Any:
        """As `update`, and says for each item whether it was new."""
        return self._many("add", items)

    @overload
    def contains_many(self, items: Array, /) -> Any: ...
    @overload
    def contains_many(self, items: Iterable[Item], /) -> list[bool]: ...
    def contains_many(self, items: Items, /) -> Any:
        """For each item, whether it may be present: a list, or the given kind of array."""
        return self._many("contains", items)

    def remove(self, item: Item, /) -> bool:
        """Removes one copy of an item that you added, and says whether it did."""
        return bool(self._link.run(self._handle.one("remove", item)))

    def count(self, item: Item, /) -> int:
        """The item's copies in a counting or cuckoo filter. It is never too low."""
        return self._link.run(self._handle.one("count", item))

    def clear(self) -> None:
        """Empties the filter, and keeps its parameters."""
        self._link.run(self._handle.tell("CLEAR"))

    def compact(self) -> None:
        """Gives back the tables that a cuckoo filter can do without."""
        self._link.run(self._handle.tell("COMPACT"))

    def delete(self) -> None:
        """Removes the filter and its shards from the server."""
        self._link.run(self._handle.delete())

    def merge(self, other: RedisFilter, /) -> None:
        """Adds every item of a filter in the same slot. See `Filter.merge`."""
        self._link.run(self._handle.combine("MERGE", self._handle_beside(other)))

    def intersect(self, other: RedisFilter, /) -> None:
        """Keeps only the items that a filter in the same slot holds too."""
        self._link.run(self._handle.combine("INTER", self._handle_beside(other)))

    def overlap(self, other: RedisFilter, /) -> Overlap:
        """Estimates the items in either and in both, of filters that could merge."""
        return self._link.run(self._handle.overlap(self._handle_beside(other)))

    def __len__(self) -> int:
        """The items that the filter has counted."""
        return self._link.run(self._handle.len())

    def stats(self) -> Stats:
        """The filter's kind, size and error rates."""
        return self._link.run(self._handle.stats())

    def pull(self) -> Filter:
        """A copy with every item that the filter held when the call began."""
        return self._link.run(self._handle.pull())

    def push(
        self, filter: Filter, /, *, replace: bool = True, ttl: Duration | None = None
    ) -> None:
        """Stores a copy atomically: readers see the old filter or all of the new one.

        A failure leaves the old one, unless its message says otherwise.
        """
        self._link.run(self._handle.push(filter, replace, ttl))

    @classmethod
    def _open(cls, *arguments: Any, **options: Any) -> Self:
        new = cls._described(*arguments, **options)
        if options.get("ttl") is None:
            new._link.run(new._handle.reserve())
        return new

    def _many(self, verb: str, items: Items) -> Any:
        answers = bytearray()
        container = self._handle.many(
            verb, items, lambda call: answers.extend(self._link.run(call))
        )
        return container.fill(bytes(answers))
