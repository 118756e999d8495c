"""Refuses HTML that would take the parser too long, before it starts.

The parser searches its open elements at each tag, copies unclosed formatting tags into each new block,
and compares each attribute of a tag with the others. All three are quadratic.
"""

import re
from collections import Counter, defaultdict

from spamnb.message.html.tags import BLOCKS, tag_set
from spamnb.message.limits import HTML_NESTING, Budget, Limit

_UNCHECKED = Limit(60_000_000, "steps that pages too small to check might take")
_STEPS_A_COPY = 100
_STEPS_AN_ATTRIBUTE = 60
_STEPS_A_MERGE = 50_000  # the attributes of a second <body> are merged into the first
_LARGE_PAGE = 500_000
_REACH = 30
_FORMATTING = tag_set("a b big code em font i nobr s small strike strong tt u")
_NEVER_NESTED = tag_set("area base br col embed hr img input link meta p td th tr option wbr")
_RAW_TEXT = "textarea|title|script|style|xmp|iframe|noembed|noframes"
_BARRIERS = tag_set("table select object applet marquee template caption button svg math")
_TAG = (
    rf"(?s)<!--.*?(?:-->|\Z)|<({_RAW_TEXT})\b.*?(?:</\1|\Z)|<(/?)([a-z][^\s/>]*+)"
    r"""((?:[^>=]*+=\s*+(?:"[^"]*+"|'[^']*+')?){0,30}[^>]*+)"""
)


def check_nesting(source: str, tags: int, budget: Budget) -> None:
    start_tags = tags - source.count("</")
    at_worst = start_tags**2 * _STEPS_A_COPY // 4 + len(source) * (start_tags + len(source) // 100)
    if budget.can_spend(_UNCHECKED, at_worst):
        budget.spend(_UNCHECKED, at_worst)
    else:
        budget.spend(HTML_NESTING, _steps(source))


def _steps(source: str) -> int:
    """An estimate that errs on the high side."""
    long_tag = 500 if len(source) < _LARGE_PAGE else 20
    open_names: list[str] = []
    unclosed = _UnclosedFormats()
    steps = 0
    for _, closing, name, attributes in re.findall(_TAG, source.lower()):
        steps += len(open_names)
        if len(attributes) > long_tag:
            count = _attribute_count(attributes)
            steps += count * (count + _STEPS_AN_ATTRIBUTE)
        if name in _FORMATTING:
            unclosed.note(name, attributes, bool(closing))
        else:
            steps += unclosed.cost + (_STEPS_A_MERGE if attributes and name in ("body", "html") else 0)
        if steps > HTML_NESTING.most:
            break
        if closing:
            _close(open_names, name)
        elif name and name not in _NEVER_NESTED and not (name == "li" and open_names[-1:] == ["li"]):
            open_names.append(name)
    return steps


def _close(open_names: list[str], name: str) -> None:
    """Closes an element as the parser would: an end tag does not reach past a stronger element."""
    for back, other in enumerate(reversed(open_names[-_REACH:]), 1):
        if other == name:
            del open_names[-back:]
            return
        if other in _BARRIERS or (other in BLOCKS and name not in BLOCKS and name != "table"):
            return


class _UnclosedFormats:
    """The cost of copying the unclosed formatting tags. The parser keeps few that are spelled alike."""

    def __init__(self) -> None:
        self.cost = 0
        self._open: defaultdict[str, list[str]] = defaultdict(list)
        self._counts: Counter[str] = Counter()

    def note(self, name: str, attributes: str, is_closing: bool) -> None:
        if not is_closing:
            self._open[name].append(spelling := name + attributes)
            self._counts[spelling] += 1
            self.cost += _STEPS_A_COPY + len(spelling) if self._counts[spelling] <= 3 else 0
        elif self._open[name]:
            spelling = self._open[name].pop()
            self.cost -= _STEPS_A_COPY + len(spelling) if self._counts[spelling] <= 3 else 0
            self._counts[spelling] -= 1


def _attribute_count(attributes: str) -> int:
    outside_quotes = re.sub(r"""=(?:"[^"]*+"|'[^']*+')""", " ", attributes, count=10_000)
    return len(outside_quotes.replace("/", " ").split(None, 10_000))
