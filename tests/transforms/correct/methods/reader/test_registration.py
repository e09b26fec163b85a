"""Tests of the registration of word boxes that are misaligned with the page image."""

from random import Random

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from transforms.correct.methods.reader.registration import register_boxes

WORDS = "the wind of a nebula is seen blowing through every cluster in light".split()
HEIGHT = 30


@pytest.fixture(scope="module")
def page():
    """A page image with a black border, and the word boxes of each line."""
    image, lines, random = np.full((1500, 1600), 235, np.uint8), [], Random(0)
    image[:, :110] = 0
    for baseline in range(200, 1300, 50):
        boxes, left = [], 200
        while left < 1300:
            word = random.choice(WORDS)
            width = cv2.getTextSize(word, cv2.FONT_HERSHEY_COMPLEX, 1, 2)[0][0]
            cv2.putText(image, word, (left, baseline), cv2.FONT_HERSHEY_COMPLEX, 1, (20,), 2)
            boxes.append([left, baseline - 23, left + width, baseline - 23 + HEIGHT])
            left += width + 20
        lines.append(np.array(boxes, float))
    return image, lines


def compute_centers(lines):
    return np.vstack(lines).reshape(-1, 2, 2).mean(axis=1)


def test_aligned_boxes_are_unchanged(page):
    image, lines = page
    assert register_boxes(lines, image) is lines


@settings(max_examples=15)
@given(st.integers(-60, 60), st.integers(-30, 30), st.floats(-1.5, 1.5))
def test_registration_recovers_translation_and_rotation(page, x_shift, y_shift, degrees):
    image, lines = page
    matrix = cv2.getRotationMatrix2D((800, 750), degrees, 1) + np.outer(
        [x_shift, y_shift], [0, 0, 1]
    )
    moved = cv2.warpAffine(image, matrix, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    expected = compute_centers(lines) @ matrix[:, :2].T + matrix[:, 2]
    assert np.abs(compute_centers(register_boxes(lines, moved)) - expected).max() < HEIGHT / 3


def test_registration_skips_blank_scan_and_few_boxes(page):
    image, lines = page
    assert register_boxes(lines, np.full_like(image, 255)) is lines
    few = [lines[0][:3] + 20]
    assert register_boxes(few, image) is few
    assert register_boxes([], image) == []
