"""Writes an evaluation to standard output."""

from spamnb.cli.intake import note
from spamnb.cli.tables import write_json, write_line, write_table
from spamnb.evaluation import wording
from spamnb.evaluation.evaluating import Evaluation
from spamnb.evaluation.record import record_of


def write_evaluation(evaluation: Evaluation, as_json: bool) -> None:
    figures, compared = evaluation
    warnings = figures.trial.split.warnings
    if as_json:
        for warning in warnings:
            note(warning)
        write_json(record_of(figures) | ({"compare": list(map(record_of, compared))} if compared else {}))
        return
    lines = [*wording.procedure(figures.trial), *warnings]
    if not compared:
        headline = *wording.verdict(figures), *warnings, *wording.advice(figures)
        lines = [*headline, "", *wording.procedure(figures.trial), f"Settings: {figures.trial.data.settings}"]
    for line in lines:
        write_line(line)
    for table in [wording.comparison(compared)] if compared else wording.tables(figures):
        write_line()
        write_line(f"{table.title}:")
        write_table(table.rows, table.align)
        if table.note:
            write_line(table.note)
