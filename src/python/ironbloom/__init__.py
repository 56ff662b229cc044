"""Bloom, cuckoo, window and list filters, alike in a process, a file and Redis.

>>> import ironbloom
>>> seen = ironbloom.Filter.bloom(1_000_000, 0.01)
>>> seen.add("apple")
True
>>> "apple" in seen, "grape" in seen
(True, False)

`Filter` is in this process, `RedisFilter` and `AsyncRedisFilter` are on a server, and
`Guard` and `AsyncGuard` keep lookups of absent keys away from a database.
`ironbloom.scrapy` has a dupefilter.
"""

from ._asyncio import AsyncRedisFilter
from ._guard import AsyncGuard, Guard
from ._guarding import Verdict
from ._native import VERSION, Filter, InDoubtError, MissingError, ServerError
from ._redis import RedisFilter
from ._types import Form, Item, Items, Overlap, Stats

__version__ = VERSION
__all__ = [
    "AsyncGuard",
    "AsyncRedisFilter",
    "Filter",
    "Form",
    "Guard",
    "InDoubtError",
    "Item",
    "Items",
    "MissingError",
    "Overlap",
    "RedisFilter",
    "ServerError",
    "Stats",
    "Verdict",
]
