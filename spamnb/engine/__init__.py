"""Moves mail from mailboxes, through worker processes, into the model and past it."""
