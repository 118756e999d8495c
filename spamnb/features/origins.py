"""The places in a message that tokens come from, and how each is treated."""

from typing import NamedTuple

from spamnb.bayes.bags import Group


class Origin(NamedTuple):
    prefix: bytes  # starts the readable text of its tokens
    group: Group
    pair_group: Group
    most_pairs: int  # later pairs add size and time, and no accuracy


def _field(name: bytes) -> Origin:
    return Origin(name + b":", Group.HEADER, Group.HEADER, 8)


# No other field is read, so that nothing a spam filter or a mail client adds can sway a score.
WORDED_FIELDS = (
    b"from reply-to to cc sender return-path errors-to list-id list-unsubscribe mailing-list precedence "
    b"auto-submitted x-mailer user-agent x-mimeole organization mime-version content-type "
    b"content-transfer-encoding content-language x-priority x-msmail-priority importance "
    b"authentication-results received-spf"
).split()
OTHER_FIELDS = b"received dkim-signature message-id date subject in-reply-to references list-post".split()

CONTENT, UNPAIRED_CONTENT, MARKS, FACTS, RECEIVED, FIELD_NAMES = range(6)
SUBJECT, LINK, MESSAGE_ID, SIGNER, FILE_NAME = range(6, 11)
ORIGINS = [
    Origin(b"", Group.WORD, Group.PAIR, 300),
    Origin(b"", Group.WORD, Group.PAIR, 0),
    Origin(b"marks:", Group.PUNCTUATION, Group.PUNCTUATION, 0),
    Origin(b"", Group.HEADER, Group.HEADER, 0),
    Origin(b"received:", Group.ROUTE, Group.ROUTE, 0),
    Origin(b"fields:", Group.HEADER, Group.HEADER, 40),
    *map(_field, [b"subject", b"link", b"message-id", b"dkim-signature", b"attachment", *WORDED_FIELDS]),
]
ORIGIN_OF_FIELD = {name: number for number, name in enumerate(WORDED_FIELDS, FILE_NAME + 1)}
