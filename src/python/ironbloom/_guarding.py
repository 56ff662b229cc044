"""What a guard says to the server, written once for `Guard` and `AsyncGuard`.

These are coroutines. For a blocking guard they never suspend, so they need no loop.
"""

import logging
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing
from datetime import timedelta
from typing import Any, Literal, TypeAlias, TypeVar, cast

from ._link import AsyncLink, Link
from ._native import Filter, ServerError, spell
from ._types import Client, Duration, Form, Item

Verdict: TypeAlias = Literal["hit", "absent", "maybe", "unguarded"]
Batches: TypeAlias = AsyncGenerator[Sequence[Item | None], None]
Command: TypeAlias = tuple[str | bytes | int, ...]
Row = TypeVar("Row")

LOOKUP_TIMEOUT, WRITE_TIMEOUT = 0.2, 2.0
ROUND_SECONDS = 1.0
# After one of these the filter is not trusted, so the row may be committed.
HARMLESS_REFUSALS = ("NOFILTER", "FULL", "INCOMPLETE")

_log = logging.getLogger("ironbloom")


def _whole_seconds(time: Duration) -> int:
    return math.ceil(time.total_seconds() if isinstance(time, timedelta) else time)


class Guarding:
    def __init__(
        self,
        client: Client,
        link: Link | AsyncLink,
        name: str,
        capacity: int,
        error: float,
        every: Duration,
        grace: Duration,
        form: Form,
        checks: float,
    ) -> None:
        every, grace = _whole_seconds(every), _whole_seconds(grace)
        if not name or "}" in name:
            raise ValueError("a guard's name must not be empty, or contain '}'")
        if every < 1 or grace < 0 or checks < 0:
            raise ValueError("every must be over 0, and grace and checks at least 0")
        Filter.bloom(capacity, error, form=form)  # Refuses what the server would.
        self.key = key = f"{{{name}}}:filter"
        self._link, self._form = link, form
        self._decode = client.get_encoder().decode
        self._reserve = ("IBF.RESERVE", key, str(error), capacity, "FORM", form, "NX")
        self._ask_for_token = ("IBF.REFILL", key, "EVERY", every, "GRACE", grace)
        self._check_pause = 1 / checks if checks else math.inf
        self._next_check = 0.0 if checks else math.inf
        self._is_server_away = False
        # A filter of another form, such as `lines`, would hide the rows of other spellings.
        self._is_filter_ours = False
        self._complaints: dict[str, str] = {}

    async def ask(
        self, item: Item | None, cache_key: str | bytes | None
    ) -> tuple[Verdict, Any]:
        words = self._spelt([item])
        if self._is_server_away or not words:
            return "unguarded", None
        lookup = (
            "IBF.GUARD",
            self.key,
            *words,
            *([] if cache_key is None else [cache_key]),
        )
        reserve = [] if self._is_filter_ours else [self._reserve]
        try:
            *reserved, reply = await self._send_all([*reserve, lookup], LOOKUP_TIMEOUT)
        except self._link.errors as error:
            self._is_server_away, reply = True, error
        if isinstance(reply, Exception):
            self._complain("cannot ask", reply)
            return "unguarded", None
        verdict = cast(Verdict, reply[0].decode())
        if verdict == "unguarded" or any(
            isinstance(it, ServerError) for it in reserved
        ):
            self._is_filter_ours = False
            verdict = "unguarded" if verdict == "absent" else verdict
        elif reserved and verdict != "hit":
            self._is_filter_ours = True
        return verdict, self._decode(reply[1])

    async def get(
        self, item: Item | None, find: Callable[[], Awaitable[Row]]
    ) -> Row | None:
        verdict, _ = await self.ask(item, None)
        if verdict != "absent":
            return await find()
        if (now := time.monotonic()) < self._next_check:
            return None
        self._next_check = now + self._check_pause
        if (row := await find()) is not None:
            await self._without_failing(
                "cannot report a hidden row", self._report(item)
            )
        return row

    async def add(self, items: Iterable[Item | None]) -> None:
        if words := self._spelt(items):
            await self._send(("IBF.PUT", self.key, "ITEMS", *words), HARMLESS_REFUSALS)

    async def add_again(self, items: Iterable[Item | None]) -> None:
        await self._without_failing("cannot add after the commit", self.add(items))

    async def refill(self) -> None:
        await self._send(("IBF.TRUST", self.key, "NO"), ("NOFILTER",))

    async def run_round(self, scan: Callable[[], Batches]) -> None:
        """Refills the filter, if the server says that it is this guard's turn."""
        await self._without_failing("cannot refill", self._refill_if_due(scan))

    async def _refill_if_due(self, scan: Callable[[], Batches]) -> None:
        reply = await self._send(self._reserve, ("MISMATCH",))
        if reply != b"OK":
            self._is_filter_ours = False
            raise ValueError(
                f"{reply}; delete the key after the last process that needs it has stopped"
            )
        if (token := await self._send(self._ask_for_token)) is None:
            return
        rows, spoke = 0, time.monotonic()
        async with aclosing(scan()) as batches:
            async for batch in batches:
                if words := self._spelt(batch):
                    await self._send(("IBF.PUT", self.key, "ITEMS", *words))
                    rows += len(words)
                if time.monotonic() > spoke + ROUND_SECONDS:
                    await self._send(("IBF.REFILL", self.key, "TOKEN", token))
                    spoke = time.monotonic()
        await self._send(("IBF.TRUST", self.key, "YES", "TOKEN", token, "ROWS", rows))
        self._complaints.clear()

    async def _report(self, item: Item | None) -> None:
        # If the key is there by now, its writer was only quicker than the check.
        if (
            await self._send(("IBF.PUT", self.key, "ITEMS", *self._spelt([item])))
            == b"1"
        ):
            _log.warning(
                "%s lacked %r: some writer does not add its keys", self.key, item
            )
            await self._send(("IBF.TRUST", self.key, "NO", "MISSED"))

    def _spelt(self, items: Iterable[Item | None]) -> list[bytes]:
        return [spell(item, self._form) for item in items if item is not None]

    async def _send(self, command: Command, tolerated: tuple[str, ...] = ()) -> Any:
        (reply,) = await self._send_all([command], WRITE_TIMEOUT)
        self._is_server_away = False
        if isinstance(reply, ServerError) and not str(reply).startswith(tolerated):
            raise self._link.own(reply)
        return reply

    async def _send_all(self, commands: list[Command], timeout: float) -> list[Any]:
        replies = self._link.send(self.key, commands, timeout)
        return cast(list[Any], replies if isinstance(replies, list) else await replies)

    async def _without_failing(self, what: str, step: Awaitable[None]) -> None:
        try:
            await step
        except Exception as error:  # noqa: BLE001 - the database's may be of any class
            self._complain(what, error)

    def _complain(self, what: str, error: Exception) -> None:
        """An outage fails every call alike, and is logged once."""
        complaint = f"{type(error).__name__}: {error}"
        if self._complaints.get(what) != complaint:
            self._complaints[what] = complaint
            _log.warning("%s: %s: %s", self.key, what, complaint)
