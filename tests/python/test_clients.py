"""The BF.* and CF.* helpers of redis-py, node-redis and go-redis, as they are."""

import os
import sys

import pytest
from servers import PROJECT, output

CLIENTS = PROJECT / "tests/clients"

pytestmark = pytest.mark.parametrize("protocol", ["2", "3"])


def test_redis_py(launch, mode, protocol):
    url = f"{launch(module=mode).url}?protocol={protocol}"
    variables = {"REDIS_URL": url, "PYTHONPATH": str(PROJECT / "docs/recipes")}
    assert output(sys.executable, "-B", CLIENTS / "redis_py.py", **variables) == "ok\n"


def test_node_redis(launch, mode, protocol):
    arguments = [launch(module=mode).url, protocol, mode.removesuffix(" yes")]
    assert output("node", CLIENTS / "node_redis.cjs", *arguments) == "ok\n"


@pytest.mark.parametrize("stored", ["native", "redisbloom"])
def test_go_redis(launch, stored, protocol):
    url = f"{launch(f'bf.bf-format {stored}').url}?protocol={protocol}"
    command = [os.environ["GO"], "-C", CLIENTS / "go", "run", ".", url]
    assert output(*command, CGO_ENABLED="0") == "ok\n"
