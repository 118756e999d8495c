"""Paths and URLs to raw messages with labels."""

from spamnb.mailboxes.mail import MAX_MESSAGE_BYTES, Mail, place_of
from spamnb.mailboxes.scanning import scan
from spamnb.mailboxes.standing import Known, Standing
from spamnb.mailboxes.types import Folder, Source, Survey, is_url

__all__ = [
    "MAX_MESSAGE_BYTES",
    "Folder",
    "Known",
    "Mail",
    "Source",
    "Standing",
    "Survey",
    "is_url",
    "place_of",
    "scan",
]
