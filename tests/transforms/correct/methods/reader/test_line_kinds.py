"""Tests of table and equation detection on rendered pages."""

from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from transforms.correct.documents.page import Line, Page, Rectangle, Word
from transforms.correct.methods.reader.corrector import ReaderCorrector
from transforms.correct.methods.reader.line_kinds import SkipReason
from transforms.ocr.model.traineddata import read_model
from transforms.ocr.tessdata import find_model

FONT = ImageFont.load_default(40)
PROSE = "The pressure of the gas is given by"
TABLE, EQUATION = SkipReason.TABLE, SkipReason.EQUATION


@pytest.fixture(scope="module")
def corrector():
    return ReaderCorrector(read_model(find_model("eng")))


def render_page(rows, rule_columns=()):
    """Render `rows` of (left, top, text) as a page whose OCR text has `c1ear` for `clear`."""
    image = Image.new("L", (1200, 400), 255)
    draw, lines = ImageDraw.Draw(image), []
    for left, top, text in rows:
        words = []
        for token in text.split(" "):
            if token:
                draw.text((left, top), token, 0, FONT)
                box = Rectangle(*draw.textbbox((left, top), token, FONT))
                words.append(Word(token.replace("clear", "c1ear"), box, 0.5, None))
            left += FONT.getlength(token) + 14
        lines.append(Line(words, None, None))
    for column in rule_columns:
        draw.line((column, 0, column + 4, 400), 0, width=3)
    return Page(lines, image.size), np.asarray(image)


@pytest.mark.parametrize(
    ("rows", "rule_columns", "expected"),
    [
        ([(50, 50, "clear  weather today and then")], [150], {TABLE: 1}),
        ([(50, 50, "656        63        clear        21.5")], [], {TABLE: 1}),
        ([(50, 50, PROSE), (300, 130, "p = n k T + a")], [], {EQUATION: 1}),
        ([(50, 50, PROSE), (50, 150, "cos y = sin a + 1")], [], {EQUATION: 1}),
        ([(50, 50, PROSE), (50, 100, "p = n k T              (3)")], [], {EQUATION: 1}),
        ([(50, 50, PROSE), (50, 100, "p = n k T + a.")], [], {}),
        ([(50, 50, PROSE)], [20, 800], {}),
        ([(50, 50, "141, 561, 1933.")], [], {}),
    ],
    ids=[
        "ruled",
        "unruled",
        "centered",
        "flush",
        "numbered",
        "inline",
        "column-rules",
        "reference",
    ],
)
def test_tables_and_displays_are_counted_and_unchanged(corrector, rows, rule_columns, expected):
    skip_counts = Counter()
    assert corrector.find_page_changes(*render_page(rows, rule_columns), skip_counts) == []
    del skip_counts[SkipReason.ILLEGIBLE]  # The base model has low confidence on formulas.
    assert skip_counts == expected


def test_error_is_corrected_without_vertical_rule(corrector):
    page, image = render_page([(50, 50, "clear  weather today and then")])
    [change] = corrector.find_page_changes(page, image, Counter())
    assert change.replacement == "clear"
