import csv
import io
import shutil
import sys
from collections import Counter
from itertools import chain, islice

import click

from spamnb.cli.mail_options import intake_options, require_mail, table_options
from spamnb.cli.model_options import ChosenModel, chosen_model_options, loss_options
from spamnb.cli.options import PATH, GroupedCommand, json_option
from spamnb.cli.output import write_json, write_line
from spamnb.corpus.intake import Intake
from spamnb.mailboxes import Source
from spamnb.results import Verdict
from spamnb.settings import HAM, SPAM, SPAM_CLASSES, UNSURE, Losses
from spamnb.text import plural, printable, spreadsheet_cell

_EXIT_CODES = {HAM: 0, SPAM: 10, UNSURE: 11}
_WORDS_EACH_WAY, _HEADER_TOKENS_EACH_WAY = 8, 4
_SCORE_PARTS = {
    "words": "words and phrases",
    "opening": "the opening letters",
    "punctuation": "punctuation",
    "route": "the route that it took",
    "headers": "headers, links and layout",
}
# Tokens that tell how a header was written mean nothing to a reader.
_UNREADABLE = ("shape:", "outline:", "fields:", "tag:", "subject-", "mime-version:", "content-")
_SENDER_WIDTH = 28


@click.command("classify", cls=GroupedCommand)
@click.argument("mail", nargs=-1, type=PATH)
@table_options
@chosen_model_options
@click.option(
    "--explain", is_flag=True, help="Show what the score is made of, and the words that pushed each way."
)
@click.option("--exit-code", is_flag=True, help="For one message, exit 0 if ham, 10 if spam, 11 if unsure.")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Write CSV, with a table's own columns first.")
@loss_options
@intake_options
def command(
    mail: tuple[str, ...],
    tables: list[Source],
    chosen: ChosenModel,
    explain: bool,
    exit_code: bool,
    as_json: bool,
    as_csv: bool,
    losses: Losses | None,
    intake: Intake,
) -> None:
    """Give each message a verdict and a probability.

    \b
      spamnb classify message.eml
      spamnb classify --explain - < message.eml
      spamnb classify --json ~/Maildir/new
      spamnb classify --csv --table test.csv
    """
    if bool(mail) + len(tables) != 1:
        raise click.UsageError("name some MAIL, or one --table")
    if as_csv and (as_json or explain):
        raise click.UsageError("--csv goes with neither --json nor --explain")
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(write_through=False)  # containers often unbuffer it, which costs a call a line
        if as_csv:
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)  # as tables are read
    totals: Counter[str] = Counter()
    with chosen.open() as model:
        classes = model.classes
        if tables:
            from spamnb.mailboxes.formats.table import table_to_classify

            headings, mails, cells = table_to_classify(tables[0].location, tables[0].table)
        else:
            headings, cells = ["source", "sender", "subject"], {}
        verdicts = (
            model.classify_mails(mails, intake, losses=losses, explain=explain)
            if tables
            else model.classify_all(mail, losses=losses, explain=explain, intake=intake)
        )
        if exit_code and classes != SPAM_CLASSES:
            raise click.UsageError("--exit-code needs a model of ham and spam")
        first_two = list(islice(verdicts, 2))
        if exit_code and len(first_two) > 1:
            raise click.UsageError("--exit-code needs exactly one message")
        # Names in a folder say nothing to a person, but a script needs them.
        is_for_people = sys.stdout.isatty() and not (as_json or as_csv)
        is_listing = is_for_people and any(one.source not in (*mail, "-") for one in first_two)
        rows = csv.writer(sys.stdout, lineterminator="\n")
        if as_csv and first_two:
            rows.writerow([*map(spreadsheet_cell, headings), "verdict", "probability"])
        for verdict in chain(first_two, verdicts):
            totals[verdict.verdict] += 1
            own = cells.get(verdict.source, [])
            if as_csv:
                texts = own or (verdict.source, verdict.sender, verdict.subject)
                rows.writerow([*map(spreadsheet_cell, texts), verdict.verdict, verdict.probability])
            elif as_json:
                columns = {"columns": dict(zip(headings, own, strict=True))} if own else {}
                write_json(_as_json(verdict, classes, explain) | columns)
            else:
                write_line(_line(verdict._replace(source="  ".join([verdict.source, *own])), is_listing))
                if explain:
                    _explain(verdict, classes)
    sys.stdout.flush()  # before any notes
    require_mail(totals.total(), intake)
    if is_listing:
        counts = [f"{totals[name]:,} {name}" for name in (*classes, UNSURE) if totals[name]]
        write_line(f"{plural(totals.total(), 'message')}: {', '.join(counts)}")
    if exit_code:
        sys.exit(_EXIT_CODES[verdict.verdict])


