"""Spread one logical filter of 8-byte ids over a Redis Cluster, and pre-filter with it."""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterable

from redis.cluster import RedisCluster

SHARDS = 12
CAPACITY = 200_000
WIDTH = 8


def by_shard(ids: Iterable[int]) -> dict[str, bytes]:
    """The packed ids of each key. The braces keep a shard's parts in one slot."""
    shards: dict[str, bytearray] = defaultdict(bytearray)
    for number in ids:
        record = number.to_bytes(WIDTH, "big")
        shards[f"known:{{{zlib.crc32(record) % SHARDS}}}"] += record
    return {key: bytes(records) for key, records in shards.items()}


def build_part(cluster: RedisCluster, worker: int, ids: Iterable[int]) -> None:
    """A worker that fails can start again: only its merges touch the shared filter."""
    # Every part is sized for its whole shard, with a margin for uneven shards.
    capacity = CAPACITY // SHARDS * 105 // 100
    for key, records in by_shard(ids).items():
        part = f"{key}:part{worker}"
        cluster.delete(part)
        cluster.execute_command("BF.RESERVE", part, 0.01, capacity, "NONSCALING")
        cluster.execute_command("BF.PADD", part, "WIDTH", WIDTH, records)
        cluster.execute_command("BF.MERGE", key, part)
        cluster.delete(part)


def candidates(cluster: RedisCluster, ids: Iterable[int]) -> set[int]:
    """The ids that may be known, and so are worth the expensive join."""
    kept = set()
    for key, records in by_shard(ids).items():
        bits = cluster.execute_command("BF.PEXISTS", key, "WIDTH", WIDTH, records)
        for index in range(len(records) // WIDTH):
            if bits[index // 8] & (0x80 >> index % 8):
                record = records[index * WIDTH : (index + 1) * WIDTH]
                kept.add(int.from_bytes(record, "big"))
    return kept


if __name__ == "__main__":
    nodes = RedisCluster.from_url(os.environ.get("REDIS_URL", "redis://localhost:7000"))
    nodes.delete(*(f"known:{{{shard}}}" for shard in range(SHARDS)))
    for number in range(4):
        build_part(nodes, number, range(number, CAPACITY, 4))
    passed = candidates(nodes, range(2 * CAPACITY))
    print(f"known ids lost: {len(set(range(CAPACITY)) - passed)}")
    print(f"unknown ids let through: {len(passed) - CAPACITY} of {CAPACITY}")
