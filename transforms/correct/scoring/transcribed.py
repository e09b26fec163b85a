"""Match OCR files with their transcriptions and convert them to rows for scoring."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from transforms.core.errors import UserError
from transforms.correct.changes.corrector import Corrector, select_changes
from transforms.correct.changes.page_corrector import PageCorrector, select_page_changes
from transforms.correct.documents.discovery import (
    LAYOUT_SUFFIXES,
    PLAIN_SUFFIXES,
    InputFile,
    Locations,
    expand_uris,
    find_files,
    is_metadata_file,
    split_suffix,
)
from transforms.correct.documents.images import ImageFinder
from transforms.correct.documents.inputs import CORRECTED_FIELD
from transforms.correct.documents.layout.line_edits import LINE_END_HYPHENS
from transforms.correct.documents.page import Page
from transforms.correct.documents.reader import read_document
from transforms.correct.scoring.page_matching import describe_mismatch
from transforms.correct.text.spans import Change, apply_changes
from transforms.system.rows import Row

# A transcription may keep or remove line-end hyphenation. Neither counts as an error.
_LINE_END_HYPHENATION = re.compile(rf"(?<=\w)[{LINE_END_HYPHENS}][ \t]*[\r\n]\s*(?=\w)")
_FORMAT_INFIX = re.compile(r"(\.(gt|alto|page|hocr))+$")


def read_transcribed_rows(
    ocr: Locations,
    truth: Locations,
    corrector: Corrector | None,
    image_directory: str | None = None,
    allow_mismatch: bool = False,
) -> Iterator[dict[str, str]]:
    """Yield one row for each file in `truth`, paired with the `ocr` file of the same stem."""
    image_finder = ImageFinder(image_directory)
    for ocr_file, truth_file in _match_files(_find_input_files(ocr), _find_input_files(truth)):
        sections = _read_sections(ocr_file.location)
        texts = list(map(_get_section_text, sections))
        truth_sections = _read_sections(truth_file.location)
        if not allow_mismatch and (
            mismatch := describe_mismatch(_split_pages(sections), _split_pages(truth_sections))
        ):
            raise UserError(
                f"{ocr_file.location} and {truth_file.location} do not cover the same pages: "
                f"{mismatch}. If this is an OCR error, pass --allow-mismatch"
            )
        texts_by_field = {"ocr": texts, "truth": list(map(_get_section_text, truth_sections))}
        if corrector:
            changes = _find_changes(corrector, sections, ocr_file.location, image_finder)
            texts_by_field[CORRECTED_FIELD] = list(map(apply_changes, texts, changes, strict=True))
        row = {
            name: _LINE_END_HYPHENATION.sub("", "".join(field_texts))
            for name, field_texts in texts_by_field.items()
        }
        yield row | {"document": _get_stem(truth_file)}


def _find_input_files(uris: Locations) -> list[InputFile]:
    suffixes = PLAIN_SUFFIXES + LAYOUT_SUFFIXES
    files = (file for uri in expand_uris(uris) for file in find_files(uri, suffixes))
    return [
        file for file in files if not (file.is_in_directory and is_metadata_file(file.location))
    ]


def _get_stem(file: InputFile) -> str:
    return _FORMAT_INFIX.sub("", split_suffix(file.name)[0].lower())


def _match_files(
    ocr_files: Sequence[InputFile], truth_files: Sequence[InputFile]
) -> list[tuple[InputFile, InputFile]]:
    if len(ocr_files) == len(truth_files) == 1:
        return [(ocr_files[0], truth_files[0])]
    by_stem: dict[str, list[InputFile]] = {}
    transcriptions = {file.location for file in truth_files}
    for file in ocr_files:
        if file.location not in transcriptions:
            by_stem.setdefault(_get_stem(file), []).append(file)
    for file in truth_files:
        if len(matches := by_stem.get(_get_stem(file), [])) != 1:
            names = " and ".join(match.location for match in matches) or "none"
            raise UserError(
                f"expected exactly one OCR file named like {file.location}, found {names}"
            )
    return [(by_stem[_get_stem(file)][0], file) for file in truth_files]


def _read_sections(uri: str) -> list[str | Page]:
    sections: list[str | Page] = []
    for section in read_document(uri):
        if isinstance(section, Row):
            raise UserError(f"{uri} contains rows, which have a `truth` field: omit --truth")
        sections += [section] if isinstance(section, str) else section.read_pages()
    return sections


def _get_section_text(section: str | Page) -> str:
    return section if isinstance(section, str) else section.text + "\n"


def _split_pages(sections: Sequence[str | Page]) -> list[str]:
    """Return the text of each page. In plain text, a form feed ends a page."""
    text = "".join(
        section if isinstance(section, str) else section.text + "\f" for section in sections
    )
    return text.removesuffix("\f").split("\f")


def _find_changes(
    corrector: Corrector, sections: Sequence[str | Page], uri: str, image_finder: ImageFinder
) -> list[list[Change]]:
    pages = [section for section in sections if isinstance(section, Page)]
    if pages and isinstance(corrector, PageCorrector):
        return [
            select_page_changes(corrector, page, uri, image_finder, Counter()) for page in pages
        ]
    confidences = [page.get_confidences() for page in pages]
    return select_changes(
        corrector, list(map(_get_section_text, sections)), confidences=confidences
    )
