"""Measures a filter on labelled mail, with scores from models that had not learned the message."""
