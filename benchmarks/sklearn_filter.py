"""A plain scikit-learn filter. Arguments: MODEL HAM SPAM to learn, MODEL MAIL to judge."""

import email
import sys
from pathlib import Path

import joblib
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import MultinomialNB


def text_of(path: Path) -> str:
    message = email.message_from_bytes(path.read_bytes())
    parts = (part for part in message.walk() if part.get_content_maintype() == "text")
    return " ".join(
        [str(message["subject"]), *(part.get_payload(decode=True).decode("latin-1") for part in parts)]
    )


def main(model_path: Path, *folders: Path) -> None:
    # The file is this benchmark's own, so it is safe to unpickle.
    model = joblib.load(model_path) if model_path.exists() else MultinomialNB(alpha=0.01)
    found = [(path, label) for label, folder in enumerate(folders) for path in (folder / "cur").iterdir()]
    counts = HashingVectorizer(alternate_sign=False, norm=None).transform(text_of(path) for path, _ in found)
    if len(folders) == 2:
        joblib.dump(model.partial_fit(counts, [label for _, label in found], classes=[0, 1]), model_path)
        return
    for (path, _), (ham, spam) in zip(found, model.predict_joint_log_proba(counts), strict=True):
        print(path, spam - ham)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
