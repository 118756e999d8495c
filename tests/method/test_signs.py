"""Each sign of a real sender is found and named, and an explanation adds up to its score."""

import re

import pytest

from spamnb.bayes.signs import Sign
from tests.method.trained_maildir import LATER_HAM, LATER_SPAM, NOTES, OLD_SPAM
from tests.samples.variations import INVOICE, text_of, with_file
from tests.support import spamnb

SIGNED = "Authentication-Results: mx.example.org; dkim=pass header.d={}\n"
# What gives a message each sign, and no other: a From field, further fields, and text.
CAUSES = {
    None: {},
    Sign.NAMED_AFTER_DOMAIN: {"sender": "Oake Garden <a@oakelm.example>"},
    Sign.NAMED_AFTER_ADDRESS: {"sender": "Front Desk <desk@oakelm.example>"},
    Sign.NAMES_DOMAIN: {"text": "Yours, Oak & Elm"},
    Sign.LINKS_TO_DOMAIN: {"text": "https://www.oakelm.example/shop"},
    Sign.MANY_LINKS: {"text": " ".join(f"https://other.example/{page}" for page in range(6))},
    Sign.SIGNED_BY_DOMAIN: {"fields": SIGNED.format("mail.oakelm.example")},
    Sign.SIGNED_TWICE: {"fields": SIGNED.format("one.example; dkim=pass header.d=two.example")},
    Sign.FEEDBACK_ID: {"fields": "Feedback-ID: 1:2:service\n"},
    Sign.REPLY: {"fields": "In-Reply-To: <1@example.org>\n"},
    Sign.NO_REPLY: {"sender": "do-not-reply@oakelm.example"},
    Sign.REPLY_ELSEWHERE: {"fields": "Reply-To: b@other.example\n"},
}
# What a sender could try, to get a sign that they have not earned.
IMITATIONS = {
    "a link that ends alike": {"text": "https://not-oakelm.example/"},
    "a link that starts alike": {"text": "https://oakelm.example.other.example/"},
    "a link with the domain as its user": {"text": "https://oakelm.example@other.example/"},
    "another domain's signature": {"fields": SIGNED.format("other.example")},
    "a failed signature": {"fields": SIGNED.format("oakelm.example").replace("pass", "fail")},
    "a free-mail provider's name": {"sender": "Gmail <a@gmail.com>", "fields": SIGNED.format("gmail.com")},
    "no-reply at a free-mail provider": {"sender": "noreply123@gmail.com"},
    "a look-alike domain": {"sender": "Oakelm <a@oakelm-billing.example>"},
    "an address as a name": {"sender": '"a@oakelm.example" <a@oakelm.example>'},
}


def message(sender="a@oakelm.example", fields="", text=""):
    """Gives a message that reads like spam, but repeats none."""
    offer = "FREE money!!! Claim your guaranteed cash prize now, winner. Act today, limited offer, no risk."
    return f"{fields}From: {sender}\nSubject: Claim your prize\n\n{offer}\n{text}\n".encode()


def signs_in(raw, model):
    return re.findall(r"sign:[\w-]+", spamnb("tokens", "--model", model, "-", stdin=raw).stdout.decode())


def test_every_sign_has_a_case():
    assert set(Sign) - CAUSES.keys() == {Sign.NAME_BORNE_OUT}  # it comes only with others


@pytest.mark.parametrize("proof", [Sign.SIGNED_BY_DOMAIN, Sign.LINKS_TO_DOMAIN])
def test_a_signature_or_a_link_bears_out_a_name(usual, proof):
    raw = message(**CAUSES[Sign.NAMED_AFTER_DOMAIN], **CAUSES[proof])
    expected = {Sign.NAMED_AFTER_DOMAIN, proof, Sign.NAME_BORNE_OUT}
    assert set(signs_in(raw, usual.model)) == {sign.token for sign in expected}


