"""Load a list of domains from a file, swap it in atomically, and check hosts.

Usage: blocklist.py [FILE]
"""

import os
import sys
from pathlib import Path

import redis

LIVE, NEXT = "{blocked}", "{blocked}:next"


def load(client: redis.Redis, lines: bytes) -> int:
    """Readers see the old list or the new one, never a part of either."""
    client.delete(NEXT)
    client.execute_command("BF.RESERVE", NEXT, 1e-6, lines.count(b"\n") + 1)
    count = client.execute_command("BF.PADD", NEXT, "LINES", "NOCREATE", lines)
    client.rename(NEXT, LIVE)
    return int(count)


def is_blocked(client: redis.Redis, host: str) -> bool:
    """Checks the host and every domain above it. The list must be in lower case."""
    labels = host.lower().split(".")
    domains = [".".join(labels[start:]) for start in range(len(labels))]
    return any(client.execute_command("BF.MEXISTS", LIVE, *domains))


if __name__ == "__main__":
    server = redis.Redis.from_url(os.environ.get("REDIS_URL", "redis://localhost"))
    sample = b"malware.example\nphishing.example\n"
    newer = Path(sys.argv[1]).read_bytes() if len(sys.argv) > 1 else sample
    load(server, b"reformed.example\n")
    print(f"loaded {load(server, newer)} domains")
    for name in ["cdn.malware.example", "phishing.example", "reformed.example"]:
        print(f"{name}: {'blocked' if is_blocked(server, name) else 'allowed'}")
