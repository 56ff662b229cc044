"""Guards in several processes and languages, on real databases: no committed row is hidden."""

import sys
import time
import uuid

import pytest
from databases import with_driver
from guard_workers import FILTER, TABLE, Traffic, Worker
from servers import HOST, PROJECT, output, wait_until

LANGUAGES = ["python", "java"]


@pytest.fixture(params=["postgresql", pytest.param("mysql", marks=pytest.mark.once)])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def hire():
    workers = []

    def start(
        language,
        database,
        *servers,
        topology="standalone",
        every=3600,
        grace=0,
        checks=0,
    ):
        workers.append(
            Worker(language, topology, servers, database, every, grace, checks)
        )
        return workers[-1]

    yield start
    for worker in workers:
        worker.stop()


@pytest.fixture
def traffic(hire, database):
    """The workers make no checks, which would mend a fault before the test saw it."""

    def start(topology, *servers):
        keys = [uuid.UUID(int=number) for number in range(1, 200)]
        column = "uuid UNIQUE" if database.name == "postgresql" else "char(36) UNIQUE"
        database.create(TABLE, column, [*map(str, keys), None])
        writers, readers = (
            [
                hire(it, database, *servers, topology=topology, grace=1)
                for it in LANGUAGES
            ]
            for _ in range(2)
        )
        return Traffic(writers, readers, keys)

    return start


def restart(server):
    server.kill()
    assert server.start()


def lose_with_its_last_adds(primary, replica, traffic):
    wait_until(
        "the replica has the filter", lambda: replica.client.info("bf")["bf_filters"]
    )
    primary.run("ACL", "SETUSER", "default", "-psync", "-sync")
    primary.run("CLIENT", "KILL", "TYPE", "replica")
    traffic.await_writes()
    sent = primary.client.info()["master_repl_offset"]
    assert replica.client.info()["slave_repl_offset"] < sent
    primary.kill()


def starve(server, policy, counter):
    before = server.client.info("everything")[counter]
    server.run("CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", 1)
    wait_until(counter, lambda: server.client.info("everything")[counter] > before)


def test_through_crashes_evictions_and_full_memory(launch, traffic):
    server = launch("maxmemory-policy allkeys-lru")
    with traffic("standalone", server) as flow:
        flow.assert_recovers()
        stale = server.run("DUMP", FILTER)
        restart(server)
        flow.assert_recovers()
        server.run("SAVE")
        flow.await_writes()
        restart(server)
        flow.assert_recovers()
        server.run("RESTORE", FILTER, 0, stale, "REPLACE")
        flow.assert_recovers()
        for policy, counter in [
            ("allkeys-lru", "evicted_keys"),
            ("noeviction", "bf_refusals"),
        ]:
            starve(server, policy, counter)
            flow.await_writes()
            server.run("CONFIG", "SET", "maxmemory", 0)
            flow.assert_recovers()


def test_through_a_sentinel_failover_to_a_replica_that_lags(watched, traffic):
    primary, replica, sentinel = watched
    with traffic("sentinel", sentinel) as flow:
        flow.assert_recovers()
        wait_until(
            "it knows the replica", lambda: sentinel.run("SENTINEL", "REPLICAS", "main")
        )
        lose_with_its_last_adds(primary, replica, flow)
        wait_until(
            "it fails over", lambda: sentinel.attempt("SENTINEL", "FAILOVER", "main")
        )
        flow.assert_recovers()


def test_through_resharding_and_a_cluster_failover(launch, cluster, traffic):
    slot = cluster[0].run("CLUSTER", "KEYSLOT", FILTER)
    source, target = cluster[::-1] if slot >= 8192 else cluster
    ids = {node: node.run("CLUSTER", "MYID") for node in cluster}
    replica = launch("cluster-enabled yes")
    for node in cluster:
        replica.run("CLUSTER", "MEET", HOST, node.port, node.bus)
    wait_until(
        "it follows", lambda: replica.attempt("CLUSTER", "REPLICATE", ids[target])
    )
    with traffic("cluster", *cluster, replica) as flow:
        flow.assert_recovers()
        target.run("CLUSTER", "SETSLOT", slot, "IMPORTING", ids[source])
        source.run("CLUSTER", "SETSLOT", slot, "MIGRATING", ids[target])
        source.run("MIGRATE", HOST, target.port, FILTER, 0, 60_000)
        flow.await_writes()
        for node in [target, source]:
            node.run("CLUSTER", "SETSLOT", slot, "NODE", ids[target])
        flow.assert_recovers()
        wait_until(
            "the replica knows",
            lambda: replica.attempt("READONLY") and replica.attempt("EXISTS", FILTER),
        )
        lose_with_its_last_adds(target, replica, flow)
        replica.run("CLUSTER", "FAILOVER", "TAKEOVER")
        flow.assert_recovers()


