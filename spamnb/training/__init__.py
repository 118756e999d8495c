"""Keeps a stored model in step with the labels of the mail."""
