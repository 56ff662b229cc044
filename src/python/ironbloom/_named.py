"""What `RedisFilter` and `AsyncRedisFilter` have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from ._link import AsyncLink, Link
from ._native import Filter, Handle
from ._types import Client, Duration, Form, Item, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

TIMEOUT = 10.0

L = TypeVar("L", Link, AsyncLink)
# What `bloom` and its like return: the filter, or a coroutine that gives it.
Opened = TypeVar("Opened")


class NamedFilter(Generic[L, Opened]):
    _LINK: type[L]

    def __init__(
        self,
        client: Client,
        name: str | bytes,
        *,
        missing_ok: bool = False,
        timeout: float = TIMEOUT,
    ) -> None:
        self.client, self.name = client, name
        self._link: L = self._LINK.of(client)
        self._handle = Handle(self._link.server, name, missing_ok, timeout)

    @classmethod
    def bloom(
        cls,
        client: Client,
        name: str | bytes,
        capacity: int,
        error: float = 0.01,
        **options: Unpack[Options],
    ) -> Opened:
        """Opens the Bloom filter at the key `name`, and creates it if it is missing.

        `capacity`, `error`, `form` and `seed` are as for `Filter.bloom`. Raises
        ServerError if the filter exists and any of them but `capacity` differs.

        With `missing_ok`, a filter that is lost later counts as empty, and the next add
        creates it again. `ttl` implies that: nothing is created until the first add, and
        the key expires that long after the last one.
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
    ) -> Opened:
        """Like `bloom`, for a counting filter, which can remove and count items."""
        return cls._open(client, name, Filter.counting, capacity, error, **options)

    @classmethod
    def cuckoo(
        cls,
        client: Client,
        name: str | bytes,
        capacity: int,
        error: float = 0.01,
        **options: Unpack[Options],
    ) -> Opened:
        """Like `bloom`, for a cuckoo filter, which can remove and count items."""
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
    ) -> Opened:
        """Like `bloom`, for a filter that forgets old items. See `Filter.window`."""
        size = capacity, error, window
        return cls._open(client, name, Filter.window, *size, refresh=refresh, **options)

    @classmethod
    def _open(
        cls,
        client: Client,
        name: str | bytes,
        kind: Callable[..., Filter],
        *size: object,
        form: Form = "lines",
        seed: Item | None = None,
        ttl: Duration | None = None,
        missing_ok: bool = False,
        timeout: float = TIMEOUT,
        **more: object,
    ) -> Opened:
        new, like = cls(client, name), kind(*size, form=form, seed=seed, **more)
        new._handle = Handle(
            new._link.server, name, missing_ok, timeout, like, seed, ttl
        )
        return new._opened(reserves=ttl is None)

    def _opened(self, reserves: bool) -> Opened:
        raise NotImplementedError

    def _handle_beside(self, other: NamedFilter[L, Opened]) -> Handle:
        if not isinstance(other, NamedFilter):
            raise TypeError(f"{type(other).__name__} is no filter on a server")
        if other._link is not self._link:
            raise ValueError("both filters must have the same client")
        return other._handle

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<ironbloom.{type(self).__name__} {self.name!r}>"
