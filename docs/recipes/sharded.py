"""Pre-filter ids with a filter that the tool has spread over a Redis Cluster.

First: seq 0 199999 | ironbloom load known --as keys --error 0.01 --shards 12
"""

import os

from ironbloom import RedisFilter
from redis.cluster import RedisCluster

KNOWN = 200_000

nodes = RedisCluster.from_url(os.environ.get("REDIS_URL", "redis://localhost:7000"))
may_match = RedisFilter(nodes, "known").contains_many(range(2 * KNOWN))
print(f"known ids lost: {may_match[:KNOWN].count(False)}")
print(f"unknown ids let through: {may_match[KNOWN:].count(True)} of {KNOWN}")
