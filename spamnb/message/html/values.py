"""Reads CSS lengths and colours. None stands for a value that is not understood."""

import re

Colour = tuple[int, int, int]

TRANSPARENT: Colour = (-999, -999, -999)
WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
FAINTEST = 0.05  # opacity

_LEAST_CONTRAST = 16
_LENGTH = re.compile(r"([+-]?(?:\d{1,12}(?:\.\d{0,12})?|\.\d{1,12}))([a-z%]{0,4})")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "em": 16, "rem": 16}
# The colours of HTML 4, and those that pass for white.
_SPELLED = (
    "black=000 silver=c0c0c0 gray=808080 grey=808080 white=fff maroon=800000 red=f00 purple=800080 "
    "fuchsia=f0f green=008000 lime=0f0 olive=808000 yellow=ff0 navy=000080 blue=00f teal=008080 aqua=0ff "
    "snow=fffafa ivory=fffff0 ghostwhite=f8f8ff whitesmoke=f5f5f5 floralwhite=fffaf0 mintcream=f5fffa"
)
_NAMES = dict(pair.split("=") for pair in _SPELLED.split())


def quantity(value: str) -> tuple[float, str] | None:
    found = _LENGTH.fullmatch(value)
    return (float(found[1]), found[2]) if found else None


def pixels(value: str) -> float | None:
    number, unit = quantity(value) or (1, "unknown")
    return number * _PIXELS[unit] if unit in _PIXELS else 0 if number == 0 else None


def fraction(value: str) -> float | None:
    number, unit = quantity(value) or (1, "unknown")
    return number / 100 if unit == "%" else None if unit else number


def colour(value: str) -> Colour | None:
    if value == "transparent":
        return TRANSPARENT
    if value.startswith("rgb"):
        return _rgb(re.split(r"[\s,/]+", value.partition("(")[2].strip(" )"), maxsplit=4))
    digits = _NAMES.get(value) or value.removeprefix("#")
    if len(digits) not in (3, 6, 8) or digits.strip("0123456789abcdef"):
        return None
    red, green, blue, *alpha = bytes.fromhex("".join(2 * d for d in digits) if len(digits) == 3 else digits)
    return _with_opacity((red, green, blue), alpha[0] / 255 if alpha else 1)


def _rgb(arguments: list[str]) -> Colour | None:
    if len(arguments) not in (3, 4) or not all(a.isdecimal() and len(a) < 4 for a in arguments[:3]):
        return None
    red, green, blue = (min(int(argument), 255) for argument in arguments[:3])
    return _with_opacity((red, green, blue), fraction(arguments[3]) if arguments[3:] else 1)


def _with_opacity(solid: Colour, opacity: float | None) -> Colour | None:
    if opacity is None or FAINTEST < opacity < 1:
        return None
    return solid if opacity >= 1 else TRANSPARENT


def look_alike(ink: Colour, paper: Colour) -> bool:
    return (
        abs(ink[0] - paper[0]) < _LEAST_CONTRAST
        and abs(ink[1] - paper[1]) < _LEAST_CONTRAST
        and abs(ink[2] - paper[2]) < _LEAST_CONTRAST
    )
