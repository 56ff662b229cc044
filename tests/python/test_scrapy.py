"""The dupefilter, in real crawls of a local site."""

import json
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import scrapy
from ironbloom import ServerError
from ironbloom.scrapy import DupeFilter
from scrapy.crawler import Crawler
from scrapy.utils.request import RequestFingerprinter
from scrapy_redis.dupefilter import RFPDupeFilter as RedisDupeFilter
from servers import HOST, Relay, wait_until

PAGES = 150
SHARED_QUEUE = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "SCHEDULER_PERSIST": True,
}


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, self.path[1:]
        site.fetches.append((name, self.headers["User-Agent"]))
        site.before_reply()
        number = int(name) if name.isdigit() else int(name[-1]) * 50
        links = [(number + step) % PAGES for step in (1, 2, 3, 10, 25)]
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write("".join(f'<a href="/{link}">.</a>' for link in links).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer((HOST, 0), Page) as site:
        site.fetches, site.before_reply = [], lambda: None
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site
        site.shutdown()


@pytest.fixture
def start_worker(site, server):
    workers = []

    def start(**more):
        settings = {
            "DUPEFILTER_CLASS": "ironbloom.scrapy.DupeFilter",
            "REDIS_URL": server.url,
            "USER_AGENT": f"worker{len(workers)}",
            "CONCURRENT_REQUESTS": 4,
            "TELNETCONSOLE_ENABLED": False,
            "HTTPPROXY_ENABLED": False,
            "LOG_LEVEL": "WARNING",
        }
        first = f"http://{HOST}:{site.server_port}/start{len(workers)}"
        program = Path(__file__).with_name("crawler.py")
        workers.append(
            subprocess.Popen(
                [sys.executable, program, first, json.dumps(settings | more)]
            )
        )
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
        worker.wait()


def pages(site):
    return Counter(name for name, _ in site.fetches if name.isdigit())


@pytest.mark.parametrize(
    "settings", [{}, SHARED_QUEUE], ids=["own queues", "scrapy-redis"]
)
def test_two_workers_fetch_each_page_once(site, start_worker, settings):
    site.before_reply = lambda: wait_until(
        "both work", lambda: len({who for _, who in site.fetches}) == 2
    )
    workers = [start_worker(**settings) for _ in range(2)]
    assert [worker.wait(120) for worker in workers] == [0, 0]
    assert pages(site) == {str(number): 1 for number in range(PAGES)}


def test_the_shared_queue_outlives_a_killed_worker(site, start_worker):
    killed = threading.Event()
    site.before_reply = lambda: len(site.fetches) < 30 or killed.wait(120)
    first = start_worker(**SHARED_QUEUE)
    wait_until("it is under way", lambda: len(site.fetches) >= 30)
    first.kill()
    killed.set()
    assert start_worker(**SHARED_QUEUE).wait(120) == 0
    # Only the requests that it had taken from the queue can be lost.
    assert len(pages(site)) >= PAGES - 5 and max(pages(site).values()) == 1


class Site(scrapy.Spider):
    name = "site"


def dupefilter(url, kind=DupeFilter, **settings):
    crawler = Crawler(Site, {"REDIS_URL": url, **settings})
    crawler.request_fingerprinter = RequestFingerprinter()
    return kind.from_crawler(crawler)


def test_a_page_is_due_once_the_period_has_passed(server):
    seen = dupefilter(server.url, IRONBLOOM_RECRAWL_AFTER="2.5")
    claims = []
    # Over a whole generation of the filter, so that some claim is kept for longest.
    for number in range(12):
        request, before = scrapy.Request(f"http://site.example/{number}"), time.time()
        assert not seen.request_seen(request)
        claims.append((request, time.time()))
        assert seen.request_seen(request) or time.time() - before >= 2
        time.sleep(0.05)
    for request, claimed in claims:
        time.sleep(max(0, claimed + 2.5 - time.time()))
        assert not seen.request_seen(request)
    with pytest.raises(ServerError, match="IRONBLOOM_KEY"):
        dupefilter(server.url)
    seen.clear()
    assert server.client.keys() == []


def test_a_larger_capacity_does_not_stop_a_crawl(server):
    request = scrapy.Request("http://site.example/")
    assert not dupefilter(server.url, IRONBLOOM_CAPACITY=100).request_seen(request)
    assert dupefilter(server.url, IRONBLOOM_CAPACITY=10_000).request_seen(request)


class WithoutQueries(DupeFilter):
    def request_fingerprint(self, request):
        return request.url.partition("?")[0]


@pytest.mark.filterwarnings("ignore:Overriding RFPDupeFilter")
def test_a_fingerprint_of_the_users_own_is_honoured(server):
    server.run("SADD", "site:dupefilter", "http://site.example/old")
    seen = dupefilter(server.url, WithoutQueries)
    paths = ["a?1", "a?2", "b", "old?3"]
    requests = [scrapy.Request(f"http://site.example/{path}") for path in paths]
    assert [*map(seen.request_seen, requests)] == [False, True, False, True]


@pytest.mark.parametrize("period", [None, 1000])
@pytest.mark.parametrize("key", [None, "all:%(spider)s"])
def test_it_takes_over_from_scrapy_redis(server, key, period):
    old_key, new_key = ("all:site",) * 2 if key else ("site:dupefilter", "site:seen")
    old = RedisDupeFilter(server.client, old_key)
    requests = [scrapy.Request(f"http://site.example/{n}") for n in range(30)]
    assert not any(map(old.request_seen, requests[:20]))
    server.run("SADD", old_key, *range(25_000))
    settings = {"SCHEDULER_DUPEFILTER_KEY": key, "IRONBLOOM_RECRAWL_AFTER": period}
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(lambda _: dupefilter(server.url, **settings), "12")
    assert [*map(first.request_seen, requests)] == [True] * 20 + [False] * 10
    for later in [second, dupefilter(server.url, **settings)]:
        assert all(map(later.request_seen, requests))
    assert {*server.client.keys()} == {
        new_key.encode(),
        f"{new_key}:inherited".encode(),
    }
    assert (server.run("TTL", f"{new_key}:inherited") > 0) == bool(period)
    first.clear()
    assert server.client.keys() == []


def test_a_page_whose_claim_is_in_doubt_is_fetched(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "scrapy_redis.connection", None)
    relay, request = Relay(server), scrapy.Request("http://site.example/")
    seen = dupefilter(f"redis://{HOST}:{relay.port}")
    relay.word = b"PUT"
    assert [seen.request_seen(request), seen.request_seen(request)] == [False, True]
    relay.listener.close()
