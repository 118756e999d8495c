"""Good mail that has something of spam about it is delivered, and spam behind good text is not."""

import itertools

import pytest

from tests.method.trained_maildir import JUNK, LATER_HAM, LATER_SPAM, NOTES, OLD_SPAM, PAST_HAM, PAST_SPAM
from tests.samples import variations
from tests.samples.variations import as_bytes, bounce, near_copies, sent_by_user, text_of, with_header_of
from tests.support import spamnb

ORDINARY_PARTS = {
    "stub": variations.with_stub,
    "signature": lambda raw: variations.with_file(raw, variations.SIGNATURE, "vcard", "contact.vcf"),
    "invoice": lambda raw: variations.with_file(raw, variations.INVOICE, "html", "invoice.html"),
}


def unmet(case, reason):
    return pytest.param(case, marks=pytest.mark.xfail(reason=reason, raises=AssertionError))


@pytest.fixture(scope="module")
def without_shop_mail(mailbox):
    return mailbox(ham=NOTES[:80]).train()


@pytest.fixture(scope="module")
def with_backscatter(mailbox):
    box, forms = mailbox(), itertools.cycle(variations.BOUNCE_FORMS)
    for number, spam in enumerate(PAST_SPAM[::4]):
        forged = sent_by_user(spam, f"nobody@host{number}.example")
        box.add([bounce(forged, next(forms), f"mx.host{number}.example")], JUNK)
    return box.train()


@pytest.mark.parametrize("part", ORDINARY_PARTS)
def test_an_ordinary_part_junks_no_good_mail(usual, part):
    assert usual.junked(list(map(ORDINARY_PARTS[part], LATER_HAM))) == usual.junked(LATER_HAM) == set()


@pytest.mark.parametrize(
    "part", ["stub", "signature", unmet("invoice", "the attached page decides by itself")]
)
def test_an_ordinary_part_junks_at_most_one_more_message_of_an_unknown_kind(without_shop_mail, part):
    junked = without_shop_mail.junked(list(map(ORDINARY_PARTS[part], LATER_HAM)))
    assert len(junked - without_shop_mail.junked(LATER_HAM)) <= 1


@pytest.mark.parametrize("form", ["attached", "inline", "quoted"])
def test_a_colleagues_note_with_a_forwarded_spam_is_delivered(usual, form):
    pairs = zip(itertools.cycle(NOTES[80:]), PAST_SPAM[::3] + LATER_SPAM[::2])
    assert not usual.junked([variations.forwarding(note, spam, form) for note, spam in pairs])


@pytest.mark.parametrize("form", variations.BOUNCE_FORMS)
@pytest.mark.parametrize("box", ["usual", "with_backscatter"])
def test_a_bounce_of_the_users_own_mail_is_delivered(request, box, form):
    own = [sent_by_user(note, "colleague@partner.example") for note in NOTES[80:]]
    bounces = [bounce(raw, form, host) for raw in own for host in ("mx.example.org", "mx.partner.example")]
    assert not request.getfixturevalue(box).junked(bounces)


@pytest.mark.parametrize("form", variations.BOUNCE_FORMS)
def test_most_bounces_of_forged_spam_are_junked(with_backscatter, form):
    forged = [sent_by_user(spam, "nobody@other.example") for spam in OLD_SPAM[1::4]]
    assert (
        len(with_backscatter.junked([bounce(raw, form, "mx.other.example") for raw in forged]))
        > len(forged) / 2
    )


def test_a_spam_that_poses_as_a_bounce_of_good_mail_scores_no_lower_for_it(usual):
    def posing(spam, sender):
        message = with_header_of(spam, text_of(spam))
        message.replace_header("From", sender)
        message.add_attachment(variations.parsed(NOTES[0]))
        return as_bytes(message)

    as_bounce, as_forward = (
        usual.scores([posing(spam, f"{name}@spam.example") for spam in OLD_SPAM])
        for name in ("postmaster", "xq")
    )
    assert min(one - other for one, other in zip(as_bounce, as_forward, strict=True)) > -0.5
    assert max(as_forward) > 5


@pytest.mark.parametrize("spam", [5, 25, 45])
@pytest.mark.parametrize("place", ["alternative", "attachment"])
def test_a_correction_reaches_the_view_that_junked_a_message(mailbox, place, spam):
    def good_text_with_spam(copy):
        offer = "\n".join(map(text_of, OLD_SPAM[spam : spam + 3]))
        if place == "attachment":
            return variations.with_file(copy, f"<p>{offer}</p>", "html", "offer.html")
        message = with_header_of(copy, offer)
        message.add_alternative(f"<p>{text_of(copy)}</p>", "html")
        return as_bytes(message)

    stranger = as_bytes(with_header_of(OLD_SPAM[spam + 1], "\n".join(map(text_of, NOTES[80:84]))))
    first, second = mail = list(map(good_text_with_spam, near_copies(stranger, 2)))
    box = mailbox().train()
    assert [(it.verdict, it.view > 0) for it in box.verdicts(mail)] == [("spam", True)] * 2
    spamnb("train", "--model", box.model, "--ham", "-", stdin=first)
    assert not box.junked([first, second])
    assert not box.train().junked([first, second])


@pytest.mark.parametrize("spams", [unmet(1, "the end of the text is mostly padding"), 4])
def test_most_spam_is_still_caught_behind_good_text(usual, spams):
    def behind(padding, at):
        text = "\n".join(map(text_of, OLD_SPAM[at : at + spams]))
        return as_bytes(with_header_of(OLD_SPAM[at], f"{padding}\n\n{text}"))

    caught = usual.junked([behind("", at) for at in range(50)])
    padded = [behind("\n".join(map(text_of, PAST_HAM[at : at + 15]))[:2500], at) for at in caught]
    assert len(usual.junked(padded)) >= 0.6 * len(caught) > 0


@pytest.mark.parametrize("form", ["{spam}\n\n{good}", "{good}\n\n{spam}"])
def test_an_end_that_decides_is_explained_and_a_correction_reaches_it(mailbox, form):
    box, good = mailbox().train(), "\n".join(map(text_of, NOTES[:20]))[:4000]
    texts = {at: "\n".join(map(text_of, OLD_SPAM[at : at + 4])) for at in range(0, 48, 4)}
    mail = [as_bytes(with_header_of(OLD_SPAM[at], form.format(spam=texts[at], good=good))) for at in texts]
    verdicts = zip(mail, box.verdicts(mail, explain=True), strict=True)
    raw, verdict = next((raw, it) for raw, it in verdicts if it.view and it.verdict == "spam")
    assert verdict.baseline + sum(it.weight for it in verdict.evidence) == pytest.approx(verdict.score)
    copy = near_copies(raw, 1)[0]
    assert box.junked([copy])
    spamnb("train", "--model", box.model, "--ham", "-", stdin=raw)
    assert not box.junked([raw, copy])
