import json
import random
from xml.etree import ElementTree

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from beam_pipeline.cli import main
from tests.lexicons import write_rows
from transforms.correct.changes.corrector import correct_texts
from transforms.correct.documents.inputs import TextPair
from transforms.correct.methods.lexicon.corrector import LexiconCorrector
from transforms.correct.methods.lexicon.embeddings import Embeddings, train_embeddings
from transforms.correct.methods.lexicon.evaluation import ReferenceWordPairs
from transforms.correct.methods.lexicon.real_words import ValidWordSet
from transforms.correct.methods.lexicon.rules import LexiconEntry, find_candidates, select_entries
from transforms.correct.methods.lexicon.settings import EmbeddingSettings, RuleSettings
from transforms.correct.methods.lexicon.words import extract_keys, is_number
from transforms.correct.methods.loading import load_corrector

DEFAULT, PUBLISHED = RuleSettings(), RuleSettings.from_options(published=True)


def find_pairs_by_brute_force(embeddings, rules):
    """Yield each (variant, word) by the published method: neighbors first, then spellings."""
    words, counts = embeddings.words, embeddings.counts
    similarities = embeddings.vectors @ embeddings.vectors.T
    np.fill_diagonal(similarities, -np.inf)
    for index, word in enumerate(words):
        for neighbor in np.argsort(-similarities[index])[: rules.neighbours]:
            variant = words[neighbor]
            if (
                similarities[index, neighbor] >= rules.threshold
                and Levenshtein.distance(word, variant) <= rules.get_max_distance(word)
                and counts[neighbor] <= counts[index]
                and not (is_number(word) or is_number(variant))
            ):
                yield variant, word