def _line(verdict: Verdict, is_listing: bool) -> str:
    """Formats a verdict as one line: with the path, or in a listing with the sender and subject."""
    start = f"{verdict.verdict:6}  {verdict.probability:.4f}  "
    end = f"  (cut short: {', '.join(verdict.cut_short)})" if verdict.cut_short else ""
    if not is_listing:
        return start + verdict.source + end
    sender = printable(" ".join(verdict.sender.replace('"', "").split()))
    about = (
        f"{sender:{_SENDER_WIDTH}.{_SENDER_WIDTH}}  {printable(verdict.subject)}"
        if sender or verdict.subject
        else verdict.source
    )
    return (
        start + about[: max(shutil.get_terminal_size().columns - len(start + end), 2 * _SENDER_WIDTH)] + end
    )


def _as_json(verdict: Verdict, classes: tuple[str, ...], explain: bool) -> dict[str, object]:
    row: dict[str, object] = {
        "source": verdict.source,
        "verdict": verdict.verdict,
        "probability": verdict.probability,
        "score": verdict.score,
    }
    if classes != SPAM_CLASSES:
        row["probabilities"] = verdict.probabilities
    if verdict.cut_short:
        row["cut_short"] = verdict.cut_short
    if explain:
        row |= {
            "baseline": verdict.baseline,
            "pools": {share.pool: share.weight for share in verdict.pools},
            "view": verdict.view,
            "decided_by": verdict.decided_by,
            "reason": verdict.reason,
            "evidence": [item._asdict() for item in verdict.evidence],
        }
    if terms := verdict.terms:
        present = [item._asdict() for share in terms.present for item in share.evidence]
        row |= {"prior": terms.prior, "absent": terms.absent, "present": present}
    return row


def _explain(verdict: Verdict, classes: tuple[str, ...]) -> None:
    """Writes the parts that add up to the score, and the strongest tokens each way."""
    if verdict.reason:
        write_line(f"  It is {verdict.verdict} whatever it says, since {printable(verdict.reason)}.")
    if verdict.view:
        write_line("  This message can be read in more than one way. The reading most like spam is judged.")
    shares = verdict.terms.present if verdict.terms else verdict.pools
    for share in shares:
        whole = [(_SCORE_PARTS.get(share.pool, verdict.reason), share.weight)]
        for words, weight in share.evidence if share.pool == "limit" else whole:
            write_line(f"  {weight:+9.3f}  {words}")
    if verdict.terms:
        write_line(f"  {verdict.terms.absent:+9.3f}  the known words that are absent")
        write_line(f"  {verdict.terms.prior:+9.3f}  the prior")
    else:
        write_line(f"  {verdict.baseline:+9.3f}  the baseline, before anything is read")
    if len(classes) > 2:  # the evidence is against the strongest rival, and the score against them all
        rest = verdict.score - verdict.baseline - sum(share.weight for share in verdict.pools)
        write_line(f"  {rest:+z9.3f}  the other classes")
    write_line(
        f"  {verdict.score:+9.3f}  = the score, in log-odds{'' if verdict.reason else ', which decides'}"
    )
    pools = {share.pool: share.evidence for share in shares}
    headers = [item for item in pools.get("headers", ()) if not item.token.startswith(_UNREADABLE)]
    headings = ("toward spam", "toward ham") if classes == SPAM_CLASSES else ("for it", "against it")
    for heading, sign in zip(headings, (1, -1), strict=True):
        shown = [item for item in pools.get("words", ()) if item.weight * sign > 0][:_WORDS_EACH_WAY]
        shown += [item for item in headers if item.weight * sign > 0][:_HEADER_TOKENS_EACH_WAY]
        if shown:
            write_line(f"  strongest {heading}:")
        for item in shown:
            write_line(f"  {item.weight:+9.3f}  {item.token}")
