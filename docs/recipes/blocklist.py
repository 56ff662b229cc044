"""Check hosts against a list that `ironbloom load blocked FILE --as domains` has loaded.

Usage: blocklist.py HOST...
"""

import os
import sys

import redis


def is_blocked(client: redis.Redis, host: str) -> bool:
    """Checks the host and every domain above it. A list that is gone raises an error."""
    # Python's codec is the older IDNA, which makes "ss" of "ß"; the idna package does not.
    name = host.encode() if host.isascii() else host.encode("idna")
    labels = name.lower().removesuffix(b".").split(b".")
    domains = b"\n".join(b".".join(labels[start:]) for start in range(len(labels)))
    options = ["LINES", "STRICT", "REPLY", "COUNT"]
    return bool(client.execute_command("BF.PEXISTS", "blocked", *options, domains))


if __name__ == "__main__":
    server = redis.Redis.from_url(os.environ.get("REDIS_URL", "redis://localhost"))
    for asked in sys.argv[1:]:
        print(f"{asked}: {'blocked' if is_blocked(server, asked) else 'allowed'}")
