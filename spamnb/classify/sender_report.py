"""Gathers what a model knows of one sender, for `allow --why`."""

import math
from collections.abc import Iterable
from typing import Any

from spamnb.classify.scorer import Classifier, trust_of
from spamnb.message.addresses import registrable_domain
from spamnb.message.senders import VERIFIED, Role, SenderInfo, digest_of, is_record
from spamnb.store.schema import SenderFact


def report_on(entry: str, classifier: Classifier) -> dict[str, Any]:
    """Tells what is known of an address, "@domain" or "list:ID", and which step decides on its true mail.

    A record's digest holds the name of the user's server, so records are found through the sender's messages.
    """
    trust, is_list = trust_of(classifier), entry.startswith("list:")
    origin = entry if is_list else f"@{registrable_domain(entry.rpartition('@')[2])}"
    digest = digest_of(origin if entry.startswith("@") else entry)

    def shows_a_list(facts: Iterable[SenderFact]) -> bool:
        return any(
            fact.role == Role.LIST or (fact.role == Role.ORIGIN and fact.digest != digest_of(origin))
            for fact in facts
        )

    facts = _facts_of_messages(classifier, digest)
    found = sorted({fact.digest for fact in facts if is_record(fact.digest)})
    # Only one message a week tells of its list, so all the messages of a record are asked.
    of_lists = {record for record in found if shows_a_list(_facts_of_messages(classifier, record))}
    own = [record for record in found if is_list or record not in of_lists]
    record = max(own, key=trust.has_good_record, default=b"")
    if is_list:
        is_open = _is_open_list(_facts_of_messages(classifier, record) if record else [])
        sender = SenderInfo("", VERIFIED, entry.removeprefix("list:"), origin, record, is_open)
    else:
        sender = SenderInfo(entry, VERIFIED, record=record)
    rule, history = trust.rule_for(sender), trust.history(digest)
    counted = trust.history(record) if record and entry.startswith(("@", "list:")) else history
    return {
        "address": entry,
        "rule": rule and rule.name,
        "reason": rule and rule.reason,
        "good": counted.good,
        "spam": counted.spam,
        "written_to": history.written_at > -math.inf,
        "junked": counted.junked_at > -math.inf,
        "always_verified": history.is_always_verified,
        "through_list": not is_list and (bool(of_lists) or shows_a_list(facts)),
    }


def _is_open_list(facts: list[SenderFact]) -> bool:
    """Tells whether a list's messages name an address to post to, or come from more than one."""
    posters = {
        fact.digest
        for fact in facts
        if fact.role in (Role.CLAIMED, Role.MARKED) and fact.detail and not is_record(fact.digest)
    }
    return len(posters) > 1 or any(fact.role == Role.LIST for fact in facts)


def _facts_of_messages(classifier: Classifier, digest: bytes) -> list[SenderFact]:
    """Gives all the facts of the messages that tell of a digest."""
    return [
        fact
        for stored in (file.correspondents for file in classifier.sender_files)
        for fact in stored.given_by(list({each.identity for each in stored.about([digest]) if each.identity}))
    ]
