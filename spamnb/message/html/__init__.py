"""Reads HTML as a mail client shows it. Imported only for mail that has some."""

from spamnb.message.html.page import declared_charset, render

__all__ = ["declared_charset", "render"]
