import hashlib
import subprocess
import sys
from collections import Counter
from dataclasses import fields, replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from transforms.core.profiles import MAX_SEVERITY, Process, Profile, load_profile
from transforms.scan.simulate import Scan, sample_process, scan_page

KEY = {"seed": 0, "paper_id": "p", "page_number": 1, "variant": 0}
RANGES = {entry.name: entry.metadata["range"] for entry in fields(Process) if entry.metadata}


def make_block_page():
    """Return a two-column page image with black rectangles as letters, and their boxes."""
    page = np.full((1500, 2000), 255, np.uint8)
    boxes = [
        (left + 100 * word + 20 * letter, y, left + 100 * word + 20 * letter + 16, y + 36)
        for left, top in ((150, 150), (1050, 175))
        for y in range(top, 1300, 55)
        for word in range(8)
        for letter in range(4)
    ]
    for left, top, right, bottom in boxes:
        page[top:bottom, left:right] = 0
    return page, np.array(boxes, float)


def scan_with_process(image, process, **key) -> Scan:
    return scan_page(image, Profile("test", processes=(process,)), 300, **KEY | key)


def test_clean_profile_preserves_image_and_boxes():
    page, boxes = make_block_page()
    result = scan_page(page.copy(), load_profile("clean"), 300, **KEY)
    assert result.profile == "clean"
    assert np.array_equal(result.image, page)
    assert np.array_equal(result.transform_boxes(boxes), boxes)


@pytest.mark.parametrize("effect", sorted(RANGES.keys() - {"weight"}))
def test_effect_changes_scan_without_mutating_input(effect):
    page, _ = make_block_page()
    assert np.array_equal(scan_with_process(page, Process()).image, page)
    assert not np.array_equal(scan_with_process(page, Process(**{effect: 0.3})).image, page)
    assert np.array_equal(page, make_block_page()[0])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "process", [Process(skew=2, warp=8), Process(spacing=0.15), Process(spacing=0.1, skew=1)]
)
def test_transformed_boxes_match_foreground(process, seed):
    page, boxes = make_block_page()
    result = scan_with_process(page, process, seed=seed)
    moved = result.transform_boxes(boxes)
    centers = (moved[:, :2] + moved[:, 2:]) / 2
    _, labels, _, centroids = cv2.connectedComponentsWithStats(np.uint8(result.image < 128))
    component_labels = labels[centers[:, 1].astype(int), centers[:, 0].astype(int)]
    assert np.abs(moved - boxes).max() > 2
    assert len(set(component_labels) - {0}) == len(boxes)
    assert np.abs(centroids[component_labels] + 0.5 - centers).max() < 1


def test_skew_keeps_foreground_within_page():
    page = np.full((600, 2000), 255, np.uint8)
    page[1:30, :] = 0
    assert np.array_equal(scan_with_process(page, Process(skew=3)).image, page)


def test_blank_regions_remain_white():
    page, _ = make_block_page()
    page[500:1000] = 255
    result = scan_page(page, load_profile("microfilm"), 300, **KEY)
    assert result.image[600:900].min() == 255


def test_scan_depends_on_every_key_field():
    page, _ = make_block_page()
    changes = [{}, {"seed": 1}, {"paper_id": "q"}, {"page_number": 2}, {"variant": 1}, {}]
    scans = [
        scan_page(page, load_profile("archive"), 300, **KEY | change).image.tobytes()
        for change in changes
    ]
    assert scans[0] == scans[-1]
    assert len(set(scans)) == len(changes) - 1


def test_scan_is_deterministic_across_processes(tmp_path):
    page, _ = make_block_page()
    np.save(tmp_path / "page.npy", page)
    program = f"""
import hashlib, numpy
from transforms.core.profiles import load_profile
from transforms.scan.simulate import scan_page
scan = scan_page(numpy.load({str(tmp_path / "page.npy")!r}), load_profile("archive"), 300, **{KEY})
print(hashlib.sha256(scan.image).hexdigest())
"""
    subprocess_checksum = subprocess.check_output(
        [sys.executable, "-c", program], text=True
    ).strip()
    local_scan = scan_page(page, load_profile("archive"), 300, **KEY)
    assert subprocess_checksum == hashlib.sha256(local_scan.image).hexdigest()


def test_sampled_processes_match_profile_weights():
    archive = load_profile("archive")
    process_counts = Counter(
        sample_process(archive, **KEY | {"page_number": page}).name for page in range(20)
    )
    total = sum(process.weight for process in archive.processes)
    for process in archive.processes:
        assert process_counts[process.name] == pytest.approx(20 * process.weight / total, abs=1.5)


@settings(max_examples=60)
@given(
    st.builds(Process, binarize=st.booleans(), **{k: st.floats(*v) for k, v in RANGES.items()}),
    st.floats(0, MAX_SEVERITY),
    st.tuples(st.integers(1, 120), st.integers(1, 200)),
    st.sampled_from([70, 300, 600]),
)
def test_scan_page_accepts_any_valid_profile_and_shape(process, severity, shape, dpi):
    page = make_block_page()[0][130:, 130:][: shape[0], : shape[1]].copy()
    page[-1, -1] = 0
    profile = replace(load_profile("archive"), severity=severity, processes=(process,))
    result = scan_page(page, profile, dpi, **KEY)
    assert (result.image.shape, result.image.dtype) == (shape, np.uint8)
    assert result.transform_boxes(np.empty((0, 4))).shape == (0, 4)
