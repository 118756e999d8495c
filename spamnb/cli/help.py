"""Keeps --help short to read, by putting the expert options under headings of their own."""

import click

from spamnb.settings import Settings

_SECTIONS = {
    "Other labels": ("named", "by_folder", "index", "table", "label_column", "text_column"),
    "Settings, which a model keeps": (*Settings._fields, "loss"),
    "A model for each user": ("models_folder", "user"),
    "IMAP": ("password_command", "oauth2", "ca_file"),
    "Large mail": ("jobs", "cluster"),
}
_SECTION_OF = {name: title for title, names in _SECTIONS.items() for name in names}


def option_sections(ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
    """The command's options and their help, under the headings that have any."""
    sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *_SECTIONS)}
    for option in ctx.command.get_params(ctx):
        if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
            sections[_SECTION_OF.get(option.name or "", "Options")].append((record[0], option.help or ""))
    return {title: records for title, records in sections.items() if records}


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, records in option_sections(ctx).items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)
