"""Makes text from mail safe to show."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str) -> str:
    """The text with control, formatting and undecodable characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def spreadsheet_cell(text: str) -> str:
    """The text as a CSV value that no spreadsheet runs as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
