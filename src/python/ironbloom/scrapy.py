"""A dupefilter that Scrapy's workers share, in a few bytes for each request.

    DUPEFILTER_CLASS = "ironbloom.scrapy.DupeFilter"

It uses scrapy-redis's connection settings if that package is installed, and otherwise
REDIS_URL. Its own are IRONBLOOM_KEY, _CAPACITY, _ERROR and _RECRAWL_AFTER.
"""

from datetime import timedelta
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.settings import BaseSettings

from ._link import Link
from ._named import TIMEOUT
from ._native import InDoubtError, ServerError
from ._redis import RedisFilter
from ._types import Client, Item

__all__ = ["DupeFilter"]

BATCH = 10_000
# A request is looked up in both filters, so the inherited one gets a far lower rate.
INHERITED_SHARE = 0.001


def _connect(settings: BaseSettings) -> Client:
    try:
        from scrapy_redis.connection import get_redis_from_settings
    except ImportError:
        import redis

        return redis.Redis.from_url(settings.get("REDIS_URL") or "redis://localhost")
    return get_redis_from_settings(settings)


def _window(period: Any) -> int:
    """An item stays for up to 1.25 windows, and must be gone when the period ends."""
    seconds = period.total_seconds() if isinstance(period, timedelta) else float(period)
    if not seconds >= 2:
        raise ValueError("IRONBLOOM_RECRAWL_AFTER must be 2 seconds or more")
    return int(seconds * 4 // 5)


def _open(
    client: Client, key: str, capacity: int, error: float, period: Any
) -> RedisFilter:
    # A filter that is lost costs only a second fetch of each page.
    try:
        if period is None:
            return RedisFilter.bloom(client, key, capacity, error, missing_ok=True)
        window = _window(period)
        return RedisFilter.window(client, key, capacity, error, window, missing_ok=True)
    except ServerError as refusal:
        if "MISMATCH" not in str(refusal):
            raise
        advice = "to change the settings, delete that key or give another IRONBLOOM_KEY"
        raise Link.of(client).own(ServerError(f"{refusal}; {advice}")) from None


def _of_the_set(client: Client, verb: str, key: str, *words: Item) -> Any:
    """Runs a set command. Returns None if a filter has taken the emptied set's key."""
    [reply] = Link.of(client).send(key, [(verb, key, *words)], TIMEOUT)
    if isinstance(reply, ServerError) and not str(reply).startswith("WRONGTYPE"):
        raise Link.of(client).own(reply)
    return None if isinstance(reply, ServerError) else reply


def _inherit(
    client: Client, old_key: str, key: str, error: float, period: Any
) -> RedisFilter | None:
    """Moves scrapy-redis's set into a filter, a batch at a time.

    Workers that start together share the work, and none crawls until it is done.
    """
    error, ttl = error * INHERITED_SHARE, None if period is None else _window(period)
    while batch := _of_the_set(client, "SRANDMEMBER", old_key, BATCH):
        size = _of_the_set(client, "SCARD", old_key) or 1
        RedisFilter.bloom(client, key, size, error, ttl=ttl).update(batch)
        _of_the_set(client, "SREM", old_key, *batch)
    inherited = RedisFilter(client, key, missing_ok=True)
    return inherited if len(inherited) else None


class DupeFilter(RFPDupeFilter):
    """Lets each request through to one worker, and again after IRONBLOOM_RECRAWL_AFTER.

    Use it with scrapy-redis's scheduler. Scrapy's own keeps the queue in memory, so a
    worker that is killed leaves all of its pages claimed and never fetched.
    """

    seen: RedisFilter
    # What scrapy-redis's dupefilter had seen, under its own fingerprints.
    inherited: RedisFilter | None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "DupeFilter":
        settings, spider = crawler.settings, crawler.spider or crawler.spidercls
        debug = settings.getbool("DUPEFILTER_DEBUG")
        new = cls(debug=debug, fingerprinter=crawler.request_fingerprinter)
        shared_key = settings.get("SCHEDULER_DUPEFILTER_KEY")
        names = {"spider": spider.name}
        old_key = (shared_key or "%(spider)s:dupefilter") % names
        key = settings.get("IRONBLOOM_KEY", shared_key or "%(spider)s:seen") % names
        capacity = settings.getint("IRONBLOOM_CAPACITY", 1_000_000)
        error = settings.getfloat("IRONBLOOM_ERROR", 1e-6)
        client, period = _connect(settings), settings.get("IRONBLOOM_RECRAWL_AFTER")
        new.inherited = _inherit(client, old_key, f"{key}:inherited", error, period)
        new.seen = _open(client, key, capacity, error, period)
        return new

    @classmethod
    def from_spider(cls, spider: Spider) -> "DupeFilter":
        """scrapy-redis's scheduler creates its dupefilter with this."""
        return cls.from_crawler(spider.crawler)

    def request_seen(self, request: Request) -> bool:
        """Adds the request, and returns True if it was probably seen before."""
        is_own = type(self).request_fingerprint is not RFPDupeFilter.request_fingerprint
        of = self.request_fingerprint if is_own else self.fingerprinter.fingerprint
        fingerprint = of(request)
        if self.inherited:
            from scrapy_redis.dupefilter import RFPDupeFilter as Old

            old = fingerprint if is_own else Old.request_fingerprint(self, request)
            if old in self.inherited:
                return True
        try:
            return not self.seen.add(fingerprint)
        except InDoubtError:
            # It may be claimed now, and then nobody else would fetch it.
            return False

    def clear(self) -> None:
        """Deletes the filter. scrapy-redis does so after a crawl, unless SCHEDULER_PERSIST."""
        self.seen.delete()
        if self.inherited:
            self.inherited.delete()
