"""Finds the text of a page that its reader can't see."""

from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from spamnb.message.html.style import PLAIN, SMALLEST_FONT, UNKNOWN, USUAL_FONT, Paint, Style
from spamnb.message.html.tags import NEVER_SHOWN, TABLE_PARTS
from spamnb.message.html.values import BLACK, TRANSPARENT, WHITE, look_alike

_CONTROLS = frozenset(("button", "select", "textarea", "svg", "mark"))  # these bring their own looks
_RESETS = _CONTROLS | {"a", "table"}
_MOST_COLOUR_PAIRS = 2_000
_LONGEST_LINE = 200


class Look(NamedTuple):
    """An element's style together with what it inherits."""

    removed: bool = False
    see_through: bool = False
    invisible: bool = False
    out_of_view: bool = False
    font_size: float = USUAL_FONT
    ink: Paint = BLACK
    paper: Paint = WHITE


def hidden_text(styled: list[tuple[LexborNode, Style]]) -> list[tuple[LexborNode, str]]:
    """Each hidden text node and its stand-in, given the page's styled elements in document order."""
    suspects, dark = _suspects({style for _, style in styled})
    # In a table, only a colour given there counts, and that makes a suspect of its own.
    tops = [
        node for node, style in styled if style in suspects or (style in dark and node.tag not in TABLE_PARTS)
    ]
    if not tops:
        return []
    looks = _Looks({node.mem_id: style for node, style in styled})
    hidden: list[tuple[LexborNode, str]] = []
    searched: set[int] = set()
    for top in tops:
        if top.mem_id in searched:
            continue
        for node in top.traverse():
            searched.add(node.mem_id)
            look = looks.of(node)
            is_indented_away = looks.styles.get(node.mem_id, PLAIN).first_line_out_of_view
            stand_in = "" if is_indented_away and _is_one_line(node) else _stand_in(look)
            if stand_in is not None and node.tag not in NEVER_SHOWN:
                hidden += [(text, stand_in) for text in _own_text(node)]
    return hidden


def _own_text(element: LexborNode) -> list[LexborNode]:
    """Without the white space between child elements, which may be seen, and seen apart."""
    children = list(element.iter(include_text=True))
    return [c for c in children if c.is_text_node and (len(children) == 1 or not c.is_empty_text_node)]


def _suspects(styles: set[Style]) -> tuple[set[Style], set[Style]]:
    """The styles under which any text may be hidden, and those under which black text may be."""
    inks = {style.ink for style in styles if style.ink}
    papers = {style.paper or WHITE for style in styles} | {WHITE}
    if len(inks) * len(papers) <= _MOST_COLOUR_PAIRS:
        inks = {ink for ink in inks for paper in papers if _blends(ink, paper)}
    dark = {style for style in styles if style.paper and _blends(BLACK, style.paper)}
    return {style for style in styles if style.ink in inks or style.conceals}, dark


class _Looks:
    """Works out the looks of elements as they are asked for."""

    def __init__(self, styles: dict[int, Style]) -> None:
        self.styles = styles
        self._known: dict[int, Look] = {}

    def of(self, element: LexborNode) -> Look:
        line = []
        node: LexborNode | None = element
        while node is not None and node.mem_id not in self._known:
            line.append(node)
            node = node.parent
        look = Look() if node is None else self._known[node.mem_id]
        for node in reversed(line):
            style, tag = self.styles.get(node.mem_id, PLAIN), node.tag
            if tag == "font" and look.font_size != USUAL_FONT and node.attributes.get("size"):
                look = look._replace(font_size=USUAL_FONT)
            if tag in _RESETS:
                look = _inherit(_reset(look, tag), style)
            elif style is not PLAIN:
                look = _inherit(look, style)
            self._known[node.mem_id] = look
        return look


@lru_cache(maxsize=1024)
def _stand_in(look: Look) -> str | None:
    """What is seen in place of an element's text: nothing, a gap, or None if the text itself."""
    if look.removed or look.out_of_view or look.font_size < SMALLEST_FONT:
        return ""
    return " " if look.see_through or look.invisible or _blends(look.ink, look.paper) else None


@lru_cache(maxsize=4096)
def _blends(ink: Paint, paper: Paint) -> bool:
    # A transparent letter on a picture may be a stencil for it.
    return ink != UNKNOWN and paper != UNKNOWN and (ink == TRANSPARENT or look_alike(ink, paper))


def _is_one_line(node: LexborNode) -> bool:
    child = node.first_child
    return child is not None and child.next is None and len(child.text_content or "") <= _LONGEST_LINE


@lru_cache(maxsize=1024)
def _reset(look: Look, tag: str) -> Look:
    """Links have their own colour. So have tables in the quirks mode of much mail, and their own size."""
    font_size = look.font_size if tag == "a" else USUAL_FONT
    return look._replace(ink=UNKNOWN, font_size=font_size, paper=UNKNOWN if tag in _CONTROLS else look.paper)


@lru_cache(maxsize=1024)
def _inherit(parent: Look, style: Style) -> Look:
    return Look(
        parent.removed or style.removed,
        parent.see_through or style.see_through,
        parent.invisible if style.invisible is None else style.invisible,
        parent.out_of_view if style.out_of_view is None else style.out_of_view,
        parent.font_size * style.font_scale if style.font_size is None else style.font_size,
        style.ink or parent.ink,
        style.paper or parent.paper,
    )
