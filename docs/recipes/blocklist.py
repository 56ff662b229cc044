"""Check hosts or URLs against the lists that `ironbloom load` has loaded.

Usage: blocklist.py ads,malware,manual HOST...
"""

import os
import sys

import redis

client = redis.Redis.from_url(os.environ.get("REDIS_URL", "redis://localhost"))
lists = sys.argv[1].split(",")
for host in sys.argv[2:]:
    try:
        # IBF.CHECK is BF.CHECK by the name that also works beside RedisBloom.
        found = client.execute_command("IBF.CHECK", *lists, host)
    except redis.ResponseError as error:
        print(f"{host}: blocked, since {error}")
        continue
    names = b", ".join(found).decode()
    print(f"{host}: blocked by {names}" if found else f"{host}: allowed")
