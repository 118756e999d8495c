"""Reads messages as one batch, though different models are to score them."""

from spamnb.corpus.reading import Batch, make_batch
from spamnb.message import parse_all
from spamnb.settings import Settings


class BatchReader:
    """Parses some messages, and tokenises them all once for each way in which a model wants any read."""

    def __init__(self, messages: list[bytes]) -> None:
        self._messages = parse_all(messages)
        self._batches: dict[tuple[object, ...], Batch] = {}

    def between(self, start: int, stop: int, settings: Settings, **options: bool) -> Batch:
        """Gives what make_batch() would for the messages from `start` up to `stop`."""
        options["identities"] = True  # or models with and without corrections would share no batch
        if (key := (settings, *options.items())) not in self._batches:
            self._batches[key] = make_batch(["-"] * len(self._messages), self._messages, settings, **options)
        whole = self._batches[key]
        if stop - start == len(self._messages):
            return whole
        views = whole.views.tolist()
        bags = whole.bags.between(sum(views[:start]), sum(views[:stop]))
        # Every field but the last two has an item for each message.
        return Batch._make([*(values[start:stop] for values in whole[:-2]), bags, whole.token_texts])
