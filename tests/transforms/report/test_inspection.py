"""End-to-end tests of `inspect` with TeX, Tesseract and Chromium."""

import base64
import gzip
import io
import tarfile
from bisect import bisect_right
from itertools import accumulate

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from beam_pipeline.cli import main
from transforms.dataset.reader import read_pairs

MARKUP = "</script><img id=planted src=x>"
PAPER = rf"""\documentclass{{article}}
\usepackage[T1]{{fontenc}}
\begin{{document}}
The density $\rho$ of the cluster falls slowly with distance from its centre.

This claim rests on \cite{{missing}} and on nothing else.

Some pages hold {MARKUP} in their text.
\newpage
The second page has only this sentence.
\newpage
Another \ref{{nowhere}} is lost.
\end{{document}}
"""
OPTIONS = ["--scan", "letterpress", "--dpi", "200", "--seed", "3"]


@pytest.fixture(scope="module")
def inspected(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inspected")
    (directory / "paper.tex").write_text(PAPER)
    assert run_inspect(directory / "paper.tex", directory / "paper.html", *OPTIONS) == 0
    return directory / "paper.html"


def run_inspect(source, output, *options):
    return main(["inspect", str(source), "--output", str(output), *options])


def test_box_click_selects_pair_or_drop(inspected, open_page):
    page = open_page(inspected)
    page.locator("rect.truth").nth(2).click()
    expect(page.locator("#element")).to_contain_text("math")
    expect(page.locator("#element .truth .text")).to_have_text(r"$\rho$")
    expect(page.locator(".entry.selected .truth .text")).to_contain_text("The density ρ of the")

    page.locator("rect.drop").first.click()
    expect(page.locator(".entry.selected")).to_contain_text("This claim rests on")
    expect(page.locator(".entry.selected b")).to_contain_text("dropped: undefined")
    for expected in (
        "The sentence cites a key that has no bibliography entry. missing",
        "paper.tex, line 6",
    ):
        expect(page.locator("#element")).to_contain_text(expected)

    page.locator(".entry.pair .faint").first.click()
    expect(page.locator("g.selected rect.truth")).to_have_count(13)
    expect(page.locator("#element .truth .text")).to_have_text("The")
    page.get_by_label("truth boxes").uncheck()
    expect(page.locator("rect.truth").first).to_be_hidden()
    expect(page.locator("rect.ocr").first).to_be_visible()

    page.get_by_role("button", name="p. 2").click()
    expect(page.locator(".entry .truth .text")).to_have_text(
        "The second page has only this sentence."
    )
    page.get_by_role("button", name="other drops").click()
    expect(page.locator(".entry.drop")).to_contain_text("is lost.")


def test_list_click_selects_word(inspected, open_page):
    page = open_page(inspected)
    entry, selected = page.locator(".entry.pair").first, page.locator("#element .truth .text")
    segments = entry.locator(".truth .text > *")
    segment_ends = list(accumulate(map(len, segments.all_text_contents())))
    sentence = entry.locator(".truth .text").text_content()
    for clicked, expected in [("slowly", "slowly"), (" falls", "cluster")]:
        segments.nth(bisect_right(segment_ends, sentence.index(clicked))).click()
        expect(selected).to_have_text(expected)
        assert "".join(entry.locator(".truth .current").all_text_contents()) == expected
        expect(page.locator("rect.current")).to_have_count(1)
    entry.locator(".ocr .text > :not(:empty)").last.click()
    expect(selected).to_have_text("centre.")
    entry.get_by_text(r"$\rho$").click()
    expect(selected).to_have_text(r"$\rho$")


def test_shared_ocr_box_click_selects_nearest_word(inspected, open_page):
    page = open_page(inspected)
    page.evaluate("""() => {
        const [first, second] = data.sheets[0].pairs[0].elements;
        const joined = [...first.boxes[0].slice(0, 2), ...second.boxes[0].slice(2)];
        first.ocr_boxes = second.ocr_boxes = [joined];
        showSheet(data.sheets[0]);
    }""")
    box = page.locator("rect.truth").first.bounding_box()
    for _ in ("with the truth's boxes", "without"):
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.locator("#element .truth .text")).to_have_text("The")
        page.get_by_label("truth boxes").uncheck()


