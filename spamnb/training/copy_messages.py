"""Copies messages from one model into another by their stored bags of words, without the mail."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from spamnb.bayes.bags import GROUPS_OF, Bags
from spamnb.errors import TemporaryError
from spamnb.settings import SPAM_CLASSES, LeftOut, Settings
from spamnb.store.model_file import ModelFile
from spamnb.store.schema import LedgerEntry
from spamnb.training.updating import Changes, TrainingExample, update

_LOOKUP_BATCH_SIZE = 10_000


def why_bags_are_unusable(old: Settings, new: Settings) -> str | None:
    """Says why bags that were made with the old settings cannot serve the new ones, or gives None."""
    if old.needs_all_mail:
        return f"a model made with {old.needs_all_mail} keeps no tokens of single messages"
    for name in ("stopwords", "stem", "features"):
        is_narrower = name == "features" and GROUPS_OF[new.features] < GROUPS_OF[old.features]
        if getattr(old, name) != getattr(new, name) and not is_narrower:
            return f"{new.option(name)} needs their text"
    return None


def stored_examples(
    file: ModelFile, entries: Sequence[LedgerEntry], settings: Settings
) -> dict[bytes, TrainingExample]:
    """Makes training examples for some settings from stored bags. Messages without one are left out."""
    old_settings = file.summary().settings
    found = [(entry, bag) for entry, bag in zip(entries, file.ledger.bags(entries), strict=True) if bag]
    if not found or why_bags_are_unusable(old_settings, settings):
        return {}
    bags = Bags.unpack([bag for _, bag in found], counted=old_settings.counts_repeats)
    bags = bags.only_groups(0, GROUPS_OF[settings.features])
    if settings.counts_repeats != old_settings.counts_repeats:
        # Where repeats were not stored, each token counts once.
        bags = Bags(bags.tokens, np.ones_like(bags.tokens) if settings.counts_repeats else None, bags.sizes)
    words = bags.only_groups(0, 1)
    token_texts = file.words.texts_of(np.unique(words.tokens))
    texts = (
        b" ".join(filter(None, map(token_texts.get, words.between(row, row + 1).tokens.tolist())))
        for row in range(len(found))
    )
    return {
        entry.identity: TrainingExample(entry._replace(weight=0, serial=0), bag, text)
        for (entry, _), bag, text in zip(found, bags.pack(), texts, strict=True)
    }


def add_without_bags(file: ModelFile, entries: Sequence[LedgerEntry]) -> None:
    """Records messages that have no bags. They add only to the numbers of messages and near copies."""
    if not entries:
        return
    file.ledger.put([entry._replace(serial=0) for entry in entries])
    summary = file.summary()

    def plus(counts: Sequence[int], added: Iterable[LedgerEntry]) -> list[int]:
        labels = Counter(entry.label for entry in added)
        return [count + labels[name] for name, count in zip(summary.classes, counts, strict=True)]

    copies = (entry for entry in entries if entry.weight == LeftOut.NEAR_COPY)
    sums = summary.sums | {"near_copies": plus(summary.sums["near_copies"], copies)}
    file.save_summary(summary._replace(messages=plus(summary.messages, entries), sums=sums))


def suits_classes(classes: tuple[str, ...], label: str | None) -> bool:
    """Tells whether a model with these classes can take a label. Ham and spam mix with no others."""
    return not label or (label in SPAM_CLASSES) == (classes == SPAM_CLASSES)


def copy_changes_since(snapshot: ModelFile, source: ModelFile, target: ModelFile, *, may_lose: bool) -> None:
    """Applies to the target every change that the source has had since its snapshot was taken.

    All three must be in transactions. Unless `may_lose`, a message that cannot be copied is an error.
    """
    old_summary, summary, classes = snapshot.summary(), source.summary(), target.summary().classes
    if summary.revision != old_summary.revision:
        _copy_labels(source, target, _relabelled_since(snapshot, source), may_lose=may_lose)

    old_corrections, corrections = snapshot.ledger.corrections(), source.ledger.corrections()
    for identity in old_corrections.keys() | corrections.keys():
        correction = corrections.get(identity)
        is_usable = not correction or suits_classes(classes, correction.label)
        if correction != old_corrections.get(identity) and is_usable:
            target.ledger.set_corrections({identity: correction})

    old_sources, sources = set(snapshot.ledger.sources()), set(source.ledger.sources())
    target.ledger.remove_sources(location for location, *_ in old_sources - sources)
    target.ledger.add_sources(sources - old_sources)
    target.ledger.put_notes(source.ledger.notes())
    target.correspondents.add(source.correspondents)
    if summary.losses != old_summary.losses and summary.classes == classes:
        target.save_summary(target.summary()._replace(losses=summary.losses))


def _relabelled_since(snapshot: ModelFile, source: ModelFile) -> dict[bytes, LedgerEntry | None]:
    """Finds the messages whose label has changed. Each has its present entry, or None if it is gone."""
    relabelled: dict[bytes, LedgerEntry | None] = {}
    for model in (snapshot, source):
        entries = model.ledger.entries()
        while identities := [entry.identity for entry in islice(entries, _LOOKUP_BATCH_SIZE)]:
            old, new = snapshot.ledger.find(identities), source.ledger.find(identities)
            relabelled |= {
                key: new.get(key) for key in identities if _label(old.get(key)) != _label(new.get(key))
            }
    return relabelled


def _copy_labels(
    source: ModelFile, target: ModelFile, entries: Mapping[bytes, LedgerEntry | None], *, may_lose: bool
) -> None:
    """Trains the target so that these messages have the labels that they have in the source."""
    settings, classes = target.summary()[:2]
    in_target = target.ledger.find(list(entries))
    differing = {key: entry for key, entry in entries.items() if _label(entry) != _label(in_target.get(key))}
    to_remove = [in_target[key] for key in differing if _label(in_target.get(key))]
    to_add = [
        entry for entry in differing.values() if entry and entry.label and suits_classes(classes, entry.label)
    ]
    stored = stored_examples(source, to_add, settings) | stored_examples(target, to_remove, settings)
    # A message without a usable bag is not lost if it lies in a folder: the next training reads it.
    loses_some = any(
        entry.weight > 0
        and not (entry.identity in stored or entry.identity in in_target or entry.copy_records)
        for entry in to_add
    )
    cannot_update = bool(settings.needs_all_mail and (to_add or to_remove))
    if (cannot_update or loses_some) and not may_lose:
        raise TemporaryError(
            "the model was taught something during the rebuild that the new settings cannot take over. "
            "It was left as it is; try again, or add --drop-missing"
        )
    examples = [
        stored[entry.identity]._replace(entry=entry._replace(weight=0, serial=0))
        for entry in sorted(to_add, key=lambda entry: entry.arrival)
        if entry.identity in stored
    ]
    if (to_remove or examples) and not cannot_update:
        update(target, target.summary(), Changes(to_remove, examples), refit=True)
    if settings.keeps_recent:
        copies = [it for it in to_add if it.weight == LeftOut.NEAR_COPY and it.identity not in stored]
        add_without_bags(target, copies)


def _label(entry: LedgerEntry | None) -> str | None:
    return entry.label if entry else None
