"""Sweeps an account: learns from the user's moves and sent mail, then moves the inbox's new spam to Junk."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from spamnb.classify.filter import Filter
from spamnb.delivery.log import cause_of, log
from spamnb.delivery.sweep.folder import FolderSweep, FoundMessage, folders_of
from spamnb.delivery.sweep.learning import MoveLearner, SentMailLearner, TrainedCopies
from spamnb.delivery.sweep.moves import SpamMover, SpamToMove
from spamnb.delivery.sweep.output import Classified, EventHandler, Note
from spamnb.delivery.sweep.returns import Returner
from spamnb.delivery.sweep.state import account_state
from spamnb.errors import DataError, InputOutputError, SpamnbError, TemporaryError
from spamnb.mailboxes.imap.failures import Busy
from spamnb.mailboxes.labeller import JUNK_KEYWORDS, RESCUED, UNDONE, Flags, FolderRole
from spamnb.mailboxes.mailbox import Mailbox, MailFolder
from spamnb.results import Verdict
from spamnb.settings import HAM, SPAM

_UNSURE_KEYWORDS = ["spamnb-unsure"]
_RETRY_SECONDS = 3600  # how long a watch leaves a failed message alone: each try may cost a connection
_BATCH_SIZE, _MAX_BATCH_BYTES = 32, 4_000_000  # messages are scored together, which is much quicker
_MIN_PAUSE, _MIN_PAUSE_IF_BUSY, _MAX_PAUSE = 1, 5, 300  # seconds


class Sweeper:
    """Sweeps one mailbox with one model, as often as asked. Each thing that it does is given to `report`."""

    def __init__(
        self,
        mailbox: Mailbox,
        model: Filter,
        report: EventHandler,
        *,
        cost: float | None = None,
        dry_run: bool = False,
    ) -> None:
        self._mailbox, self._model, self._report = mailbox, model, report
        self._cost, self._dry_run = cost, dry_run
        self._passes = 0
        self._sent_mail = SentMailLearner(model.file, dry_run=dry_run)
        self._failed: set[str] = set()  # the sources of messages that could not be dealt with
        self._retry_at = 0.0
        self._in_junk: dict[MailFolder, list[str]] = {}  # the fingerprints in each spam folder
        self._was_in_junk: set[str] = set()  # those at the end of the last pass

    def sweep(self, began: float | None = None) -> int:
        """Makes one pass over the account, and returns how many messages it classified.

        Passes over several accounts that are given the same time as `began` are undone together.
        """
        self._began = began or time.time()
        if time.monotonic() >= self._retry_at:
            self._failed.clear()
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        with account_state(self._mailbox, self._model, dry_run=self._dry_run) as state:
            # A review may have changed it since the last pass. A dry run has saved nothing, so keeps its own.
            if not (self._dry_run and self._passes):
                self._state = state
            self._passes += 1
            return self._make_pass()

    def _make_pass(self) -> int:
        folders = folders_of(self._mailbox, self._model)
        if not self._dry_run:
            Returner(self._mailbox, folders, self._model, self._state, self._report).finish()
        # Junk is listed last. A message dragged out meanwhile is then missed for one pass, and not doubled.
        inbox, ordinary = self._list(folders[0]), list(self._list_all(folders, "ordinary"))
        trained = TrainedCopies(self._model.file, self._mailbox, [inbox, *ordinary])
        self._learner = MoveLearner(self._model, self._state, trained, self._report, self._dry_run)
        self._learn_from_moves([folder for folder in folders if folder.role == "junk"], ordinary)
        mover = SpamMover(self._mailbox, self._state, inbox, self._report)
        try:
            # Sent is listed after the inbox, so that it holds the question to every answer there.
            for sent in self._list_all(folders, "sent"):
                self._read_sent(sent, trained)
            classified, spam = self._classify_inbox(inbox, mover)
        except TemporaryError:
            # Keep the progress, or an inbox with more unread mail than a day's quota would never be swept.
            inbox.seen = {key: "" for key in inbox.keys if not inbox.is_new_mail(key)} | inbox.seen
            self._save(inbox)
            raise
        if self._dry_run:
            self._report_without_moving(inbox, spam)
        else:
            self._move_spam(inbox, spam, mover)
        self._state.left_junk(self._was_in_junk - self._junk_counts().keys())
        self._state.set_time("swept", time.time())
        self._save(inbox)
        return classified

    def _list(self, folder: MailFolder) -> FolderSweep:
        try:
            return FolderSweep(self._mailbox, folder, self._state, self._report)
        except InputOutputError as error:
            raise InputOutputError(f"cannot read the folder {folder.name}: {error}") from None

    def _list_all(self, folders: list[MailFolder], role: FolderRole) -> Iterator[FolderSweep]:
        """Lists each folder of one role. One that cannot be read is reported and skipped."""
        for folder in folders:
            if folder.role == role:
                try:
                    yield self._list(folder)
                except InputOutputError as error:
                    self._report(Note(str(error)))

    def _learn_from_moves(self, junk: list[MailFolder], ordinary: list[FolderSweep]) -> None:
        """Learns what has entered the spam folders, and what has left them for the user's own folders."""
        earlier = filter(None, (self._state.folder(folder.name) for folder in junk))
        self._in_junk, self._was_in_junk = {}, {each for state in earlier for each in state.seen.values()}
        for folder in junk:
            self._read_junk(folder)
        for sweep in ordinary:
            for found in self._read_outside_junk(sweep):
                sweep.seen[found.key] = ""
            self._save(sweep)

    def _read_junk(self, folder: MailFolder) -> None:
        """Lists a spam folder, learns from what is new there, and sets keywords on what a sweep moved."""
        sweep, ours = self._list(folder), []
        for found in sweep.unseen_messages(self._failed):
            if self._state.status(found.fingerprint) == "moving":
                ours.append(found.key)
            if self._attempt(self._learner.entered_junk, found, sweep.is_first):
                sweep.seen[found.key] = found.fingerprint
        self._set_keywords(folder, ours, JUNK_KEYWORDS)
        self._set_keywords(folder, ours, [UNDONE], on=False)
        self._save(sweep)
        self._in_junk[folder] = list(sweep.seen.values())

    def _read_sent(self, sweep: FolderSweep, trained: TrainedCopies) -> None:
        """Learns the recipients of the sent mail that neither a sweep nor training has read."""
        unseen = [key for key in sweep.keys if key not in sweep.seen]
        sweep.seen |= {key: "" for key in unseen if trained.has_read_sent(sweep.folder, key)}
        try:
            for found in self._sent_mail.learn(sweep.unseen_messages(self._failed)):
                sweep.seen[found.key] = ""
        except InputOutputError as error:
            self._report(Note(f"cannot read the folder {sweep.folder.name}: {error}"))
        finally:
            self._save(sweep)

    def _read_outside_junk(
        self, sweep: FolderSweep, mover: SpamMover | None = None
    ) -> Iterator[FoundMessage]:
        """Learns a folder's new messages that came from Junk, and yields those that surely did not."""
        in_junk, rescued = self._junk_counts(), []
        sweep.seen = {key: copied for key, copied in sweep.seen.items() if not copied or copied in in_junk}
        for found in sweep.unseen_messages(self._failed):
            if mover and mover.is_unfinished(found.fingerprint, found.key):
                yield found
            elif found.fingerprint in in_junk:
                # Many mail programs copy first and delete later, so look again once Junk's copy has gone.
                # Two copies that turn up together were delivered so.
                may_be_dragged = not sweep.is_first and found.fingerprint in self._was_in_junk
                self._leave_alone(sweep, found, look_again=may_be_dragged)
            elif (from_junk := self._learner.came_from_junk(found)) == "no":
                yield found
            elif from_junk == "perhaps":
                self._leave_alone(sweep, found)
            elif self._attempt(self._learner.rescued, found):
                sweep.seen[found.key] = ""
                rescued.append(found.key)
        self._set_keywords(sweep.folder, rescued, [RESCUED])
        self._set_keywords(sweep.folder, rescued, [*JUNK_KEYWORDS, UNDONE], on=False)

    def _leave_alone(self, sweep: FolderSweep, found: FoundMessage, *, look_again: bool = False) -> None:
        """Passes over a message that may have come from Junk, and says so if it is new in the inbox."""
        sweep.seen[found.key] = found.fingerprint if look_again else ""
        if sweep.folder.role == "inbox" and sweep.is_new_mail(found.key):
            self._report(Note(f"left {found.mail.source}: it may have been taken out of Junk"))

    def _classify_inbox(self, inbox: FolderSweep, mover: SpamMover) -> tuple[int, SpamToMove]:
        """Classifies the inbox's new mail. Gives how many messages that was, and the spam among them."""
        in_junk = self._junk_counts()
        spam: SpamToMove = {}
        is_preview = self._dry_run and inbox.is_first and bool(inbox.keys) and not inbox.has_unread_mail
        if is_preview:
            self._report(
                Note("the inbox has no unread mail to move; this is how its latest would fare if new")
            )

        def new_mail() -> Iterator[FoundMessage]:
            for found in self._read_outside_junk(inbox, mover):
                if is_preview:
                    yield found._replace(flags=found.flags | Flags.UNREAD)
                elif inbox.is_new_mail(found.key) or mover.is_unfinished(found.fingerprint, found.key):
                    yield found
                else:
                    inbox.seen[found.key] = ""

        def act(found: FoundMessage, verdict: Verdict) -> None:
            event = self._action(found, verdict, half_moved=found.fingerprint in in_junk)
            event = event and event._replace(is_preview=is_preview)
            if event and event.action == "moved":
                spam.setdefault(found.fingerprint, {})[found.key] = event
                return
            if event:
                self._set_keywords(inbox.folder, [found.key], _UNSURE_KEYWORDS)
                self._report(event)
            inbox.seen[found.key] = ""

        scored = (pair for batch in _in_batches(new_mail()) for pair in self._score(batch))
        classified = sum(self._attempt(act, found, verdict) for found, verdict in scored)
        # The copy that an interrupted sweep made may have been dragged back, and come after its original.
        for fingerprint in [each for each in spam if self._state.status(each) == "rescued"]:
            inbox.seen |= dict.fromkeys(spam.pop(fingerprint), "")
        return classified, spam

    def _score(self, batch: list[FoundMessage]) -> list[tuple[FoundMessage, Verdict]]:
        """Gives the verdicts. A batch that fails is scored singly, to skip only the bad one."""
        try:
            messages = [found.message for found in batch]
            verdicts = self._model.classify_explaining_spam(messages, cost=self._cost)
            return list(zip(batch, verdicts, strict=True))
        except Exception as error:
            if len(batch) == 1:
                self._skip_or_raise(batch[0], error)
                return []
        return [pair for found in batch for pair in self._score([found])]

    def _action(self, found: FoundMessage, verdict: Verdict, *, half_moved: bool) -> Classified | None:
        """Gives what is to be done with a scored message, or None if it stays as ham."""
        if half_moved:  # Junk has a copy already, so the move is finished whatever the model says now
            return Classified(found.summary, "moved", verdict)
        if verdict.verdict == HAM or self._learner.must_stay(found) or self._sent_mail.would_trust(found):
            return None
        return Classified(found.summary, "moved" if verdict.verdict == SPAM else "unsure", verdict)

    def _move_spam(self, inbox: FolderSweep, spam: SpamToMove, mover: SpamMover) -> None:
        """Takes the four steps that moves.py describes."""
        inbox.update_state()
        if spam:
            self._state.set_time("moved", self._began)
        mover.begin(spam, time.time())
        if spam:
            junk = self._mailbox.junk_folder() or self._create_junk()
            mover.transfer(junk, self._junk_counts())
            self._read_junk(junk)
        mover.finish(self._junk_counts())

    def _report_without_moving(self, inbox: FolderSweep, spam: SpamToMove) -> None:
        for by_key in spam.values():
            for key, event in by_key.items():
                inbox.seen[key] = ""
                self._report(event)

    def _create_junk(self) -> MailFolder:
        try:
            self._mailbox.create_junk_folder()
            if not (junk := self._mailbox.junk_folder()):
                raise InputOutputError("it is not among the folders afterwards")
        except InputOutputError as error:
            raise InputOutputError(f"there is no Junk folder, and creating one failed: {error}") from None
        self._report(Note(f"created the folder {junk.name}"))
        return junk

    def _junk_counts(self) -> Counter[str]:
        """Counts the copies that the spam folders hold of each fingerprint."""
        return Counter(fingerprint for held in self._in_junk.values() for fingerprint in held)

    def _set_keywords(
        self, folder: MailFolder, keys: list[str], keywords: list[str], *, on: bool = True
    ) -> None:
        if keys and not self._dry_run:
            self._mailbox.set_keywords(folder, keys, keywords, on=on)

    def _attempt(self, step: Callable[..., None], found: FoundMessage, *arguments: object) -> bool:
        """Calls a step with a message, and tells whether it worked. A fault in the message is reported."""
        try:
            step(found, *arguments)
        except Exception as error:
            self._skip_or_raise(found, error)
            return False
        return True

    def _skip_or_raise(self, found: FoundMessage, error: Exception) -> None:
        """Reports a message as skipped, unless the error lies with the model, the disk or the server."""
        if isinstance(error, OSError | SpamnbError) and not isinstance(error, DataError):
            raise error
        self._failed.add(found.mail.source)
        self._report(Note(f"skipped {found.mail.source}: {cause_of(error)}", unfinished=True))

    def _save(self, sweep: FolderSweep) -> None:
        self._learner.save()
        sweep.update_state()
        self._state.save()


