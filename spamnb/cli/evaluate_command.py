from typing import Any

import click

from spamnb.cli.mail_options import LabellingCommand, intake_options, source_options
from spamnb.cli.model_options import ChosenModel, chosen_model_options, loss_options, settings_options
from spamnb.cli.options import PATH, json_option
from spamnb.cli.output import note, write_json, write_line, write_table
from spamnb.corpus.intake import Intake
from spamnb.evaluation import Evaluation, evaluate, wording
from spamnb.evaluation.figures import figures_as_json
from spamnb.evaluation.predictions import check_predictions_file, write_predictions
from spamnb.evaluation.setup import set_up
from spamnb.evaluation.splits import SPLITS, parse_test_size, plan_split
from spamnb.mailboxes import Source
from spamnb.settings import Losses


@click.command("evaluate", cls=LabellingCommand)
@source_options
@chosen_model_options
@click.option(
    "--split",
    type=click.Choice(SPLITS, case_sensitive=False),
    help="Test the latest mail (default), each message before it is learned, or a random sample.",
)
@click.option(
    "--test-size", metavar="SIZE", help="A fraction, a count or a first date. Default: 0.2; replay, all."
)
@click.option(
    "--test",
    multiple=True,
    type=PATH,
    metavar="[LABEL=]MAIL",
    help="Test on this mail or table, and train on all the rest. May be repeated.",
)
@click.option("--folds", type=int, metavar="K", help="Cross-validate in K stratified folds.")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="For --split random and --folds. Default: 0.",
)
@click.option("--verbose", is_flag=True, help="Add intervals, the AUC, and what other costs would have done.")
@click.option("--predictions", metavar="FILE.csv", help="Also write the verdict on each tested message.")
@click.option("--compare", is_flag=True, help="Try every method with every feature set.")
@click.option("--report", metavar="FILE.html", help="Also write a page with charts and the worst mistakes.")
@json_option
@settings_options()
@loss_options
@intake_options
def command(
    sources: list[Source],
    chosen: ChosenModel,
    split: str | None,
    test_size: str | None,
    test: tuple[str, ...],
    folds: int | None,
    seed: int,
    verbose: bool,
    predictions: str | None,
    compare: bool,
    report: str | None,
    as_json: bool,
    changes: dict[str, Any],
    losses: Losses | None,
    intake: Intake,
) -> None:
    """Measure how well the filter does on your own mail.

    Trains afresh and tests; the model is never changed. Without MAIL, uses the model's mail, settings,
    corrections, and allow and block entries. With --user, it trains on that user's mail alone, without the
    shared model.

    \b
      spamnb evaluate --split time
      spamnb evaluate ~/Maildir --split replay --report report.html
      spamnb evaluate --compare --test-size 2024-03-01
      spamnb evaluate --table train.csv --test test.csv
    """
    size = None if test_size is None else parse_test_size(test_size)
    plan = plan_split(split, size, seed, folds, has_test_set=bool(test))
    if folds and report is not None:
        raise click.UsageError("--report explains one model, and --folds makes several; use --split random")
    if predictions is not None:
        check_predictions_file(predictions)
    # Only the textbook methods have a choice of prior.
    first = {"method": "multinomial"} if compare and changes.get("prior") == "counted" else {}
    setup = set_up(sources, chosen.own_path(must_exist=not sources), first | changes, losses, intake)
    setup = setup.with_test_set(test)
    if report is not None:
        from spamnb.evaluation.report import check_report, write_report

        check_report(report)
    evaluation = evaluate(setup, plan, intake, changes if compare else None)
    if chosen.user:
        evaluation.figures.trial.split.warnings.append(
            f"These figures are for a model of this mail alone. Where the shared model also judges the mail "
            f"of {chosen.user}, as `spamnb info` tells, the real verdicts may be better or worse."
        )
    if report is not None:
        write_report(report, evaluation, [*setup.sources, *setup.test_sources])
        note(f"wrote {report}")
    if predictions is not None:
        write_predictions(predictions, evaluation.figures)
        note(f"wrote {predictions}")
    _write_evaluation(evaluation, as_json, verbose)


def _write_evaluation(evaluation: Evaluation, as_json: bool, verbose: bool) -> None:
    figures, compared = evaluation
    warnings = figures.trial.split.warnings
    if as_json:
        for warning in warnings:
            note(warning)
        write_json(
            figures_as_json(figures) | ({"compare": list(map(figures_as_json, compared))} if compared else {})
        )
        return
    lines = [*wording.procedure(figures.trial), *warnings]
    if not compared:
        summary = *wording.headline(figures), *warnings, *wording.advice(figures)
        lines = [*summary, "", *wording.procedure(figures.trial), wording.settings_used(figures)]
    elif figures.trial.data.filters_spam:
        lines.append(f"Settings: --cost {figures.cost:g}")
    for line in lines:
        write_line(line)
    for table in wording.comparisons(compared) if compared else wording.tables(figures, verbose=verbose):
        write_line()
        write_line(f"{table.title}:")
        write_table(table.rows, table.align)
        if table.note:
            write_line(table.note)
