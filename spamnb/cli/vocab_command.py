import csv
import sys

import click

from spamnb.cli.intake import note
from spamnb.cli.options import json_option, model_option
from spamnb.cli.tables import write_json, write_table
from spamnb.filter import Filter, Word
from spamnb.text import spreadsheet_cell

_HEADING = ("word", "favours", "weight")


@click.command("vocab")
@click.argument("word", nargs=-1)
@model_option
@click.option(
    "--top", type=click.IntRange(min=1), default=20, metavar="N", help="Words a class. Default: 20."
)
@click.option("--csv", "as_csv", is_flag=True, help="Write CSV.")
@json_option
def command(word: tuple[str, ...], model_path: str | None, top: int, as_csv: bool, as_json: bool) -> None:
    """List the most telling words of each class, or look some up.

    A weight is the log of how much likelier a word is in the class that it favours than in the next.
    Its count in each class follows; the default method counts a message by how much it surprised.

    \b
      spamnb vocab --top 10
      spamnb vocab invoice winner
      spamnb vocab --top 5000 --csv > words.csv
    """
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    with Filter.open(model_path) as model:
        words = model.look_up(*word) if word else model.telling_words(top)
        classes = model.classes
    if as_json:
        for found in words:
            write_json(found._asdict())
    elif as_csv:
        _write_csv(words, classes)
    elif words:
        _write_table(words, classes)
    else:
        note("no word tells the classes apart yet; train on more mail")


def _write_csv(words: list[Word], classes: tuple[str, ...]) -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow([*_HEADING, *map(spreadsheet_cell, classes)])
    for word, favours, weight, counts in words:
        table.writerow([spreadsheet_cell(word), spreadsheet_cell(favours or ""), weight, *counts.values()])


def _write_table(words: list[Word], classes: tuple[str, ...]) -> None:
    rows = [
        (
            word,
            favours or "-",
            f"{weight:.2f}",
            *(n if isinstance(n, int) else f"{n:,.2f}" for n in counts.values()),
        )
        for word, favours, weight, counts in words
    ]
    write_table([(*_HEADING, *classes), *rows], "<<>" + ">" * len(classes))
