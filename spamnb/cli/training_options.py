"""The options that train and evaluate share: labelled mail, the model's settings, and losses."""

import functools
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import click

from spamnb.cli.options import PATH, FiniteFloat
from spamnb.mailboxes import Source
from spamnb.mailboxes.labels.names import role_of
from spamnb.settings import FEATURE_SETS, HAM, METHODS, SPAM, TERM_WEIGHTS, UNSURE, Settings

Command = Callable[..., Any]


def source_options(command: Command) -> Command:
    """Passes MAIL and the labelling options as one argument, `sources`."""

    @click.argument("mail", nargs=-1, type=PATH)
    @click.option("--ham", multiple=True, type=PATH, metavar="MAIL", help="Good mail. May be repeated.")
    @click.option("--spam", multiple=True, type=PATH, metavar="MAIL", help="Spam. May be repeated.")
    @click.option("--class", "named", multiple=True, metavar="NAME=MAIL", help="Mail of a class of your own.")
    @click.option("--by-folder", is_flag=True, help="Make each subfolder of MAIL a class.")
    @click.option(
        "--index", multiple=True, type=PATH, metavar="FILE", help="Lines of `label path`, in delivery order."
    )
    @functools.wraps(command)
    def with_sources(*arguments: Any, **options: Any) -> Any:
        by_folder, mail = options.pop("by_folder"), options.pop("mail")
        if by_folder and not mail:
            raise click.UsageError("--by-folder needs a folder as MAIL")
        sources = [Source(location, None, "by-folder" if by_folder else "mail") for location in mail]
        _refuse_stray_glob(mail)
        sources += [Source(location, label) for label in (HAM, SPAM) for location in options.pop(label)]
        sources += map(_named_class, options.pop("named"))
        sources += [Source(location, None, "index") for location in options.pop("index")]
        if sum(source.location == "-" for source in sources) > 1:
            raise click.UsageError("standard input can be named only once")
        return command(*arguments, sources=sources, **options)

    return with_sources


def _refuse_stray_glob(mail: tuple[str, ...]) -> None:
    """`--spam junk/*` labels only its first match, and the others would pass for good mail."""
    for option, first, second in zip(sys.argv, sys.argv[1:], sys.argv[2:], strict=False):
        paths = PurePath(first), PurePath(second)
        siblings = len({(path.parent, path.suffix) for path in paths}) == 1 and first != "-"
        if option == "--spam" and second in mail and siblings and not any(role_of(p.stem) for p in paths):
            raise click.UsageError(
                f"is {second} spam too? Give it its own --spam or --ham, or name its folder"
            )


def _named_class(text: str) -> Source:
    name, _, location = text.partition("=")
    name = name.strip()
    if not name or not location or not name.isprintable() or name == UNSURE:
        raise click.UsageError(f"--class needs NAME=MAIL, with a printable name other than {UNSURE}")
    return Source(location, name.lower() if name.lower() in (HAM, SPAM) else name)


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
