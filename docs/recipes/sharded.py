"""Pre-filter ids with a filter that the tool has spread over a Redis Cluster.

First: seq 0 199999 | ironbloom load known --as lines --error 0.01 --shards 12
"""

import os
import zlib
from collections import defaultdict

from redis import ResponseError
from redis.cluster import RedisCluster

KNOWN = 200_000
BATCH = 20_000


class Sharded:
    def __init__(self, cluster: RedisCluster, name: str) -> None:
        self.cluster, self.name = cluster, name
        self.keys = self.read_keys()

    def read_keys(self) -> list[bytes]:
        fields = self.cluster.execute_command("HGETALL", self.name)
        return [fields[b"%d" % i] for i in range(int(fields[b"ironbloom-shards"]))]

    def candidates(self, ids: list[bytes]) -> list[bytes]:
        """The ids that may be known, and so are worth the expensive join."""
        try:
            return self.ask(ids)
        except ResponseError:
            # A load has replaced the shards, or one is lost and this fails again.
            self.keys = self.read_keys()
            return self.ask(ids)

    def ask(self, ids: list[bytes]) -> list[bytes]:
        by_key = defaultdict(list)
        for item in ids:
            by_key[self.keys[zlib.crc32(item) % len(self.keys)]].append(item)
        kept: list[bytes] = []
        for key, items in by_key.items():
            options = ["LINES", "STRICT", "REPLY", "ITEMS", b"\n".join(items)]
            kept += self.cluster.execute_command(
                "BF.PEXISTS", key, *options
            ).splitlines()
        return kept


if __name__ == "__main__":
    nodes = RedisCluster.from_url(os.environ.get("REDIS_URL", "redis://localhost:7000"))
    known = Sharded(nodes, "known")
    passed: set[int] = set()
    for start in range(0, 2 * KNOWN, BATCH):
        batch = [b"%d" % number for number in range(start, start + BATCH)]
        passed.update(map(int, known.candidates(batch)))
    print(f"known ids lost: {len(set(range(KNOWN)) - passed)}")
    print(f"unknown ids let through: {len(passed) - KNOWN} of {KNOWN}")
