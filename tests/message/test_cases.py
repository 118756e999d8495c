"""A case is a file in cases/, with the words that it has and lacks in expected.json.

With "features": "all", a word may have any prefix.
"""

import json
from pathlib import Path

import pytest

from tests.message.reading import tokens

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text("utf-8"))


def test_every_case_has_an_expectation():
    assert {path.name for path in CASES.glob("*.eml")} == set(EXPECTED)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("name", EXPECTED)
def test_a_case_is_read_as_a_mail_client_shows_it(name, line_end):
    raw = (CASES / name).read_bytes().replace(b"\r\n", b"\n").replace(b"\n", line_end)
    features = EXPECTED[name].get("features", "words")
    found = tokens(raw, features)
    if features == "all":
        found |= {token.rpartition(":")[2] for token in found}
    assert found >= set(EXPECTED[name]["has"])
    assert found.isdisjoint(EXPECTED[name].get("lacks", []))