@pytest.mark.once
@pytest.mark.parametrize("language", [*LANGUAGES, "node"])
def test_a_worker_fills_adds_checks_and_survives_a_crash(server, hire, mysql, language):
    mysql.create(TABLE, "varchar(40)", ["José", None])
    worker = hire(language, mysql, server, checks=1)
    worker.await_guarding()
    assert worker("get", "JOSE") == "found"

    # Under a flood, only the false positives and the checks reach the database.
    start, before = time.monotonic(), server.client.info("bf")["bf_lookups"]
    outcomes = [worker("get", f"stranger{number}") for number in range(1000)]
    # A stall of this machine leaves some lookups unguarded.
    answered = server.client.info("bf")["bf_lookups"] - before
    assert (
        outcomes.count("skipped")
        >= 0.99 * answered - (time.monotonic() - start + 2)
        > 0
    )
    worker.await_guarding()

    # An import skips the guard, and the next check finds it.
    mysql.insert(TABLE, ["imported1", "imported2"])
    time.sleep(1)
    assert [worker("get", f"imported{number}") for number in [1, 2]] == ["found"] * 2
    wait_until(
        "it has scanned again",
        lambda: worker("get", "imported1") and int(worker("scans")) >= 2,
    )
    worker.await_guarding()

    # A commit outlasts the crash that lost its first add, and the scan after that.
    other = hire("python", mysql, server)
    with worker.turn:
        print(
            "write",
            6,
            "slow",
            f"INSERT INTO {TABLE} VALUES ('slow')",
            sep="\t",
            file=worker.process.stdin,
            flush=True,
        )
        wait_until("the first add", lambda: server.run("BF.EXISTS", FILTER, "slow"))
        restart(server)
        other.await_guarding()
        assert worker.process.stdout.readline() == "ok\n"
    assert [other("get", key) for key in ["slow", "imported2"]] == ["found"] * 2

    server.kill()
    assert worker("get", "jose") == "found"
    assert (
        worker("write", 0, "late", f"INSERT INTO {TABLE} VALUES ('late')") == "failed"
    )
    assert worker("get", "late") == "none"


@pytest.mark.once
@pytest.mark.parametrize("language", [*LANGUAGES, "node"])
def test_deleted_rows_are_dropped(server, hire, mysql, language):
    mysql.create(TABLE, "varchar(40)", [f"row{number}" for number in range(100)])
    worker = hire(language, mysql, server, every=2)
    worker.await_guarding()
    mysql.run(f"DELETE FROM {TABLE} WHERE k <> 'row7'")
    wait_until("they are gone", lambda: worker("get", "row8") == "skipped")
    assert worker("get", "row7") == "found"


@pytest.mark.once
@pytest.mark.parametrize("language", LANGUAGES)
def test_a_writer_that_never_adds_does_not_keep_the_scans_running(
    server, hire, mysql, language
):
    mysql.create(TABLE, "varchar(40)")
    reader, idle = (hire(it, mysql, server, checks=1000) for it in [language, "python"])
    wait_until(
        "both guard", lambda: {it("ask", "x") for it in [idle, reader]} == {"absent"}
    )
    # The second scan begins at once, and the third after 3 seconds. The fourth must wait 15.
    number, end = 0, time.monotonic() + 12
    while time.monotonic() < end:
        mysql.insert(TABLE, [number := number + 1])
        assert reader("get", number) == "found"
        time.sleep(0.05)
    assert 2 <= int(reader("scans")) + int(idle("scans")) <= 3
    assert reader("refill") == "ok"


@pytest.mark.once
def test_the_guides_program_runs_on_each_database(launch, mode, postgresql, mysql):
    server, program = launch(module=mode), PROJECT / "docs/recipes/database_guard.py"
    for database in [None, postgresql, mysql]:
        url = {"DATABASE_URL": with_driver(database.url)} if database else {}
        printed = output(
            sys.executable, program, REDIS_URL=server.url, **url
        ).splitlines()
        assert printed[:2] == [
            "with the filter lost: User 7",
            "once it is refilled: User 7",
        ]
        assert int(printed[2].split()[2]) >= 990


@pytest.mark.once
def test_no_writer_or_vacuum_waits_for_the_guides_scan(server, database, monkeypatch):
    monkeypatch.syspath_prepend(PROJECT / "docs/recipes")
    from database_guard import Users

    users = Users(with_driver(database.url), server.client)
    users.create_table()
    rows = [{"email": f"user{number}"} for number in range(25_000)]
    database.run("INSERT INTO example_users VALUES (:email, '')", rows)
    scan = users.all_emails()
    assert next(scan)
    # Nothing resumes the scan, so a statement that waited for it would time out.
    patience = {
        "postgresql": "lock_timeout = '20s'",
        "mysql": "innodb_lock_wait_timeout = 20",
    }
    database.run(f"SET {patience[database.name]}")
    database.run("UPDATE example_users SET name = 'changed'")
    database.run("INSERT INTO example_users VALUES ('new', '')")
    if database.name == "postgresql":
        database.run("VACUUM (ANALYZE) example_users")
    assert len(list(scan)) == 24_999
    assert "new" in list(users.all_emails())
    users.database.dispose()
