"""Derivation of ground truth for one word, formula, citation or macro call from its glyphs."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from transforms.core.notation import spell_formula
from transforms.core.records import Kind
from transforms.mark.formulas import convert_unknown_commands_to_text, find_nonportable_commands
from transforms.mark.passages import Gap, Part, PartKind
from transforms.parse.tokens import decode_source
from transforms.parse.tree import Document
from transforms.truth.elements import CheckedElement
from transforms.truth.fonts import has_reliable_symbols
from transforms.truth.glyph_reader import GlyphReader
from transforms.truth.glyphs import UNREADABLE, Glyph
from transforms.truth.joins import is_line_wrap
from transforms.truth.match import find_drop_reason
from transforms.truth.transcription import transcribe_glyphs, transcribe_word
from transforms.truth.verification import FormulaVerifier

_KINDS = {
    PartKind.TEXT: Kind.WORD,
    PartKind.MACRO: Kind.WORD,
    PartKind.MATH: Kind.MATH,
    PartKind.CITATION: Kind.CITATION,
    PartKind.REFERENCE: Kind.REFERENCE,
}
FORMULA_MISMATCH = "formula_differs_from_print"
_MAX_SOURCE_LENGTH = 500
_LETTERSPACED = re.compile(r"\b(?:[^\W\d] ){3}[^\W\d]\b")


class PartChecker:
    def __init__(self, reader: GlyphReader, document: Document) -> None:
        self._reader = reader
        self._document = document
        self._verifier = FormulaVerifier(reader.glyphs)

    def check_part(
        self, part: Part, indices: list[int], hyphen_indices: Container[int]
    ) -> Iterator[CheckedElement]:
        """Verify the source fragment `part` against the glyphs at `indices` and yield its elements.

        A macro call yields one element per word, superscript and subscript; other fragments yield
        one element. `hyphen_indices` holds the indices of line-end hyphens that TeX added.
        """
        reader = self._reader
        glyphs = [reader.glyphs[index] for index in indices if index not in hyphen_indices]
        if part.kind is PartKind.TEXT:
            truth = transcribe_word(part.text, glyphs)
            element = self._build_element(part, truth, truth, indices, part.problem)
            yield from (
                self._split_into_words(element, hyphen_indices)
                if _has_script_level_change(glyphs)
                else (element,)
            )
            return
        printed = reader.read_flat_text(indices, hyphen_indices, part.kind is PartKind.MATH)
        if part.kind is PartKind.MATH:
            yield self._check_formula(part, indices, glyphs, printed)
            return
        if part.text == "\\url":  # A URL may be letterspaced to justify the line.
            printed = transcribe_glyphs([reader.glyphs[index] for index in indices]).replace(
                "∼", "~"
            )
        problem = part.problem or find_drop_reason(part, printed)
        element = self._build_element(part, printed, printed, indices, problem)
        element = replace(element, spaced_by_source=False)
        if problem or not printed or part.text == "\\url":
            yield element
        elif part.kind is not PartKind.MACRO:
            yield replace(
                element, printed=reader.read_text_with_scripts(indices, hyphen_indices) or printed
            )
        elif all(a.line == b.line or is_line_wrap(a, b) for a, b in pairwise(glyphs)):
            yield from self._split_into_words(element, hyphen_indices)
        else:
            yield replace(element, problem="macro_not_text")

    def build_failed_element(
        self, part: Part, drop_reason: str, glyph_indices: Sequence[int]
    ) -> CheckedElement:
        element = self._build_element(part, part.text, "", glyph_indices, drop_reason)
        return element if part.kind is PartKind.TEXT else replace(element, truth=element.source)

    def _build_element(
        self, part: Part, truth: str, printed: str, glyph_indices: Sequence[int], drop_reason: str
    ) -> CheckedElement:
        source, kind = self._read_source(part), _KINDS[part.kind]
        return CheckedElement(
            kind, truth, printed, source, glyph_indices, part.gap, part.span, drop_reason
        )

    def _read_source(self, part: Part) -> str:
        file, start, end, _ = part.span
        raw = self._document.sources[file][start : min(end, start + _MAX_SOURCE_LENGTH)]
        return decode_source(raw, self._document.encoding)

    def _check_formula(
        self, part: Part, indices: list[int], glyphs: Sequence[Glyph], printed: str
    ) -> CheckedElement:
        """Return a math element whose ground truth is the LaTeX of `part`, if the glyphs match it.

        If `part.problem` is set, the LaTeX is reconstructed from the glyphs where possible.
        """
        formula, problem, detail = part.text, part.problem, ""
        if problem == "formula_not_self_contained":
            candidate = convert_unknown_commands_to_text(formula)
            is_portable = UNREADABLE not in printed and not find_nonportable_commands(candidate)
            if is_portable and self._verifier.verify_formula(candidate, indices):
                formula, problem = candidate, ""
            elif rebuilt := self._reader.read_formula(indices):
                formula, problem = rebuilt, ""
            else:
                name = find_nonportable_commands(formula)[0]
                detail = f"\\{name}" if f"\\{name}" in formula else name
        elif problem == FORMULA_MISMATCH:
            is_reliable = all(g.text.isalnum() or has_reliable_symbols(g.font) for g in glyphs)
            rebuilt = self._reader.read_formula(indices) if is_reliable else None
            if rebuilt and self._verifier.verify_formula(rebuilt, indices):
                formula, problem = rebuilt, ""
        elif not indices and spell_formula(formula) == "_":
            pass  # An underscore has no match key, so its glyph is assigned to the adjacent word.
        elif not problem and not all(glyph.font for glyph in glyphs):
            problem = "unreadable_glyph"
        elif not problem and not self._verifier.verify_formula(
            formula, indices, self._read_source(part)
        ):
            problem = FORMULA_MISMATCH
        if UNREADABLE in printed and not problem:
            printed = spell_formula(formula)
        element = self._build_element(part, f"${formula}$", printed, indices, problem)
        return replace(element, detail=detail) if detail else element

    def _split_into_words(
        self, element: CheckedElement, hyphen_indices: Container[int]
    ) -> Iterator[CheckedElement]:
        words = self._reader.read_words(element.glyphs, hyphen_indices)
        if words is None or _LETTERSPACED.search(" ".join(word.truth for word in words)):
            yield replace(element, problem="macro_not_text")
            return
        for number, (kind, truth, printed, glyphs, spaced) in enumerate(words):
            gap = (Gap.SPACE if spaced else Gap.NONE) if number else element.gap
            word = replace(element, kind=kind, truth=truth, printed=printed, glyphs=glyphs, gap=gap)
            yield replace(word, spaced_by_page=number > 0)


def _has_script_level_change(glyphs: Sequence[Glyph]) -> bool:
    """Return whether the first and last of `glyphs` differ in size and baseline on one line."""
    if not glyphs or glyphs[0].baseline == glyphs[-1].baseline:
        return False
    return glyphs[0].line == glyphs[-1].line and glyphs[0].size != glyphs[-1].size
