"""The guides' programs, in both modes. test_guard_scenarios.py has the guard's."""

import re
import sys

import pytest
from servers import PROJECT, output, tool

GUIDES = PROJECT / "docs/recipes"


def run(program, server, *arguments, protocol=2):
    url = f"{server.url}?protocol={protocol}"
    return output(
        sys.executable, "-B", program, *arguments, REDIS_URL=url, PYTHONPATH=str(GUIDES)
    )


def figure(printed, label):
    return int(printed.split(label)[1].split()[0])


@pytest.fixture
def server(launch, mode):
    return launch(module=mode)


@pytest.fixture(params=[2, 3])
def printed_by(server, request):
    return lambda program, *arguments: run(
        program, server, *arguments, protocol=request.param
    )


def test_no_guide_sends_a_command_that_redisbloom_would_answer():
    for guide in GUIDES.glob("*.md"):
        blocks = guide.read_text().split("```")[1::2]
        assert re.findall(r"\b[BC]F\.\w+", "".join(blocks)) == [], guide


def test_the_crawl_fetches_each_page_once(printed_by):
    assert (
        printed_by(GUIDES / "crawl.py")
        == "first crawl: 5 pages\nsecond crawl: 0 pages\n"
    )


@pytest.mark.parametrize("mode", [""])
def test_every_weekly_crawl_fetches_and_no_history_ends_early(printed_by):
    assert printed_by(PROJECT / "tests/clients/recipe_times.py") == "ok\n"


def test_recommendations_never_repeat(printed_by):
    printed = printed_by(GUIDES / "recommendations.py")
    assert printed.splitlines()[:4] == [
        "visit 1: ['drama', 'comedy']",
        "visit 2: ['western', 'musical']",
        "visit 3: ['thriller']",
        "visit 4: []",
    ]
    assert printed.endswith("after a reset: ['drama', 'comedy']\n")
    assert figure(printed, "bytes:") < 240


def test_the_blocklist_answers_for_any_spelling_of_a_host(server, printed_by):
    load, hosts = (
        ["load", "--as", "domains"],
        PROJECT / "tests/fixtures/lists/hosts.txt",
    )
    tool(*load, "ads", hosts, "--subdomains", REDIS_URL=server.url)
    tool(*load, "manual", lines="top.example\n", REDIS_URL=server.url)
    verdicts = {
        "https://cdn.ADS.example/x": "blocked by ads",
        "top.example.": "blocked by ads, manual",
        "www.Bücher.example.": "blocked by ads",
        "news.example": "allowed",
        "example.": "allowed",
    }
    printed = printed_by(GUIDES / "blocklist.py", "ads,manual", *verdicts)
    assert printed.splitlines() == [f"{host}: {it}" for host, it in verdicts.items()]
    printed = printed_by(GUIDES / "blocklist.py", "ads", "0xc0000207", "news.example")
    assert re.fullmatch("0xc0000207: blocked, .*\nnews.example: allowed\n", printed)


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_sharded_filter_spans_the_cluster_and_keeps_its_promises(cluster, protocol):
    options = ["--as", "keys", "--error", 0.01, "--shards", 12]
    tool(
        "load",
        "known",
        *options,
        lines="\n".join(map(str, range(200_000))),
        REDIS_URL=cluster[0].url,
    )
    printed = run(GUIDES / "sharded.py", cluster[0], protocol=protocol)
    assert figure(printed, "known ids lost:") == 0
    assert 1 <= figure(printed, "let through:") <= 2000
    assert all(node.run("DBSIZE") > 0 for node in cluster)
