"""Reads a redis-py or valkey-py client's settings, to connect to the same server."""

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
    """Returns "redis" or "valkey", and whether the class is for asyncio."""
    for base in client_class.__mro__:
        name = base.__module__.partition(".")[0]
        if name in ("redis", "valkey") and hasattr(base, "execute_command"):
            return name, ".asyncio" in base.__module__
    raise TypeError(f"{client_class.__name__} is no client of redis-py or valkey-py")


@functools.cache
def _also_the_librarys(ours: type[Exception], library: str) -> type[Exception]:
    name = "ConnectionError" if issubclass(ours, ConnectionError) else "ResponseError"
    theirs = getattr(importlib.import_module(f"{library}.exceptions"), name)
    members = {
        "__module__": "ironbloom",
        "__reduce__": lambda self: (ours, self.args),
        "__repr__": ours.__repr__,
    }
    # Theirs comes first, since a built-in __init__ calls no other.
    return type(ours.__name__, (theirs, ours), members)


def _address(pool: Any) -> tuple[str, int | None]:
    settings = pool.connection_kwargs
    if "path" in settings:
        return str(settings["path"]), None
    return settings.get("host", "localhost"), int(settings.get("port", 6379))


def _recipe(pool: Any) -> tuple[type, dict[str, Any]]:
    """How a pool connects. The pool owns our link, which must not keep it alive."""
    # A class with `connect_to` would ask the Sentinels by itself.
    bases = pool.connection_class.__mro__
    plain = next(base for base in bases if not hasattr(base, "connect_to"))
    return plain, pool.connection_kwargs


class Settings:
    """Makes new connections to a client's server, with its login, database and TLS.

    We cannot use the client's own connections. The client sends a command again when a
    reply is lost, and a repeated add reports a new item as old. Nor can we limit how
    long the client spends on connecting, asking Sentinels and retrying.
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
            pool = client.connection_pool
        elif is_async:
            pool = next(iter(self._cluster.startup_nodes.values()))
        else:
            connect = getattr(client, f"get_{self._library}_connection")
            pool = connect(client.get_default_node()).connection_pool
        self._recipe = _recipe(pool)
        self.most_connections = min(pool.max_connections, MOST_CONNECTIONS)
        self._watcher = getattr(pool, "sentinel_manager", None)
        pools = [pool]
        if self._watcher:
            pools = [sentinel.connection_pool for sentinel in self._watcher.sentinels]
        self._given = {_address(it): _recipe(it) for it in pools}
        if self._cluster:
            for node in self._cluster.startup_nodes.values():
                self._given[node.host, int(node.port)] = self._recipe
        self.server = Server([*self._given], getattr(pool, "service_name", None))

    def own(self, error: Exception) -> Exception:
        """Returns our error in a class that also derives from the client library's."""
        ours: type = error.__class__
        return _also_the_librarys(ours, self._library)(*error.args)

    def connection(self, node: Node, timeout: float) -> Any:
        """Returns a connection object for the node. The caller connects it."""
        host, port, is_sentinel = node
        kind, given = self._given[host, port] if is_sentinel else self._recipe
        settings = {
            name: it for name, it in given.items() if not _UNWANTED.search(name)
        }
        if self._cluster:
            # It would let a replica answer.
            settings.pop(f"{self._library}_connect_func", None)
            if (host, port) not in self._given:
                host, port = self._cluster.remap_host_port(host, port)
        elif not is_sentinel:
            host = getattr(self._watcher, "_force_master_ip", None) or host
        if port is not None:
            settings |= {"host": host, "port": port}
        waiting = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
        return kind(**settings | waiting | {"protocol": 2})
