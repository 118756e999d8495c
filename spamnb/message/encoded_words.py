"""Decodes a header's value: folding, RFC 2047 encoded words and raw UTF-8."""

import binascii
import re
from collections.abc import Callable

from spamnb.message.charsets import BYTE_ORDER_MARKS, decode
from spamnb.message.transfer import forgiving_base64

_ENCODED_WORD = rb"=\?([\w.:-]{0,40})(?:\*[\w-]{0,20})?\?([BbQq])\?([^?]*+(?:\?(?!=)[^?]*+){0,4})\?="


def decode_header(value: bytes, decode: Callable[[bytes, str], str] = decode) -> str:
    """The value on one line, as text."""
    value = value.replace(b"\n", b"").strip()
    if value.find(b"=?") < 0:  # much quicker than `in`, for bytes
        return value.decode() if value.isascii() else decode(b" " + value, "")[1:]  # no byte order mark here
    # Neighbours in one charset are decoded together, as senders cut characters in two.
    runs: list[tuple[str, list[bytes]]] = []
    pieces = re.split(_ENCODED_WORD, value)
    for index in range(0, len(pieces) - 1, 4):
        between, charset, encoding, content = pieces[index : index + 4]
        if between.strip():
            runs.append(("", [between]))
        label = charset.lower().decode()
        data = forgiving_base64(content) if encoding in b"Bb" else binascii.a2b_qp(content, header=True)
        if not runs or runs[-1][0] != label or data.startswith(BYTE_ORDER_MARKS):
            runs.append((label, []))
        runs[-1][1].append(data)
    runs.append(("", [pieces[-1]]))
    text = "".join(decode(b"".join(contents), label) for label, contents in runs)
    return text.replace("\r", " ").replace("\n", " ")
