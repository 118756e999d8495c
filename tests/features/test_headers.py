import random

import pytest

from spamnb.bayes.signs import Sign, signs_in
from spamnb.features.tokenizer import bags_of, texts_of
from spamnb.message import parse, parse_all
from spamnb.settings import Settings


def tokens_of(raw):
    [views] = texts_of([parse(raw)], Settings(), every_view=False)
    return set(bags_of(views, counted=False, with_text=True)[1].values())


@pytest.mark.parametrize(("lines", "read"), [(1, "a"), (6, "abcdef"), (9, "abfghi")])
def test_only_the_top_and_bottom_received_lines_give_tokens(lines, read):
    header = b"".join(b"Received: %c id 77; 3 Mar 2026\n" % host for host in b"abcdefghi"[:lines])
    found = {token for token in tokens_of(header + b"\nHello") if token.startswith("received:")}
    assert found == {f"received:{host}" for host in read}


def test_every_signature_names_its_domain():
    found = tokens_of(b"DKIM-Signature: d=one\nTo: a@b.example\nDKIM-Signature: bad=no; d=two\n\nHello")
    assert found >= {"dkim-signature:one", "dkim-signature:two"} and "dkim-signature:no" not in found


@pytest.mark.parametrize(("before", "after", "is_found"), [(0, 500, True), (500, 0, True), (500, 500, False)])
def test_the_brand_is_sought_at_both_ends_of_a_text(before, after, is_found):
    raw = b"From: news@oakelm.example\n\n" + b"word " * before + b"Oak & Elm " + b"word " * after
    assert (Sign.NAMES_DOMAIN.token in tokens_of(raw)) == is_found


def test_each_bag_gives_back_the_signs_of_its_own_view():
    chance = random.Random(1)
    fields = [
        b"From: Oak <no-reply@oak.example>\n",
        b"References: <1@b>\n",
        b"Feedback-ID: 1\n",
        b"Reply-To: b@c.org\n",
    ]
    bodies = [b"", b"a note", b"the oak shop " * 200, b"http://oak.example/ " * 6]
    raws = [
        b"".join(chance.sample(fields, chance.randrange(5))) + b"To: me\n\n" + chance.choice(bodies)
        for _ in range(60)
    ]
    views = [view for some in texts_of(parse_all(raws), Settings(), every_view=True) for view in some]
    found = signs_in(bags_of(views, counted=False)[0])
    assert [set(row.nonzero()[0]) for row in found] == [set(view.signs) for view in views]
    assert found.any(axis=0).sum() >= 8
