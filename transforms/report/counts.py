"""Error counts over pairs. Merging the counts of all chunks yields those of the dataset.

Error rates compare the `plain` ground truth with the OCR text after dehyphenation.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import batched, islice
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from more_itertools import map_reduce

from transforms.core.characters import split_characters
from transforms.core.decoding import PAIRS_PER_BATCH, TEXT_FIELDS
from transforms.core.edits import Edit, EditCounts, ErrorRates
from transforms.core.records import Element, Kind, Pair
from transforms.core.tables import sort_counts_descending
from transforms.dataset.views import dehyphenate_ocr, get_plain_truth, view_ocr, view_truth
from transforms.report.alignment import align_characters
from transforms.report.differences import Span, locate_edit, locate_elements

MAX_EXAMPLES = 5
FREQUENT_WORD_COUNT = 40
MAX_VOCABULARY_SIZE = 20_000
# A word outside the frequent ones keeps one example of each of its most frequent errors.
MAX_RARE_WORD_EXAMPLES = 3
VOCABULARY_SAMPLE_SIZE = 20_000

Confusion = tuple[str, str]

_get_texts = attrgetter(*TEXT_FIELDS)
_ONLY_WORDS = {Kind.WORD}
_get_kind = attrgetter("kind")


class SentenceGroup(NamedTuple):
    profile: str
    region: str
    has_math: bool


class Example(NamedTuple):
    """A sentence pair with the span of one confusion in each of its texts."""

    paper_id: str
    page: int
    truth: str
    ocr: str
    truth_span: tuple[int, int]
    ocr_span: tuple[int, int]


class Vocabulary(NamedTuple):
    """The words whose OCR errors are counted. `frequent` is sorted by descending frequency."""

    words: frozenset[str]
    frequent: tuple[str, ...]


@dataclass
class PairCounts:
    """Mergeable error rates, confusion counts and examples for a set of pairs."""

    vocabulary: Vocabulary
    sentences: defaultdict[SentenceGroup, ErrorRates] = field(
        default_factory=lambda: defaultdict(ErrorRates)
    )
    elements: defaultdict[str, ErrorRates] = field(default_factory=lambda: defaultdict(ErrorRates))
    fragment_count: int = 0
    edits: EditCounts = field(default_factory=EditCounts)
    truth_characters: Counter[str] = field(default_factory=Counter)
    word_confusions: Counter[Confusion] = field(default_factory=Counter)
    character_examples: dict[Confusion, list[Example]] = field(default_factory=dict)
    word_examples: dict[Confusion, list[Example]] = field(default_factory=dict)

    def add_pairs(self, pairs: Iterable[Pair]) -> None:
        # Most elements recur, so each distinct one is measured once.
        distinct: dict[tuple, list[Any]] = {}
        for batch in batched(pairs, PAIRS_PER_BATCH, strict=False):
            for pair in batch:
                self._add_sentence(pair)
            # The decoder shares equal elements, and hashing an id is much faster than its fields.
            elements = [element for pair in batch for element in pair.elements]
            counts = Counter(map(id, elements))
            for element in elements:
                if count := counts.pop(id(element), 0):
                    distinct.setdefault(_get_texts(element), [element, 0])[1] += count
        for element, occurrence_count in distinct.values():
            self._add_element(element, occurrence_count)

    def merge_counts(self, other_counts: PairCounts) -> None:
        for group, rates in other_counts.sentences.items():
            self.sentences[group] += rates
        for kind, rates in other_counts.elements.items():
            self.elements[kind] += rates
        self.fragment_count += other_counts.fragment_count
        self.edits.merge_counts(other_counts.edits)
        self.truth_characters.update(other_counts.truth_characters)
        self.word_confusions.update(other_counts.word_confusions)
        for confusion, examples in other_counts.character_examples.items():
            stored_examples = self.character_examples.get(confusion, [])
            self.character_examples[confusion] = (stored_examples + examples)[:MAX_EXAMPLES]
        for confusion, examples in other_counts.word_examples.items():
            stored_examples = self.word_examples.setdefault(confusion, [])
            for example in examples:
                if self._needs_word_example(
                    confusion[0], stored_examples, example.paper_id, example.truth
                ):
                    stored_examples.append(example)
        self._prune_word_examples()

    def _prune_word_examples(self) -> None:
        """Limit memory by keeping examples for only the most frequent errors of each rare word.

        Pruning never loses examples of an error that is among the most frequent in the final
        counts: after the last chunk that contains it, its count is final and other counts can only
        increase.
        """
        frequent = set(self.vocabulary.frequent)
        for word, confusions in map_reduce(self.word_examples, itemgetter(0)).items():
            if len(confusions) > MAX_RARE_WORD_EXAMPLES and word not in frequent:
                counts = {confusion: self.word_confusions[confusion] for confusion in confusions}
                for confusion in islice(
                    sort_counts_descending(counts), MAX_RARE_WORD_EXAMPLES, None
                ):
                    del self.word_examples[confusion]

    def _add_sentence(self, pair: Pair) -> None:
        kinds = set(map(_get_kind, pair.elements))
        truth = pair.truth if kinds == _ONLY_WORDS else view_truth(pair, "plain")
        ocr = view_ocr(pair, "plain", join_hyphens=True)
        has_math = Kind.MATH in kinds
        self.sentences[SentenceGroup(pair.profile, pair.region, has_math)].add_pair(truth, ocr)
        self.fragment_count += pair.fragment
        characters = split_characters(truth)
        self.truth_characters.update(characters)
        self.edits.characters += len(characters)
        if truth != ocr:
            self._add_edits(pair, truth, ocr, align_characters(characters, split_characters(ocr)))
            self._add_word_examples(pair, truth, ocr)

    def _add_edits(self, pair: Pair, truth: str, ocr: str, edits: list[Edit]) -> None:
        confusions = [edit[:2] for edit in edits]
        self.edits.confusions.update(confusions)
        for confusion, edit in zip(confusions, edits, strict=True):
            stored_examples = self.character_examples.setdefault(confusion, [])
            if _can_add_example(stored_examples, pair.paper_id, truth):
                spans = locate_edit(truth, ocr, edit)
                stored_examples.append(Example(pair.paper_id, pair.page, truth, ocr, *spans))

    def _add_word_examples(self, pair: Pair, truth: str, ocr: str) -> None:
        spans: list[tuple[Span, Span]] = []
        for index, element in enumerate(pair.elements):
            word = element.truth
            if (
                word == element.ocr
                or not self._is_vocabulary_word(element)
                or word == dehyphenate_ocr(element)
            ):
                continue
            stored_examples = self.word_examples.setdefault((word, dehyphenate_ocr(element)), [])
            if self._needs_word_example(word, stored_examples, pair.paper_id, truth):
                spans = spans or _locate_words(pair, truth, ocr)
                stored_examples.append(Example(pair.paper_id, pair.page, truth, ocr, *spans[index]))

    def _needs_word_example(
        self, word: str, stored_examples: list[Example], paper_id: str, truth: str
    ) -> bool:
        return not stored_examples or (
            word in self.vocabulary.frequent and _can_add_example(stored_examples, paper_id, truth)
        )

    def _add_element(self, element: Element, occurrence_count: int) -> None:
        ocr = dehyphenate_ocr(element)
        self.elements[element.kind].add_pair(get_plain_truth(element), ocr, occurrence_count)
        self.edits.hyphens += element.hyphenated * occurrence_count
        if self._is_vocabulary_word(element):
            self.word_confusions[element.truth, ocr] += occurrence_count

    def _is_vocabulary_word(self, element: Element) -> bool:
        return element.truth in self.vocabulary.words and element.kind is Kind.WORD


def get_compared_texts(pair: Pair) -> tuple[str, str]:
    """Return the `plain` ground truth and the dehyphenated OCR text of `pair`."""
    return view_truth(pair, "plain"), view_ocr(pair, "plain", join_hyphens=True)


def build_vocabulary(sample: Iterable[Pair]) -> Vocabulary:
    """Return the most frequent words in `sample`. Tracking all words would use unbounded memory."""
    word_counts = Counter(
        element.truth for pair in sample for element in pair.elements if element.kind is Kind.WORD
    )
    common_words = [word for word, _ in word_counts.most_common(MAX_VOCABULARY_SIZE)]
    return Vocabulary(
        frozenset(common_words),
        tuple(islice(filter(str.isalpha, common_words), FREQUENT_WORD_COUNT)),
    )


def _can_add_example(examples: list[Example], paper_id: str, truth: str) -> bool:
    """Return whether the sentence `truth` can be added to `examples`.

    The limits are `MAX_EXAMPLES` in total, two per paper and no duplicate sentence in a paper.
    """
    if len(examples) >= MAX_EXAMPLES:
        return False
    paper_sentences = [example.truth for example in examples if example.paper_id == paper_id]
    return len(paper_sentences) < 2 and truth not in paper_sentences


def _locate_words(pair: Pair, truth: str, ocr: str) -> list[tuple[Span, Span]]:
    """Return each element's spans in the compared texts `truth` and `ocr`."""
    truth_spans = locate_elements(truth, map(get_plain_truth, pair.elements))
    return list(
        zip(truth_spans, locate_elements(ocr, map(dehyphenate_ocr, pair.elements)), strict=True)
    )
