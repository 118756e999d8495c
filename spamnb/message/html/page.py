"""The visible text and the links of an HTML part."""

import re
from itertools import compress
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from spamnb.errors import DataError
from spamnb.message.html.hiding import hidden_text
from spamnb.message.html.nesting import check_nesting
from spamnb.message.html.sheet import Sheet
from spamnb.message.html.style import PLAIN, Style
from spamnb.message.html.tags import NEVER_SHOWN, PARTS_WORDS
from spamnb.message.limits import HTML_TAGS, Budget

_LONGEST_OUTLOOK_TEXT = 500_000
_LINK = re.compile(r"""://[^\s"'<>/]{1,100}""")
_LONGEST_TAG = 12
_LONGEST_TITLE = 200
_TAGS_A_PARSE = 20  # starting the parser costs about as much as this many tags


class Page(NamedTuple):
    text: str
    title: str
    links: list[str]
    tags: set[str]
    traits: list[str]


def declared_charset(content: bytes) -> str:
    """The label in a <meta> tag, for a part whose header gives none."""
    if content.isascii() and b"\x1b" not in content:
        return ""
    found = re.search(rb"""<meta[^<>]{1,200}charset\s*=["'\s]*([\w.:-]{1,40})""", content[:4096].lower())
    return found[1].decode() if found and not found[1].startswith(b"utf-16") else ""


def render(source: str, budget: Budget) -> Page:
    tree = _parsed(source, budget)
    root = tree.root
    assert root is not None  # the parser supplies one
    nodes = list(root.traverse())
    tags = [node.tag or "" for node in nodes]
    styled = _styled(tree, budget)
    blocks = list(compress(nodes, map(PARTS_WORDS.__contains__, tags)))
    if laid_out := {
        node.mem_id: (node, style.is_block) for node, style in styled if style.is_block is not None
    }:
        blocks = [node for node in blocks if node.mem_id not in laid_out]
        blocks += [node for node, is_block in laid_out.values() if is_block]
    unseen = list(compress(nodes, map(NEVER_SHOWN.__contains__, tags)))
    if removed := {node.mem_id for node, style in styled if style.removed} - {root.mem_id}:
        blocks = [node for node in blocks if node.mem_id not in removed]
        removed.update(node.mem_id for node in unseen)
        unseen = [node for node in nodes if node.mem_id in removed]
    links = _LINK.findall(source)
    title = nodes[tags.index("title")].text()[:_LONGEST_TITLE] if "title" in tags else ""
    hidden = hidden_text(styled)
    concealed = sum(_ink_of(node.text_content or "") for node, _ in hidden)
    for node, stand_in in hidden:
        node.replace_with(stand_in)
    for node in blocks:
        node.insert_before("\n")
        if node.first_child is not None:
            node.insert_after("\n")
    for node in reversed(unseen):
        node.decompose()
    text = root.text()
    if "<!--[if" in source:
        text += _outlook_text(source)
    traits = ["hidden=most" if concealed > _ink_of(text) else "hidden=some"] if concealed else []
    names = {tag for tag in set(tags) if tag.isalnum() and len(tag) <= _LONGEST_TAG}
    return Page(text, title, links, names, traits)


def _styled(tree: LexborHTMLParser, budget: Budget) -> list[tuple[LexborNode, Style]]:
    """The elements with a style that bears on what is seen, in document order."""
    sheet = Sheet(tree.tags("style"), budget)
    styles = [(node, sheet.style_of(node)) for node in tree.css(sheet.selector())]
    return [pair for pair in styles if pair[1] is not PLAIN]


def _parsed(source: str, budget: Budget) -> LexborHTMLParser:
    tags = source.count("<")
    budget.spend(HTML_TAGS, tags + _TAGS_A_PARSE)
    check_nesting(source, tags, budget)
    try:
        return LexborHTMLParser(source)
    except SelectolaxError as error:
        raise DataError("the message has HTML that is past the limit of the parser's memory") from error


def _ink_of(text: str) -> int:
    """How many characters would leave a mark. Newsletters pad their hidden previews with the others."""
    return len(text) - sum(map(text.count, " \n\r\t\xa0\xad\u034f\u2007\u200b\u200c\ufeff"))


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
