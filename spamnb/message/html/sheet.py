"""Works out each element's style from its attributes and the page's <style> rules.

A rule that surely applies (a tag, class or id, outside any @media) may hide text. One that only may
apply can show text, but never hide it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from spamnb.message.html.style import (
    PLAIN,
    STYLING_ATTRIBUTES,
    Declarations,
    OldAttributes,
    Style,
    attribute_declarations,
    declarations,
    interpret,
    without_comments,
)
from spamnb.message.limits import CSS_STEPS, Budget

_NAME = r"[.#]?[\w-]+"
_COMPOUND = r"(?:\*|[.#]?[A-Za-z_][\w-]*+)(?:[.#][A-Za-z_][\w-]*+){0,8}"
_SIMPLE = re.compile(_COMPOUND)
# One selector that a client can't read voids its whole rule.
_SURELY_VALID = re.compile(rf"{_COMPOUND}(?:(?:\s*+[,>]\s*+|\s++){_COMPOUND}){{0,200}}")
_ONLY_HIDES = ("overflow", "clip")
_DOUBTED = ("color", "background-color", "height", "max-height", "width", "max-width", "left", "top")
_LONGEST_CACHED = 1000
_MOST_ALTERNATIVES = 200


class Rule(NamedTuple):
    rank: tuple[int, int, int, int]  # specificity, then order
    names: frozenset[str]  # all the tag, .class and #id names that an element needs
    spelled: frozenset[str]  # its .class and #id names in their own case, which matters to some clients
    ordinary: Declarations
    important: Declarations

    def doubted(self) -> "Rule":
        return self._replace(ordinary=_showing(self.ordinary), important=_showing(self.important))


class Sheet:
    def __init__(self, blocks: list[LexborNode], budget: Budget) -> None:
        self.rules: dict[str, list[Rule]] = {}
        self._styles: dict[tuple[object, ...], Style] = {}
        self._budget = budget
        self._count = 0
        for block in blocks:
            media, kind = block.attributes.get("media") or "all", block.attributes.get("type") or "text/css"
            self._add_rules(block.text(), media.lower() in ("all", "screen") and kind.lower() == "text/css")

    def selector(self) -> str:
        """Selects at least the elements that have a style."""
        if "*" in self.rules or len(self.rules) > _MOST_ALTERNATIVES:
            return "*"
        named = {{".": "[class]", "#": "[id]"}.get(name[0], name) for name in self.rules}
        if not all(name.isascii() and name.strip("[]").isalnum() and not name[0].isdigit() for name in named):
            return "*"
        return ",".join([*map("[{}]".format, STYLING_ATTRIBUTES), *named])

    def style_of(self, node: LexborNode) -> Style:
        attributes = node.attributes
        get = attributes.get
        old = get("color"), get("text"), get("bgcolor"), get("background"), "hidden" in attributes
        element = node.tag or "", get("style") or "", old
        key = (element, get("class"), get("id")) if self.rules else element
        style = self._styles.get(key)
        if style is None:
            size = sum(map(len, filter(None, attributes.values())))
            self._budget.spend(CSS_STEPS, 10 + len(element[1]) // 8)
            if rules := self.rules and self._matching(element[0], attributes):
                style = _cascade(*element, rules)
            else:
                style = (_own_style if size <= _LONGEST_CACHED else _cascade)(*element)
            self._styles[key] = style
        return style

    def _matching(self, tag: str, attributes: dict[str, str | None]) -> list[Rule]:
        spelled = {"." + name for name in (attributes.get("class") or "").split(None, 200)}
        spelled.add("#" + (attributes.get("id") or ""))
        names = {"*", tag, *map(str.lower, spelled)}
        candidates = [rule for name in names for rule in self.rules.get(name, ())]
        self._budget.spend(CSS_STEPS, len(candidates) + len(names) // 3)
        matching = sorted(rule for rule in candidates if rule.names <= names)
        return [rule if rule.spelled <= spelled else rule.doubted() for rule in matching]

    def _add_rules(self, css: str, is_sure: bool) -> None:
        self._budget.spend(CSS_STEPS, len(css) // 40)
        css = without_comments(css.replace("<!--", " ").replace("-->", " "))
        self._budget.spend(CSS_STEPS, css.count("}") + css.count("{") + css.count(";") + 2 * css.count(","))
        for selectors, block, is_nested in _blocks(css):
            ordinary, important = declarations(block.lower())
            if ordinary or important:
                is_valid = is_sure and not is_nested and bool(_SURELY_VALID.fullmatch(selectors.strip()))
                for selector in selectors.split(","):
                    self._add_rule(selector.strip(), ordinary, important, is_valid)

    def _add_rule(
        self, selector: str, ordinary: Declarations, important: Declarations, is_sure: bool
    ) -> None:
        self._count += 1
        self._budget.spend(CSS_STEPS, 3 + len(selector) // 8 + len(ordinary) + len(important))
        classes = sum(map(selector.count, ".[:"))
        tags = len(re.findall(r"(?<![^\s>+~(])[A-Za-z]", selector))
        rank = (selector.count("#"), classes, tags, self._count)
        if not _SIMPLE.fullmatch(selector):
            is_sure = False
            selector = _subject_of(selector)
        names = re.findall(_NAME, selector) or ["*"]
        spelled = frozenset(name for name in names if name[0] in ".#")
        rule = Rule(rank, frozenset(map(str.lower, names)), spelled, ordinary, important)
        self.rules.setdefault(names[-1].lower(), []).append(rule if is_sure else rule.doubted())


def _cascade(tag: str, inline: str, old: OldAttributes, rules: Sequence[Rule] = ()) -> Style:
    ordinary, important = _inline(inline) if len(inline) <= _LONGEST_CACHED else _inline.__wrapped__(inline)
    declared = attribute_declarations(tag, old)
    for rule in rules:
        declared |= rule.ordinary
    declared |= ordinary
    for rule in rules:
        declared |= rule.important
    declared |= important
    if sum(map(len, declared.values())) > _LONGEST_CACHED:
        return interpret(tag, declared)
    return _interpreted(tag, *declared.items())


# Mail repeats its styles from one message to the next.
_own_style = lru_cache(maxsize=4096)(_cascade)


@lru_cache(maxsize=4096)
def _inline(style: str) -> tuple[Declarations, Declarations]:
    return declarations(without_comments(style.lower()))


@lru_cache(maxsize=4096)
def _interpreted(tag: str, *declared: tuple[str, str]) -> Style:
    style = interpret(tag, dict(declared))
    return PLAIN if style == PLAIN else style


def _blocks(css: str) -> Iterator[tuple[str, str, bool]]:
    """The selectors and declarations of each rule, and whether it is inside another, such as @media."""
    open_selectors: list[str] = []
    pieces = re.split(r"([{}])", css + "}")
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            open_selectors.append(text.rpartition(";")[2])
        elif open_selectors and "@" not in (selectors := open_selectors.pop()):
            yield selectors, text, bool(open_selectors)


def _subject_of(selector: str) -> str:
    """A simple selector for all the elements that this one can match, and perhaps more."""
    if "\\" in selector or selector.count("(") != selector.count(")"):
        return "*"
    selector = re.sub(r"\[[^\[\]]*+\]|\([^()]*+\)", ":", selector)
    return re.split(r"[\s>+~]", selector)[-1].partition(":")[0]


def _showing(declared: Declarations) -> Declarations:
    """The declarations without those that could hide text."""
    return {
        name: "unknown" if name in _DOUBTED else value
        for name, value in declared.items()
        if name not in _ONLY_HIDES
        and (name in _DOUBTED or not _interpreted("div", (name, value[:100])).conceals)
    }
