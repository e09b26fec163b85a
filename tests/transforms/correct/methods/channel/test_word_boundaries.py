"""Tests of the guard against false splits, joins and deletions."""

import pytest

from transforms.correct.changes.corrector import correct_texts
from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.channel.corrector import ChannelCorrector
from transforms.correct.methods.channel.guard import ChangeGuard
from transforms.correct.methods.channel.train import fit_model_to_corpus, learn_pair_statistics


def is_change_allowed(model, marked_text, replacement):
    """Return whether `replacement` is allowed for the span delimited by `|` in `marked_text`."""
    before, span, after = marked_text.split("|")
    guard = ChangeGuard(before + span + after, model.language)
    return guard.narrow_change(len(before), len(before + span), replacement) is not None


@pytest.mark.parametrize(
    ("marked_text", "replacement"),
    [
        ("|Velvetina| came home.", "Velvet in a"),
        ("a paper by |Goodall| and others", "Good all"),
        ("|Theodora| left. We saw Theodora go.", "The odor a"),
        ("the |backprop| rule, as backprop is", "back prop"),
        ("image; |theradius| of the ring", "radius"),
        ("image; |thetirne| of the ring", "time"),
        ("most |oftheradius| is", "of radius"),
        ("the |radiusof| the ring", "radius"),
        ("with |aradius| of", "radius"),
        ("g h |ij k l| m", "ijkl"),
        ("k l m |n o| p q", "no"),
        ("name\t|in\tto|\tout", "into"),
        ("type    |for    mat|", "format"),
        ("the |r.m.s|. width", "rms"),
        ("[a-3|2P]dCTP| and", "EPIDOTE"),
    ],
)
def test_guard_rejects_false_correction(model, marked_text, replacement):
    assert not is_change_allowed(model, marked_text, replacement)


@pytest.mark.parametrize(
    ("marked_text", "replacement"),
    [
        ("|Inthe| end it fell.", "In the"),
        ("as |Ihave| found", "I have"),
        ("most |ofthe| stars ofthe field", "of the"),
        ("image; |theradius| of the ring", "the radius"),
        ("the |governinent| fell", "government"),
        ("a n d |t h e| o t h e r", "the"),
        ("there is |n o| star", "no"),
        ("the |Junc t ion| of", "Junction"),
    ],
)
def test_guard_allows_true_correction(model, marked_text, replacement):
    assert is_change_allowed(model, marked_text, replacement)


def test_misaligned_pairs_do_not_cause_word_deletion(pair_factory):
    misaligned = [TextPair("we find theradius here", "we find radius here", "a")] * 30
    corrector = ChannelCorrector(
        fit_model_to_corpus(learn_pair_statistics(pair_factory(100, 1) + misaligned), [])
    )
    [corrected] = correct_texts(corrector, ["we find theradius here"])
    assert corrected in ("we find theradius here", "we find the radius here")