@pytest.mark.parametrize(
    "options", [{}, {"distance": 3, "short_distance": 2}, {"short_distance": 0, "short_length": 4}]
)
def test_candidates_match_brute_force_search(options):
    rng = np.random.default_rng(0)
    words = sorted({"".join(rng.choice(list("abé1"), rng.integers(1, 9))) for _ in range(900)})
    vectors = rng.normal(size=(len(words), 6)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    embeddings = Embeddings(words, rng.integers(1, 9, len(words)), vectors)
    rules = RuleSettings.from_options(published=True, neighbours=30, **options)
    actual = {entry[:2] for entry in find_candidates(embeddings, rules)}
    assert len(actual) > 50
    assert actual == set(find_pairs_by_brute_force(embeddings, rules))


def make_entry(variant, word, counts=(2, 1000), similarity=0.8):
    return LexiconEntry(variant, word, similarity, Levenshtein.distance(variant, word), *counts)


def choose_mapping(entries, rules=DEFAULT, real_words=frozenset()):
    return dict(item[:2] for item in select_entries(entries, rules, real_words))


def test_default_rules_keep_only_unlisted_confusable_variants():
    errors = {"tbe": "the", "moming": "morning", "thé": "the"}
    real = {"she": "the", "roads": "road", "bad": "had"}
    entries = [make_entry(*pair) for pair in (errors | real).items()]
    assert choose_mapping(entries, real_words={"bad"}) == errors
    assert choose_mapping(entries, PUBLISHED) == errors | real


def test_frequency_outlier_is_treated_as_real_word():
    entries = [make_entry(f"{c}en", f"{c}on", (3, 9000)) for c in "dkmpwz"]
    assert len(choose_mapping([*entries, make_entry("werden", "worden", (800, 9000))])) == len(
        entries
    )


def test_ambiguous_variant_resolves_by_distance_then_similarity():
    candidates = [
        make_entry("oould", word, similarity=s) for word, s in [("could", 0.7), ("would", 0.66)]
    ]
    assert choose_mapping(
        [make_entry("oould", "should", similarity=0.9), *candidates], PUBLISHED
    ) == {"oould": "could"}


def test_chains_resolve_within_max_distance_and_cycles_are_dropped():
    steps = [("lbc", "tbc", (1, 5)), ("tbc", "tbe", (5, 60)), ("tbe", "the", (60, 9000))]
    cycle = [("grey", "gray", (4, 4)), ("gray", "grey", (4, 4))]
    entries = [make_entry(*step) for step in steps + cycle]
    assert choose_mapping(entries, PUBLISHED) == {"tbc": "the", "tbe": "the"}


def test_lookup_preserves_case_punctuation_and_hyphenated_words():
    words = {"tbe": "the", "au": "all", "ieast": "least", "bouring": "boring"}
    corrector = LexiconCorrector({variant: (word, 0.9) for variant, word in words.items()})
    text = "“Tbe” TBE, aU at Ieast tbeir neigh-\nbouring tbe-\nory"
    assert correct_texts(corrector, [text]) == [
        "“The” THE, all at least tbeir neigh-\nbouring tbe-\nory"
    ]


def test_extract_keys_joins_line_end_hyphenation():
    assert extract_keys("A neigh- \r\nbour's non-stop") == ["a", "neighbour", "s", "non", "stop"]


def test_reference_scores_distinct_pairs_and_counts_tokens():
    reference = ReferenceWordPairs(
        [TextPair("tbe cat aud tbe bad dog", "the cat and the bad dog", "a")]
    )
    entries = [make_entry("tbe", "the"), make_entry("bad", "had"), make_entry("unseen", "seen")]
    score = reference.score_entries(0.5, entries)
    assert (score.pairs.precision, score.pairs.recall, score.fixed, score.damaged) == (
        0.5,
        0.5,
        2,
        1,
    )
    bands = reference.group_errors_by_frequency(entries)[:2]
    assert [(band.errors, band.corrected) for band in bands] == [(1, 0), (2, 2)]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Write a corpus in which `he` and `she` share contexts and 1990 has the OCR error `borse`."""
    rng = random.Random(0)
    frames = ["a {} pulled the heavy cart", "his {} ate fresh hay", "they rode one {} into town"]
    rows = []
    for number in range(4000):
        truth = rng.choice(frames).format("horse")
        pronoun = rng.choices(["he", "she"], [2, 1])[0]
        truth += f". Then {pronoun} said {rng.choice(['nothing', 'goodbye', 'little'])}."
        year = 1980 if number % 4 == 0 else 1990
        ocr = truth.replace("horse", "borse") if year == 1990 and rng.random() < 0.05 else truth
        rows.append({"ocr": ocr, "truth": truth, "year": year})
    return write_rows(tmp_path_factory.mktemp("corpus") / "rows.jsonl", rows)


def run_lexicon_command(directory, *arguments):
    assert main(["lexicon", *map(str, arguments), "--output", str(directory)]) == 0
    return {variant: word for variant, (word, _) in load_corrector(directory).entries.items()}


def test_command_learns_entries_protects_words_and_writes_evaluation(corpus, tmp_path):
    model, saved, words = tmp_path / "model", tmp_path / "vectors.npz", tmp_path / "words.dic"
    options = ["--workers", 1, "--save-embeddings", saved, "--reference", corpus]
    assert run_lexicon_command(model, corpus, *options) == {"borse": "horse"}
    metrics = json.loads((model / "evaluation.json").read_text())
    assert metrics["thresholds"][4]["pairs"]["f1"] == 1
    assert metrics["non_words"]["changed_to_a_word"] == metrics["thresholds"][4]["fixed"]
    assert len(ElementTree.parse(model / "thresholds.svg").findall("{*}polyline")) == 3

    published = ["--embeddings", saved, "--published"]
    assert run_lexicon_command(model, *published)["she"] == "he"
    assert not (model / "thresholds.svg").exists()
    words.write_text("2\r\nShe/XY\r\nthe\r\n")
    assert "she" not in run_lexicon_command(model, *published, "--words", words)


def test_command_supports_subwords_and_year_filter(corpus, tmp_path):
    assert run_lexicon_command(tmp_path, corpus, "--subwords", "--workers", 1, "--epochs", 5) == {
        "borse": "horse"
    }
    assert run_lexicon_command(tmp_path, corpus, "--where", "year=..1985", "--epochs", 5) == {}


def train_tiny_embeddings(**settings):
    texts = ["the cat and the dog and the bird sang", "the end"]
    return train_embeddings(texts, EmbeddingSettings(**{"workers": 1, "sample": 0} | settings))


def test_single_worker_training_is_deterministic_and_silent(capfd):
    assert np.array_equal(train_tiny_embeddings().vectors, train_tiny_embeddings().vectors)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "settings",
    [
        {"seed": 1},
        {"seed": 1 << 31 | 5},
        {"architecture": "skip-gram"},
        {"subwords": True},
        {"window": 4},
        {"epochs": 300},
        {"negative": 2},
        {"sample": 0.001},
    ],
    ids=str,
)
def test_training_options_change_vectors(settings):
    default, changed = train_tiny_embeddings(), train_tiny_embeddings(**settings)
    assert not np.array_equal(default.vectors, changed.vectors)
    assert np.allclose(np.linalg.norm(changed.vectors, axis=1), 1)


@pytest.mark.parametrize("settings", [{"max_vocabulary": 2}, {"min_count": 2, "workers": 4}])
def test_vocabulary_limits_exclude_rare_words(settings):
    embeddings = train_tiny_embeddings(dimensions=8, **settings)
    assert (embeddings.words[:2], len(embeddings.words)) == (["the", "and"], 7)
    assert embeddings.vectors.shape == (2, 8)


@pytest.mark.parametrize(
    ("common_words", "errors", "real_pairs"),
    [
        (
            "the and that with",
            {"tbe": "the", "wbich": "which"},
            {"arid": "and", "lathes": "latches", "holon": "bolon", "carls": "earls"},
        ),
        (
            "het een van niet",
            {"bebben": "hebben", "voorzittcr": "voorzitter"},
            {"houwen": "bouwen", "keten": "ketel", "baken": "haken"},
        ),
        ("und nicht das ist", {"straßc": "straße"}, {"hausen": "bausen", "lauben": "tauben"}),
        ("est non quod enim", {}, {"amaueris": "amaneris"}),
    ],
    ids=["english", "dutch", "german", "latin"],
)
def test_rare_real_words_are_protected_without_user_list(common_words, errors, real_pairs):
    embeddings = Embeddings(common_words.split(), np.full(4, 1000), np.empty((0, 2)))
    candidates = [make_entry(*pair, counts=(20, 1000)) for pair in (errors | real_pairs).items()]
    selected = ValidWordSet(embeddings, frozenset()).select_errors(candidates)
    assert {candidate.variant: candidate.word for candidate in selected} == errors


def test_user_word_list_enables_unsupported_language():
    embeddings = Embeddings(["quod"], np.array([1000]), np.empty((0, 2)))
    candidates = [make_entry("amaneris", "amaueris")]
    assert ValidWordSet(embeddings, {"amaueris"}).select_errors(candidates) == candidates


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--where", "year=1800"], "no row matches --where year=1800"),
        (["--where", "year>=1800"], "--where must be"),
        (["--threshold", "65"], "--threshold must be at most 1"),
        (["--min-count", "99999"], "--min-count=99999"),
        (["--save-embeddings", "CORPUS"], "not an embeddings file"),
    ],
)
def test_command_rejects_invalid_options(options, message, corpus, tmp_path, capsys):
    options = [corpus if option == "CORPUS" else option for option in options]
    assert main(["lexicon", corpus, "--output", str(tmp_path), *options]) == 2
    assert message in capsys.readouterr().err
