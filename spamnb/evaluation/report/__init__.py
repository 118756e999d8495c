"""An evaluation as one self-contained HTML file. Only writing it imports matplotlib."""

import os
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec

from spamnb.errors import InputOutputError, UsageError
from spamnb.evaluation.evaluating import Evaluation
from spamnb.mailboxes import Source


def check_report(path: str) -> None:
    """Refuse what would fail, before the work is done."""
    if find_spec("matplotlib") is None:
        raise UsageError("--report needs matplotlib; add it with: pip install 'spamnb[report]'")
    is_a_page = os.path.isfile(path) and path.lower().endswith((".html", ".htm"))
    if path == "-" or not os.path.basename(path) or (os.path.exists(path) and not is_a_page):
        raise UsageError(f"--report needs a new file, or an .html file to replace, and '{path}' is neither")
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise InputOutputError(f"cannot write the report: {folder} is not a folder that you can write in")


def write_report(path: str, evaluation: Evaluation, sources: Sequence[Source]) -> None:
    """The page quotes private mail, so only its owner may read it. A failure leaves any old one whole."""
    from spamnb.evaluation.report.page import page_of

    page, target = page_of(evaluation, sources), os.path.realpath(path)
    try:
        with tempfile.TemporaryDirectory(dir=os.path.dirname(target)) as folder:
            descriptor, draft = tempfile.mkstemp(dir=folder)
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(page)
            os.replace(draft, target)
    except OSError as error:
        raise InputOutputError(f"cannot write the report {path}: {error.strerror}") from None
