"""Mail, which is one message that was found in a mailbox, and the key by which a copy is recognised."""

import io
import os
from typing import NamedTuple

from xxhash import xxh3_64_intdigest, xxh3_128_intdigest

from spamnb.errors import InputOutputError
from spamnb.locks import open_unguarded
from spamnb.mailboxes.formats import maildir
from spamnb.mailboxes.formats.file_types import is_compressed, join_blocks, read_blocks
from spamnb.mailboxes.formats.mail_file import extract_message
from spamnb.mailboxes.labeller import LabelSource
from spamnb.mailboxes.types import cause_of, too_large
from spamnb.settings import MAX_MESSAGE_BYTES


class Mail(NamedTuple):
    """One message, not yet parsed, with where it was found. It is small, to be sent to worker processes."""

    source: str  # the path as given or as found below it; "PATH#3" in an mbox of several messages
    label: str | None
    folder: str  # the name of its row in the Survey
    size: int
    stamp: float | None  # arrival time according to the mailbox
    mtime: float  # the last resort for arrival time
    data: bytes | None = None  # None: read from the file `source`
    copy_key: int | None = None  # see copy_key_of
    is_correction: bool = False  # the user named this very message, which makes it a correction
    order: float | None = None  # its place in an index or a table, which overrides arrival time
    label_source: LabelSource = LabelSource.NAMED
    forwarded: bool = False  # what is attached to it is to be learned in its place
    is_read: bool = False  # its flags say that it was opened; a scan need tell this only in Trash
    is_swept: bool = False  # its flags say that a sweep put it in this folder

    def read(self) -> bytes:
        """Gives the message's bytes, decompressed and without any mbox or emlx framing."""
        if self.data is not None:
            return self.data
        try:
            content = maildir.following_renames(_read_file, self.source)
        except OSError as error:
            raise InputOutputError(cause_of(error)) from error
        if is_compressed(content):
            content = join_blocks(read_blocks(io.BytesIO(content)), MAX_MESSAGE_BYTES)
        return extract_message(content, timed=False).data


def copy_key_of(label: str | None, *parts: object) -> int:
    """Gives a signed 64-bit key for one copy of a message under one label, so later runs can skip it."""
    short = [xxh3_128_intdigest(part) if isinstance(part, bytes) else part for part in parts]
    return xxh3_64_intdigest(ascii((label, short)).encode()) - 2**63


def _read_file(path: str) -> bytes:
    # Non-blocking, or a file that was swapped for a pipe after the scan would hang the run.
    descriptor = open_unguarded(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        size = os.fstat(descriptor).st_size
        if size > MAX_MESSAGE_BYTES:
            raise too_large(MAX_MESSAGE_BYTES)
        content = os.read(descriptor, size)
        while len(content) < size and (rest := os.read(descriptor, size - len(content))):
            content += rest
        return content
    finally:
        os.close(descriptor)
