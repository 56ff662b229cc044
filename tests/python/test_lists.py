"""Lists and forms, alike in the process and on a server."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from ironbloom import Filter, RedisFilter
from servers import tool

HOSTS = [f"host{number}.example" for number in range(5000)]
DIGEST = "5baa61e4c9b93f3f0682250b6cf8331b7ee68fd8"
LISTS = {
    "domains": (
        [*HOSTS, "*.ads.example", "Bücher.example"],
        ["ok.ads.example"],
        ["https://CDN.Ads.example/x", "xn--bcher-kva.example", "HOST7.example."],
        ["ok.ads.example", "www.host7.example", "example"],
    ),
    "ips": (
        ["10.0.0.0/8", "2001:db8::/32", "192.0.2.1"],
        ["10.1.0.0/16"],
        ["10.200.0.1", "2001:DB8:0::7", "192.0.2.1"],
        ["10.1.2.3", "192.0.2.2"],
    ),
    "hex": ([f"{DIGEST.upper()}:42"], [], [DIGEST], [DIGEST[::-1]]),
}


def test_a_list_of_keys_refuses_an_exception_that_could_hide_an_entry():
    with pytest.raises(ValueError, match="no exceptions"):
        Filter.from_items(["José"], form="keys", exceptions=["Jose"])


@pytest.mark.parametrize("shards", [1, 5])
@pytest.mark.parametrize("form", LISTS)
def test_every_spelling_is_found_everywhere(server, form, shards):
    entries, exceptions, present, absent = LISTS[form]
    local = Filter.from_items(
        entries, 1e-9, form=form, exceptions=exceptions, shards=shards
    )
    shared = RedisFilter(server.client, "list")
    shared.push(local)
    expected = [True] * len(present) + [False] * len(absent)
    for one in [local, pickle.loads(pickle.dumps(local)), shared.pull(), shared]:
        assert one.contains_many(present + absent) == expected
        assert [item in one for item in present + absent] == expected
        assert one.stats()["form"] == form
        for call in [one.contains_many, one.update]:
            with pytest.raises(ValueError, match='cannot read "two words"'):
                call([*present, "two words"])
        with pytest.raises(ValueError, match="cannot read"):
            one.__contains__("")
        assert one.add(absent[-1].upper()) and absent[-1] in one


def test_a_list_is_small_and_the_same_as_the_tools(tmp_path):
    ids, path = np.arange(100_000), tmp_path / "ids.ibf"
    known = Filter.from_items(pa.array([None, *ids[::-1], 7]), 0.01)
    tool(
        "load",
        f"file:{path}",
        "--as=lines",
        "--error=0.01",
        lines="\n".join(map(str, ids)),
    )
    assert known.to_bytes() == path.read_bytes()
    assert (known.stats()["kind"], len(known)) == ("list", 100_000)
    assert len(known.to_bytes()) * 8 < 7.1 * len(ids) and known.contains_many(ids).all()


def test_any_kind_may_have_a_form(server):
    for seen in [
        Filter.cuckoo(10, form="domains"),
        RedisFilter.cuckoo(server.client, "seen", 10, form="domains"),
    ]:
        assert seen.add_many(["A.example", "http://b.example/"]) == [True, True]
        assert seen.count("a.example.") == 1 and seen.remove("B.example")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"form": "urls"}, "form"),
        ({"form": "ips"}, "a.example"),
        ({"shards": 0}, "shards"),
        ({"error": 0}, "rate"),
    ],
)
def test_a_bad_list_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        Filter.from_items(["a.example"], **options)
