"""Simulation of printing and scanning for one page."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from transforms.core.profiles import Process, Profile
from transforms.core.seeds import derive_seed, draw_low_discrepancy_fractions
from transforms.scan.bands import WHITE, Band, find_bands
from transforms.scan.spacing import RespacedLine, respace_lines, shift_boxes

if TYPE_CHECKING:
    from transforms.scan.geometry import Distortion

REFERENCE_DPI = 300
MARGIN_INCHES = 0.1
SEVERITY_KNOT_INCHES = 0.9
MAX_ROW_SEVERITY = 2.5
# Stroke widths in pixels at 300 dpi. The typical value is for a 10-point font.
TYPICAL_STROKE_WIDTH = 4.4
MAX_STROKE_WIDTH = 14
# The frequency of discrete effects is linear in severity. Gradual effects compound, so they scale
# with its square root. The OCR error rate is then roughly proportional to severity, and pages do
# not abruptly become illegible.
DISCRETE_EFFECTS = ("spacing", "dropout", "specks")
GRADUAL_EFFECTS = ("spread", "impression", "blur", "noise", "bleed_through")


@dataclass(frozen=True)
class Scan:
    """A simulated scan of a page. `profile` names the degradation process applied to it."""

    image: np.ndarray
    profile: str
    respaced_lines: tuple[RespacedLine, ...] = ()
    distortion: Distortion | None = None

    def transform_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Map N x 4 (left, top, right, bottom) boxes from the rendered page to this scan."""
        boxes = shift_boxes(boxes, self.respaced_lines)
        return self.distortion.transform_boxes(boxes) if self.distortion else boxes


def scan_page(
    image: np.ndarray,
    profile: Profile,
    dpi: int,
    *,
    seed: int,
    paper_id: str,
    page_number: int,
    variant: int,
) -> Scan:
    """Return a simulated scan of `image`, deterministically and without modifying `image`."""
    if not profile.processes:
        return Scan(image, profile.name)
    # OpenCV is slow to import, and the `clean` profile does not need it.
    from transforms.scan.effects import degrade_patch
    from transforms.scan.geometry import sample_distortion

    process = sample_process(
        profile, seed=seed, paper_id=paper_id, page_number=page_number, variant=variant
    )
    foreground_bands = find_bands(image, 1)
    if not foreground_bands:
        return Scan(image, process.name)
    rng = np.random.default_rng(derive_seed("scan", seed, paper_id, page_number, variant))
    scale = dpi / REFERENCE_DPI
    row_severity = _sample_row_severity(len(image), foreground_bands, profile.variation, dpi, rng)
    scanned = image.copy()
    respaced_lines = respace_lines(scanned, process.spacing * row_severity, scale, rng)
    edges = np.array(foreground_bands)
    foreground = Band(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist())
    distortion = sample_distortion(image.shape, foreground, process.skew, process.warp * scale, rng)
    if distortion:
        scanned = distortion.warp_image(scanned, foreground)
    stroke_scale = _measure_stroke_scale(foreground.crop_image(image), scale)
    for band in find_bands(scanned, round(MARGIN_INCHES * dpi)):
        patch = band.crop_image(scanned)
        patch[:] = degrade_patch(
            patch, process, row_severity[band.top : band.bottom], stroke_scale, rng
        )
    return Scan(scanned, process.name, respaced_lines, distortion)


def sample_process(
    profile: Profile, *, seed: int, paper_id: str, page_number: int, variant: int
) -> Process:
    """Sample a `Process` from `profile`, with its degradations scaled by a random severity."""
    process_quantile, severity_quantile = draw_low_discrepancy_fractions(
        page_number + variant, "process", seed, paper_id
    )
    weights = np.cumsum([process.weight for process in profile.processes])
    process = profile.processes[int(np.searchsorted(weights, process_quantile * weights[-1]))]
    severity = profile.severity * (1 + profile.variation * (2 * severity_quantile - 1))
    return replace(
        process,
        resolution=1 / (1 + severity**0.5 * (1 / process.resolution - 1)),
        **{effect: severity * getattr(process, effect) for effect in DISCRETE_EFFECTS},
        **{effect: severity**0.5 * getattr(process, effect) for effect in GRADUAL_EFFECTS},
    )


def _measure_stroke_scale(image: np.ndarray, scale: float) -> float:
    """Return the mean stroke width as a multiple of the typical width at 300 dpi.

    Degradations are scaled by this value, so a profile affects light and heavy fonts similarly.
    """
    edges = np.flatnonzero(np.diff(image[::5] < WHITE // 2, prepend=False, append=False))
    runs = edges[1::2] - edges[::2]
    strokes = runs[runs < MAX_STROKE_WIDTH * scale]
    if not strokes.size:
        return scale
    return float(np.clip(strokes.mean() / TYPICAL_STROKE_WIDTH, 0.7 * scale, 1.4 * scale))


def _sample_row_severity(
    height: int,
    foreground_bands: list[Band],
    variation: float,
    dpi: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a severity multiplier per row, with mean near 1, so that degradation is uneven."""
    knots = np.arange(0, height + dpi, SEVERITY_KNOT_INCHES * dpi)
    row_severity = np.interp(np.arange(height), knots, rng.standard_normal(len(knots))) ** 2
    row_severity /= np.concatenate(
        [row_severity[band.top : band.bottom] for band in foreground_bands]
    ).mean()
    return 1 + variation * (np.minimum(row_severity, MAX_ROW_SEVERITY) - 1)
