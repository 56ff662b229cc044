"""The types of the interface. None needs NumPy, Arrow or a Redis client installed."""

from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypedDict
from uuid import UUID


class ArrowArray(Protocol):
    def __arrow_c_array__(self) -> Any: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> Any: ...


class NumPyArray(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


Item: TypeAlias = (
    str | bytes | bytearray | memoryview | SupportsIndex | UUID | Decimal | date
)
Array: TypeAlias = ArrowArray | ArrowStream | NumPyArray
Items: TypeAlias = Array | Iterable[Item]
Duration: TypeAlias = float | timedelta
Form: TypeAlias = Literal["lines", "domains", "ips", "hex", "keys"]
Client: TypeAlias = Any


class Options(TypedDict, total=False):
    """The keyword arguments of `RedisFilter.bloom` and the other constructors."""

    form: Form
    seed: Item | None
    ttl: Duration | None
    missing_ok: bool
    timeout: float


class Stats(TypedDict):
    """A filter's state, over all of its shards. On RedisBloom, the error rates are None."""

    kind: str
    form: Form
    items: int
    capacity: int
    bytes: int
    target_error: float | None
    current_error: float | None
    window: int | None
    shards: int
    trust_expires_in: int | None


class Overlap(TypedDict):
    """Estimates of how many items are in either of two filters, and in both.

    The true intersection is within `error` items of the estimate, about 99 times in 100.
    """

    union: int
    intersection: int
    error: int
