"""What an element's own declarations say about whether it is seen. What is not understood is visible."""

import re
from typing import Literal, NamedTuple

from spamnb.message.html.tags import BLOCKS, TABLE_PARTS
from spamnb.message.html.values import FAINTEST, TRANSPARENT, Colour, colour, fraction, pixels, quantity

Declarations = dict[str, str]
# The values of color, text, bgcolor and background, and whether there is a hidden.
OldAttributes = tuple[str | None, str | None, str | None, str | None, bool]
Paint = Colour | Literal["unknown"]

UNKNOWN: Literal["unknown"] = "unknown"
USUAL_FONT = 16.0
SMALLEST_FONT = 3.0
STYLING_ATTRIBUTES = ("style", "color", "bgcolor", "background", "hidden", "text")

_OFF_SCREEN = 900
_OFFSETS = ("left", "top", "margin-left", "margin-top")
_INHERITS = ("inherit", "unset", "currentcolor")
_SHORTHANDS = {"overflow-x": "overflow", "overflow-y": "overflow"}
_PAINTS_TEXT = ("text-shadow", "-webkit-text-stroke", "-webkit-text-fill-color", "filter", "mix-blend-mode")
_MAGNIFIES = ("transform", "zoom", "scale")
_RELEVANT = re.compile(
    r"display|visibility|opacity|font(?:-size)?|color|background(?:-color|-image)?|overflow(?:-[xy])?|position"
    r"|(?:m(?:ax|in)-)?(?:height|width)|left|top|margin-(?:left|top)|padding(?:-\w+)?|text-indent|clip|all"
    r"|animation(?:-name)?|box-shadow|" + "|".join(_PAINTS_TEXT + _MAGNIFIES)
)


class Style(NamedTuple):
    """None leaves a property as the parent has it."""

    removed: bool = False  # takes no room, and nothing inside can undo that
    see_through: bool = False  # keeps its room, and nothing inside can undo that
    invisible: bool | None = None
    out_of_view: bool | None = None
    first_line_out_of_view: bool = False
    font_size: float | None = None
    font_scale: float = 1.0
    ink: Paint | None = None
    paper: Paint | None = None
    is_block: bool | None = None

    @property
    def conceals(self) -> bool:
        is_tiny = self.font_scale < 0.5 or (self.font_size is not None and self.font_size < SMALLEST_FONT)
        return any(self[:5]) or is_tiny or self.ink == TRANSPARENT


PLAIN = Style()


def declarations(block: str) -> tuple[Declarations, Declarations]:
    """The ordinary and the !important declarations that bear on visibility, from lower-case CSS."""
    ordinary: Declarations = {}
    important: Declarations = {}
    if "\\" in block:
        block = re.sub(r"\\(?:([0-9a-f]{1,6})\s?|(?=[g-z]))", _unescaped, block)
    for declaration in block.split(";"):
        name, _, value = declaration.partition(":")
        if not _RELEVANT.fullmatch(name := name.strip()):
            continue
        value, _, flag = value.partition("!")
        if (flag := flag.strip()) in ("", "important") and (value := value.strip()):
            (important if flag else ordinary).update(_longhands(name, value))
    return ordinary, important


def without_comments(css: str) -> str:
    """Also without the contents of strings and url(), which may look like declarations."""
    if "/*" not in css and '"' not in css and "'" not in css and "(" not in css:
        return css
    return re.sub(r"""(?s)/\*.*?(?:\*/|\Z)|"[^"\n]*+"?|'[^'\n]*+'?|(?<=url\()[^)]*+""", " ", css)


def _unescaped(escape: re.Match[str]) -> str:
    letter = chr(min(int(escape[1], 16), 127)).lower() if escape[1] else ""
    return letter if letter.isalpha() or not letter else "?"


def _longhands(name: str, value: str) -> Declarations:
    if name == "font":
        size = re.search(r"(?<!\S)(0|[\d.]{1,12}[a-z%]{1,3})(?:/|\s)", value[:200])
        return {"font-size": size[1] if size else "medium"}
    if name == "background":
        return {"background-color": value, "background-image": "none"}
    if name == "all":
        return dict.fromkeys(("display", "visibility", "opacity", "font-size", "color"), "initial")
    return {_SHORTHANDS.get(name, name): value}


