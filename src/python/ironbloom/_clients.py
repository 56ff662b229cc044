"""What a client of redis-py or valkey-py says of its server, and how to connect there."""

import functools
import importlib
import re
from typing import Any, TypeAlias

from ._native import InDoubtError, MissingError, Server, ServerError
from ._types import Client

# A host or a socket's path, a port, and whether it is a Sentinel.
Node: TypeAlias = tuple[str, int | None, bool]

# To each node, from a process or an event loop. Further calls wait for their turn.
MOST_CONNECTIONS = 64
# The settings with which a connection would wait, retry, or hear more than replies.
_UNWANTED = re.compile("timeout|retry|health|cache|maint|orig_|parser|connection_pool")


@functools.cache
def library_of(client_class: type) -> tuple[str, bool]:
    """Its name, and whether the class is for asyncio."""
    for base in client_class.__mro__:
        name = base.__module__.partition(".")[0]
        if name in ("redis", "valkey") and hasattr(base, "execute_command"):
            return name, ".asyncio" in base.__module__
    raise TypeError(f"{client_class.__name__} is no client of redis-py or valkey-py")


@functools.cache
def _also_the_librarys(ours: type[Exception], library: str) -> type[Exception]:
    name = "ConnectionError" if issubclass(ours, ConnectionError) else "ResponseError"
    theirs = getattr(importlib.import_module(f"{library}.exceptions"), name)
    members = {"__module__": "ironbloom", "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs), members)


def _address(pool: Any) -> tuple[str, int | None]:
    settings = pool.connection_kwargs
    if "path" in settings:
        return str(settings["path"]), None
    return settings.get("host", "localhost"), int(settings.get("port", 6379))


class Settings:
    """A client's server, with the client's login, database and TLS.

    The client's own connections cannot serve. It sends a command again when a reply is
    lost, and a repeated add calls a new item old. And nothing can bound the time for
    which it connects, asks Sentinels and retries.
    """

    OURS = (ConnectionError, InDoubtError, MissingError, ServerError)

    def __init__(self, client: Client) -> None:
        self._library, is_async = library_of(client.__class__)
        self._exceptions = importlib.import_module(f"{self._library}.exceptions")
        # All that a call raises when a server cannot be reached, or refuses.
        self.errors = (
            OSError,
            getattr(self._exceptions, f"{self._library.title()}Error"),
        )
        self._cluster = getattr(client, "nodes_manager", None)
        if self._cluster is None:
            self._pool = client.connection_pool
        elif is_async:
            self._pool = next(iter(self._cluster.startup_nodes.values()))
        else:
            connect = getattr(client, f"get_{self._library}_connection")
            self._pool = connect(client.get_default_node()).connection_pool
        self.most_connections = min(self._pool.max_connections, MOST_CONNECTIONS)
        self._watcher = getattr(self._pool, "sentinel_manager", None)
        pools = [self._pool]
        if self._watcher:
            pools = [sentinel.connection_pool for sentinel in self._watcher.sentinels]
        self._given = {_address(pool): pool for pool in pools}
        if self._cluster:
            for node in self._cluster.startup_nodes.values():
                self._given[node.host, int(node.port)] = self._pool
        self.server = Server([*self._given], getattr(self._pool, "service_name", None))

    def own(self, error: Exception) -> Exception:
        """One of our errors, in a class that the client library's catches too."""
        ours: type = error.__class__
        return _also_the_librarys(ours, self._library)(*error.args)

    def connection(self, node: Node, timeout: float) -> Any:
        """One that is not connected yet."""
        host, port, is_sentinel = node
        pool = self._given[host, port] if is_sentinel else self._pool
        given = pool.connection_kwargs.items()
        settings = {name: value for name, value in given if not _UNWANTED.search(name)}
        if self._cluster:
            # It would let a replica answer.
            settings.pop(f"{self._library}_connect_func", None)
            if (host, port) not in self._given:
                host, port = self._cluster.remap_host_port(host, port)
        elif not is_sentinel:
            host = getattr(self._watcher, "_force_master_ip", None) or host
        if port is not None:
            settings |= {"host": host, "port": port}
        # A class with `connect_to` would ask the Sentinels by itself.
        bases = pool.connection_class.__mro__
        plain = next(base for base in bases if not hasattr(base, "connect_to"))
        waiting = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
        return plain(**settings | waiting | {"protocol": 2})
