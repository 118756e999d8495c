import sys
from collections.abc import Iterator
from itertools import islice

import click

from spamnb.batch.intake import Intake
from spamnb.cli.help import GroupedCommand
from spamnb.cli.intake import intake_options, require_mail
from spamnb.cli.losses import loss_options
from spamnb.cli.options import json_option, mail_argument, model_option
from spamnb.cli.tables import write_json, write_line
from spamnb.filter import Filter
from spamnb.results import Verdict
from spamnb.settings import HAM, SPAM, SPAM_CLASSES, UNSURE
from spamnb.store.summary import Losses
from spamnb.text import plural

_EXIT_CODES = {HAM: 0, SPAM: 10, UNSURE: 11}
_TOKENS_EACH_WAY = 10


@click.command("classify", cls=GroupedCommand)
@mail_argument
@model_option
@click.option("--explain", is_flag=True, help="List the tokens that pushed each way.")
@click.option("--exit-code", is_flag=True, help="For one message, exit 0 if ham, 10 if spam, 11 if unsure.")
@json_option
@loss_options
@intake_options
def command(
    mail: tuple[str, ...],
    model_path: str | None,
    explain: bool,
    exit_code: bool,
    as_json: bool,
    losses: Losses | None,
    intake: Intake,
) -> None:
    """Give each message a verdict and a probability.

    \b
      spamnb classify message.eml
      spamnb classify --explain - < message.eml
      spamnb classify --json ~/Maildir/new
    """
    found = 0
    with Filter.open(model_path) as model:
        classes = model.classes
        verdicts = model.classify_all(mail, losses=losses, explain=explain, intake=intake)
        if exit_code:
            verdicts = _just_one(verdicts, classes)
        for verdict in verdicts:
            found += 1
            if as_json:
                write_json(_as_json(verdict, classes, explain))
            else:
                write_line(f"{verdict.verdict:6}  {verdict.probability:.4f}  {verdict.source}")
                if explain:
                    _explain(verdict, classes)
    require_mail(found, intake)
    if exit_code:
        sys.stdout.flush()
        sys.exit(_EXIT_CODES[verdict.verdict])


def _just_one(verdicts: Iterator[Verdict], classes: tuple[str, ...]) -> Iterator[Verdict]:
    if classes != SPAM_CLASSES:
        raise click.UsageError("--exit-code needs a model of ham and spam")
    first_two = list(islice(verdicts, 2))
    if len(first_two) > 1:
        raise click.UsageError("--exit-code needs exactly one message")
    return iter(first_two)


def _as_json(verdict: Verdict, classes: tuple[str, ...], explain: bool) -> dict[str, object]:
    row: dict[str, object] = dict(zip(Verdict._fields[:4], verdict, strict=False))
    if classes != SPAM_CLASSES:
        row["probabilities"] = verdict.probabilities
    if explain:
        row |= {"baseline": verdict.baseline, "evidence": [item._asdict() for item in verdict.evidence]}
    return row


def _explain(verdict: Verdict, classes: tuple[str, ...]) -> None:
    headings = ("toward spam", "toward ham") if classes == SPAM_CLASSES else ("for it", "against it")
    for heading, sign in zip(headings, (1, -1), strict=True):
        pushes = [item for item in verdict.evidence if item.weight * sign > 0]
        shown, rest = pushes[:_TOKENS_EACH_WAY], pushes[_TOKENS_EACH_WAY:]
        if pushes:
            write_line(f"  {heading}:")
        for item in shown:
            write_line(f"  {item.weight:+9.3f}  {item.token}")
        if rest:
            write_line(f"  {sum(item.weight for item in rest):+9.3f}  ({plural(len(rest), 'weaker token')})")
    write_line(f"  {verdict.baseline:+9.3f}  (the prior, less any caution)")
    write_line(f"  {verdict.score:+9.3f}  = the score, in log-odds")