def attribute_declarations(tag: str, attributes: OldAttributes) -> Declarations:
    """What the attributes from before CSS amount to, on the tags where they work."""
    color, text, paper, background, hidden = attributes
    found = {"display": "none"} if hidden else {}
    if ink := color if tag == "font" else text if tag == "body" else None:
        found["color"] = ink.strip().lower().replace("transparent", "unknown")
    if tag in TABLE_PARTS or tag in ("body", "marquee"):
        if paper:
            found["background-color"] = paper.strip().lower()
        if background:
            found["background-image"] = "url()"
    return found


def interpret(tag: str, declared: Declarations) -> Style:
    get = declared.get
    if get("animation", "none") != "none" or get("animation-name", "none") != "none":
        return Style(invisible=False, out_of_view=False, font_size=USUAL_FONT, ink=UNKNOWN)
    display = get("display", "")
    is_block = {"inline": False, "contents": False, "block": True, "flex": True, "table-cell": True}.get(
        display
    )
    is_box = (
        tag in BLOCKS if is_block is None else display in ("block", "flex")
    ) or display == "inline-block"
    opacity = fraction(get("opacity", "1"))
    visibility = get("visibility", "inherit")
    font_size, font_scale = _font(declared)
    return Style(
        removed=display == "none",
        see_through=opacity is not None and opacity <= FAINTEST,
        invisible=None if visibility in _INHERITS else visibility in ("hidden", "collapse"),
        out_of_view=_out_of_view(declared, is_box),
        first_line_out_of_view=is_box and (pixels(get("text-indent", "")) or 0) <= -_OFF_SCREEN,
        font_size=font_size,
        font_scale=font_scale,
        ink=_ink(declared),
        paper=_paper(declared),
        is_block=is_block,
    )


def _font(declared: Declarations) -> tuple[float | None, float]:
    if not declared.keys().isdisjoint(_MAGNIFIES):
        return None, 1000.0
    value = declared.get("font-size", "inherit")
    if value in _INHERITS or value in ("smaller", "larger"):
        return None, 1.0
    number, unit = quantity(value) or (-1, "")
    if number < 0:
        return USUAL_FONT, 1.0
    if unit in ("em", "%"):
        return None, number if unit == "em" else number / 100
    size = pixels(value)
    return USUAL_FONT if size is None else size, 1.0


def _out_of_view(declared: Declarations, is_box: bool) -> bool | None:
    position = declared.get("position", "")
    is_loose = position in ("absolute", "fixed")
    is_moved = is_loose or position == "relative"
    names = _OFFSETS if is_moved else _OFFSETS[2:] if is_box else ()
    offsets = [pixels(declared[name]) or 0 for name in names if name in declared]
    paddings = [value for name, value in declared.items() if name.startswith(("padding", "min-"))]
    is_padded = any(pixels(length) != 0 for value in paddings for length in value.split()[:4])
    if max(offsets, default=0) >= _OFF_SCREEN / 2 or "transform" in declared:
        return False  # it may be on its way back
    if min(offsets, default=0) <= -_OFF_SCREEN and not is_padded:
        return True
    if is_loose and re.fullmatch(r"rect\((?:[01](?:px)?[ ,]*){4}\)", declared.get("clip", "")):
        return True
    if (is_box or is_loose) and declared.get("overflow") in ("hidden", "clip") and not is_padded:
        sizes = [pixels(declared.get(name, "")) for name in ("height", "max-height", "width", "max-width")]
        if any(size is not None and 0 <= size <= 1 for size in sizes):
            return True
    return False if is_loose else None


def _ink(declared: Declarations) -> Paint | None:
    if any(declared.get(name, "none") != "none" for name in _PAINTS_TEXT):
        return UNKNOWN
    value = declared.get("color", "inherit")
    return None if value in _INHERITS else colour(value) or UNKNOWN


def _paper(declared: Declarations) -> Paint | None:
    if declared.get("background-image", "none") != "none" or declared.get("box-shadow", "none") != "none":
        return UNKNOWN
    value = declared.get("background-color", "none")
    paper = TRANSPARENT if value in ("none", "inherit", "initial") else colour(value)
    if paper != TRANSPARENT:
        return paper or UNKNOWN
    # What is moved may lie on top of anything.
    is_moved = "position" in declared or declared.get("margin-top", "").startswith("-")
    return UNKNOWN if is_moved else None
