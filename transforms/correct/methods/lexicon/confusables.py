"""Detection of spellings that differ only by visually confusable characters."""

from collections import defaultdict
from collections.abc import Iterable

from transforms.correct.methods.lexicon.words import to_key
from transforms.correct.text.words import CONFUSABLES_PATH, parse_confusables, strip_accents
from transforms.system.text_files import open_text


class Confusables:
    """A set of (OCR, ground truth) confusions, compared without accents."""

    def __init__(self, confusions: Iterable[tuple[str, str]]) -> None:
        self._confusions: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        for pair in confusions:
            ocr, truth = map(strip_accents, pair)
            self._confusions[truth[:1]].add((truth, ocr))

    @classmethod
    def load(cls, uri: str = "") -> Confusables:
        with open_text(uri or str(CONFUSABLES_PATH)) as lines:
            return cls(parse_confusables(map(to_key, lines), include_weak_pairs=False))

    def is_confusable_variant(self, word: str, variant: str) -> bool:
        """Return whether the confusions can turn `word` into `variant`."""
        return self._match_confusions(strip_accents(word), strip_accents(variant))

    def _match_confusions(self, word: str, variant: str) -> bool:
        if word == variant or not word or not variant:
            return word == variant
        return any(
            word.startswith(truth)
            and variant.startswith(ocr)
            and self._match_confusions(word[len(truth) :], variant[len(ocr) :])
            for truth, ocr in ((word[0], word[0]), *self._confusions.get(word[0], ()))
        )