def _in_batches(messages: Iterator[FoundMessage]) -> Iterator[list[FoundMessage]]:
    """Groups messages for scoring. If the connection is lost, those already fetched are still given."""
    batch: list[FoundMessage] = []
    try:
        for found in messages:
            batch.append(found)
            if len(batch) == _BATCH_SIZE or sum(each.mail.size for each in batch) > _MAX_BATCH_BYTES:
                yield batch
                batch = []
    except TemporaryError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def watch(sweep: Callable[[], object], wait: Callable[[], None], say: Callable[[str], None] = log) -> None:
    """Sweeps and waits in turn for ever, with growing pauses after a temporary failure.

    Any other error ends it. A refused login is one, since trying that again would get the account locked.
    """
    pause = _MIN_PAUSE
    while True:
        try:
            began = time.monotonic()
            sweep()
            wait()
            # A server that always has something to say must not keep us spinning.
            time.sleep(max(0, began + _MIN_PAUSE - time.monotonic()))
            pause = _MIN_PAUSE
        except (TemporaryError, InputOutputError) as error:
            if isinstance(error, Busy):
                pause = max(pause, _MIN_PAUSE_IF_BUSY)
            say(f"{error}; trying again in {pause} s")
            time.sleep(pause)
            pause = min(2 * pause, _MAX_PAUSE)
