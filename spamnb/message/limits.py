"""How much work one message may ask for. Every limit is on the whole message, not on a part."""

from typing import NamedTuple

from spamnb.errors import DataError

MB = 1 << 20


class Limit(NamedTuple):
    most: int
    unit: str

    def check(self, amount: int) -> None:
        if amount > self.most:
            raise DataError(f"the message is past the limit of {self.most:,} {self.unit}")


SIZE = Limit(150_000_000, "bytes")
HEADER_BYTES = Limit(MB, "bytes of headers")
PARTS = Limit(5_000, "MIME parts")
PART_DEPTH = Limit(50, "levels of nested parts")
NESTED_BYTES = Limit(400 * MB, "bytes in parts, counted once for each level of nesting")
DAMAGED_LINES = Limit(300_000, "lines of text in damaged base64 or uuencode")
UNDECODABLE_BYTES = Limit(MB, "bytes of text that are not in its charset")
HTML_BYTES = Limit(16 * MB, "bytes of HTML")
HTML_TAGS = Limit(100_000, "HTML tags")
HTML_NESTING = Limit(50_000_000, "steps through nested HTML tags")
CSS_STEPS = Limit(300_000, "steps through CSS rules")


class Budget(dict[Limit, int]):
    """What one message has used of each limit."""

    def can_spend(self, limit: Limit, amount: int) -> bool:
        return self.get(limit, 0) + amount <= limit.most

    def spend(self, limit: Limit, amount: int) -> None:
        self[limit] = total = self.get(limit, 0) + amount
        limit.check(total)
