"""Tells the user's moves into and out of Junk from everything else, and learns from them."""

from collections.abc import Callable

from spamnb.delivery.sweep.events import Report, Taught
from spamnb.delivery.sweep.memory import History, Memory
from spamnb.delivery.sweep.visit import Arrival, identity_in
from spamnb.filter import Filter
from spamnb.settings import HAM, SPAM


class Corrections:
    def __init__(
        self,
        model: Filter,
        memory: Memory,
        report: Report,
        was_trained_here: Callable[[], bool],
        dry_run: bool,
    ) -> None:
        self._model, self._memory, self._report = model, memory, report
        self._was_trained_here, self._dry_run = was_trained_here, dry_run

    def entered_junk(self, arrival: Arrival, first_visit: bool) -> None:
        history = self._memory.history(arrival.fingerprint)
        if history and history.state in ("moving", "moved"):
            return
        self._memory.set_history(arrival.fingerprint, History("found"))
        learned = self._model.learned(arrival.identity)
        if learned and learned.label == SPAM:
            return
        # A first visit cannot tell when a message came, so the user may have overruled its folder since.
        overruled = learned and (learned.corrected or learned.label is None)
        if not (first_visit and overruled) or (history and history.state == "rescued"):
            self._learn(arrival, SPAM)

    def came_from_junk(self, arrival: Arrival) -> bool:
        """For a message that is new in its folder, and has no copy in Junk."""
        if history := self._memory.history(arrival.fingerprint):
            return history.state != "rescued"
        # No sweep has seen it in Junk, but training may have.
        learned = self._model.learned(arrival.identity)
        if not (learned and learned.label == SPAM and not learned.corrected and self._was_trained_here()):
            return False
        delivered_before = (identity_in(fingerprint) for fingerprint, _ in self._memory.histories())
        return identity_in(arrival.fingerprint) not in delivered_before

    def rescue(self, arrival: Arrival) -> None:
        self._learn(arrival, HAM)
        self._memory.set_history(arrival.fingerprint, History("rescued"))
        self._memory.save()

    def was_rescued(self, fingerprint: str) -> bool:
        return self._memory.history(fingerprint) == History("rescued")

    def is_vouched_for(self, arrival: Arrival) -> bool:
        """Whether the user said that it is ham. Training takes all of the inbox as ham, which is no proof."""
        learned = self._model.learned(arrival.identity)
        corrected_to_ham = learned is not None and learned.corrected and learned.label == HAM
        return corrected_to_ham or self.was_rescued(arrival.fingerprint)

    def _learn(self, arrival: Arrival, label: str) -> None:
        self._memory.save()  # after a kill, the model must not hold a correction that the memory lacks
        if not self._dry_run:
            self._model.learn(arrival.raw, label)
        self._report(Taught(arrival.heading, label))
