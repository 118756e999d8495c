"""The two ways to say what each mistake costs: --cost, and a --loss file."""

import csv
import functools
import math
from collections.abc import Callable
from typing import Any

import click

from spamnb.cli.options import PATH, cost_option
from spamnb.errors import DataError, MissingError
from spamnb.settings import HAM, SPAM, SPAM_CLASSES
from spamnb.store.summary import Losses


def loss_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes either option as one argument, `losses`, which is None without them."""

    @cost_option
    @click.option(
        "--loss",
        type=PATH,
        metavar="FILE",
        help="A CSV table of losses: a row a true class, a column a choice.",
    )
    @functools.wraps(command)
    def with_losses(*arguments: Any, cost: float | None, loss: str | None, **options: Any) -> Any:
        if cost and loss:
            raise click.UsageError("--cost is the two-class case of --loss; give one")
        losses = {HAM: {HAM: 0.0, SPAM: cost}, SPAM: {HAM: 1.0, SPAM: 0.0}} if cost else None
        return command(*arguments, losses=read_losses(loss) if loss else losses, **options)

    return with_losses


def read_losses(path: str) -> Losses:
    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = [line for line in file.read().splitlines() if line.strip(" \t,;") and line[0] != "#"]
    except FileNotFoundError:
        raise MissingError(f"no such loss file: {path}") from None
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    if len(lines) < 3:
        raise DataError(f"{path} needs a line that names the choices, and then a line for each true class")
    delimiter = next((mark for mark in "\t;," if mark in lines[-1].strip()), " ")
    table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    heading, *rows = ([cell.strip() for cell in row if cell.strip()] for row in table)
    choices = list(map(_class_name, heading[-len(rows) :]))
    if sorted(_class_name(row[0]) for row in rows) != sorted(set(choices)) or len(heading) > len(rows) + 1:
        raise DataError(f"{path}: the first line and the first column must name the same classes, each once")
    losses = {}
    for name, *cells in rows:
        try:
            values = [float(cell.replace(",", ".") if delimiter == ";" else cell) for cell in cells]
            losses[_class_name(name)] = row = dict(zip(choices, values, strict=True))
        except ValueError:
            raise DataError(f"{path}: the row {name} must hold {len(choices)} numbers") from None
        right = row[_class_name(name)]
        if not all(map(math.isfinite, values)) or sum(value <= right for value in values) > 1:
            raise DataError(
                f"{path}: in the row {name}, each mistake must cost more than the right choice, finitely"
            )
    return losses


def _class_name(cell: str) -> str:
    return cell.lower() if cell.lower() in SPAM_CLASSES else cell
