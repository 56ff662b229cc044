"""A refill with the guide's program, and how soon a guard reacts. Usage: guard.py MODULE [ROWS]"""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).parents[2]
sys.path += [str(PROJECT / "tests/python"), str(PROJECT / "docs/recipes")]

import databases
import servers
from database_guard import Users
from ironbloom import Guard

ROWS = int(sys.argv[2]) if sys.argv[2:] else 10_000_000


def cpu_seconds(process):
    """With its children, since PostgreSQL has one for each connection."""
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    ticks = Path(f"/proc/{process}/stat").read_text().split()[13:17]
    own = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(cpu_seconds, children))


def fill(database):
    database.run("CREATE TABLE example_users (email varchar(200), name varchar(200))")
    database.create("thousand", "int", range(1000))
    for start in range(0, ROWS, 1_000_000):
        email = f"concat('user', {start} + 1000 * a.k + b.k, '@example.com')"
        rows = f"SELECT {email}, 'A name' FROM thousand a, thousand b"
        database.run(f"INSERT INTO example_users {rows}")
    if database.name == "postgresql":
        database.run("VACUUM example_users")


def seconds_until(done):
    start = time.monotonic()
    while not done():
        time.sleep(0.005)
    return time.monotonic() - start


def measure(database, server):
    users = Users(databases.with_driver(database.url), server.client)
    guard = Guard(server.client, "users", keys=users.all_emails, capacity=ROWS, grace=0)

    def spent():
        others = [cpu_seconds(it.process.pid) for it in [database, server]]
        return [time.monotonic(), *others, time.process_time()]

    before = spent()
    while guard.ask("stranger")[0] == "unguarded":
        time.sleep(0.1)
    figures = [f"{end - start:.1f}" for start, end in zip(before, spent())]

    server.process.send_signal(signal.SIGSTOP)
    for _ in range(2):
        figures.append(f"{seconds_until(lambda: guard.ask('frozen')) * 1000:.2f}")
    server.process.send_signal(signal.SIGCONT)
    seconds_until(lambda: guard.ask("imported")[0] == "absent")
    # The worst case: a check has just been spent.
    guard.get("imported", lambda key: None)
    figures.append(f"{seconds_until(lambda: guard.get('imported', str.upper)):.2f}")
    guard.close()
    return figures


servers.MODULE = sys.argv[1]
print(
    f"| {ROWS:,} rows | Refill, s | Database CPU, s | Redis CPU, s | Python CPU, s "
    "| First lookup on a frozen server, ms | The next, ms | Noticing an import, s |"
)
print("|---" + "|--:" * 7 + "|")
for start in [databases.postgresql, databases.mysql]:
    with start() as database, tempfile.TemporaryDirectory() as folder:
        fill(database)
        server = servers.Server(Path(folder), "", "", is_sentinel=False)
        try:
            print("", database.name, *measure(database, server), "", sep=" | ")
        finally:
            server.kill()
