"""Takes out of a page the text that its reader can't see."""

from collections.abc import Collection
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from spamnb.message.html.style import PLAIN, SMALLEST_FONT, UNKNOWN, USUAL_FONT, Paint, Style
from spamnb.message.html.values import BLACK, TRANSPARENT, WHITE, look_alike

Element = tuple[LexborNode, str, Style]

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

    def stand_in(self) -> str | None:
        """What is seen in place of the element's text: nothing, a gap, or None if the text itself."""
        if self.removed or self.out_of_view or self.font_size < SMALLEST_FONT:
            return ""
        return " " if self.see_through or self.invisible or _blends(self.ink, self.paper) else None


def remove_hidden(elements: list[Element], styles: Collection[Style], unseen: list[LexborNode]) -> int:
    """Removes the `unseen` elements and hidden text, and counts the hidden characters.

    `elements` is the whole page in document order.
    """
    hidden = _hidden_text(elements, {node.mem_id for node in unseen}) if _may_hide(styles) else []
    count = 0
    for node, stand_in in hidden:
        text = node.text_content or ""
        count += len(text) - sum(map(text.count, " \n\r\t\xa0\u200c\u034f"))
        node.replace_with(stand_in)
    for node in reversed(unseen):
        node.decompose()
    return count


def _may_hide(styles: Collection[Style]) -> bool:
    if any(style.conceals for style in styles):
        return True
    inks = {style.ink or BLACK for style in styles} | {BLACK}
    papers = {style.paper or WHITE for style in styles} | {WHITE}
    if len(inks) * len(papers) > _MOST_COLOUR_PAIRS:
        return True
    return any(_blends(ink, paper) for ink in inks for paper in papers)


def _blends(ink: Paint, paper: Paint) -> bool:
    # A transparent letter on a picture may be a stencil for it.
    return ink != UNKNOWN and paper != UNKNOWN and (ink == TRANSPARENT or look_alike(ink, paper))


def _hidden_text(elements: list[Element], unseen: set[int]) -> list[tuple[LexborNode, str]]:
    top: tuple[Look, str | None] = (Look(), None)
    looks: dict[int, tuple[Look, str | None]] = {}
    known: dict[tuple[Look, str, Style], tuple[Look, str | None]] = {}
    hidden = []
    for node, tag, style in elements:
        parent = node.parent
        state = looks.get(parent.mem_id, top) if parent is not None else top
        if style is not PLAIN or tag in _RESETS:
            key = (state[0], tag, style)
            if key not in known:
                look = _inherit(*key)
                known[key] = look, look.stand_in()
            state = known[key]
        looks[node.mem_id] = state
        stand_in = "" if style.first_line_out_of_view and _is_one_line(node) else state[1]
        if stand_in is not None and node.mem_id not in unseen:
            hidden += [
                (child, stand_in)
                for child in node.iter(include_text=True)
                if child.is_text_node and (state[0].removed or not child.is_empty_text_node)
            ]
    return hidden


def _is_one_line(node: LexborNode) -> bool:
    child = node.first_child
    return child is not None and child.next is None and len(child.text_content or "") <= _LONGEST_LINE


def _inherit(parent: Look, tag: str, style: Style) -> Look:
    font_size, ink = parent.font_size, parent.ink
    if tag in _RESETS:
        # Links have their own colour, and so have tables in the quirks mode that much mail is shown in.
        ink = UNKNOWN
        font_size = font_size if tag == "a" else USUAL_FONT
    return Look(
        parent.removed or style.removed,
        parent.see_through or style.see_through,
        parent.invisible if style.invisible is None else style.invisible,
        parent.out_of_view if style.out_of_view is None else style.out_of_view,
        font_size * style.font_scale if style.font_size is None else style.font_size,
        style.ink or ink,
        style.paper or (UNKNOWN if tag in _CONTROLS else parent.paper),
    )
