"""A line of the input layout file, and the conversion of accepted differences to changes."""

from collections.abc import Iterator, Sequence

from transforms.correct.documents.page import Line
from transforms.correct.methods.reader.differences import SymbolDifference
from transforms.correct.methods.reader.symbols import SPACE, find_symbols, format_symbols
from transforms.correct.text.spans import Change


class InputLine:
    """A line's input text as symbols, with the text offset of each."""

    def __init__(self, line: Line) -> None:
        self._line, self.text = line, line.text
        symbol_spans = list(find_symbols(line.text))
        self.symbols = [symbol for symbol, _, _ in symbol_spans]
        self._starts = [*(start for _, start, _ in symbol_spans), len(line.text)]

    def expand_span_to_words(self, start: int, stop: int) -> tuple[int, int]:
        """Expand the symbol span `[start:stop]` to word boundaries."""
        while start and self.symbols[start - 1] != SPACE:
            start -= 1
        while stop < len(self.symbols) and self.symbols[stop] != SPACE:
            stop += 1
        return start, stop

    def get_confidence(self, start: int, stop: int) -> float:
        """Return the lowest OCR confidence of the words at symbols `[start:stop]`, or 1 if none."""
        first, last = self._starts[start], self._starts[stop]
        words = self._line.find_words(first - 1, last + 1)
        return min((1 if w.confidence is None else w.confidence for w in words), default=1)

    def create_changes(
        self, accepted_differences: Sequence[tuple[SymbolDifference, float]]
    ) -> Iterator[Change]:
        """Yield one `Change` per group of consecutive words in `accepted_differences`.

        Entire words are reformatted, because the Unicode representation of a subscript or
        superscript depends on all of its characters.
        """
        index = 0
        while index < len(accepted_differences):
            start, stop = self.expand_span_to_words(*accepted_differences[index][0][:2])
            symbols, copied_end, confidence = [], start, 1.0
            while (
                index < len(accepted_differences) and accepted_differences[index][0].start <= stop
            ):
                difference, difference_confidence = accepted_differences[index]
                symbols += self.symbols[copied_end : difference.start] + difference.symbols
                copied_end, confidence, index = (
                    difference.stop,
                    min(confidence, difference_confidence),
                    index + 1,
                )
                stop = self.expand_span_to_words(copied_end, copied_end)[1]
            if text := " ".join(format_symbols(symbols + self.symbols[copied_end:stop]).split()):
                yield Change(self._starts[start], self._starts[stop], text, confidence)
