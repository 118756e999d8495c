"""Works out each element's style from its attributes and the page's <style> rules.

A rule that surely applies (a tag, class or id, outside any @media) may hide text. One that only may
apply can show text, but never hide it.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from spamnb.message.html.style import (
    PLAIN,
    Declarations,
    Style,
    attribute_declarations,
    declarations,
    interpret,
    without_comments,
)
from spamnb.message.limits import CSS_STEPS, Budget

_NAME = r"[.#]?[\w-]+"
_SIMPLE = re.compile(r"\*|[.#]?[\w-]++(?:[.#][\w-]++){0,8}")
_ONLY_HIDES = ("overflow", "clip")
_DOUBTED = ("color", "background-color", "height", "max-height", "width", "max-width", "left", "top")
_KEY_ATTRIBUTES = ("style", "color", "bgcolor", "background", "size", "text")
_LONGEST_SHARED = 400
_MOST_SHARED = 4096

# Styles that depend on no rule are the same in every message, and mail repeats them.
_shared_styles: dict[tuple[object, ...], Style] = {}


class Rule(NamedTuple):
    rank: tuple[int, int, int, int]  # specificity, then order
    names: frozenset[str]  # all the tag, .class and #id names that an element needs
    ordinary: Declarations
    important: Declarations


class Sheet:
    def __init__(self, blocks: list[LexborNode], budget: Budget) -> None:
        self.rules: dict[str, list[Rule]] = {}
        self._styles: dict[tuple[object, ...], Style] = {}
        self._budget = budget
        self._count = 0
        for block in blocks:
            is_sure = (block.attributes.get("media") or "all").lower() in ("all", "screen")
            self._add_rules(block.text(), is_sure)

    def styles(self) -> Collection[Style]:
        """The styles of the elements so far."""
        return set(self._styles.values())

    def style_of(self, tag: str, attributes: dict[str, str | None]) -> Style:
        names = (attributes.get("class"), attributes.get("id")) if self.rules else ()
        key = (tag, "hidden" in attributes, names, *map(attributes.get, _KEY_ATTRIBUTES))
        style = self._styles.get(key)
        if style is None:
            style = self._styles[key] = _shared_styles.get(key) or self._cascade(tag, attributes, key)
        return style

    def _cascade(self, tag: str, attributes: dict[str, str | None], key: tuple[object, ...]) -> Style:
        inline = attributes.get("style") or ""
        rules = self._matching(tag, attributes) if self.rules else []
        self._budget.spend(CSS_STEPS, 10 + len(inline) // 8)
        ordinary, important = declarations(without_comments(inline.lower())) if inline else ({}, {})
        declared = attribute_declarations(tag, attributes)
        for layer in (*(r.ordinary for r in rules), ordinary, *(r.important for r in rules), important):
            declared.update(layer)
        style = interpret(tag, declared) if declared else PLAIN
        if not self.rules and len(repr(key)) <= _LONGEST_SHARED:
            if len(_shared_styles) >= _MOST_SHARED:
                _shared_styles.clear()
            _shared_styles[key] = style
        return style

    def _matching(self, tag: str, attributes: dict[str, str | None]) -> list[Rule]:
        names = {"*", tag, "#" + (attributes.get("id") or "").lower()}
        names.update("." + name for name in (attributes.get("class") or "").lower().split(None, 200))
        candidates = [rule for name in names for rule in self.rules.get(name, ())]
        self._budget.spend(CSS_STEPS, (len(candidates) + len(names)) // 3)
        return sorted((rule for rule in candidates if rule.names <= names), key=lambda rule: rule.rank)

    def _add_rules(self, css: str, is_sure: bool) -> None:
        self._budget.spend(CSS_STEPS, len(css) // 40)
        css = without_comments(css.lower().replace("<!--", " ").replace("-->", " "))
        self._budget.spend(CSS_STEPS, css.count("}") + css.count("{") + css.count(";") + 2 * css.count(","))
        for selectors, block, is_nested in _blocks(css):
            ordinary, important = declarations(block)
            if ordinary or important:
                for selector in selectors.split(","):
                    self._add_rule(selector.strip(), ordinary, important, is_sure and not is_nested)

    def _add_rule(
        self, selector: str, ordinary: Declarations, important: Declarations, is_sure: bool
    ) -> None:
        self._count += 1
        self._budget.spend(CSS_STEPS, 3 + len(selector) // 8)
        classes = sum(map(selector.count, ".[:"))
        tags = len(re.findall(r"(?<![^\s>+~(])[a-z]", selector))
        rank = (selector.count("#"), classes, tags, self._count)
        if not _SIMPLE.fullmatch(selector):
            is_sure = False
            selector = _subject_of(selector)
        if not is_sure:
            ordinary, important = _showing(ordinary), _showing(important)
        names = re.findall(_NAME, selector) or ["*"]
        self.rules.setdefault(names[-1], []).append(Rule(rank, frozenset(names), ordinary, important))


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
        if name not in _ONLY_HIDES and (name in _DOUBTED or not interpret("div", {name: value}).conceals)
    }
