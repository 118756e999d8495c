"""Builds small messages, and finds the words in them."""

import re

from spamnb.features.normalise import normalise
from spamnb.message import parse


def words_in(text):
    return [word.decode() for word in re.findall(rb"[a-z0-9\x80-\xff]+", normalise(text).lower())]


def words(raw):
    message = parse(raw)
    return words_in(message.subject + "\n" + message.text)


def part(body, kind="text/plain", encoding="8bit"):
    body = body.encode() if isinstance(body, str) else body
    return f"Content-Type: {kind}\nContent-Transfer-Encoding: {encoding}\n\n".encode() + body


def html(source):
    return b"From: a@example.org\n" + part(source, "text/html")


def multipart(*parts, boundary="cut", subtype="mixed"):
    line = f"--{boundary}".encode()
    body = b"".join(b"%b\n%b\n" % (line, content) for content in parts) + line + b"--\n"
    return part(body, f'multipart/{subtype}; boundary="{boundary}"')
