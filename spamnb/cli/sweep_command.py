import math
import signal
import time
from contextlib import ExitStack, suppress

import click

from spamnb.cli.account_options import no_account, saved_accounts, since_option
from spamnb.cli.mail_options import login_options
from spamnb.cli.model_options import ChosenModel, chosen_model_options
from spamnb.cli.options import GroupedCommand, cost_option, json_option
from spamnb.errors import SpamnbError, TemporaryError
from spamnb.mailboxes.imap import Login
from spamnb.text import plural


@click.command(cls=GroupedCommand)
@click.argument("account", required=False)
@click.option("--watch", "watching", is_flag=True, help="Keep running, and sweep as mail arrives.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option("--undo", "undoing", is_flag=True, help="Move back what the last sweep moved, or all --since.")
@since_option
@cost_option
@chosen_model_options
@json_option
@login_options
def command(
    account: str | None,
    watching: bool,
    dry_run: bool,
    undoing: bool,
    since: float | None,
    cost: float | None,
    chosen: ChosenModel,
    as_json: bool,
    login: Login,
) -> None:
    """Move new spam to Junk, and learn from what you drag in or out.

    ACCOUNT is an IMAP URL or a Maildir; by default, each in your accounts file. The first sweep judges
    unread mail only.

    \b
      spamnb sweep imaps://me@mail.example.org --dry-run
      spamnb sweep imaps://me@mail.example.org --watch
      spamnb sweep ~/Maildir --undo
    """
    from spamnb.delivery.log import log
    from spamnb.delivery.sweep.output import Note, Printer
    from spamnb.delivery.sweep.returns import undo
    from spamnb.delivery.sweep.state import sweep_lock
    from spamnb.delivery.sweep.sweeper import Sweeper, watch
    from spamnb.mailboxes.mailbox import open_mailbox

    if (undoing and (watching or cost)) or (since is not None and not undoing):
        raise click.UsageError("--since needs --undo, which goes with neither --watch nor --cost")
    if not (accounts := saved_accounts(chosen.user) if account is None else [account]):
        raise no_account(chosen.user)
    began = time.time()
    undo_since = _last_move(accounts, login, chosen) if undoing and since is None else since or 0
    if watching:
        signal.signal(signal.SIGTERM, _stop)

    def run(location: str) -> None:
        printer = Printer(as_json=as_json, dry_run=dry_run, timed=watching)
        with ExitStack() as stack:
            mailbox = stack.enter_context(open_mailbox(location, login))
            model = stack.enter_context(chosen.open_to_filter_and_learn(dry_run=dry_run))
            if not dry_run:
                stack.enter_context(sweep_lock(model.path, mailbox.name))
            sweeper = Sweeper(mailbox, model, printer, cost=cost, dry_run=dry_run)
            prefix = f"{mailbox.name}: " * (len(accounts) > 1)
            if undoing:
                undo(mailbox, model, printer, since=undo_since, dry_run=dry_run)
                verb = "would go" if dry_run else "moved"
                count = plural(printer.count("undone"), "message")
                log(f"{prefix}{count} {verb} back to the inbox; nothing learned")
            elif watching:
                printer(Note(f"watching {mailbox.name}"))
                watch(sweeper.sweep, mailbox.wait, lambda text: printer(Note(text, repeats=True)))
            else:
                log(prefix + printer.summary(sweeper.sweep(began)))
        if printer.unfinished:
            raise TemporaryError("some mail was left where it is; the next sweep will try again")

    if watching and len(accounts) > 1:
        from spamnb.delivery.sweep.processes import run_side_by_side

        raise SystemExit(run_side_by_side(run, accounts))
    failures = []
    for location in accounts:  # a server that is down must not leave the other accounts unswept
        try:
            run(location)
        except SpamnbError as error:
            failures.append(error)
    for failure in failures[:-1]:
        log(str(failure))
    if failures:
        raise failures[-1]


def _last_move(accounts: list[str], login: Login, chosen: ChosenModel) -> float:
    """Gives the time at which the last sweep began that moved mail in any of the accounts."""
    from spamnb.delivery.sweep.returns import last_move
    from spamnb.mailboxes.mailbox import open_mailbox

    times = []
    for location in accounts:
        # An account that cannot be opened is reported when its turn comes.
        with (
            suppress(SpamnbError),
            open_mailbox(location, login) as mailbox,
            chosen.open_to_filter_and_learn(dry_run=True) as model,
        ):
            times.append(last_move(mailbox, model))
    return max(times, default=0) or math.inf


def _stop(*signal_and_frame: object) -> None:
    """Exits at once on a signal. That is safe, as the next sweep finishes any move that was begun."""
    raise SystemExit(0)
