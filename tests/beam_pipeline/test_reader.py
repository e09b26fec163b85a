"""Tests that fine-tune an OCR model on sample papers and correct math symbols in a scanned page."""

import gzip
import json
import shutil
import subprocess
import sys
from importlib.resources import files

import datasets
import numpy as np
import pytesseract
import pytest
from PIL import Image

from beam_pipeline.cli import main
from tests.builds import read_avro_records, read_line_records, run_build_command, write_file_tree
from tests.layout_cases import CASES, check_case, list_cases
from tests.lexicons import write_lexicon
from tests.small_papers import make_article, prepare_test_paper
from transforms import read_lines
from transforms.correct.batch.correcting import CorrectionOptions
from transforms.correct.batch.plan import plan_tasks
from transforms.correct.batch.staging import CorrectionJob
from transforms.correct.documents.layout_reader import read_layout
from transforms.correct.methods.reader.training import train
from transforms.scan.render import render_page

PAGE = r"""\pagestyle{empty} The wind is seen in the light of the nebula, where $\lambda$ is small.

    It blows at a speed of 85 km s$^{-1}$ through the whole of the cluster.

    Die Sterne bewegen sich langsam durch den Raum."""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    output = tmp_path_factory.mktemp("dataset")
    samples = files("beam_pipeline") / "samples"
    result = run_build_command(
        samples, "--images", "--scan", "archive", "--dpi", "300", "--output", output
    )
    assert f"and {len(read_line_records(output))} line images" in result.stdout
    return str(output)


def make_train_arguments(dataset, model, *options):
    return ["train", dataset, "--method", "reader", "--output", str(model), *options]


