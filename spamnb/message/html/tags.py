"""How a mail client lays out each kind of element, unless a style says otherwise."""


def tag_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


BLOCKS = tag_set(
    "address article aside blockquote center dd details dir div dl dt fieldset figcaption figure footer "
    "form h1 h2 h3 h4 h5 h6 header legend li listing main marquee menu nav ol p pre section summary ul xmp"
)
PARTS_WORDS = BLOCKS | tag_set("br hr td th table caption option button textarea")
TABLE_PARTS = tag_set("table thead tbody tfoot tr td th")
NEVER_SHOWN = tag_set("title script style template iframe noembed noframes datalist")
