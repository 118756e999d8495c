"""Reads a message as a mail client shows it: bytes to headers, visible text, arrival time and identity."""

from spamnb.message.arrival import arrival_time
from spamnb.message.digest import former_identities, identity
from spamnb.message.encoded_words import decode_header
from spamnb.message.parsing import Message, parse, parse_all
from spamnb.message.views import View
from spamnb.message.wrappers import identities_of, original_of, originals_in

__all__ = [
    "Message",
    "View",
    "arrival_time",
    "decode_header",
    "former_identities",
    "identities_of",
    "identity",
    "original_of",
    "originals_in",
    "parse",
    "parse_all",
]
