"""The Python API: open a model, then classify, explain, learn and forget."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, Self, TextIO

from spamnb.arguments import Path, check_losses, list_of, message_bytes, sources_of, texts_of_list
from spamnb.bayes.decision import cost_of, loss_matrix
from spamnb.classify.scorer import Classifier, Result, Scorer, has_sender_rules, trust_of, verdicts_of
from spamnb.classify.verdicts import uses_mail_rules
from spamnb.corpus.intake import MESSAGES_PER_BATCH, Intake
from spamnb.corpus.reading import Batch, make_batch, make_copies, read_bags, read_identities
from spamnb.errors import TemporaryError, UsageError
from spamnb.features.tokenizer import check_language
from spamnb.mailboxes import Mail
from spamnb.message import Message, identities_of, originals_in, parse, parse_all
from spamnb.message.senders import Role, is_record
from spamnb.results import Correction, Learned, Pruned, Verdict, Word
from spamnb.settings import RARE_BELOW, SPAM_CLASSES, Losses, Settings, check_amount, check_label
from spamnb.store.files import model_path
from spamnb.store.model_file import ModelFile
from spamnb.store.schema import Summary
from spamnb.training import TrainingReport
from spamnb.training.sender_entries import ALLOW, BLOCK, NOTEBOOK, change_entries, parse_entry

__all__ = ["Correction", "Filter", "Learned", "Pruned", "Verdict", "Word"]


class Filter:
    """An open model file. It always sees the latest training, whoever did it. Use it from one thread."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self._scorer = Scorer(file)
        self._scorer.summary()

    @classmethod
    def open(cls, model: Path | None = None, *, create: bool = False, **settings: Any) -> Self:
        """Opens the model at a path, or the default one. With `create`, a missing one is made, empty."""
        found = model_path(model)
        if create and not os.path.exists(found):
            check_language(chosen := Settings().changed(settings))
            ModelFile.create(found, chosen, SPAM_CLASSES)
        file = ModelFile(found)
        try:
            opened = cls(file)
            opened.summary.settings.refuse_conflicts(settings)
        except BaseException:
            file.close()
            raise
        return opened

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def summary(self) -> Summary:
        return self._scorer.summary()

    @property
    def classes(self) -> tuple[str, ...]:
        return self.summary.classes

    @property
    def cost(self) -> float:
        """What junking a good message costs, in missed spams, unless a call says otherwise."""
        losses = self._scorer.with_current(lambda classifier: classifier.summary.losses)
        return cost_of(loss_matrix(losses, SPAM_CLASSES))

    def in_one_transaction(self, ask: Callable[[], Result]) -> Result:
        """Calls `ask`, so that all it classifies, and the cost it reads, come from one state of the model."""
        return self._scorer.with_current(lambda _: ask())

    def layer_over(self, shared: Callable[[], "Filter"]) -> None:
        """Makes this a user's model, which classifies on top of the Filter that `shared` gives."""
        self._scorer.shared = lambda: shared()._scorer

    def is_layered(self) -> bool:
        """Tells whether its verdicts come from its own counts and the shared model's together."""
        return self._scorer.with_current(lambda classifier: classifier.summary is not self.summary)

    def classify(
        self, message: bytes, *, cost: float | None = None, explain: bool = False, check_sender: bool = False
    ) -> Verdict:
        """Gives the verdict on one message, and with `explain` the evidence for it.

        With `check_sender`, `is_trusted` is right also for mail that scores as ham anyway.
        """
        return self.classify_many([message], cost=cost, explain=explain, check_sender=check_sender)[0]

    def classify_many(
        self,
        messages: Sequence[bytes],
        *,
        cost: float | None = None,
        explain: bool = False,
        check_sender: bool = False,
    ) -> list[Verdict]:
        """Gives a verdict for each message, several times as fast as classify() on each.

        One message past the size limit fails them all.
        """
        check_losses(cost)
        messages = list(map(message_bytes, list_of(messages, "messages")))
        starts = range(0, len(messages), MESSAGES_PER_BATCH)
        batches = (parse_all(messages[start : start + MESSAGES_PER_BATCH]) for start in starts)
        return [
            each
            for batch in batches
            for each in self.classify_parsed(batch, cost=cost, explain=explain, check_sender=check_sender)
        ]

    def classify_texts(
        self, texts: Iterable[str], *, cost: float | None = None, explain: bool = False
    ) -> list[Verdict]:
        """Gives a verdict for each plain text, which is read as a row of a table is."""
        from spamnb.mailboxes.formats.table import plain_message

        return self.classify_many(list(map(plain_message, texts_of_list(texts))), cost=cost, explain=explain)

    def classify_parsed(
        self,
        messages: list[Message],
        *,
        cost: float | None = None,
        explain: bool = False,
        check_sender: bool = False,
    ) -> list[Verdict]:
        """Gives a verdict for each of a batch of messages that the caller has parsed already."""
        return self.classify_read(
            partial(make_batch, ["-"] * len(messages), messages),
            cost=cost,
            explain=explain,
            check_sender=check_sender,
        )

    def classify_read(
        self, read: Callable[..., Batch], *, cost: float | None, explain: bool, check_sender: bool = False
    ) -> list[Verdict]:
        """Gives the verdicts on the batch that `read` makes, given the last arguments of make_batch()."""

        def verdicts(classifier: Classifier) -> list[Verdict]:
            batch = read(classifier.summary.settings, **_reading_options(classifier, explain))
            return verdicts_of(classifier, batch, cost, check_sender=check_sender)

        return self._scorer.with_current(verdicts)

    def classify_explaining_spam(self, messages: list[Message], *, cost: float | None) -> list[Verdict]:
        """Does what classify_parsed() does, with evidence only for spam and unsure mail, as that is slow."""

        def verdicts(classifier: Classifier) -> list[Verdict]:
            def batch_of(some: list[Message], *, explain: bool) -> Batch:
                options = _reading_options(classifier, explain)
                return make_batch(["-"] * len(some), some, classifier.summary.settings, **options)

            def texts_for(rows: list[int]) -> dict[int, str]:
                return batch_of([messages[row] for row in rows], explain=True).token_texts

            return verdicts_of(classifier, batch_of(messages, explain=False), cost, texts_for=texts_for)

        return self._scorer.with_current(verdicts)

    def classify_all(
        self,
        locations: Sequence[Path],
        *,
        cost: float | None = None,
        losses: Losses | None = None,
        explain: bool = False,
        intake: Intake | None = None,
    ) -> Iterator[Verdict]:
        """Yields a verdict for each message in some files, folders or accounts.

        The intake records any that were skipped.
        """
        intake = intake or Intake()
        mails = intake.mails(sources_of(locations, "locations"), labelled=False)
        yield from self.classify_mails(mails, intake, cost=cost, losses=losses, explain=explain)

    def classify_mails(
        self,
        mails: Iterable[Mail],
        intake: Intake,
        *,
        cost: float | None = None,
        losses: Losses | None = None,
        explain: bool = False,
    ) -> Iterator[Verdict]:
        """Does what classify_all() does, for mail that the caller has listed."""
        check_losses(cost, losses)
        settings, options = self._scorer.with_current(
            lambda classifier: (classifier.summary.settings, _reading_options(classifier, explain))
        )
        job = partial(read_bags, settings=settings, **options)

        def verdicts(batch: Batch, classifier: Classifier) -> list[Verdict]:
            if classifier.summary.settings != settings:
                raise TemporaryError(f"the model {self.path} was rebuilt meanwhile; try again")
            return verdicts_of(classifier, batch, cost, losses)

        for batch in intake.read(job, mails):
            yield from self._scorer.with_current(partial(verdicts, batch))

    def learn(self, message: bytes, label: str, *, forwarded: bool = False) -> bool:
        """Learns or relabels one message, as a correction. Tells whether that changed anything."""
        return self.learn_parsed(parse(message_bytes(message)), label, forwarded=forwarded)

    def learn_parsed(self, message: Message, label: str, *, forwarded: bool = False) -> bool:
        """Does what learn() does, for a message that the caller has parsed already."""
        from spamnb.training.reconcile import Reconciler

        check_label(label)
        settings, report = self.summary.settings, TrainingReport()
        mail = Mail("-", label, "-", 0, None, time.time(), is_correction=True, forwarded=forwarded)
        copies = make_copies([mail], [message], settings)
        Reconciler(self.file, settings, report).learn([[copy] for copy in copies])
        return report.changed

    def forget(self, message: bytes, *, forwarded: bool = False) -> bool:
        """Takes one message out of the model, for good. Tells whether it was there."""
        from spamnb.training.corrections import forget_messages

        outer = parse(message_bytes(message))
        named = [(identities_of(original, outer), True) for original in originals_in(outer, forwarded)]
        return bool(forget_messages(self.file, named))

    def forget_all(
        self, locations: Sequence[Path], *, forwarded: bool = False, intake: Intake | None = None
    ) -> tuple[int, int]:
        """Forgets the messages in some files, folders or accounts. Gives how many were known, and found."""
        from spamnb.training.corrections import forget_messages
        from spamnb.training.sources import forget_sources, mail_to_forget

        intake = intake or Intake()
        paths = [source.location for source in sources_of(locations, "locations")]
        batches = intake.read(read_identities, mail_to_forget(paths, self.file, intake, forwarded))
        named = [pair for batch in batches for pair in batch]
        forgotten = forget_messages(self.file, named)
        forget_sources(paths, self.file)
        return forgotten, len({identities[0] for identities, _ in named})

    def learned(self, *identities: bytes) -> Learned | None:
        """Gives the label that the model holds for the message with these identities, if it holds any."""
        ledger = self.file.ledger

        def look_up() -> Learned | None:
            if correction := next(filter(None, map(ledger.corrections(identities).get, identities)), None):
                return Learned(correction.label, corrected=True)
            labels = (entry.label for entry in ledger.find(identities).values() if entry.label)
            return next((Learned(label, corrected=False) for label in labels), None)

        return self.file.read(look_up)

    def corrections(
        self, locations: Sequence[Path] = (), *, intake: Intake | None = None
    ) -> list[Correction]:
        """Lists the user's corrections, oldest first: all, or those of the mail at some locations."""
        from spamnb.training.corrections import list_corrections

        paths = [source.location for source in sources_of(locations, "locations")]
        return list_corrections(self.file, paths, intake or Intake())

    def drop_corrections(self, corrections: Sequence[Correction]) -> int:
        """Withdraws corrections, so that folders decide at the next training. Gives how many."""
        from spamnb.training.corrections import drop_corrections

        if not (
            isinstance(corrections, list | tuple) and all(isinstance(it, Correction) for it in corrections)
        ):
            raise UsageError("drop_corrections() needs a list of some of what corrections() gave")
        return drop_corrections(self.file, [correction.id for correction in corrections])

    def allow(self, *entries: str, remove: bool = False) -> list[str]:
        """Never junks mail from these addresses, "@domain" or "list:ID". Gives the entries as stored."""
        return self._change_entries(ALLOW, entries, remove)

    def block(self, *entries: str, remove: bool = False) -> list[str]:
        """Always junks mail from these addresses, "@domain" or "list:ID". Gives the entries as stored."""
        return self._change_entries(BLOCK, entries, remove)

    def _change_entries(self, kind: str, entries: Sequence[str], remove: bool) -> list[str]:
        if not (remove or self._scorer.with_current(has_sender_rules)):
            raise UsageError(f"{kind} needs a spam model of the default method")
        return change_entries(self.file, kind, entries, remove=remove)

    def sender_entries(self) -> dict[str, str]:
        """Gives this model's own entries, each with "allow" or "block"."""
        return self.file.read(lambda: self.file.ledger.notes_in(NOTEBOOK))

    def count_trusted(self) -> int:
        """Counts the addresses that the user wrote to or rescued, and the senders with a good record."""

        def count(classifier: Classifier) -> int:
            trust, facts = trust_of(classifier), chain(*(it.correspondents for it in classifier.sender_files))
            digests = {
                it.digest
                for it in facts
                if it.role == Role.WRITTEN_TO or (it.role == Role.CLAIMED and it.detail)
            }
            return sum(
                trust.has_good_record(each) if is_record(each) else trust.is_trusted_address(each)
                for each in digests
            )

        return self._scorer.with_current(count)

    def about_sender(self, address: str) -> dict[str, Any]:
        """Tells what is known of an address, "@domain" or "list:ID", and which step decides its mail."""
        from spamnb.classify.sender_report import report_on

        return self._scorer.with_current(partial(report_on, parse_entry(address)))

    def telling_words(self, top: int = 20) -> list[Word]:
        """Lists the words that speak most for each class: class by class, strongest first."""
        from spamnb.classify.vocabulary import most_telling

        check_amount("top", top, whole=True)
        return self.file.read(lambda: most_telling(self.file, top))

    def look_up(self, *texts: str) -> list[Word]:
        """Gives what the model holds for each word of the texts, which are tokenized as mail is."""
        from spamnb.classify.vocabulary import look_up

        return self.file.read(lambda: look_up(self.file, texts))

    def prune(self, *, below: float = RARE_BELOW, days: float | None = None, dry_run: bool = False) -> Pruned:
        """Drops the tokens that count for less than `below`, unless recent mail holds them."""
        from spamnb.training.pruning import prune

        check_amount("below", below)
        check_amount("days", 0 if days is None else days)
        return prune(self.file, below, days, dry_run=dry_run)

    def export(self, file: TextIO) -> None:
        """Writes the whole model as text, which `spamnb import` reads."""
        if not hasattr(file, "writelines"):
            raise UsageError(f"export() needs an open text file, not {type(file).__name__}")
        file.writelines(self.file.export_lines())

    def notebook(self, name: str) -> MutableMapping[str, str]:
        """Gives a named mapping of notes that are stored in the model file, and survive a rebuild."""
        return self.file.notebook(name)


def _reading_options(classifier: Classifier, explain: bool) -> dict[str, Any]:
    """Gives the options of make_batch() with which mail must be read for this classifier."""
    summary, has_rules = classifier.summary, has_sender_rules(classifier)
    return {
        "counted": summary.settings.counts_repeats,
        "with_text": explain,
        "every_view": uses_mail_rules(summary.settings, summary.classes),
        "senders": has_rules,
        "identities": has_rules and any(file.ledger.has_corrections() for file in classifier.sender_files),
    }
