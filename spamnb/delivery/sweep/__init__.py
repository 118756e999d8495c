"""Moves new spam from an inbox to Junk, and learns from the messages that the user moves."""
