"""Synthetic OCR errors for pre-training, sampled from the confusions observed in pairs."""

import random
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from rapidfuzz.distance import Levenshtein

from transforms.correct.changes.corrector import ANY_MASK
from transforms.correct.methods.byt5.alignment import Segment, align_words, join_segments

# Upper CER bounds of the noise levels. Each level has its own confusions, because hyphenation
# dominates in good scans and broken glyphs in poor ones. The first level has no errors.
_LEVEL_CER_BOUNDS = (0, 0.02, 0.05, 0.12)
_MAX_TRUTH_LENGTH, _MAX_OCR_LENGTH = 3, 6
# Added to the count of each n-gram, so that one error in a rare n-gram gives it a low error rate.
_SMOOTHING_COUNT = 10


class ConfusionTable:
    """An OCR error model for one noise level.

    It stores each ground truth n-gram's error rate and the OCR strings observed for it.
    """

    def __init__(self, alignments: Iterable[Sequence[Segment]]) -> None:
        self._ocr_strings: defaultdict[str, list[str]] = defaultdict(list)
        self._masked_strings: defaultdict[str, list[str]] = defaultdict(list)
        ngram_counts: Counter[str] = Counter()
        for segments in alignments:
            ocr, truth = (f" {text} " for text in _join_unmasked_segments(segments))
            for length in range(1, _MAX_TRUTH_LENGTH + 1):
                ngram_counts.update([truth[i : i + length] for i in range(len(truth) - length + 1)])
            for confusion in _extract_confusions(ocr, truth):
                self._ocr_strings[confusion.target].append(confusion.source)
            for masked in _extract_masked_text(segments):
                self._masked_strings[masked.target].append(masked.source)
        self._rates = {
            ngram: len(strings) / (ngram_counts[ngram] + _SMOOTHING_COUNT)
            for ngram, strings in self._ocr_strings.items()
        }

    def corrupt_text(self, truth: str, rng: random.Random) -> str:
        """Return `truth` with synthetic OCR errors sampled using `rng`.

        Error rates are scaled by random per-word and per-character factors, so errors cluster.
        """
        sample_factor = partial(rng.expovariate, 1)
        character_factors: defaultdict[str, float] = defaultdict(sample_factor)
        text, parts, offset, word_factor = f" {truth} ", [], 0, 1.0
        while offset < len(text) - 1:
            output = character = text[offset]
            consumed = 1
            if character == " ":
                word_factor = sample_factor()
            factor, draw = word_factor * character_factors[character], rng.random()
            for length in range(1, _MAX_TRUTH_LENGTH + 1):
                ngram = text[offset : offset + length]
                draw -= factor * self._rates.get(ngram, 0)
                if draw < 0:
                    output, consumed = rng.choice(self._ocr_strings[ngram]), length
                    break
            parts.append(output)
            offset += consumed
        return ANY_MASK.sub(
            lambda mask: rng.choice(self._masked_strings.get(mask[0]) or [mask[0]]),
            "".join(parts).strip(),
        )


def learn_confusions(pairs: Iterable[Segment]) -> list[ConfusionTable]:
    """Return a `ConfusionTable` for each noise level that occurs in `pairs`."""
    levels = defaultdict(list)
    for pair in pairs:
        segments = align_words(*(" ".join(text.split()) for text in pair))
        error_rate = Levenshtein.normalized_distance(*_join_unmasked_segments(segments))
        levels[bisect_left(_LEVEL_CER_BOUNDS, error_rate)].append(segments)
    return [ConfusionTable(levels[level]) for level in sorted(levels)]


def _join_unmasked_segments(segments: Sequence[Segment]) -> Segment:
    unmasked = [segment for segment in segments if not ANY_MASK.search(segment.target)]
    return join_segments(unmasked) if unmasked else Segment("", "")


def _extract_confusions(ocr: str, truth: str) -> Iterator[Segment]:
    """Yield the short (OCR, ground truth) substring pairs where `ocr` and `truth` differ.

    An insertion includes one character of context on each side.
    """
    opcodes = Levenshtein.opcodes(truth, ocr, score_hint=64)
    for is_equal, group in groupby(opcodes, lambda opcode: opcode.tag == "equal"):
        if is_equal:
            continue
        run = list(group)
        context = int(run[0].src_start == run[-1].src_end)
        confusion = Segment(
            ocr[run[0].dest_start - context : run[-1].dest_end + context],
            truth[run[0].src_start - context : run[-1].src_end + context],
        )
        is_short = len(confusion.source) <= _MAX_OCR_LENGTH
        if is_short and 0 < len(confusion.target) <= _MAX_TRUTH_LENGTH:
            yield confusion


def _extract_masked_text(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Yield (OCR text, mask token) for each segment that differs only at its one mask token."""
    for ocr, truth in segments:
        if len(masks := ANY_MASK.findall(truth)) == 1:
            prefix, suffix = truth.split(masks[0])
            masked = ocr[len(prefix) : len(ocr) - len(suffix)]
            if masked and ocr == prefix + masked + suffix:
                yield Segment(masked, masks[0])
