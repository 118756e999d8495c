"""Reads HTML into what a mail client shows, and what it might. Imported only for mail that has some."""

from spamnb.message.html.page import declared_charset, read_page

__all__ = ["declared_charset", "read_page"]
