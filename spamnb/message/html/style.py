"""What an element's declarations say about whether it is seen.

This need not be exact. What might hide text puts it in doubt, and text in doubt is judged both ways.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

Colour = tuple[float, float, float, float]  # red, green, blue and opacity, from 0 to 1
Declarations = tuple[tuple[str, str], ...]  # weakest first

USUAL_FONT = 16.0
SMALL_FONT = 6.0
WHITE: Colour = (1, 1, 1, 1)
BLACK: Colour = (0, 0, 0, 1)
# Declared by a rule that may not apply.
UNSURE = ("unsure", "")


class Sight(IntEnum):
    SEEN, DOUBTFUL, HIDDEN = range(3)


class Style(NamedTuple):
    """None leaves a property as the parent has it."""

    sight: Sight = Sight.SEEN  # of all that is inside it
    takes_no_room: bool = False
    is_unsure: bool = False  # of its size and colours
    font_size: float | None = None
    font_scale: float = 1.0
    ink: Colour | None = None
    paper: Colour | None = None
    is_block: bool | None = None
    is_reversed: bool = False
    is_visible: bool = False  # it undoes the visibility of a parent

    @property
    def is_small(self) -> bool:
        return self.font_scale < 1 or (self.font_size is not None and self.font_size < SMALL_FONT)

    @property
    def might_conceal(self) -> bool:
        """On a page of the usual black on white."""
        is_pale = self.ink is not None and (min(self.ink[:3]) > 0.8 or self.ink[3] < 0.2)
        return (
            bool(self.sight)
            or self.is_small
            or is_pale
            or (self.paper is not None and max(self.paper[:3]) < 0.2)
        )


PLAIN = Style()

_FAR = r"(?:\d{3,}|[2-9]\d(?:\.\d*)?(?:r?em|%|v[wh])|\d+(?:\.\d*)?(?:in|cm|e\d))"
_SLIVER = r"[+-]?(?:0*(?:\.\d*)?(?<=\d)[a-z%]*|[1-4](?:\.\d*)?(?:p[xt])?)$|.*\("
_FAINT = r"[+-]?0*(?:\.[0-2]\d*)?(?<=\d)$|[12]?\d(?:\.\d*)?%|-|.*[(e]"
# For each property, the values that hide text, and the values that might.
_CONCEALING = {
    "display": (r"none$", r"table-column|.*\("),
    "visibility": (r"hidden$", r"collapse|.*\("),
    "content-visibility": ("", r"hidden"),
    "opacity": (r"0*(?:\.0*|\.0[0-5]\d*)?(?<=\d)%?$", _FAINT),
    "zoom": ("", _FAINT),
    "position": ("", r"absolute|fixed"),
    "letter-spacing": ("", r"-(?:[3-9]|\d\d|0?\.[3-9]\d*r?em|\dr?em)"),
    "margin": ("", rf"(?:.* )?-{_FAR}|(?:.* )?\d{{4}}"),
    **dict.fromkeys(("left", "right", "top", "bottom", "text-indent"), (r"-\d{4}", rf"-?{_FAR}|.*\(")),
    **dict.fromkeys(
        ("margin-left", "margin-top", "padding-left", "padding-top"), ("", rf"-{_FAR}|\d{{4}}|.*\(")
    ),
    **dict.fromkeys(("clip-path", "mask", "filter", "mix-blend-mode"), ("", r"(?!none|auto|normal|progid)")),
    **dict.fromkeys(("transform", "scale", "translate", "rotate"), ("", r"(?!none)")),
    "clip": (r"rect\((?:[01](?:px)?[ ,]*){4}\)", r"(?!auto)"),
    "mso-hide": ("", r"all"),
}
_SIZES = ("height", "max-height", "width", "max-width")
_ALIASES = {"text-fill-color": "color", "overflow-x": "overflow", "overflow-y": "overflow"}
_RELEVANT = {*_CONCEALING, *_SIZES, *_ALIASES, "overflow", "color", "font", "font-size", "unicode-bidi"}
_RELEVANT |= {"background", "background-color", "background-image", "animation", "text-shadow"}
_UNCHANGED = ("inherit", "unset", "initial", "revert", "currentcolor", "none", "auto", "windowtext")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 8, "vh": 8}
_SCALES = {"em": 1, "%": 0.01, "ex": 0.5, "ch": 0.5}
_BLOCK_DISPLAYS = {"inline": False, "contents": False, "block": True, "flex": True, "table-cell": True}
_LONGEST_VALUE = 120


def declarations(block: str) -> tuple[Declarations, Declarations]:
    """The ordinary and the !important declarations that bear on what is seen."""
    block = without_comments(block.lower())
    if "\\" in block:
        block = re.sub(r"\\(?:([0-9a-f]{1,6})\s?|(?=[g-z]))", _unescaped, block)
    ordinary: list[tuple[str, str]] = []
    important: list[tuple[str, str]] = []
    for declaration in block.split(";"):
        name, _, value = declaration.partition(":")
        if (name := name.strip().removeprefix("-webkit-")) in _RELEVANT:
            value, is_important, _ = value.partition("!")
            if value := " ".join(value.split())[:_LONGEST_VALUE]:
                (important if is_important else ordinary).append((_ALIASES.get(name, name), value))
    return tuple(ordinary), tuple(important)


def without_comments(css: str) -> str:
    """Also without the contents of url() and of strings that may look like declarations."""
    if "/*" not in css and '"' not in css and "'" not in css and "(" not in css:
        return css
    return re.sub(r"""(?s)/\*.*?(?:\*/|\Z)|"[^"\n]*+"?|'[^'\n]*+'?|url\([^)]*+""", _unless_plain, css)


