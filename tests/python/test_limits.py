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
                except ValueError as error:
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

large, small = Filter.bloom(40_000_000), Filter.bloom(40_000_000)
large.update(range(100_000))
small.add("a")
saved = large.to_bytes()
copy = bytearray(saved)
for room in [100_000, 500_000, 3_000_000, 9_000_000]:
    for work in sys.argv[1:]:
        if (child := os.fork()) == 0:
            pages = int(open("/proc/self/statm").read().split()[0])
            resource.setrlimit(resource.RLIMIT_AS, [pages * resource.getpagesize() + room] * 2)
            try:
                eval(work)
            except MemoryError:
                os._exit(0)
            os._exit(1)
        ending = {0: "MemoryError", 256: "done"}.get(os.waitpid(child, 0)[1], "abort")
        print(ending, work, sep=": ")
"""


def under_memory_caps(*works):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces RLIMIT_AS")
    command = [sys.executable, "-c", CAPPED, *works]
    return {*subprocess.check_output(command, text=True).splitlines()}


def test_running_out_of_memory_is_a_memory_error():
    works = [
        "large.to_bytes()",
        "Filter.from_bytes(saved)",
        "Filter.from_bytes(copy)",
        "Filter.from_items(range(10**8))",
        "Filter.from_items(range(10**8), shards=4096)",
        "large.contains_many(itertools.repeat(b'', 10**9))",
        "Filter.counting(1000, 1e-9).update(range(10**9))",
        "large.update(itertools.repeat(saved, 1000))",
    ]
    assert under_memory_caps(*works) == {f"MemoryError: {work}" for work in works}


def test_a_small_filter_is_merged_in_place():
    assert under_memory_caps("large.merge(small)", "large | small") == {
        "done: large.merge(small)",
        "MemoryError: large | small",
    }
