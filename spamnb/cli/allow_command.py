import click

from spamnb.cli.model_options import ChosenModel, chosen_model_options
from spamnb.cli.options import json_option
from spamnb.cli.output import write_json, write_line
from spamnb.cli.sender_entries import change_or_list, entries_argument, remove_option
from spamnb.text import printable
from spamnb.training.sender_entries import ALLOW

_FACTS = {
    "written_to": "You have written to it.",
    "junked": "You have junked its mail.",
    "always_verified": "Its mail has always been verified, so unverified mail in its name gets no trust.",
    "through_list": "Its mail through a mailing list goes by the list's entry and record: see --why list:ID.",
}


@click.command()
@entries_argument
@remove_option
@click.option("--why", metavar="SENDER", help="Tell what is known of this sender.")
@chosen_model_options
@json_option
def command(
    entries: tuple[str, ...], remove: bool, why: str | None, chosen: ChosenModel, as_json: bool
) -> None:
    """Never junk a sender's mail.

    A sender is an address, @domain with its subdomains, or list:ID for a mailing list's List-Id. Without one,
    the entries are listed. Mail that looks forged is judged as usual.

    \b
      spamnb allow ann@example.org @shop.example list:users.project.example
      spamnb allow --why ann@example.org
    """
    if why is None:
        change_or_list(ALLOW, chosen, entries, remove, as_json)
        return
    if entries or remove:
        raise click.UsageError("--why takes one sender, and changes nothing")
    with chosen.open() as model:
        about = model.about_sender(why)
    if as_json:
        write_json(about)
        return
    write_line(
        printable(f"{about['address']}: {about['reason'] or 'no rule applies, so the score decides'}.")
    )
    at_least = "at least " if about["address"].startswith(("@", "list:")) else ""
    write_line(f"Its mail so far: {at_least}{about['good']:,} good and {about['spam']:,} spam.")
    for key, sentence in _FACTS.items():
        if about[key]:
            write_line(sentence)
