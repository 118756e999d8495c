"""Turns messages into bags of words."""

# Raise this whenever a message would get other keys than before. Stored models then need a migration.
FEATURE_VERSION = 1
