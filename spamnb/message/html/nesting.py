"""Refuses HTML that would take the parser too long, before it starts.

The parser searches its open elements at each tag, copies unclosed formatting tags into each new block,
and compares each attribute of a tag with the others. All three are quadratic.
"""

import re

from spamnb.message.limits import HTML_NESTING, Budget

_FEW_TAGS = 600
_FEW_CHARACTERS = 20_000
_STEPS_A_COPY = 150
_LONG_TAG = 500
_FORMATTING = frozenset("a b big code em font i nobr s small strike strong tt u".split())
_NEVER_NESTED = frozenset("area base br col embed hr img input link meta p td th tr li option wbr".split())
_TAG = (
    r"(?s)<!--.*?(?:-->|\Z)|<(/?)([a-z][^\s/>]*+)"
    r"""((?:[^>=]*+=\s*+(?:"[^"]*+"|'[^']*+')?){0,30}[^>]*+)"""
)


def check_nesting(source: str, tags: int, budget: Budget) -> None:
    if tags <= _FEW_TAGS and len(source) <= _FEW_CHARACTERS:
        budget.spend(HTML_NESTING, tags * tags + len(source) * 50)
        return
    still_open: dict[str, list[str]] = {}
    unclosed_formats: dict[str, int] = {}
    depth = steps = 0
    for closing, name, attributes in re.findall(_TAG, source.lower()):
        steps += depth
        if len(attributes) > _LONG_TAG:
            steps += _attribute_count(attributes) ** 2
        if name not in _FORMATTING:
            steps += _STEPS_A_COPY * len(unclosed_formats) // 2
        if name in _NEVER_NESTED or not name:
            continue
        if not closing:
            depth += 1
            still_open.setdefault(name, []).append(spelling := name + attributes)
            if name in _FORMATTING:  # the parser keeps only a few that are spelled alike
                unclosed_formats[spelling] = unclosed_formats.get(spelling, 0) + 1
        elif still_open.get(name):
            depth -= 1
            spelling = still_open[name].pop()
            if (others := unclosed_formats.pop(spelling, 0) - 1) > 0:
                unclosed_formats[spelling] = others
    budget.spend(HTML_NESTING, steps)


def _attribute_count(attributes: str) -> int:
    outside_quotes = re.sub(r"""=(?:"[^"]*+"|'[^']*+')""", " ", attributes, count=10_000)
    return len(outside_quotes.replace("/", " ").split(None, 10_000))
