"""The options that train and evaluate share: labelled mail, the model's settings, and losses."""

import functools
from collections.abc import Callable
from typing import Any

import click

from spamnb.cli.options import PATH, FiniteFloat, forwarded_option
from spamnb.mailboxes import Source
from spamnb.mailboxes.labels.classes import class_name
from spamnb.settings import FEATURE_SETS, HAM, METHODS, PRIORS, SPAM, TERM_WEIGHTS, Settings

Command = Callable[..., Any]


def source_options(command: Command) -> Command:
    """Passes MAIL and the labelling options as one argument, `sources`."""

    @click.argument("mail", nargs=-1, type=PATH)
    @click.option(
        "--ham", multiple=True, type=PATH, metavar="MAIL", help="Good mail. May be repeated, or be DIR/*."
    )
    @click.option(
        "--spam", multiple=True, type=PATH, metavar="MAIL", help="Spam. May be repeated, or be DIR/*."
    )
    @click.option("--class", "named", multiple=True, metavar="NAME=MAIL", help="Mail of a class of your own.")
    @forwarded_option
    @click.option("--by-folder", is_flag=True, help="Make each subfolder of MAIL a class.")
    @click.option(
        "--index", multiple=True, type=PATH, metavar="FILE", help="Lines of `label path`, in delivery order."
    )
    @click.option(
        "--table",
        multiple=True,
        type=PATH,
        metavar="FILE",
        help="Labelled text in CSV or TSV, in time order.",
    )
    @click.option(
        "--label-column", metavar="COLUMN", help="The table's labels: a heading, or a number from 1."
    )
    @click.option("--text-column", metavar="COLUMN", help="The table's text: a heading, or a number from 1.")
    @functools.wraps(command)
    def with_sources(*arguments: Any, **options: Any) -> Any:
        by_folder, mail = options.pop("by_folder"), options.pop("mail")
        if by_folder and not mail:
            raise click.UsageError("--by-folder needs a folder as MAIL")
        sources = [Source(location, None, "by-folder" if by_folder else "mail") for location in mail]
        sources += [Source(location, label) for label in (HAM, SPAM) for location in options.pop(label)]
        sources += map(_named_class, options.pop("named"))
        sources += [Source(location, None, "index") for location in options.pop("index")]
        tables, columns = options.pop("table"), (options.pop("label_column"), options.pop("text_column"))
        if any(columns) and not tables:
            raise click.UsageError("--label-column and --text-column need a --table")
        sources += [Source(location, None, "table", columns) for location in tables]
        if options.pop("forwarded"):
            if not sources:
                raise click.UsageError("--forwarded needs the mail that it is meant for")
            sources = [source._replace(forwarded=True) for source in sources]
        if sum(source.location == "-" for source in sources) > 1:
            raise click.UsageError("standard input can be named only once")
        return command(*arguments, sources=sources, **options)

    return with_sources


def _named_class(text: str) -> Source:
    name, _, location = text.partition("=")
    if not location:
        raise click.UsageError("--class needs NAME=MAIL")
    return Source(location, class_name(name))


def _choice(values: tuple[str, ...]) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


_AMOUNT = FiniteFloat(min=0, max=1e12)
_SETTINGS = {
    "method": click.option("--method", type=_choice(METHODS), help="The model. Default: weighted."),
    "features": click.option("--features", type=_choice(FEATURE_SETS), help="The tokens. Default: all."),
    "alpha": click.option(
        "--alpha", type=_AMOUNT, metavar="X", help="Added to each count. Default: 1, or 0.5 if weighted."
    ),
    "m_estimate": click.option(
        "--m-estimate", type=_AMOUNT, metavar="M", help="Smooth toward a token's overall frequency instead."
    ),
    "top_features": click.option(
        "--top-features",
        type=click.IntRange(min=0),
        metavar="K",
        help="Keep the K tokens of most mutual information; 0 keeps all.",
    ),
    "stopwords": click.option(
        "--stopwords/--no-stopwords",
        default=None,
        help="Drop common words: of the --stem language, or English.",
    ),
    "stem": click.option(
        "--stem", type=str.lower, metavar="LANGUAGE", help="Stem words with Snowball, or `none`."
    ),
    "term_weight": click.option(
        "--term-weight", type=_choice(TERM_WEIGHTS), help="Multinomial: how a token counts. Default: count."
    ),
    "prior": click.option(
        "--prior",
        type=_choice(PRIORS),
        help="Textbook methods: whether one is added to each class's messages. Default: smoothed.",
    ),
}


def settings_options(*names: str) -> Callable[[Command], Command]:
    """Passes those of the named settings that the user gave as one argument, `changes`. No name means all."""
    names = names or Settings._fields

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_settings(*arguments: Any, **options: Any) -> Any:
            changes = {name: value for name in names if (value := options.pop(name)) is not None}
            return command(*arguments, changes=changes, **options)

        decorated: Command = with_settings
        for name in reversed(names):
            decorated = _SETTINGS[name](decorated)
        return decorated

    return decorate
