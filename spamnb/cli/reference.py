"""Writes docs/reference.md from the commands' own help."""

import click

from spamnb.cli import spamnb

_INTRODUCTION = """# Command reference

`make reference` writes this page from `spamnb COMMAND --help`. [Scripting](scripting.md) covers JSON, exit
statuses and shell completion.
"""


def reference() -> str:
    root = click.Context(spamnb, info_name="spamnb", terminal_width=100, **spamnb.context_settings)
    sections = [_INTRODUCTION, f"```\n{root.get_help()}\n```\n"]
    for name in spamnb.list_commands(root):
        if command := spamnb.get_command(root, name):
            sections.append(f"## {name}\n\n```\n{click.Context(command, root, name).get_help()}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    print(reference(), end="")
