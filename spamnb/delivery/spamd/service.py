"""What each verb does with a message."""

import io
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from spamnb.delivery.log import cause_of, log
from spamnb.delivery.marking import marked, pieces_of
from spamnb.delivery.models import Models
from spamnb.delivery.spamd import protocol
from spamnb.delivery.spamd.protocol import ProtocolError, Request
from spamnb.delivery.stamp import ERROR, REQUIRED_POINTS, Stamp
from spamnb.errors import AccessError
from spamnb.filter import Filter
from spamnb.results import Evidence
from spamnb.settings import SPAM_CLASSES

_REPORTED_TOKENS = 10
_LONGEST_REPORTED_TOKEN = 60
# After HEADERS, spamc appends its own copy of what follows this.
_SPAMC_BODY_START = re.compile(rb"\r\n\r\n|\n\n")


class Service(NamedTuple):
    models: Models
    cost: float | None  # None: the model's own
    allow_learning: bool
    max_size: int
    timeout: float

    def judge(
        self, request: Request, message: bytes, open_model: Callable[[str], AbstractContextManager[Filter]]
    ) -> bytes:
        """The reply to any verb that asks for a verdict."""
        try:
            return self.judge_together([(request, message)], open_model)[0]
        except Exception as error:
            if request.verb not in protocol.VERBS_THAT_MARK:
                raise
            # On an error status spamc would deliver the message as it came, forged verdicts and all.
            log(f"passing a message on unjudged: {cause_of(error)}")
            return _reply(request, message, ERROR, ())

    def judge_together(
        self, asked: list[tuple[Request, bytes]], open_model: Callable[[str], AbstractContextManager[Filter]]
    ) -> list[bytes]:
        """The replies to requests with one verb and one user."""
        verb, user = asked[0][0].verb, asked[0][0].user
        replies = []
        with open_model(user) as model:
            messages, cost = [message for _, message in asked], self.cost or model.cost
            verdicts = model.classify_many(messages, cost=self.cost, explain=verb == "REPORT")
            for (request, message), verdict in zip(asked, verdicts, strict=True):
                stamp = Stamp.of(verdict, cost)
                if verb == "REPORT_IFSPAM" and stamp.is_spam:
                    verdict = model.classify(message, cost=self.cost, explain=True)
                replies.append(_reply(request, message, stamp, verdict.evidence))
        return replies

    def tell(self, request: Request, message: bytes) -> bytes:
        """Learn or forget. `remote`, which asks for a report to other sites, does nothing."""
        if not self.allow_learning:
            raise AccessError("learning is off; start the server with --allow-learning")
        learn, forget = ("local" in request.headers.get(name, "").lower() for name in ("set", "remove"))
        label = request.headers.get("message-class", "").lower()
        if (learn and forget) or not request.headers.keys() & {"set", "remove"}:
            raise ProtocolError("TELL needs either Set: local or Remove: local")
        if learn and label not in SPAM_CLASSES:
            raise ProtocolError("Set: local needs Message-class: spam or ham")
        if learn or forget:
            with self.models.open(request.user, create=learn) as model:
                if model.learn(message, label) if learn else model.forget(message):
                    return protocol.success("DidSet: local" if learn else "DidRemove: local")
        return protocol.success()


def _reply(request: Request, message: bytes, stamp: Stamp, evidence: Sequence[Evidence]) -> bytes:
    if request.verb in protocol.VERBS_THAT_MARK:
        body = _marked_part(request, message, stamp)
    elif request.verb == "REPORT" or (request.verb == "REPORT_IFSPAM" and stamp.is_spam):
        body = _report(evidence, stamp)
    else:
        body = stamp.symbol.encode() if request.verb == "SYMBOLS" else b""
    return protocol.verdict_reply(request, stamp, body)


def _marked_part(request: Request, message: bytes, stamp: Stamp) -> bytes:
    if request.verb == "HEADERS" and (body := _SPAMC_BODY_START.search(message)):
        message = message[: body.end()]
    return b"".join(marked(pieces_of(io.BytesIO(message)), stamp))


def _report(evidence: Sequence[Evidence], stamp: Stamp) -> bytes:
    lines = [
        f"spamnb: {stamp.verdict}, P(spam) {stamp.probability:.6f}, "
        f"{stamp.points:z.1f} points, {REQUIRED_POINTS} required",
        *(
            f"{item.weight:+7.2f} {item.token[:_LONGEST_REPORTED_TOKEN]}"
            for item in evidence[:_REPORTED_TOKENS]
        ),
    ]
    return b"".join(map(protocol.ascii_line, lines))
