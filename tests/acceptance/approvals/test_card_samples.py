"""What the cards of the rules say, as the samples draw them."""

import pytest

from bots.views.samples import samples
from bots.web.local_views import described, words_of

SAMPLES = samples("slack")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("approval for a while", "The whole quorum must choose it.\n✓ Approve for 1 hour: Rhea"),
        ("approval for a while, given", "Omar Haddad until 2026-03-02 13:00 UTC: further"),
        ("approval that could not be judged", "⚠ The condition params.amount < 50 could not be"),
        ("approval with a personal account", "Acts as Sam Ortiz, with their own wiki account"),
        ("approval through the gateway", "laptop-agent (Sam’s token) · needs @Lin Wei (not Sam)"),
        ("approval through the gateway", "Through the gateway · "),
        ("sign-in", "@Sam Ortiz needs to sign in to wiki"),
        ("sign-in, done", "Sam Ortiz signed in."),
        ("run card, waiting for a sign-in", "Waiting for Sam Ortiz to sign in to wiki"),
    ],
)
def test_a_card_says_what_its_reader_must_know(name, said):
    assert said in words_of(described(SAMPLES[name]))