@pytest.mark.parametrize(
    ("name", "domain"), [("Café Lilás", "cafelilas"), ("Wisła", "wislanet"), ("Берёзка", "berezka")]
)
def test_a_brand_is_found_in_letters_that_its_domain_lacks(usual, name, domain):
    raw = message(f"{name} <a@{domain}.example>", "Content-Type: text/plain; charset=utf-8\n", name)
    assert set(signs_in(raw, usual.model)) == {Sign.NAMED_AFTER_DOMAIN.token, Sign.NAMES_DOMAIN.token}


@pytest.mark.parametrize(("name", "domain"), [("Café Lilás", "cafelilasnet"), ("Берёзка", "berezkanet")])
@pytest.mark.parametrize("is_in_text", [True, False])
def test_a_foreign_name_that_is_only_part_of_its_domain_must_be_in_the_text(usual, name, domain, is_in_text):
    fields = "Content-Type: text/plain; charset=utf-8\n"
    raw = message(f"{name} <a@{domain}.example>", fields, name * is_in_text)
    assert (Sign.NAMES_DOMAIN.token in signs_in(raw, usual.model)) == is_in_text


@pytest.mark.parametrize(
    ("sender", "spelled_out"),
    [
        ("Oak & Elm Support <a@oakelm.example>", True),
        ("Oak & Elm <a@mail.oak-elm.example>", True),
        ("Bücherhain <a@buecherhain.example>", True),
        ("Collège des Aulnes <a@college-aulnes.example>", False),
        ("Oak Valley Walkers <a@ovw.example>", False),
        ("Oakelm <a@oakelm-versand.de>", False),
    ],
)
def test_a_name_matches_the_domains_that_firms_give_themselves(usual, sender, spelled_out):
    expected = [Sign.NAMED_AFTER_DOMAIN.token] + [Sign.NAMES_DOMAIN.token] * spelled_out
    assert sorted(signs_in(message(sender), usual.model)) == expected


@pytest.mark.parametrize("sign", CAUSES)
def test_a_sign_is_found_by_itself(usual, sign):
    raw = message(**CAUSES[sign])
    for saved in (raw, raw.replace(b"\n", b"\r\n")):
        assert signs_in(saved, usual.model) == ([] if sign is None else [sign.token])


@pytest.mark.parametrize("name", IMITATIONS)
def test_an_imitation_earns_no_sign(usual, name):
    assert signs_in(message(**IMITATIONS[name]), usual.model) == []


def test_one_link_six_times_is_not_many_links(usual):
    assert signs_in(message(text="https://other.example/a " * 6), usual.model) == []


@pytest.fixture(scope="module")
def spam_without_signs(mailbox):
    return mailbox(NOTES, OLD_SPAM[20:]).train()


@pytest.mark.parametrize("sign", [sign for sign in CAUSES if sign is not None])
def test_an_explanation_names_a_sign_with_its_part_in_the_score(spam_without_signs, sign):
    raw = message(**CAUSES[sign])
    shown = spamnb(
        "classify", "--model", spam_without_signs.model, "--explain", "-", stdin=raw
    ).stdout.decode()
    direction = r"\+" if sign is Sign.REPLY_ELSEWHERE else "-"
    assert re.search(rf"{direction}\d+\.\d+ +{re.escape(sign.description)}", shown), shown


def test_an_explanation_adds_up_to_the_score(usual, spam_without_signs):
    mail = LATER_HAM + LATER_SPAM + OLD_SPAM
    mail += [with_file(raw, INVOICE, "html", "invoice.html") for raw in mail[::3]]
    mail += [message(text="\n".join(map(text_of, NOTES[:12] + OLD_SPAM[at : at + 4]))) for at in range(10)]
    for box in (usual, spam_without_signs):
        for verdict, score in zip(box.verdicts(mail, explain=True), box.scores(mail), strict=True):
            assert verdict.score == pytest.approx(score)
            for parts in (verdict.evidence, verdict.pools):
                assert verdict.baseline + sum(part.weight for part in parts) == pytest.approx(score, abs=1e-6)
