"""Keeps lookups of absent keys away from a database. `_guarding` has the rules."""

import asyncio
import itertools
import threading
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
)
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Generic, TypeVar, cast, final

from ._guarding import ROUND_SECONDS, Batches, Guarding, Verdict
from ._link import AsyncLink, Link
from ._types import Client, Duration, Form, Item

Key = TypeVar("Key", bound=Item | None)
Keys = TypeVar("Keys")
Result = TypeVar("Result")

BATCH = 1000


def _run(steps: Coroutine[Any, Any, Result]) -> Result:
    """Runs a coroutine that never suspends."""
    try:
        steps.send(None)
    except StopIteration as end:
        return cast(Result, end.value)
    raise AssertionError("a blocking guard has awaited")


class _Options(Generic[Keys]):
    _links: type[Link | AsyncLink]

    def __init__(
        self,
        client: Client,
        name: str,
        *,
        keys: Callable[[], Keys],
        capacity: int,
        error: float = 0.01,
        every: Duration = 3600,
        grace: Duration = 15,
        form: Form = "keys",
        checks: float = 1,
    ) -> None:
        """Makes a guard, which sends nothing until its first use.

        `keys()` yields every key in the table, from a new connection to the primary
        database. One of the processes that share `name` calls it every `every` seconds,
        and `grace` seconds after Redis may have lost an add. `get` sends up to `checks`
        absent lookups a second to the database anyway, to catch writers that skip the guard.

        `capacity` is about how many rows there are, and `error` the share of absent keys
        that may still reach the database. Give `form="lines"` for case-sensitive ids.
        """
        link = self._links.of(client)
        self._rules = Guarding(
            client, link, name, capacity, error, every, grace, form, checks
        )
        self.client, self.filter_key = client, self._rules.key
        self._keys = keys
        self._closed, self._starting = threading.Event(), threading.Lock()


@final
class Guard(_Options[Iterable[Item | None]]):
    """Says which keys are certainly not in a table. Make one in each process.

    A thread of its own fills the filter, and fills it again after a crash, a failover or
    an eviction. Until then, every lookup goes to the database.
    """

    _links = Link
    _worker: threading.Thread | None = None

    def get(self, key: Key, find: Callable[[Key], Result | None]) -> Result | None:
        """Returns `find(key)`, or None without calling it if the key is certainly absent.

        `find` must return None if the table has no such row. A key is a str, bytes, an
        int, a UUID, a Decimal or a date, and any other raises TypeError.
        """

        async def find_row() -> Result | None:
            return find(key)

        return _run(self._started().get(key, find_row))

    def ask(
        self, item: Item | None, cache_key: str | bytes | None = None
    ) -> tuple[Verdict, Any]:
        """Returns the verdict, and for "hit" the string at `cache_key`.

        Skip the database for "hit" and "absent". Ask it for "maybe", and for "unguarded",
        which means that the filter is not ready or Redis is away. Unlike `get`, this never
        notices a writer that skips the guard.
        """
        return _run(self._started().ask(item, cache_key))

    def add(self, *items: Item | None) -> None:
        """Adds the keys of rows that are about to be committed. Roll back if it raises."""
        _run(self._started().add(items))

    @contextmanager
    def adding(self, *items: Item | None) -> Iterator[None]:
        """Adds the keys before and after a block that commits their rows.

        The first add raises if Redis is away, and the block then does not run. The second
        never raises.
        """
        self.add(*items)
        try:
            yield
        finally:
            _run(self._rules.add_again(items))

    def refill(self) -> None:
        """Call it after a bulk import. Lookups go to the database until a new scan ends."""
        _run(self._started().refill())

    def close(self) -> None:
        """Ends the guard's thread, and waits for it."""
        self._closed.set()
        if self._worker:
            self._worker.join()

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def _started(self) -> Guarding:
        """Starts the thread at the first use, and again in a forked process."""
        if not (self._worker and self._worker.is_alive() or self._closed.is_set()):
            with self._starting:
                if not (self._worker and self._worker.is_alive()):
                    worker = threading.Thread(
                        target=self._work, name=self.filter_key, daemon=True
                    )
                    worker.start()
                    self._worker = worker
        return self._rules

    def _work(self) -> None:
        while not self._closed.is_set():
            _run(self._rules.run_round(self._batches))
            self._closed.wait(ROUND_SECONDS)

    async def _batches(self) -> Batches:
        keys = iter(self._keys())
        while batch := list(itertools.islice(keys, BATCH)):
            if self._closed.is_set():
                raise InterruptedError("the guard was closed during a scan")
            yield batch


@final
class AsyncGuard(_Options[AsyncIterable[Item | None]]):
    """`Guard` for asyncio. `keys` is an async generator function, and a task runs it."""

    _links = AsyncLink
    _worker: "asyncio.Task[None] | None" = None

    async def get(
        self, key: Key, find: Callable[[Key], Awaitable[Result | None]]
    ) -> Result | None:
        """Like `Guard.get`, with a `find` that is awaited."""
        return await self._started().get(key, lambda: find(key))

    async def ask(
        self, item: Item | None, cache_key: str | bytes | None = None
    ) -> tuple[Verdict, Any]:
        """Like `Guard.ask`."""
        return await self._started().ask(item, cache_key)

    async def add(self, *items: Item | None) -> None:
        """Like `Guard.add`."""
        await self._started().add(items)

    @asynccontextmanager
    async def adding(self, *items: Item | None) -> AsyncIterator[None]:
        """Like `Guard.adding`, for `async with`."""
        await self.add(*items)
        try:
            yield
        finally:
            await asyncio.shield(self._rules.add_again(items))

    async def refill(self) -> None:
        """Like `Guard.refill`."""
        await self._started().refill()

    async def close(self) -> None:
        """Cancels the guard's task, and waits for it."""
        self._closed.set()
        worker, loop = self._worker, asyncio.get_running_loop()
        if worker and worker.get_loop() is loop and worker.cancel():
            await asyncio.wait([worker])

    async def __aenter__(self) -> "AsyncGuard":
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.close()

    def _started(self) -> Guarding:
        """Starts the task at the first use, and again in a new event loop."""
        worker, loop = self._worker, asyncio.get_running_loop()
        is_running = worker and not worker.done() and worker.get_loop() is loop
        if not (is_running or self._closed.is_set()):
            self._worker = asyncio.create_task(self._work(), name=self.filter_key)
        return self._rules

    async def _work(self) -> None:
        while not self._closed.is_set():
            await self._rules.run_round(self._batches)
            await asyncio.sleep(ROUND_SECONDS)

    async def _batches(self) -> Batches:
        batch = []
        async for key in self._keys():
            batch.append(key)
            if len(batch) == BATCH:
                yield batch
                batch = []
        yield batch