def test_keyboard_selects_elements_in_narrow_viewport(inspected, open_page):
    page = open_page(inspected)
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.get_by_label("zoom").focus()
    for key in ("Tab", "Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#element .truth .text")).to_have_text("density")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#element .truth .text")).to_have_text("Some")
    assert page.locator("#list").bounding_box()["width"] > 300


def test_boxes_cover_foreground_pixels(inspected, open_page):
    page = open_page(inspected)
    sheet = page.evaluate("data.sheets[0]")
    image = Image.open(io.BytesIO(base64.b64decode(sheet["image"].partition(",")[2])))
    foreground = np.asarray(image.convert("L").resize(sheet["size"])) < 110
    boxed = np.zeros_like(foreground)
    corners = "r => ['x', 'y', 'width', 'height'].map(name => Math.round(r.getAttribute(name)))"
    for x, y, width, height in (box.evaluate(corners) for box in page.locator("rect.truth").all()):
        boxed[y - 2 : y + height + 2, x - 2 : x + width + 2] = True
    assert boxed.mean() < 0.02
    assert foreground[boxed].sum() > 0.9 * foreground.sum() > 0


def test_paper_markup_is_escaped(inspected, open_page):
    page = open_page(inspected)
    expect(page.locator(".entry.pair .truth .text").last).to_contain_text(MARKUP)
    expect(page.locator("#planted")).to_have_count(0)


def test_inspected_pairs_match_build_output(inspected, open_page, tmp_path):
    build = ["build", str(inspected.with_suffix(".tex")), "--output", str(tmp_path), *OPTIONS]
    assert main([*build, "--workers", "1"]) == 0
    displayed_texts = open_page(inspected).locator(".entry.pair .ocr .text").all_text_contents()
    assert displayed_texts == [pair.ocr for pair in read_pairs(tmp_path) if pair.page == 1]
    assert len(displayed_texts) == 2


@pytest.fixture
def bulk_tar(tmp_path):
    recursive_source = rb"\documentclass{article}\def\x{\x\x}\begin{document}\x Text.\end{document}"
    with tarfile.open(tmp_path / "bulk.tar", "w") as tar:
        for name, content in (
            ("0705.0001.gz", gzip.compress(recursive_source)),
            ("0705.0002.pdf", b"%PDF-"),
        ):
            member = tarfile.TarInfo(f"0705/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return tmp_path / "bulk.tar"


def test_failed_paper_page_displays_reason_and_log(bulk_tar, tmp_path, open_page, capsys):
    assert run_inspect(bulk_tar, tmp_path / "lost.html", "--paper", "arXiv:0705.0001v2") == 0
    assert "gives no pairs (compile: " in capsys.readouterr().out
    page = open_page(tmp_path / "lost.html")
    expect(page.locator("#summary")).to_contain_text("gives no pairs (compile: ")
    expect(page.locator("#log")).to_contain_text("TeX capacity exceeded")
    expect(page.locator("#summary")).to_contain_text("main.tex, line 1: TeX capacity exceeded")
    assert "\\OP" not in page.locator("#log").inner_text()


def test_summary_names_missing_input_file(tmp_path, open_page, capsys):
    source = tmp_path / "main.tex"
    source.write_text(r"\documentclass{article}\begin{document}\input{chapter1}\end{document}")
    assert run_inspect(source, tmp_path / "page.html") == 0
    assert "chapter1" in capsys.readouterr().out
    expect(open_page(tmp_path / "page.html").locator("#summary")).to_contain_text("chapter1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "contains 2 papers (0705.0001, 0705.0002): choose one with --paper"),
        (["--paper", "0705.0009"], "0705.0009 is not in"),
    ],
)
def test_bulk_tar_requires_valid_paper_option(bulk_tar, tmp_path, capsys, options, message):
    assert run_inspect(bulk_tar, tmp_path / "none.html", *options) == 2
    assert message in capsys.readouterr().err
