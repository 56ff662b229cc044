"""Calls each of redis-py's Bloom and cuckoo helpers on the server at REDIS_URL."""

import os

import redis
from second_names import use_second_names

client = redis.Redis.from_url(os.environ["REDIS_URL"])
pipeline = client.pipeline()
if "ironbloom_filters" in client.info("ironbloom"):
    use_second_names(client)
    use_second_names(pipeline)
bloom, cuckoo = client.bf(), client.cf()


def copy(helpers, source, destination):
    cursor = 0
    while True:
        cursor, data = helpers.scandump(source, cursor)
        if cursor == 0:
            return
        helpers.loadchunk(destination, cursor, data)


def field(info, attribute, label):
    """The client gives a dict or an object, by protocol."""
    if isinstance(info, dict):
        return info.get(label, info.get(label.encode()))
    return getattr(info, attribute)


assert bloom.create("b", 0.001, 1000, expansion=4)
assert bloom.reserve("fixed", 0.001, 10, noScale=True)
assert [bloom.add("b", "x"), bloom.add("b", "x")] == [1, 0]
assert bloom.madd("b", "x", "y") == [0, 1]
assert bloom.insert("made", ["x"], capacity=50, error=0.001, expansion=3) == [1]
assert bloom.insert("b", ["z"], noCreate=True) == [1]
assert [bloom.exists("b", "x"), bloom.exists("b", "w")] == [1, 0]
assert bloom.mexists("b", "w", "z") == [0, 1]
assert bloom.card("b") == 3
assert field(bloom.info("b"), "capacity", "Capacity") == 1000
assert field(bloom.info("b"), "expansionRate", "Expansion rate") == 4
assert field(bloom.info("fixed"), "expansionRate", "Expansion rate") is None

assert cuckoo.create("c", 1000, expansion=2, bucket_size=8, max_iterations=30)
assert [cuckoo.add("c", "x"), cuckoo.add("c", "x"), cuckoo.addnx("c", "x")] == [1, 1, 0]
assert cuckoo.insert("c", ["y"], nocreate=True) == [1]
assert cuckoo.insertnx("cmade", ["y", "y"], capacity=50) == [1, 0]
assert [cuckoo.count("c", "x"), cuckoo.delete("c", "y")] == [2, 1]
assert [cuckoo.exists("c", "x"), cuckoo.mexists("c", "x", "y")] == [1, [1, 0]]
assert field(cuckoo.info("c"), "bucketSize", "Bucket size") == 8
assert field(cuckoo.info("c"), "deletedNum", "Number of items deleted") == 1

many = [f"item{number}" for number in range(3000)]
for helpers, key in [(bloom, "b"), (cuckoo, "c")]:
    helpers.insert(key, many)
    copy(helpers, key, f"{key}:copy")
    assert all(helpers.mexists(f"{key}:copy", *many))
pipeline.bf().exists("b", "x")
assert pipeline.execute() == [1]
print("ok")
