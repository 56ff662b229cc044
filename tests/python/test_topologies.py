"""Clusters and Sentinels, while they change."""

import threading
from contextlib import suppress

import numpy as np
import redis
from ironbloom import Filter
from servers import HOST, PROJECT, wait_until

ITEMS = [f"item-{number}" for number in range(2000)]


def test_a_cluster_through_a_slot_migration(cluster, stack):
    client = stack.client(cluster[0].port, "Cluster")
    shards, local = (
        stack.Filter(client, "known"),
        Filter.open(PROJECT / "tests/fixtures/format-2/files/shards.ibf"),
    )
    shards.push(local)
    assert all(node.run("DBSIZE") > 0 for node in cluster)
    assert (
        shards.contains_many(ITEMS)
        == shards.pull().contains_many(ITEMS)
        == local.contains_many(ITEMS)
    )

    shared = stack.Filter.cuckoo(client, "seen", 1000, 1e-6)
    slot = cluster[0].run("CLUSTER", "KEYSLOT", "seen")
    source, target = cluster[::-1] if slot >= 8192 else cluster
    ids = {node: node.run("CLUSTER", "MYID") for node in cluster}
    target.run("CLUSTER", "SETSLOT", slot, "IMPORTING", ids[source])
    source.run("CLUSTER", "SETSLOT", slot, "MIGRATING", ids[target])
    source.run("MIGRATE", HOST, target.port, "seen", 0, 60_000)
    assert shared.add("asked") and "asked" in shared
    for node in [target, source]:
        node.run("CLUSTER", "SETSLOT", slot, "NODE", ids[target])
    assert shared.add_many(np.array(["asked", "moved"])).tolist() == [False, True]
    assert shared.count("asked") == 2 and target.run("CF.EXISTS", "seen", "moved") == 1

    stack.close()
    used = lambda: [it["cmd"] for node in cluster for it in node.client.client_list()]
    wait_until("our connections are closed", lambda: used() == ["client|list"] * 2)


def fail_over(sentinel, replica):
    def has_begun():
        try:
            return sentinel.run("SENTINEL", "FAILOVER", "main")
        except redis.ResponseError:
            return False

    wait_until("the failover begins", has_begun)
    named = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"]
    wait_until(
        "it names the replica", lambda: int(sentinel.run(*named)[1]) == replica.port
    )


def test_an_add_that_a_demoted_primary_refuses_is_retried(watched, stack):
    primary, replica, sentinel = watched
    shared = stack.Filter.counting(stack.primary(sentinel), "seen", 100, timeout=120)
    wait_until("it is replicated", lambda: replica.run("EXISTS", "seen"))
    replica.run("REPLICAOF", "NO", "ONE")
    primary.run("REPLICAOF", HOST, replica.port)

    def name_the_new_primary():
        refusals = lambda: "errorstat_READONLY" in primary.client.info("errorstats")
        wait_until("the add is refused", refusals)
        sentinel.run("SENTINEL", "REMOVE", "main")
        sentinel.run("SENTINEL", "MONITOR", "main", HOST, replica.port, 1)

    threading.Thread(target=name_the_new_primary).start()
    assert shared.add("a") and replica.run("BF.COUNT", "seen", "a") == 1


def test_a_frozen_sentinel_does_not_stop_a_known_primary(watched, stack):
    _, _, sentinel = watched
    clients = [stack.primary(sentinel) for _ in range(4)]
    shared, *_ = [stack.Filter.bloom(it, "seen", 100, timeout=120) for it in clients]
    sentinel.freeze()

    def is_pushed(client):
        with suppress(ConnectionError):
            stack.Filter(client, "seen", timeout=3).push(Filter.from_items(["a"]))
            return True

    # Each finds the Sentinel frozen anew, so a stall of the machine costs only a try.
    assert any(map(is_pushed, clients)) and "a" in shared


def test_a_push_goes_to_the_primary_that_the_sentinel_names(watched, stack):
    primary, replica, sentinel = watched
    # A push waits that long for the old primary to follow the new one.
    shared = stack.Filter.bloom(stack.primary(sentinel), "seen", 100, timeout=3)
    assert shared.add("old")
    wait_until("it is replicated", lambda: replica.run("BF.EXISTS", "seen", "old"))

    fail_over(sentinel, replica)
    # The old primary still takes writes, on the connection that is in the pool.
    assert primary.client.info()["role"] == "master"
    local = Filter.bloom(100)
    local.add("new")
    shared.push(local)
    assert replica.run("BF.MEXISTS", "seen", "old", "new") == [0, 1]
    assert shared.add("newer") and replica.run("BF.EXISTS", "seen", "newer") == 1
