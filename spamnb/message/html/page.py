"""The visible text and the links of an HTML part."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from spamnb.errors import DataError
from spamnb.message.html.hiding import Element, remove_hidden
from spamnb.message.html.nesting import check_nesting
from spamnb.message.html.sheet import Sheet
from spamnb.message.html.style import PLAIN, STYLING_ATTRIBUTES
from spamnb.message.html.tags import NEVER_SHOWN, PARTS_WORDS
from spamnb.message.limits import HTML_TAGS, Budget

_LONGEST_OUTLOOK_TEXT = 500_000
_TAGS_A_PARSE = 20  # starting the parser costs about as much as this many tags


class Page(NamedTuple):
    text: str
    links: list[str]
    traits: list[str]


def declared_charset(content: bytes) -> str:
    """The label in a <meta> tag, for a part whose header gives none."""
    if content.isascii() and b"\x1b" not in content:
        return ""
    found = re.search(rb"""<meta[^<>]{1,200}charset\s*=["'\s]*([\w.:-]{1,40})""", content[:4096].lower())
    return found[1].decode() if found and not found[1].startswith(b"utf-16") else ""


def render(source: str, budget: Budget) -> Page:
    tags = source.count("<")
    budget.spend(HTML_TAGS, tags + _TAGS_A_PARSE)
    check_nesting(source, tags, budget)
    try:
        tree = LexborHTMLParser(source)
    except SelectolaxError as error:
        raise DataError("the message has HTML that is past the limit of the parser's memory") from error
    root = tree.root
    assert root is not None  # the parser supplies one
    sheet = Sheet(tree.tags("style"), budget)
    elements: list[Element] = []
    links, unseen, blocks = [], [], []
    for node in root.traverse():
        tag = node.tag or ""
        attributes = node.attributes
        style = PLAIN
        if sheet.rules or not STYLING_ATTRIBUTES.isdisjoint(attributes):
            style = sheet.style_of(tag, attributes)
        if attributes and (link := attributes.get("href") or attributes.get("src")):
            links.append(link.strip())
        if tag in NEVER_SHOWN:
            unseen.append(node)
        elif (tag in PARTS_WORDS if style.is_block is None else style.is_block) and not style.removed:
            blocks.append(node)
        elements.append((node, tag, style))
    for node in blocks:
        node.insert_before("\n")
        if node.first_child is not None:
            node.insert_after("\n")
    hidden = remove_hidden(elements, sheet.styles(), unseen)
    text = root.text()
    if "<!--[if" in source:
        text += _outlook_text(source)
    traits = []
    if hidden:
        traits.append(
            "hidden=most" if hidden > len(text) - sum(map(text.count, " \n\t\xa0")) else "hidden=some"
        )
    return Page(
        text, [link for link in links if link[:8].lower().startswith(("http://", "https://"))], traits
    )


def _outlook_text(source: str) -> str:
    """Outlook shows what is in its conditional comments. Their layout is of no use here."""
    shown = re.findall(
        r"<!--\[if (?:gte? )?\(?(?:gte? )?mso[^\]<>]{0,80}\]>((?:[^<]++|<(?!!))*)<!\[endif", source
    )
    markup = " ".join(comment for comment in shown if "<style" not in comment and "<xml" not in comment)
    text = re.sub(r"<[^<>]*+>?", " ", markup).strip()
    if "&" in text:
        from html import unescape

        text = unescape(re.sub(r"&#\d{9,}", " ", text[:_LONGEST_OUTLOOK_TEXT]))
    return "\n" + text
