"""Runs the recipes that forget, over months, by giving each of their commands a time."""

import io
import os
import re
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import redis

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "docs" / "recipes"))

import crawl
import recommendations

DAY = 24 * 3600
ADD_OR_LOOKUP = re.compile(rb"\*\d+\r\n\S+\r\nI?BF.(?:PUT|HAS)\r\n")
start = now = int(time.time()) - 1000 * DAY


def unpacked(data: bytes) -> Iterator[bytes]:
    while data:
        end = 4 + int.from_bytes(data[:4], "little")
        yield data[4:end]
        data = data[end:]


def timed(command: bytes) -> bytes:
    """BF.HAS and BF.PUT take no time, so commands with the same replies stand in."""
    stream = io.BytesIO(command)
    name, key, *rest = [
        stream.read(int(stream.readline()[1:]) + 2)[:-2]
        for _ in range(int(stream.readline()[1:]))
    ]
    at = [key, b"AT", b"%d" % (now * 1000)]
    if name.endswith(b"HAS"):
        lines = b"\n".join(unpacked(rest[-1]))
        words = [b"BF.PEXISTS", *at, b"LINES", b"STRICT", b"REPLY", b"DIGITS", lines]
    elif rest[-1] == b"ITEMS":
        return command
    else:
        script = b"return table.concat(redis.call('BF.INSERT', KEYS[1], unpack(ARGV)))"
        rest = rest[2:] if rest[:2] == [b"FORM", b"lines"] else rest
        words = [b"EVAL", script, b"1", *at, *rest]
    bulks = [b"$%d\r\n%s\r\n" % (len(word), word) for word in words]
    return b"*%d\r\n%s" % (len(words), b"".join(bulks))


send = socket.socket.sendall
socket.socket.sendall = lambda self, data: send(
    self, timed(data) if ADD_OR_LOOKUP.match(data) else data
)
client = redis.Redis.from_url(os.environ["REDIS_URL"])

# Pages that one crawl fetches last, the next fetches first.
for week in range(40):
    now = start + week * crawl.PERIOD + (week % 2) * crawl.DURATION
    assert crawl.crawl(client) == 5, week
    now = start + week * crawl.PERIOD + crawl.DURATION
    assert crawl.crawl(client) == 0, week

# Each film comes back in its own time, and no history ends all at once.
films, last_shown = [f"film{number}" for number in range(1000)], dict[str, int]()
gaps = []
for day in range(400):
    now = start + day * DAY
    client.expire("shown:42", DAY)
    for film in recommendations.recommend(client, "42", films):
        gaps += [day - last_shown[film]] if film in last_shown else []
        last_shown[film] = day
    assert client.ttl("shown:42") >= recommendations.WINDOW
assert len(gaps) > 400 and min(gaps) >= 90, gaps
print("ok")