def _unless_plain(found: re.Match[str]) -> str:
    text = found[0]
    return "url(" if text[0] == "u" else text if re.fullmatch(r"""["'][\w .#-]*+["']""", text) else " "


def _unescaped(escape: re.Match[str]) -> str:
    letter = chr(min(int(escape[1], 16), 127)).lower() if escape[1] else ""
    return letter if letter.isalpha() or not letter else "?"


def style_of(declared: Declarations) -> Style:
    last = dict(declared)
    is_unsure = "unsure" in last or "text-shadow" in last or "animation" in last
    sight = max(map(_sight, declared), default=Sight.SEEN)
    # We may have the cascade wrong, so text that a later declaration shows again is in doubt.
    if sight and (is_unsure or max(map(_sight, last.items())) is not Sight.HIDDEN):
        sight = Sight.DOUBTFUL
    slivers = [value for name, value in declared if name in _SIZES and re.match(_SLIVER, value)]
    if is_clipped := bool(slivers) and last.get("overflow", "visible") != "visible":
        is_shut = not is_unsure and not {last.get("max-height"), last.get("max-width")}.isdisjoint(
            ("0", "0px")
        )
        sight = max(sight, Sight.HIDDEN if is_shut else Sight.DOUBTFUL)
    size, scale, ink, paper, is_unread = None, 1.0, None, None, False
    for name, value in declared:
        if value in _UNCHANGED:
            continue
        if name in ("font", "font-size"):
            size, scale = _font(value)
            is_unread |= "(" in value
        elif name == "color":
            is_unsure |= ink is not None
            ink = colour(value) or ink
            is_unread |= colour(value) is None
        elif name.startswith("background"):
            is_unsure |= "(" in value.replace("rgb(", "") or paper is not None
            paints = filter(None, map(colour, [value, *value.split()[:6]]))
            paper = next((paint for paint in paints if paint[3] > 0.5), paper)
    return Style(
        max(sight, Sight(is_unread)),
        is_clipped or ("display", "none") in declared or last.get("position") in ("absolute", "fixed"),
        is_unsure,
        size,
        scale,
        ink,
        paper,
        _BLOCK_DISPLAYS.get(last.get("display", "")),
        "override" in last.get("unicode-bidi", ""),
        last.get("visibility") == "visible",
    )


@lru_cache(maxsize=4096)
def _sight(declaration: tuple[str, str]) -> Sight:
    name, value = declaration
    if name not in _CONCEALING:
        return Sight.SEEN
    surely, perhaps = _CONCEALING[name]
    return Sight.HIDDEN if surely and re.match(surely, value) else Sight(bool(re.match(perhaps, value)))


def _font(value: str) -> tuple[float | None, float]:
    found = re.search(r"(?<!\S)\+?(\d*\.?\d+(?:e-?\d)?)([a-z%]+|(?<=\b0)|$)(?![^\s/])", value)
    if not found:
        return (None, 0.8) if value == "smaller" else (USUAL_FONT, 1.0)
    number, unit = float(found[1]), found[2]
    return (None, number * _SCALES[unit]) if unit in _SCALES else (number * _PIXELS.get(unit, 1), 1.0)


@lru_cache(maxsize=4096)
def colour(value: str) -> Colour | None:
    """None if it is no colour, or one that we can't work out."""
    if re.fullmatch("#[0-9a-f]{6}", value):  # most are, which spares an import
        red, green, blue = (level / 255 for level in bytes.fromhex(value[1:]))
        return red, green, blue, 1
    from tinycss2.color4 import Color, parse_color

    parsed = parse_color(value)
    if not isinstance(parsed, Color) or parsed.space not in ("srgb", "hsl", "hwb"):
        return None
    red, green, blue = (min(max(part or 0, 0), 1) for part in parsed.to("srgb").coordinates)
    return red, green, blue, parsed.alpha
