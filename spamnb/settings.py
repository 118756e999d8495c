"""The choices that a model is created with, and keeps."""

HAM, SPAM, UNSURE = "ham", "spam", "unsure"
DEFAULT_COST = 99.0
