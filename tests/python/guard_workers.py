"""Services in each language that share a guard, and traffic for them."""

import os
import random
import shlex
import subprocess
import sys
import threading
import time
import uuid

from servers import HOST, PROJECT, wait_until

TABLE = "guarded"
FILTER = f"{{{TABLE}}}:filter"


def program(language):
    if language == "java":
        return shlex.split(os.environ["JAVA_GUARD_WORKER"])
    if language == "node":
        return ["node", PROJECT / "tests/clients/guard_worker.cjs"]
    return [sys.executable, PROJECT / "tests/clients/guard_worker.py"]


class Worker:
    def __init__(self, language, topology, servers, database, every, grace, checks):
        addresses = ",".join(f"{HOST}:{server.port}" for server in servers)
        arguments = [topology, addresses, database.url, TABLE, every, grace, checks]
        self.process = subprocess.Popen(
            [*program(language), *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        assert self.process.stdout.readline() == "ready\n"
        self.turn = threading.Lock()

    def __call__(self, *words):
        with self.turn:
            print(*words, sep="\t", file=self.process.stdin, flush=True)
            reply = self.process.stdout.readline()
        assert reply, "the worker has failed"
        return reply.rstrip()

    def await_guarding(self):
        wait_until("it guards", lambda: self("get", uuid.uuid4()) == "skipped")

    def stop(self):
        self.process.kill()
        self.process.communicate()


class Traffic:
    """Inserts, renames and deletes rows with UUID keys, and looks up the committed ones."""

    def __init__(self, writers, readers, keys):
        self.readers, self.committed, self.hidden = readers, set(keys), []
        self.writes, self.failures, self.has_ended = 0, [], False
        jobs = [(self._write, it) for it in writers] + [
            (self._read, it) for it in readers
        ]
        self.threads = [
            threading.Thread(
                target=self._repeat, args=[job, worker, random.Random(seed), []]
            )
            for seed, (job, worker) in enumerate(jobs)
        ]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *failure):
        self.has_ended = True
        for thread in self.threads:
            thread.join()
        assert (self.hidden, self.failures) == ([], [])

    def await_writes(self):
        goal = self.writes + 10
        wait_until("rows are written", lambda: self.writes >= goal or self.failures)

    def assert_recovers(self):
        for reader in self.readers:
            reader.await_guarding()
        self.await_writes()
        for key in self.committed.copy():
            self._look_up(self.readers[0], key)
        assert (self.hidden, self.failures) == ([], [])

    def _repeat(self, job, *arguments):
        try:
            while not self.has_ended:
                job(*arguments)
                time.sleep(0.01)
        except Exception as failure:  # noqa: BLE001 - the test's own thread reports it
            self.failures.append(failure)

    def _write(self, worker, dice, own):
        key, choice = uuid.UUID(int=dice.getrandbits(128)), dice.random()
        statement = f"INSERT INTO {TABLE} VALUES ('{key}')"
        if own and choice < 0.5:
            old = own.pop(dice.randrange(len(own)))
            self.committed.remove(old)
            statement = f"UPDATE {TABLE} SET k = '{key}' WHERE k = '{old}'"
            if choice < 0.1:
                worker("write", 0, old, f"DELETE FROM {TABLE} WHERE k = '{old}'")
                return
        seconds = dice.choice([0] * 9 + [0.5])
        if worker("write", seconds, str(key).upper(), statement) == "ok":
            own.append(key)
            self.committed.add(key)
            self.writes += 1

    def _read(self, worker, dice, _):
        self._look_up(worker, dice.choice(list(self.committed)))

    def _look_up(self, worker, key):
        # A rename or a delete first takes its key out of the set.
        if worker("get", key) != "found" and key in self.committed:
            self.hidden.append(key)
