import os
import time
from contextlib import closing

import click

from spamnb.cli.options import json_option, model_option
from spamnb.cli.tables import write_json, write_table
from spamnb.store.database import Database
from spamnb.store.files import model_path as find_model
from spamnb.store.ledger import Ledger
from spamnb.store.schema import FORMAT_VERSION
from spamnb.store.summary import read_summary

_MOST_SOURCES_SHOWN = 10


@click.command("info")
@model_option
@json_option
def command(model_path: str | None, as_json: bool) -> None:
    """Show what the model holds."""
    path = find_model(model_path)
    with closing(Database(path)) as database:
        ledger = Ledger(database)
        summary, sources, arrivals = database.read(
            lambda: (
                read_summary(database),
                ledger.sources(),
                ledger.arrival_range(read_summary(database).classes),
            )
        )
    messages = dict(zip(summary.classes, summary.messages, strict=True))
    days = [time.strftime("%Y-%m-%d", time.gmtime(moment)) for moment in arrivals or ()]
    if as_json:
        write_json(
            {
                "model": path,
                "format": FORMAT_VERSION,
                "messages": messages,
                "vocabulary": sum(summary.vocabulary),
                "words": summary.vocabulary[0],
                **summary.settings._asdict(),
                "losses": summary.losses,
                "arrived": days,
                "sources": [{"location": at, "label": label, "kind": kind} for at, label, kind in sources],
            }
        )
        return
    rows = [
        ("model", f"{path} ({os.path.getsize(path) / 1e6:.1f} MB)"),
        ("settings", str(summary.settings)),
        ("messages", ", ".join(f"{count:,} {name}" for name, count in messages.items())),
        ("arrived", " to ".join(days) or "-"),
        ("vocabulary", f"{sum(summary.vocabulary):,} tokens, of which {summary.vocabulary[0]:,} are words"),
    ]
    for true, row in (summary.losses or {}).items():
        rows.append(("losses", f"{true}: " + ", ".join(f"{loss:g} as {name}" for name, loss in row.items())))
    rows += [
        ("left out" if kind == "forgotten" else "trained from", f"{at} ({label})" if label else at)
        for at, label, kind in sources[:_MOST_SOURCES_SHOWN]
    ]
    if len(sources) > _MOST_SOURCES_SHOWN:
        rows.append(("", f"and {len(sources) - _MOST_SOURCES_SHOWN:,} more"))
    write_table(rows, "<<")
