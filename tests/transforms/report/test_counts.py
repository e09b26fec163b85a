from hypothesis import given
from hypothesis import strategies as st

from tests.synthetic_pairs import make_element, make_pair
from transforms.core.tables import sort_counts_descending
from transforms.report.counts import (
    MAX_RARE_WORD_EXAMPLES,
    PairCounts,
    Vocabulary,
    build_vocabulary,
)


def test_deleted_word_span_precedes_repeated_word():
    repeated_word = make_element("the")
    sentence = make_pair(
        repeated_word,
        make_element("gas"),
        make_element("of", ""),
        repeated_word,
        make_element("stars", "stors"),
    )
    pair_counts = PairCounts(build_vocabulary([sentence]))
    pair_counts.add_pairs([sentence])

    [deletion], [substitution] = (
        pair_counts.word_examples["of", ""],
        pair_counts.word_examples["stars", "stors"],
    )
    assert deletion.truth[slice(*deletion.truth_span)] == "of"
    assert deletion.ocr_span == (len("the gas "),) * 2
    assert substitution.ocr[slice(*substitution.ocr_span)] == "stors"


@given(
    st.lists(st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=12), min_size=1, max_size=6)
)
def test_merge_prunes_examples_of_infrequent_errors(chunks):
    vocabulary = Vocabulary(frozenset({"rare"}), ())
    total = PairCounts(vocabulary)
    for errors in chunks:
        pair_counts = PairCounts(vocabulary)
        pair_counts.add_pairs(make_pair(make_element("rare", ocr)) for ocr in errors)
        total.merge_counts(pair_counts)
    expected = list(sort_counts_descending(total.word_confusions))[:MAX_RARE_WORD_EXAMPLES]
    assert {key for key, examples in total.word_examples.items() if examples} == set(expected)
