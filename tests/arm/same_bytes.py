"""Gives the same work to a native server and an emulated Arm one, and compares every answer and
every stored byte. scripts/check-arm runs it.

Usage: same_bytes.py NATIVE_BUILD_FOLDER ARM_PREFIX ARM_ROOT
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import redis

FIXTURES = Path(__file__).parent.parent / "fixtures"
BLOOM_OPTIONS = [
    "",
    "NONSCALING",
    "EXPANSION 1 SEED s",
    "COUNTING",
    "WINDOW 100",
    "WINDOW 100 REFRESH",
    "FORMAT REDISBLOOM",
    "FORM DOMAINS",
]
CUCKOO_OPTIONS = [
    "",
    "ERROR 1e-9 BUCKETSIZE 2 MAXITERATIONS 3",
    "ERROR 0.25 BUCKETSIZE 1 EXPANSION 4",
    "FORMAT REDISBLOOM EXPANSION 2",
]
ROUNDS = 6
ITEMS_A_ROUND = 1500
# Fixed times in the past, so that both servers see the same ones.
FIRST_MILLISECOND = 1_700_000_000_000
MILLISECONDS_A_ROUND = 30_000


@dataclass
class Platform:
    """The commands that start the server, with its module, and the tool."""

    server: list[str]
    tool: list[str]


class Pair:
    """Two servers that must never differ."""

    def __init__(self, sockets: list[Path]) -> None:
        self.clients = [
            redis.Redis(unix_socket_path=str(path), protocol=2) for path in sockets
        ]
        for client in self.clients:
            client.response_callbacks.clear()

    def run(self, line: str, *arguments: bytes) -> Any:
        """The reply that both gave. An error is raised only once both have given it."""
        pipelines = (client.pipeline(transaction=False) for client in self.clients)
        sent = (
            pipeline.execute_command(*line.split(), *arguments)
            for pipeline in pipelines
        )
        native, arm = (pipeline.execute(raise_on_error=False)[0] for pipeline in sent)
        if repr(native) != repr(arm):
            sys.exit(
                f"{line}: the native server gave {native!r:.300}, and Arm {arm!r:.300}"
            )
        if isinstance(native, Exception):
            raise native
        return native

    def keys(self) -> list[str]:
        names = self.clients[0].execute_command("KEYS", "*")
        return sorted(name.decode() for name in names if self.family(name.decode()))

    def family(self, key: str) -> str | None:
        types = {
            b"ibloom-BF": "BF",
            b"MBbloom--": "BF",
            b"ibloom-CF": "CF",
            b"MBbloomCF": "CF",
        }
        return types.get(self.run(f"TYPE {key}"))

    def compare_bytes(self, key: str) -> None:
        cursor = 0
        while cursor := self.run(f"{self.family(key)}.SCANDUMP {key} {cursor}")[0]:
            pass


@contextmanager
def server(platform: Platform, folder: Path) -> Iterator[Path]:
    socket, log = folder / "socket", folder / "log"
    options = [
        "--port",
        "0",
        "--unixsocket",
        str(socket),
        "--logfile",
        str(log),
        "--save",
        "",
    ]
    with subprocess.Popen([*platform.server, *options], cwd=folder) as process:
        try:
            while not (
                log.exists() and "eady to accept connections" in log.read_text()
            ):
                if process.poll() is not None:
                    sys.exit(f"The server did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield socket
        finally:
            process.kill()


@contextmanager
def pair(platforms: list[Platform], rdb: Path | None) -> Iterator[Pair]:
    with ExitStack() as stack:
        sockets = []
        for platform in platforms:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            if rdb:
                shutil.copy(rdb, folder / "dump.rdb")
            sockets.append(stack.enter_context(server(platform, folder)))
        yield Pair(sockets)


def items(numbers: range) -> list[bytes]:
    """Their lengths reach every branch of the hashes."""
    return [
        b"%d" % number + b"." * (number % 11 == 0) * (number % 300)
        for number in numbers
    ]


def items_of(form: bytes, numbers: range) -> list[bytes]:
    """Items that a filter of this form can read."""
    if form == b"domains":
        return [f"https://Bücher{n}.{n % 9}x.Example/".encode() for n in numbers]
    if form == b"ips":
        return [b"::FFFF:10.%d.%d.1" % divmod(n, 256) for n in numbers]
    if form == b"hex":
        return [b"%040X:1" % n for n in numbers]
    return items(numbers)


def exercise(servers: Pair, key: str, rounds: int) -> None:
    """Adds with repeats, looks up, deletes and compacts, as far as the kind can."""
    family = servers.family(key)
    stats = servers.clients[0].execute_command(f"{family}.STATS", key)
    kind = stats[stats.index(b"kind") + 1]
    is_native = stats[stats.index(b"format") + 1] == b"native"
    form = stats[stats.index(b"form") + 1]
    asked = b"\n".join(items_of(form, range(20_000)))
    for index in range(rounds):
        servers.compare_bytes(key)
        start = index * ITEMS_A_ROUND
        fresh = items_of(form, range(start, start + ITEMS_A_ROUND))
        repeats = fresh[:20] * 20 if is_native else []
        at = (
            f"AT {FIRST_MILLISECOND + index * MILLISECONDS_A_ROUND}"
            if kind == b"window"
            else ""
        )
        servers.run(
            f"{family}.PADD {key} LINES {at} REPLY BITS", b"\n".join(fresh + repeats)
        )
        if servers.run(
            f"{family}.PEXISTS {key} LINES {at} REPLY COUNT", b"\n".join(fresh)
        ) != len(fresh):
            sys.exit(f"{key} lost an item")
        servers.run(f"{family}.PEXISTS {key} LINES REPLY BITS {at}", asked)
        if kind in (b"counting", b"cuckoo") and index % 2:
            servers.run(
                f"{'BF.DEL' if family == 'BF' else 'CF.MDEL'} {key}", *fresh[10:]
            )
            if family == "CF":
                servers.run(f"CF.COMPACT {key}")
    servers.compare_bytes(key)


def check_fixtures(platforms: list[Platform]) -> None:
    for rdb in sorted(FIXTURES.glob("*/*.rdb")):
        with pair(platforms, rdb) as servers:
            servers.run("DBSIZE")
            keys = servers.keys()
            for key in keys:
                try:
                    exercise(servers, key, 2)
                except redis.ResponseError as error:
                    # Some of the fixtures' filters cannot grow so far.
                    if not any(word in str(error) for word in ("full", "expansions")):
                        raise
                    servers.compare_bytes(key)
            if not keys:
                sys.exit(f"{rdb} has no filters")
            print(
                f"{rdb.relative_to(FIXTURES)}: {len(keys)} filters open and grow alike"
            )


def check_new_filters(platforms: list[Platform]) -> None:
    reserves = ["BF.INITBYDIM {} 100000 7"]
    for rate, options in product([0.2, 0.01, 1e-6, 1e-15], BLOOM_OPTIONS):
        capacity = ROUNDS * ITEMS_A_ROUND if options == "NONSCALING" else 300
        reserves.append(f"BF.RESERVE {{}} {rate} {capacity} {options}")
    reserves += [f"CF.RESERVE {{}} 500 {options}" for options in CUCKOO_OPTIONS]
    with pair(platforms, None) as servers:
        for number, reserve in enumerate(reserves):
            servers.run(reserve.format(number))
            exercise(servers, str(number), ROUNDS)
    print(f"{len(reserves)} new filters answer alike, and store the same bytes")


def check_tool(platforms: list[Platform]) -> None:
    # The first list has several segments, and the second more than 64 columns.
    for count, options in [
        (150_000, "--error 0.01"),
        (5_000, "--error 1e-20"),
        (50_000, "--capacity 50000"),
    ]:
        files = []
        for platform in platforms:
            with tempfile.TemporaryDirectory() as folder:
                load = ["load", f"file:{folder}/list", "--as", "lines"]
                subprocess.run(
                    [*platform.tool, *load, *options.split()],
                    input=b"\n".join(items(range(count))),
                    check=True,
                    stdout=subprocess.DEVNULL,
                )
                files.append(Path(folder, "list").read_bytes())
        if files[0] != files[1]:
            sys.exit(f"The tools wrote different files with {options}")
    print("The tools write the same files")


def main() -> None:
    built, prefix, root = (Path(argument).resolve() for argument in sys.argv[1:])
    emulator = ["qemu-aarch64", "-L", str(root)]
    native = Platform(
        [
            os.environ.get("REDIS_SERVER", "redis-server"),
            "--loadmodule",
            f"{built}/deps/libironbloom.so",
        ],
        [f"{built}/ironbloom"],
    )
    arm = Platform(
        [
            *emulator,
            f"{root}/usr/bin/redis-server",
            "--loadmodule",
            f"{prefix}/lib/libironbloom.so",
        ]
        # The emulator fails the server's test for a fault in old Arm kernels.
        + ["--ignore-warnings", "ARM64-COW-BUG"],
        [*emulator, f"{prefix}/bin/ironbloom"],
    )
    for check in (check_fixtures, check_new_filters, check_tool):
        check([native, arm])


if __name__ == "__main__":
    main()
