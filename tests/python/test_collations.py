"""What a real database finds equal is one item of the form `keys`."""

import functools
import itertools
import string
import sys
import unicodedata

import pytest
from ironbloom import Filter

pytestmark = pytest.mark.once

SCRIPTS = ("LATIN", "GREEK", "CYRILLIC", "HIRAGANA", "KATAKANA", "HENTAIGANA")


@functools.cache
def spellings():
    """Each letter, what it might stand for, and each character that might be ignored."""
    found = {"", *map("".join, itertools.product(string.ascii_lowercase, repeat=2))}
    for character in map(chr, range(1, sys.maxunicode + 1)):
        words = unicodedata.name(character, "").replace("-", " ").split()
        may_be_ignored = unicodedata.category(character) in (
            "Cc",
            "Cf",
            "Mn",
            "Me",
            "Zs",
        )
        if may_be_ignored or any(script in words for script in SCRIPTS):
            expanded = unicodedata.normalize("NFKD", character)
            found |= {character, expanded, character.upper(), character.casefold()}
    return [f"x{it}y" for it in found] + [f"x{it}" for it in found] + ["xy  "]


@pytest.mark.parametrize(
    ("engine", "column", "least_equals"),
    [
        ("mysql", "varchar(20)", 8000),
        ("mysql", "char(20)", 8000),
        ("mysql", "varchar(20) COLLATE utf8mb4_unicode_520_ci", 7000),
        ("mysql", "varchar(20) COLLATE utf8mb4_general_ci", 1500),
        ("mysql", "varchar(20) COLLATE utf8mb4_unicode_ci", 1500),
        ("postgresql", "citext", 1500),
        ("postgresql", "char(20)", 2),
    ],
)
def test_every_letter(request, engine, column, least_equals):
    database, keys = request.getfixturevalue(engine), spellings()
    # These two find all characters beyond U+FFFF equal, as the docs say.
    if column.endswith(("general_ci", "unicode_ci")):
        keys = [key for key in keys if max(key) <= "\uffff"]
    database.run("DROP TABLE IF EXISTS letters")
    database.run(f"CREATE TABLE letters (number int, k {column})")
    rows = [{"number": number, "k": key} for number, key in enumerate(keys)]
    database.run("INSERT INTO letters VALUES (:number, :k)", rows)
    numbers = {
        "mysql": "json_arrayagg(number)",
        "postgresql": "json_agg(number)::text",
    }[engine]
    groups = database.run(
        f"SELECT {numbers} FROM letters GROUP BY k HAVING count(*) > 1"
    )
    assert sum(group.count(",") for (group,) in groups) >= least_equals
    for (group,) in groups:
        first, *others = [keys[int(number)] for number in group.strip("[]").split(",")]
        one = Filter.bloom(10, 1e-9, form="keys")
        one.add(first)
        assert [other for other in others if other not in one] == [], first
