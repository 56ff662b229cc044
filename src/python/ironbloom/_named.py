"""What `RedisFilter` and `AsyncRedisFilter` have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from ._link import AsyncLink, Link
from ._native import Filter, Handle
from ._types import Client, Duration, Form, Item

if TYPE_CHECKING:
    from typing_extensions import Self

TIMEOUT = 10.0

L = TypeVar("L", Link, AsyncLink)


class NamedFilter(Generic[L]):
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
    def _described(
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
    ) -> Self:
        new, like = cls(client, name), kind(*size, form=form, **more)
        new._handle = Handle(
            new._link.server, name, missing_ok, timeout, like, seed, ttl
        )
        return new

    def _handle_beside(self, other: NamedFilter[L]) -> Handle:
        if not isinstance(other, NamedFilter):
            raise TypeError(f"{type(other).__name__} is no filter on a server")
        if other._link is not self._link:
            raise ValueError("both filters must have the same client")
        return other._handle

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<ironbloom.{type(self).__name__} {self.name!r}>"
