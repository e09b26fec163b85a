"""Tests that the public Python API leaves its caller's process-wide state unchanged."""

import csv
import gc
import logging
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import polars  # noqa: F401 (its import sets an environment variable for its own allocator)
from PIL import Image


def get_process_state():
    return {
        "environment": dict(os.environ),
        "working directory": Path.cwd(),
        "temporary directory": tempfile.gettempdir(),
        "CSV field limit": csv.field_size_limit(),
        "garbage collector": (gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()),
        "Beam logger disabled": logging.getLogger("apache_beam.runners.common").disabled,
        "log level": logging.getLogger().level,
        "signal handlers": [*map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))],
        "pixel limit": Image.MAX_IMAGE_PIXELS,
        "OpenCV threads": cv2.getNumThreads(),
    }


def call_public_api(directory):
    import beam_pipeline
    import transforms
    from transforms.ocr.engines import load_engine  # Imports all that a reader model imports.

    load_engine(transforms.OcrSettings())
    paper = Path(beam_pipeline.__file__).with_name("samples") / "sample-plain"
    assert beam_pipeline.build(paper, directory / "dataset", workers=1).pairs
    assert list(transforms.read_pairs(directory / "dataset"))
    transforms.export_dataset(directory / "dataset", directory / "rows")
    long_cell = "a" + " " * csv.field_size_limit() + "b"
    (directory / "pairs.csv").write_text(f"ocr,truth,note\ntbe sun,the sun,{long_cell}\n")
    transforms.train(directory / "pairs.csv", directory / "model")
    transforms.correct_texts(transforms.load_corrector(directory / "model"), ["tbe sun"])
    transforms.evaluate(directory / "pairs.csv")


def test_public_api_leaves_process_state_unchanged(tmp_path):
    """Check in a new interpreter, because imports and cached calls take effect only once."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OMP_", "OPENCV_", "ORT_"))
    }
    command = [sys.executable, "-m", "tests.test_process_state", tmp_path]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    gc.disable()
    cv2.setNumThreads(3)
    expected = get_process_state()
    call_public_api(Path(sys.argv[1]))
    actual = get_process_state()
    for state in (expected, actual):
        state |= state.pop("environment")
    changed = [name for name in expected | actual if actual.get(name) != expected.get(name)]
    assert not changed, f"changed: {changed}"
