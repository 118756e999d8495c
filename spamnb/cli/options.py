"""Options that several commands share."""

import math
from typing import Any

import click

from spamnb.settings import DEFAULT_COST


class FiniteFloat(click.FloatRange):
    """A range that also refuses NaN and infinity."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


# Checks nothing, as it may be a URL, but lets the shell complete file names.
PATH = click.Path(readable=False, allow_dash=True)

mail_argument = click.argument("mail", nargs=-1, required=True, type=PATH)
model_option = click.option(
    "--model",
    "model_path",
    metavar="FILE",
    type=PATH,
    help="The model. Default: $SPAMNB_MODEL, else a file in your data folder.",
)
models_option = click.option(
    "--models",
    "models_folder",
    metavar="DIR",
    type=PATH,
    help="Keep what each user teaches in DIR/USER.model.",
)
user_option = click.option("--user", default="", metavar="NAME", help="With --models, whose mail this is.")
forwarded_option = click.option(
    "--forwarded",
    is_flag=True,
    help="Take the messages that are attached, in place of those that forward them.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON.")
cost_option = click.option(
    "--cost",
    type=FiniteFloat(min=0, min_open=True),
    metavar="N",
    help=f"Junking a good message is N times as bad as missing a spam. "
    f"Default: the model's, or {DEFAULT_COST:g}.",
)
