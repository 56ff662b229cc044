"""A filter in a process that is forked, or runs out of memory."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from ironbloom import Filter


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_an_update_works_or_raises():
    seen, ids, stop = Filter.bloom(1_000_000), np.arange(1_000_000), threading.Event()
    seen.add("a")

    def update():
        while not stop.is_set():
            seen.update(ids)

    worker = threading.Thread(target=update)
    worker.start()
    try:
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(60)
                is_right = False
                try:
                    is_right = "a" in seen and not seen.add("a")
                except RuntimeError as error:
                    is_right = "forked" in str(error)
                finally:
                    os._exit(not is_right)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        worker.join()


CAPPED = """
import itertools, os, resource, sys
from ironbloom import Filter

large = Filter.bloom(40_000_000)
large.update(range(100_000))
saved, wide = large.to_bytes(), b"x" * 1_000_000
copy = bytearray(saved)
works = {
    "to_bytes": large.to_bytes,
    "from_bytes": lambda: Filter.from_bytes(saved),
    "from_bytes of a bytearray": lambda: Filter.from_bytes(copy),
    "from_items": lambda: Filter.from_items(range(10**8)),
    "contains_many": lambda: large.contains_many(itertools.repeat(b"", 10**9)),
    "update": lambda: Filter.counting(1000, 1e-9).update(range(10**9)),
    "update of wide items": lambda: large.update(itertools.repeat(wide, 1000)),
}
for name, work in works.items():
    for room in map(int, sys.argv[1:]):
        if (child := os.fork()) == 0:
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + room, used + room))
            try:
                work()
            except MemoryError:
                os._exit(0)
            os._exit(1)
        if status := os.waitpid(child, 0)[1]:
            print(name, room, status)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_running_out_of_memory_is_a_memory_error():
    command = [sys.executable, "-c", CAPPED, "500000", "3000000", "9000000"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not done.stdout, done.stdout + done.stderr
