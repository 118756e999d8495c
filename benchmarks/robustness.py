"""How spamnb and bogofilter stand up to spam padded with good words, and to wrong training labels."""

import email
import html
import random
import re
from collections.abc import Callable
from email.encoders import encode_base64
from pathlib import Path

import click

from benchmarks.filters import Bogofilter, Spamnb
from benchmarks.replaying import Letter, read_corpus, replay
from spamnb.message import parse

PADDING_WORDS = 300
WRONG_LABELS = 0.03
EARLY = 500


def padder(good_words: list[str], *, hidden: bool) -> Callable[[bytes], bytes]:
    draw = random.Random(1)

    def pad(data: bytes) -> bytes:
        message = email.message_from_bytes(data)
        for part in [part for part in message.walk() if part.get_content_maintype() == "text"][-1:]:
            text = part.get_payload(decode=True).decode("latin-1")
            words = " ".join(draw.choices(good_words, k=PADDING_WORDS))
            if hidden and part.get_content_subtype() != "html":
                text = f"<pre>{html.escape(text)}</pre>"
                part.set_type("text/html")
            text += f'\n<div style="display:none">{words}</div>\n' if hidden else f"\n{words}\n"
            part.set_payload(text.encode("latin-1"))
            if (part["content-transfer-encoding"] or "").strip().lower() in ("base64", "quoted-printable"):
                del part["content-transfer-encoding"]
                encode_base64(part)
        return message.as_bytes(policy=message.policy.clone(max_line_length=None))

    return pad


def report(name: str, letters: list[Letter]) -> None:
    good_text = " ".join(parse(letter.data).text for letter in letters if not letter.is_spam)
    good_words = re.findall(r"[A-Za-z]{3,}", good_text)
    draw = random.Random(1)
    noisy = [letter.is_spam != (draw.random() < WRONG_LABELS) for letter in letters]
    for kind in (Spamnb, Bogofilter):
        disguises = {way: padder(good_words, hidden=way == "hidden") for way in ("visible", "hidden")}
        outcomes = replay(kind, letters, disguises=disguises)
        plain = outcomes[""]
        caught = [outcome.count(spam=True, junked=True) for outcome in outcomes.values()]
        shares = [
            f"{right} of {right + plain.count(spam=False, junked=True, first=first)}"
            for first in (None, EARLY)
            for right in [plain.count(spam=True, junked=True, first=first)]
        ]
        errors = plain.ranking_error, replay(kind, letters, noisy)[""].ranking_error
        cells = name, kind.name, *caught, *map("{:.3f}".format, errors), *shares
        print("|", " | ".join(map(str, cells)), "|", flush=True)


@click.command(help=__doc__)
@click.argument("corpora", nargs=-1, required=True, type=click.Path(exists=True))
def main(corpora: tuple[str, ...]) -> None:
    print("| corpus | filter | caught | padded | padding hidden | 1-AUC, % | with wrong labels ", end="")
    print(f"| junked that is spam | in the first {EARLY} |\n" + "|---" * 9 + "|")
    for corpus in corpora:
        report(Path(corpus).name, read_corpus(corpus))


if __name__ == "__main__":
    main()
