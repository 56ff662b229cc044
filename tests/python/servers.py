"""Real servers on free loopback ports, and the command-line tool."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

PROJECT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")) / "debug"
MODULE = BUILD / f"deps/libironbloom.{'dylib' if sys.platform == 'darwin' else 'so'}"
HOST = "127.0.0.1"


def wait_until(what: str, done: Callable[[], object]) -> None:
    """The deadline only turns a hang into a failure."""
    deadline = time.monotonic() + 120
    while not done():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def output(*command: object, lines: str = "", **variables: str) -> str:
    done = subprocess.run(
        [*map(str, command)],
        input=lines,
        env=os.environ | variables,
        text=True,
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def tool(*arguments: object, lines: str = "", **variables: str) -> str:
    return output(BUILD / "ironbloom", *arguments, lines=lines, **variables)


class Server:
    def __init__(
        self, folder: Path, config: str, module: str | None, is_sentinel: bool
    ) -> None:
        self.folder, self.flags = folder, ["--sentinel"] if is_sentinel else []
        loading = "" if module is None else f'loadmodule "{MODULE}" {module}'
        saving = "" if is_sentinel else 'save ""\nrepl-diskless-sync-delay 0'
        # Another test may take a port after it was found free.
        while True:
            self.port, self.bus = free_port(), free_port()
            bus = f"cluster-port {self.bus}" if "cluster-enabled" in config else ""
            lines = [f"bind {HOST}", f"port {self.port}", bus, saving, loading, config]
            (folder / "server.conf").write_text("\n".join(lines) + "\n")
            if self.start():
                break
        self.url = f"redis://{HOST}:{self.port}"
        self.client = redis.Redis(
            HOST, self.port, protocol=2, retry=Retry(NoBackoff(), 1)
        )

    def start(self) -> bool:
        program = os.environ.get("REDIS_SERVER", "redis-server")
        with (self.folder / "log").open("w") as log:
            command = [program, self.folder / "server.conf", *self.flags]
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log
            )
        ready = "Sentinel ID is" if self.flags else "Ready to accept connections"
        wait_until(
            "it starts", lambda: ready in self.log() or self.process.poll() is not None
        )
        assert ready in self.log() or "already in use" in self.log(), self.log()
        return ready in self.log()

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def run(self, *command: object) -> Any:
        return self.client.execute_command(*command)

    def attempt(self, *command: object) -> Any:
        """False if the server refuses."""
        try:
            return self.run(*command)
        except redis.ResponseError:
            return False


class Relay:
    """Passes everything on, but for the reply to the next command with a given word."""

    def __init__(self, server: Server) -> None:
        self.server, self.word = server, b""
        self.listener = socket.create_server((HOST, 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                far, doomed = socket.create_connection((HOST, self.server.port)), []
                for ends in [(near, far, True), (far, near, False)]:
                    threading.Thread(
                        target=self._pass, args=[*ends, doomed], daemon=True
                    ).start()

    def _pass(
        self,
        source: socket.socket,
        sink: socket.socket,
        is_request: bool,
        doomed: list[bool],
    ) -> None:
        with suppress(OSError):
            while (data := source.recv(65536)) and (is_request or not doomed):
                if is_request and self.word and self.word in data:
                    self.word = b""
                    doomed.append(True)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
        source.close()
