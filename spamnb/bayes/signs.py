"""Signs of a real sender: relations between a message's fields, which single words cannot show.

They are the model's prior. They hold in most mailboxes, so they protect good mail of a kind that this one has
never had. features/signs.py finds them, and puts them into a message's bag as tokens with fixed keys.
"""

from enum import IntEnum

import numpy as np

from spamnb.bayes.arrays import Bools, Floats, Ints, span_positions
from spamnb.bayes.bags import HASH_BITS, Bags, Group

# The prior shares count for as much as this many of the user's own spams.
PRIOR_SPAMS = 30
# A sign keeps this share of its weight, however well the spam imitates it.
MIN_SIGN_SHARE = 0.08


class Sign(IntEnum):
    """The signs. Models store these numbers as the keys of tokens."""

    NAMED_AFTER_DOMAIN = 0
    NAMED_AFTER_ADDRESS = 1
    NAMES_DOMAIN = 2
    LINKS_TO_DOMAIN = 3
    MANY_LINKS = 4
    SIGNED_BY_DOMAIN = 5
    SIGNED_TWICE = 6
    FEEDBACK_ID = 7
    REPLY = 8
    NO_REPLY = 9
    REPLY_ELSEWHERE = 10  # the only one that speaks against a sender
    NAME_BORNE_OUT = 11

    @property
    def token(self) -> str:
        """The token as `spamnb tokens` shows it."""
        return "sign:" + self.name.lower().replace("_", "-")

    @property
    def description(self) -> str:
        """The sign in plain words."""
        return _SIGNS[self][0]


# Each sign's share of the wanted mail that could show it, such as a shop's or a person's, and of spam.
_SIGNS = {
    Sign.NAMED_AFTER_DOMAIN: ("the sender's name matches its domain", 0.8, 0.08),
    Sign.NAMED_AFTER_ADDRESS: ("the sender's name matches their address", 0.6, 0.1),
    Sign.NAMES_DOMAIN: ("its sender's name or its text spells out the domain", 0.7, 0.1),
    Sign.LINKS_TO_DOMAIN: ("links lead to the sender's domain", 0.7, 0.15),
    Sign.MANY_LINKS: ("it has many different links, as newsletters do", 0.45, 0.15),
    Sign.SIGNED_BY_DOMAIN: ("it is signed by the sender's domain", 0.8, 0.45),
    Sign.SIGNED_TWICE: ("a second domain has signed it too", 0.3, 0.05),
    Sign.FEEDBACK_ID: ("the sender asks to hear of complaints (Feedback-ID)", 0.5, 0.1),
    Sign.REPLY: ("it answers an earlier message", 0.3, 0.03),
    Sign.NO_REPLY: ("it comes from a no-reply address, as notices do", 0.25, 0.05),
    Sign.REPLY_ELSEWHERE: ("answers go to another domain", 0.08, 0.25),
    Sign.NAME_BORNE_OUT: ("a signature or a link bears out the sender's name", 0.7, 0.05),
}
_IN_WANTED, _IN_SPAM = np.array([_SIGNS[sign][1:] for sign in Sign]).T
FIRST_SIGN_KEY = Group.HEADER << HASH_BITS


def signs_in(bags: Bags) -> Bools:
    """Marks the signs in each of some bags of keys, as (messages, signs)."""
    # Signs have the lowest keys of the header's group, so only its first tokens can be any.
    sizes = np.minimum(bags.sizes[:, Group.HEADER], len(Sign))
    signs = bags.tokens.take(span_positions(bags.bounds[Group.HEADER :: len(Group)], sizes)) - FIRST_SIGN_KEY
    is_sign = (signs >= 0) & (signs < len(Sign))
    found = np.zeros((len(bags), len(Sign)), np.bool_)
    found[np.arange(len(bags)).repeat(sizes)[is_sign], signs[is_sign]] = True
    return found


def sign_weights(in_known_spam: Ints, known_spams: int) -> Floats:
    """Gives each sign's log-likelihood ratio of wanted mail to spam.

    A sign is worth less, down to very little, as the user's own spam comes closer to wanted mail in it.
    """
    in_spam = (in_known_spam + PRIOR_SPAMS * _IN_SPAM) / (known_spams + PRIOR_SPAMS)
    learned = np.log(_IN_WANTED / np.clip(in_spam, *np.sort([_IN_SPAM, _IN_WANTED], axis=0)))
    weights: Floats = learned + MIN_SIGN_SHARE * (np.log(_IN_WANTED / _IN_SPAM) - learned)
    return weights
