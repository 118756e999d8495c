"""Lets `--spam dir/*` label all that the shell made of it, though an option takes one value.

A path that follows such a value may also be bare MAIL, as in `--spam Rubbish ~/Maildir`. So it takes the
label only where it could mean nothing else, and a case that could be either is refused.
"""

import os
from collections import defaultdict
from itertools import takewhile
from pathlib import PurePath

import click

from spamnb.cli.help import GroupedCommand
from spamnb.mailboxes import is_url
from spamnb.mailboxes.formats.layout import own_levels
from spamnb.mailboxes.labels.names import role_of_path
from spamnb.mailboxes.local import is_one_message
from spamnb.settings import HAM, SPAM


class LabellingCommand(GroupedCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if ctx.resilient_parsing else with_labels_spelled_out(args))


def with_labels_spelled_out(words: list[str]) -> list[str]:
    """The command line with --ham or --spam before each path that is to have that label."""
    labels: dict[int, str] = {}
    for position, word in enumerate(takewhile("--".__ne__, words)):
        if word in (f"--{HAM}", f"--{SPAM}"):
            paths = list(takewhile(lambda path: not path.startswith("-"), words[position + 1 :]))
            if len(paths) > 1:
                taking = _taking(word.removeprefix("--"), paths)
                labels |= {at: word for at, path in enumerate(paths[1:], position + 2) if path in taking}
    return [
        part for at, word in enumerate(words) for part in ([labels[at], word] if at in labels else [word])
    ]


def _taking(label: str, paths: list[str]) -> set[str]:
    """Those of the paths after the first that share its label."""
    first, *others = paths
    others = [path for path in others if not is_url(path) and os.path.exists(path)]
    roles = {path: role_of_path(own_levels(path)) for path in paths}
    messages = {path for path in others if not os.path.isdir(path) and not _is_mbox(path)}
    taking = {path for path in messages if roles[path] in (None, label) or roles[path] not in (HAM, SPAM)}
    globbed = _globbed(paths)
    for path in (path for path in others if path not in messages and not roles[path]):
        alike = not roles[first] and _family(path) == _family(first)
        plain = not os.path.isdir(path) or _holds_only_files(path)
        if plain and path in globbed and (alike or taking or is_one_message(first)):
            taking.add(path)
        elif label == SPAM and (alike or (plain and (taking or path in globbed))):
            raise _ambiguous(path, label)
    for path in others:
        # A name that says the opposite holds, unless the shell seems to have supplied it.
        opposed = path not in taking and roles[path] in (HAM, SPAM) and roles[path] != label
        if opposed and path in messages and (taking or roles[path] == roles[first]):
            raise _ambiguous(path, label)
        if label == SPAM and taking and path in globbed and path not in taking and roles[path] != SPAM:
            raise _ambiguous(path, label)
    return taking


def _is_mbox(path: str) -> bool:
    return os.path.isfile(path) and not is_one_message(path)


def _family(path: str) -> tuple[PurePath, str]:
    return PurePath(path).parent, PurePath(path).suffix


def _globbed(paths: list[str]) -> set[str]:
    """The paths that are all that `dir/*` or `dir/*.suffix` would give."""
    named: defaultdict[PurePath, dict[str, str]] = defaultdict(dict)
    for path in paths:
        named[PurePath(path).parent][PurePath(path).name] = path
    globbed: set[str] = set()
    for directory, by_name in named.items():
        suffixes = {PurePath(name).suffix for name in by_name}
        ending = suffixes.pop() if len(suffixes) == 1 else ""
        listed = {
            entry.name
            for entry in _entries(directory)
            if entry.name[0] != "." and entry.name.endswith(ending)
        }
        if len(by_name) > 1 and listed == by_name.keys():
            globbed.update(by_name.values())
    return globbed


def _holds_only_files(directory: str) -> bool:
    return not any(os.path.isdir(entry) for entry in _entries(directory))


def _entries(directory: str | PurePath) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(directory))
    except OSError:
        return []


def _ambiguous(path: str, label: str) -> click.UsageError:
    return click.UsageError(
        f"is {path} {label} too? If so, give it its own --{label}, or name the folder that holds them all. "
        f"If not, put it before --{label}"
    )
