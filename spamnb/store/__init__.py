"""The model file: one SQLite database of data only. docs/model-file.md describes it."""
