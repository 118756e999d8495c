"""The words for why a file or a message could not be used."""

from spamnb.errors import DataError

BOOKKEEPING = "not mail: a mail program's index or settings"
SPECIAL_FILE = "not mail: not a regular file"


def cause_of(error: OSError | DataError) -> str:
    if isinstance(error, FileNotFoundError):
        return "vanished: no such file"
    if isinstance(error, OSError):
        return f"unreadable: {(error.strerror or str(error)).lower()}"
    return str(error)


def too_large(limit: int) -> DataError:
    return DataError(f"too large: a message may be at most {limit / 1e6:g} MB")