@pytest.fixture(scope="module")
def model(dataset, tmp_path_factory):
    model = tmp_path_factory.mktemp("model")
    assert main(make_train_arguments(dataset, model, "--steps", "300", "--device", "cpu")) == 0
    return model


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    """A directory with a page image and stock Tesseract's output for it."""
    directory = tmp_path_factory.mktemp("scan")
    pdf = prepare_test_paper(tmp_path_factory.mktemp("paper"), make_article(PAGE)).pdf
    Image.fromarray(render_page(pdf, 1, 300)[400:800]).save(directory / "page.png", dpi=(300, 300))
    command = ["tesseract", "page.png", "page", "hocr", "alto", "pdf", "txt"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return directory


def read_layout_text(file, kind="hOCR"):
    with file.open("rb") as stream:
        return "\n".join(p.text for s in read_layout(stream, kind, "") for p in s.read_pages())


def run_correct(source, model, output, *options):
    return main(["correct", str(source), "--model", str(model), "--output", str(output), *options])


def assert_notation_restored(text):
    assert "The wind is seen in the light of the nebula, where λ is small." in text
    assert "85 km s⁻¹ through the whole of the cluster." in text
    assert "Die Sterne bewegen sich langsam durch den Raum." in text


def test_lines_export_in_tesstrain_and_hugging_face_formats(dataset, tmp_path):
    stored = sorted((line["truth"], line["image"]) for line in read_avro_records(dataset, "lines"))
    assert len(stored) == len(list(read_lines(dataset))) > 30

    assert main(["export", dataset, "--format", "lines", "--output", str(tmp_path / "files")]) == 0
    images = list((tmp_path / "files").glob("*.png"))
    truths = [image.with_suffix(".gt.txt").read_text("utf-8").rstrip("\n") for image in images]
    assert sorted(zip(truths, (image.read_bytes() for image in images), strict=True)) == stored

    table = str(tmp_path / "table")
    assert main(["export", dataset, "--format", "parquet", "--output", table]) == 0
    rows = datasets.load_dataset(table, "lines", cache_dir=str(tmp_path / "cache"))["train"]
    assert sorted(rows["truth"]) == [truth for truth, _ in stored]
    assert rows[0]["image"].mode == "L"


def test_lines_are_filtered_and_split_by_paper(dataset, tmp_path, capsys):
    export = ["export", dataset, "--format", "lines", "--output", str(tmp_path)]
    assert main([*export, "--max-cer", "0.1"]) == 2
    assert "--max-cer applies only to pairs" in capsys.readouterr().err
    assert main([*export, "--region", "bibliography", "--split", "0,0,1"]) == 0
    expected = [line for line in read_lines(dataset) if line.region == "bibliography"]
    assert (
        len(list(tmp_path.glob("test/*.png")))
        == len(list(tmp_path.rglob("*.png")))
        == len(expected)
    )


def test_stock_tesseract_recognizes_greek_letter_with_model(model, scan):
    assert "λ" not in (scan / "page.txt").read_text()
    text = pytesseract.image_to_string(str(scan / "page.png"), "reader", f"--tessdata-dir {model}")
    assert "where λ is small" in text
    metrics = json.loads((model / "model.json").read_text())["history"][-1]
    assert metrics["step"] == 300
    assert 0 <= metrics["after"] < 0.1


@pytest.mark.parametrize(("name", "kind"), [("hocr", "hOCR"), ("xml", "ALTO"), ("pdf", "hOCR")])
def test_notation_is_restored_in_all_layout_formats(model, scan, tmp_path, name, kind):
    output, log = tmp_path / f"out.{name.replace('pdf', 'hocr')}", tmp_path / "log.jsonl"
    assert run_correct(scan / f"page.{name}", model, output, "--log", str(log)) == 0
    assert_notation_restored(read_layout_text(output, kind))
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    assert [entry["after"] for entry in entries] == ["λ", "s⁻¹"]
    assert all(entry["image"] and 0.5 < entry["confidence"] <= 1 for entry in entries)


def test_inference_runs_without_torch_and_chains_with_text_model(dataset, model, scan, tmp_path):
    script = "import sys; sys.modules['torch'] = sys.modules['freetype'] = None\n"
    script += "from beam_pipeline.cli import main; sys.exit(main())"
    options = ["--model", model, "--output", tmp_path / "read", "--workers", "1"]
    subprocess.run([sys.executable, "-c", script, "correct", scan, *options], check=True)
    assert not (tmp_path / "read/page.txt").exists()
    assert main(["train", dataset, "--output", str(tmp_path / "text")]) == 0
    assert run_correct(tmp_path / "read/page.hocr", tmp_path / "text", tmp_path / "both.hocr") == 0
    assert read_layout_text(tmp_path / "both.hocr") == read_layout_text(tmp_path / "read/page.hocr")
    assert_notation_restored(read_layout_text(tmp_path / "both.hocr"))


def test_beam_finds_rescaled_16_bit_scan_in_images_directory(model, scan, tmp_path):
    (tmp_path / "scans").mkdir()
    shutil.copy(scan / "page.hocr", tmp_path)
    with Image.open(scan / "page.png") as image:
        larger = np.array(image.resize((2 * image.width, 2 * image.height)), np.uint16)
    Image.fromarray(larger * 200 + 5000).save(tmp_path / "scans/page.tif")
    options = ["--images", str(tmp_path / "scans"), "--workers", "2"]
    command = ["correct", tmp_path / "page.hocr", "--model", model, "--output", tmp_path / "o.hocr"]
    subprocess.run([sys.executable, "-m", "beam_pipeline", *command, *options], check=True)
    assert_notation_restored(read_layout_text(tmp_path / "o.hocr"))


def test_misaligned_scan_is_recognized(model, scan, tmp_path):
    page = shutil.copy(scan / "page.hocr", tmp_path)
    with Image.open(scan / "page.png") as image:
        image.rotate(0.6, Image.BICUBIC, translate=(70, -20), fillcolor=255).save(
            tmp_path / "page.png"
        )
    assert run_correct(page, model, tmp_path / "out.hocr") == 0
    assert_notation_restored(read_layout_text(tmp_path / "out.hocr"))


def test_reader_work_units_are_smaller_than_text_model_units(model, tmp_path):
    write_file_tree(tmp_path / "in", {f"{number}.hocr": b" " * 100_000 for number in range(40)})
    tasks = plan_tasks(str(tmp_path / "in"), str(tmp_path / "out"))
    reader_units, text_units = (
        CorrectionJob(str(model_directory), "", CorrectionOptions()).plan_work_units(tasks)
        for model_directory in (model, write_lexicon(tmp_path / "lexicon"))
    )
    assert len(reader_units) > 4 * len(text_units)


def test_missing_or_mismatched_scan_is_reported_without_changes(model, scan, tmp_path, capsys):
    page, output = shutil.copy(scan / "page.hocr", tmp_path), tmp_path / "out.hocr"
    assert run_correct(scan / "page.txt", model, output) == 2
    assert "plain text has none" in capsys.readouterr().err
    assert run_correct(page, model, output) == 2
    assert "is not found" in capsys.readouterr().err
    Image.new("L", (500, 500)).save(tmp_path / "page.png")
    assert run_correct(page, model, output) == 2
    assert "another page's scan" in capsys.readouterr().err
    assert not output.exists()
    with Image.open(scan / "page.png") as image:
        image.rotate(180).save(tmp_path / "page.png")
    assert run_correct(page, model, output) == 0
    assert read_layout_text(output) == read_layout_text(scan / "page.hocr")


@pytest.mark.parametrize(("case", "name"), list_cases("reader"))
def test_reader_case_produces_expected_output(case, name, model, tmp_path):
    check_case(case, name, model, tmp_path)


def test_16_bit_scan_is_recognized(model, tmp_path):
    case = CASES / "scans-read-blank"
    (tmp_path / "g16.pgm").write_bytes(gzip.decompress((case / "g16.pgm.gz").read_bytes()))
    assert run_correct(shutil.copy(case / "g16_pgm.hocr", tmp_path), model, tmp_path / "out") == 0
    assert "keeper walked" in read_layout_text(tmp_path / "out")


def test_page_without_scan_is_counted_and_reported(model, tmp_path, capsys):
    assert run_correct(CASES / "alto-many-pages-one-image/book.xml", model, tmp_path / "out") == 3
    summary = capsys.readouterr().err
    assert "1  page(s) with no usable scan" in summary
    assert "the scan of page 2 of" in summary


def test_resumed_training_produces_identical_model(dataset, tmp_path, monkeypatch):
    options = ["--steps", "4", "--checkpoint-every", "2", "--generated", "0", "--device", "cpu"]
    assert main(make_train_arguments(dataset, tmp_path / "whole", *options)) == 0
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        rate = train.compute_schedule_factor
        patch.setattr(
            train, "compute_schedule_factor", lambda step, steps: rate(step, steps) / (step < 3)
        )
        train.train_reader(
            read_lines(dataset),
            tmp_path / "stopped",
            train.ReaderSettings(steps=4, checkpoint_every=2, generated=0, device="cpu"),
            hold_out=False,
        )
    assert (tmp_path / "stopped/checkpoint.pt").exists()
    assert main(make_train_arguments(dataset, tmp_path / "stopped", *options)) == 0
    uninterrupted, resumed = (
        {f.name: f.read_bytes() for f in (tmp_path / name).iterdir()}
        for name in ("whole", "stopped")
    )
    assert uninterrupted == resumed


def test_dataset_without_images_is_rejected(dataset, tmp_path, capsys):
    shutil.copytree(f"{dataset}/pairs", tmp_path / "data/pairs")
    assert main(make_train_arguments(str(tmp_path / "data"), tmp_path / "model")) == 2
    assert "build --images" in capsys.readouterr().err
