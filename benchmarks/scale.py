"""Time and memory of training on very much generated mail, whose vocabulary keeps growing."""

import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import click
import numpy as np

from benchmarks.measuring import SPAMNB, cost_of, medians, peak_megabytes, run

SPAM_SHARE = 0.4
_WORDS, _NEW_WORDS, _COMMON = 100, 5, 50_000


def arrival(serial: int) -> int:
    return 1_600_000_000 + serial * 60


def message(
    serial: int, is_spam: bool, telling: float, random: np.random.Generator, length: int = _WORDS
) -> bytes:
    ranks = random.zipf(1.2, length) % _COMMON
    ranks += (random.random(length) < telling) * (977 if is_spam else 1979)
    words = [f"w{rank}" for rank in ranks.tolist()] + [f"n{serial}x{n}" for n in range(_NEW_WORDS)]
    sender = f"s{random.integers(5000)}@d{random.integers(300)}.example"
    arrived = np.datetime64(arrival(serial), "s")
    return (
        f"From {sender} Thu Jan  1 00:00:00 1970\nFrom: {sender}\nDate: {arrived}\n"
        f"Message-ID: <{serial}@example.org>\nSubject: {' '.join(words[:5])}\n\n{' '.join(words[5:])}\n\n"
    ).encode()


def generate(folder: Path, messages: int, telling: float) -> None:
    random = np.random.default_rng(1)
    folder.mkdir()
    with open(folder / "ham", "wb") as ham, open(folder / "spam", "wb") as spam:
        for serial in range(messages):
            is_spam = random.random() < SPAM_SHARE
            (spam if is_spam else ham).write(message(serial, is_spam, telling, random))


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=click.IntRange(min=100))
@click.option("--telling", default=0.1, help="The share of words drawn from a class's own vocabulary.")
def main(sizes: tuple[int, ...], telling: float) -> None:
    sizes = sizes or (2_000, 100_000, 1_000_000)
    random, serials = np.random.default_rng(2), count(max(sizes))
    with tempfile.TemporaryDirectory() as name:
        models, rows = [Path(name) / f"{size}.model" for size in sizes], []
        for size, model in zip(sizes, models, strict=True):
            generate(mail := Path(name) / str(size), size, telling)
            with peak_megabytes(0.25) as peak:
                seconds = cost_of(partial(run, SPAMNB, "train", "--model", model, mail)).wall
            rows.append(
                f"| {size:,} | {seconds / size * 1e6:.0f} | {peak[0]:.0f} | {model.stat().st_size / 1e6:.0f}"
            )

        def one(model: Path, *command: str) -> None:
            run(SPAMNB, *command, "-", "--model", model, stdin=message(next(serials), False, telling, random))

        cold = medians(*(partial(one, model, "classify") for model in models), rounds=15)
        corrected = medians(*(partial(one, model, "train", "--spam") for model in models), rounds=15)
    print("| messages | µs a message | peak MB | model MB | cold classify, ms | correction, ms |")
    print("|---" * 6 + "|")
    for row, classify, correction in zip(rows, cold, corrected, strict=True):
        print(f"{row} | {classify * 1000:.0f} | {correction * 1000:.0f} |")


if __name__ == "__main__":
    main()
