"""Extraction of ground truth from PDF glyphs, for macro-generated text."""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from transforms.core.notation import format_subscript, format_superscript
from transforms.core.records import Kind
from transforms.truth.formulas import merge_composites, rebuild_formula
from transforms.truth.glyphs import DRAWN, Glyph
from transforms.truth.scripts import (
    BaselineCache,
    Level,
    find_slanted_fractions,
    has_baseline_shift,
)
from transforms.truth.transcription import (
    compute_glyph_key,
    has_word_space,
    is_accent,
    transcribe_glyphs,
    uppercase_small_caps,
)

# Fractions of the font size. The A of the LaTeX logo is kerned by more than _MAX_KERN.
_MAX_KERN = 0.25
_MAX_UNDERLINE_RISE = 0.1
_CLOSING_MARKS = ",.;:)]’”"


class PrintedWord(NamedTuple):
    """A word extracted from PDF glyphs, or its superscripts and subscripts as a LaTeX formula."""

    kind: Kind
    truth: str
    printed: str
    glyphs: list[int]
    spaced: bool


class GlyphReader:
    """A converter from glyph indices to text.

    In each method, `hyphen_indices` holds the indices of line-end hyphens that TeX added.
    """

    def __init__(self, glyphs: Sequence[Glyph]) -> None:
        self.glyphs = glyphs
        self._baselines = BaselineCache(glyphs)

    def read_flat_text(
        self, indices: Sequence[int], hyphen_indices: Container[int], in_formula: bool = False
    ) -> str:
        """Return the text at `indices` with spaces, rejoining words that TeX hyphenated."""
        chunks: list[list[Glyph]] = [[]]
        for index in indices:
            if index in hyphen_indices:
                chunks.append([])
            else:
                chunks[-1].append(self.glyphs[index])
        return "".join(transcribe_glyphs(chunk, True, in_formula) for chunk in chunks if chunk)

    def read_text_with_scripts(
        self, indices: Sequence[int], hyphen_indices: Container[int]
    ) -> str | None:
        """Return the text at `indices` with superscripts and subscripts in `core.notation` syntax.

        Return None if the text has no superscript or subscript.
        """
        levels = self._find_levels(indices)
        if not any(levels.values()):
            return None
        text, last = "", None
        for level, run in groupby(indices, levels.__getitem__):
            run_indices = list(run)
            chunk = self.read_flat_text(run_indices, hyphen_indices)
            spaced = last is not None and has_word_space(
                self.glyphs[last], self.glyphs[run_indices[0]]
            )
            to_unicode = format_superscript if level is Level.SUPERSCRIPT else format_subscript
            text += " " * spaced + (to_unicode(chunk) if level else chunk)
            last = run_indices[-1]
        return text

    def read_formula(self, indices: Sequence[int]) -> str | None:
        """Return the LaTeX for the glyphs at `indices`, or None if it is ambiguous."""
        after = self.glyphs[indices[-1] + 1 : indices[-1] + 2] if indices else ()
        if not indices or any(glyph.rule is not None for glyph in after):
            return None  # it may be underlined
        lines = [list(line) for _, line in groupby(indices, lambda i: self.glyphs[i].line)]
        formulas = [
            rebuild_formula(
                [self.glyphs[index] for index in line], self._baselines.get_base_glyph(line[0])
            )
            for line in lines
        ]
        return None if None in formulas else " ".join(filter(None, formulas))

    def read_words(
        self,
        indices: Sequence[int],
        hyphen_indices: Container[int],
        separators: Mapping[int, str] | None = None,
    ) -> list[PrintedWord] | None:
        """Return the words at `indices`, or None if they are not linear text (e.g. a fraction).

        `separators` maps a glyph index to the " " or "" before it, overriding the measured spacing.
        """
        levels = self._find_levels(indices)
        if Level.SUPERSCRIPT in levels.values():  # A slanted fraction is one formula.
            glyphs, base = (
                [self.glyphs[i] for i in indices],
                self._baselines.get_base_glyph(indices[0]),
            )
            for start, _, stop in find_slanted_fractions(glyphs, base):
                levels |= dict.fromkeys(indices[start:stop], Level.SUPERSCRIPT)
        if not self._is_running_text(indices, levels):
            return None
        words = []
        for spaced, run_indices in self._split_words(
            indices, hyphen_indices, separators or {}, levels
        ):
            glyphs = [self.glyphs[index] for index in run_indices if index not in hyphen_indices]
            if not glyphs:
                continue
            if levels[run_indices[0]] or glyphs[0].text == "°":
                base = self._baselines.get_base_glyph(run_indices[0])
                if not (formula := rebuild_formula(glyphs, base)):
                    return None
                words.append(
                    PrintedWord(
                        Kind.MATH, f"${formula}$", transcribe_glyphs(glyphs), run_indices, spaced
                    )
                )
            elif _has_overprinted_symbols(merge_composites(glyphs)):
                return None
            else:
                text = uppercase_small_caps(transcribe_glyphs(merge_composites(glyphs)), glyphs)
                words.append(PrintedWord(Kind.WORD, text, text, run_indices, spaced))
        return words

    def _find_levels(self, indices: Sequence[int]) -> dict[int, Level]:
        levels: dict[int, Level] = {}
        for index in indices:
            glyph, level = self.glyphs[index], self._baselines.get_level(index)
            if level and levels.get(index - 1) is Level.BASELINE and glyph.text.isalpha():
                before = self.glyphs[index - 1]
                if before.line == glyph.line and before.end - glyph.start > _MAX_KERN * before.size:
                    level = Level.BASELINE
            levels[index] = level
        return levels

    def _is_running_text(self, indices: Sequence[int], levels: Mapping[int, Level]) -> bool:
        """Return whether the glyphs at `indices` are linear text without stacked math.

        Full-size symbols must be on the baseline, and no glyph may be below a fraction bar.
        """
        has_one_baseline = len({self.glyphs[index].baseline for index in indices}) == 1
        for index in indices:
            glyph = self.glyphs[index]
            is_barred = (
                glyph.rule and glyph.baseline - glyph.rule.level > _MAX_UNDERLINE_RISE * glyph.size
            )
            before = self.glyphs[index - 1]
            if is_barred and before.line == glyph.line and before.text != "√":
                return False
            if has_one_baseline or levels[index] or glyph.text.isalpha() or glyph.text == "√":
                continue
            if compute_glyph_key(glyph.text) and has_baseline_shift(
                glyph, self._baselines.get_base_glyph(index)
            ):
                return False
        return True

    def _split_words(
        self,
        indices: Sequence[int],
        hyphen_indices: Container[int],
        separators: Mapping[int, str],
        levels: Mapping[int, Level],
    ) -> Iterator[tuple[bool, list[int]]]:
        """Split `indices` at spaces and at the boundaries of superscripts and subscripts.

        Yield a (has leading space, glyph indices) tuple for each word.
        """
        glyphs = self.glyphs
        chunk, spaced, rightmost = [indices[0]], False, glyphs[indices[0]]
        for offset, index in enumerate(indices[1:], 1):
            glyph, before = glyphs[index], indices[offset - 1]
            if index in separators:
                has_space = separators[index] == " "
            elif before in hyphen_indices or index in hyphen_indices or is_accent(glyphs[before]):
                has_space = False
            elif levels[index] and not levels[before]:  # The second script may be the nearer.
                scripts = takewhile(levels.__getitem__, indices[offset:])
                nearest = min(
                    (glyphs[script_index] for script_index in scripts),
                    key=lambda g: (g.line, g.start),
                )
                has_space = has_word_space(rightmost, nearest, in_formula=True)
            else:
                letter = glyphs[index + 1] if is_accent(glyph) and index + 1 in levels else glyph
                # An italic correction is not a space.
                uses_bounding_box = bool(levels[index]) or glyph.text in _CLOSING_MARKS
                closes_dash = glyphs[before].font == DRAWN and glyph.text in _CLOSING_MARKS
                has_space = has_word_space(rightmost, letter, uses_bounding_box) and not closes_dash
            is_degree = "°" in (glyph.text, glyphs[before].text)
            if has_space or is_degree or bool(levels[index]) != bool(levels[before]):
                yield spaced, chunk
                chunk, spaced = [], has_space
            chunk.append(index)
            if (glyph.line != rightmost.line or glyph.end > rightmost.end) and not is_accent(glyph):
                rightmost = glyph
        yield spaced, chunk


def _has_overprinted_symbols(glyphs: Sequence[Glyph]) -> bool:
    """Return whether two symbols are overprinted to form an unknown composite symbol."""
    return any(
        a.line == b.line and a.end - b.start > _MAX_KERN * a.size
        for a, b in pairwise(glyphs)
        if not (a.text.isalnum() or b.text.isalnum() or is_accent(a) or is_accent(b))
    )
