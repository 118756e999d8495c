import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.features.normalise import normalise
from tests.message.reading import words_in


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CAFÉ Straße СКИДКА İyi", "café strasse скидка iyi"),
        ("cafe\u0301 CAFE\u0301", "café café"),
        ("ⓦⓐⓛ ｎｕｔ ᴄʟᴀɪᴍ 🅽🅾🆆 ﬁne", "wal nut claim now fine"),
        ("w\u0336a\u0336l\u0336 n\u0301\u0316u\u0300\u0317t\u0e49", "wal nut"),
        ("wal\u200d\ufe0f\U000e0041nut\u3164s", "walnuts"),
        ("win💰now 5€ Brand™", "win 💰 now 5 € brand tm"),
        ("a\xa0b—c…d«e»f·g", "a b c d e f g"),
        ("हिन्दी भाषा। مَرْحَبًا", "हिन्दी भाषा مَرْحَبًا"),
        ("免费发票，好abc", "免费 费发 发票 好 abc"),
        ("ﾃﾞｰﾀ", "デー ータ"),
        ("ฟรี", "ฟร รี"),
        (unicodedata.normalize("NFD", "무료 광고"), "무료 광고"),
    ],
)
def test_words_are_found_in_every_script_and_disguise(text, expected):
    assert words_in(text) == expected.split()


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_is_left_exactly_as_it_is(text):
    assert normalise(text) == text.encode()
    assert normalise(f"é {text}") == f"é {text}".encode()


def test_all_that_is_left_beyond_ascii_belongs_to_a_word_or_is_a_lone_symbol():
    characters = map(chr, [*range(0x80, 0x3400), *range(0xA000, 0xAC00), *range(0xF900, 0x20000)])
    for word in words_in(" ".join(f"я{char}я" for char in characters) + "\ud800"):
        assert word == unicodedata.normalize("NFKC", word.casefold())
        kinds = {unicodedata.category(char)[0] for char in word}
        assert kinds <= set("LMN") or (kinds == {"S"} and len(word) == 1), ascii(word)
