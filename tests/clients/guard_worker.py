"""A service with a guard, which tests/python/test_guard_scenarios.py drives.

Usage: guard_worker.py TOPOLOGY ADDRESSES DATABASE_URL TABLE EVERY GRACE CHECKS
"""

import sys
import time

import redis
from ironbloom import Guard, _guarding
from sqlalchemy import create_engine, text

topology, addresses, url, table, every, grace, checks = sys.argv[1:]
nodes = [(it.split(":")[0], int(it.split(":")[1])) for it in addresses.split(",")]
driver = {"postgresql": "psycopg", "mysql": "pymysql"}[url.partition(":")[0]]
database = create_engine(url.replace(":", f"+{driver}:", 1))
scanned, asked = [], []
# A busy machine must not pass for a frozen server.
_guarding.LOOKUP_TIMEOUT = 1


def connect():
    if topology == "cluster":
        starts = [redis.cluster.ClusterNode(*node) for node in nodes]
        return redis.RedisCluster(startup_nodes=starts)
    if topology == "sentinel":
        return redis.Sentinel(nodes).master_for("main")
    return redis.Redis(*nodes[0])


def all_keys():
    scanned.append(True)
    with database.connect().execution_options(yield_per=1000) as connection:
        yield from connection.scalars(text(f"SELECT k FROM {table}"))


def find(key):
    asked.append(key)
    with database.connect() as connection:
        return connection.scalar(
            text(f"SELECT 1 FROM {table} WHERE k = :k"), {"k": key}
        )


def get(key):
    asked.clear()
    return "found" if guard.get(key, find) else "none" if asked else "skipped"


def write(seconds, key, statement):
    with database.connect() as connection:
        connection.execute(text(statement))
        try:
            with guard.adding(key):
                time.sleep(float(seconds))
                connection.commit()
        except redis.RedisError:
            return "failed"
    return "ok"


options = {"every": int(every), "grace": int(grace), "checks": float(checks)}
guard = Guard(connect(), table, keys=all_keys, capacity=100_000, **options)
steps = {
    "ask": lambda key: guard.ask(key)[0],
    "get": get,
    "write": write,
    "refill": lambda: guard.refill() or "ok",
    "scans": lambda: len(scanned),
}
print("ready", flush=True)
for line in sys.stdin:
    step, *arguments = line.rstrip("\n").split("\t")
    print(steps[step](*arguments), flush=True)
