"""End-to-end tests of `ocrpairs review` in Chromium, including the corrected output."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from beam_pipeline.cli import main
from tests import layout_files as files
from tests.builds import write_file_tree
from tests.lexicons import write_lexicon
from transforms.correct.changes.decisions import read_decisions
from transforms.correct.changes.log import LogEntry
from transforms.correct.review import groups


@pytest.fixture
def review_directory(tmp_path, monkeypatch):
    """A directory with a review page and a half-resolution scan.

    The scan is white, except for a black rectangle at the position of the word `wbich`.
    """
    monkeypatch.chdir(tmp_path)
    write_lexicon(tmp_path / "model")
    page = files.make_hocr("tbe sun wbich tbe\n\ncafè and cafè and tbe").encode()
    write_file_tree(tmp_path, {"in/a.hocr": page, "scans/notes": b""})
    scan = Image.new("L", (files.WIDTH // 2, files.HEIGHT // 2), 255)
    ImageDraw.Draw(scan).rectangle((80, 25, 129, 39), 0)
    scan.save("scans/scan.tif")
    assert run_command("correct in --model model --output out --log log --images scans") == 0
    assert run_command("review log") == 0
    return tmp_path


def run_command(command):
    return main(command.split())


def write_review_page(directory, entries):
    (directory / "log").write_text("".join(entry.to_json_line() for entry in entries))
    assert run_command(f"review {directory}/log --output {directory}/review.html") == 0
    return directory / "review.html"


def save_and_apply_decisions(page, directory, save):
    with page.expect_download() as download:
        save()
    download.value.save_as(directory / "decisions.json")
    assert run_command("correct in --model model --output out --decisions decisions.json") == 0
    return files.extract_layout_text((directory / "out/a.hocr").read_text())


def test_clicked_decisions_apply_to_corrected_file(review_directory, open_page):
    page = open_page(review_directory / "review.html")
    rows = page.locator("#groups .row")
    expect(rows.locator(".words")).to_have_text(["tbe → the", "cafè → café", "wbich → which"])
    expect(rows.locator(".count")).to_have_text(["3", "2", "1"])
    rows.first.get_by_text("Reject").click()
    page.locator("#examples .row", has_text="line 2").get_by_text("Accept").click()
    text = save_and_apply_decisions(
        page, review_directory, page.get_by_text("Save decisions").click
    )
    assert text == "tbe sun which tbe\ncafé and café and the"


def test_single_decision_does_not_affect_same_name_in_other_directory(review_directory, open_page):
    write_file_tree(
        review_directory / "in", {"v2/a.hocr": (review_directory / "in/a.hocr").read_bytes()}
    )
    assert (
        run_command("correct in --model model --output out --log log")
        == run_command("review log")
        == 0
    )
    page = open_page(review_directory / "review.html")
    page.locator("#examples .row", has_text="v2/a.hocr, page 1, line 2").get_by_text(
        "Reject"
    ).click()
    text = save_and_apply_decisions(
        page, review_directory, page.get_by_text("Save decisions").click
    )
    assert text.endswith("and the")
    assert files.extract_layout_text((review_directory / "out/v2/a.hocr").read_text()).endswith(
        "and tbe"
    )


def test_keyboard_decisions_persist_across_reload(review_directory, open_page):
    page = open_page(review_directory / "review.html")
    page.on("dialog", lambda dialog: dialog.accept())
    for key in ("r", "r", "ArrowUp", "u", "/", *"wbi", "Enter", "ArrowRight", "r"):
        page.keyboard.press(key)
    page.reload()
    text = save_and_apply_decisions(page, review_directory, lambda: page.keyboard.press("s"))
    assert text == "tbe sun wbich tbe\ncafé and café and tbe"


def test_loaded_decisions_are_included_in_saved_file(review_directory, open_page):
    older = {"before": "yew", "after": "New", "decision": "reject"}
    (review_directory / "older.json").write_text(
        json.dumps({"format_version": 1, "groups": [older]})
    )
    page = open_page(review_directory / "review.html")
    page.set_input_files("#chosen", review_directory / "log")
    expect(page.locator("#notice")).to_contain_text("log was not loaded")
    page.set_input_files("#chosen", review_directory / "older.json")
    expect(page.locator("#progress")).to_contain_text("1 group and")
    save_and_apply_decisions(page, review_directory, page.get_by_text("Save decisions").click)
    assert json.loads((review_directory / "decisions.json").read_text())["groups"] == [older]


def save_decisions(page, path):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)
    return read_decisions(str(path))


def test_decisions_synchronize_between_tabs(review_directory, open_page):
    first = open_page(review_directory / "review.html")
    second = first.context.new_page()
    second.goto(first.url)
    first.keyboard.press("r")
    second.locator("#groups .row", has_text="wbich").get_by_text("Accept").click()
    expect(first.locator("#progress")).to_contain_text("2 groups")
    decisions = save_decisions(second, review_directory / "decisions.json")
    assert decisions.groups == {("tbe", "the"): False, ("wbich", "which"): True}
    expect(first.locator("#progress")).not_to_contain_text("not yet saved")


def test_loading_file_keeps_newer_decision(review_directory, open_page):
    page = open_page(review_directory / "review.html")
    for key in "rrr":
        page.keyboard.press(key)
    save_decisions(page, review_directory / "older.json")
    expect(page.locator("#notice")).to_contain_text("Saved")
    for key in "ukka":
        page.keyboard.press(key)
    expect(page.locator("#notice")).to_be_hidden()
    page.set_input_files("#chosen", review_directory / "older.json")
    expect(page.locator("#notice")).to_contain_text("except 2 decisions")

    records = [
        {"before": "tbe", "after": "the", "decision": "reject"},
        {"before": "cafe\u0300", "after": "café", "decision": "Accept", "decided_at": "2999-01-01"},
    ]
    invalid = {"format_version": 1, "groups": records, "changes": [records[0]]}
    (review_directory / "edited.json").write_text(json.dumps(invalid))
    page.set_input_files("#chosen", review_directory / "edited.json")
    expect(page.locator("#notice")).to_contain_text('not loaded: invalid "file"')
    expect(page.locator("#groups .row").nth(1)).to_have_attribute("data-verdict", "reject")
    (review_directory / "edited.json").write_text(
        json.dumps(invalid | {"changes": []}), "utf-8-sig"
    )
    page.set_input_files("#chosen", review_directory / "edited.json")
    expect(page.locator("#notice")).to_contain_text("except 1 decision ")
    decisions = save_decisions(page, review_directory / "decisions.json")
    assert decisions.groups == {("tbe", "the"): True, ("cafè", "café"): True}


def test_reload_keeps_position_and_unsaved_state(tmp_path, open_page):
    entries = (LogEntry("a", n, 0, 3, f"w{n % 300}", "x", 0.9) for n in range(900))
    page = open_page(write_review_page(tmp_path, entries))
    page.on("dialog", lambda dialog: dialog.accept())
    for key in ("t", "a", "a", "t", "/", "1", "Enter", "PageDown", "ArrowRight", "j"):
        page.keyboard.press(key)
    for _ in ("groups", "sample"):
        focused = page.locator(".row:focus").inner_text()
        page.reload()
        expect(page.locator(".row:focus")).to_have_text(focused, use_inner_text=True)
        page.keyboard.press("t")
    expect(page.locator("#search")).to_have_value("1")
    expect(page.locator("#progress")).to_contain_text("2 single changes decided, not yet saved")


def test_second_review_of_log_path_keeps_earlier_rejections(review_directory, open_page):
    page = open_page(review_directory / "review.html")
    page.keyboard.press("r")
    save_decisions(page, review_directory / "decisions.json")
    assert (
        run_command("correct in --model model --output out --log log --decisions decisions.json")
        == 0
    )
    assert run_command("review log") == 0
    page.reload()
    expect(page.locator("#groups .row")).to_have_count(2)
    page.keyboard.press("a")
    decisions = save_decisions(page, review_directory / "decisions.json")
    assert decisions.groups == {("tbe", "the"): False, ("cafè", "café"): True}


def test_version_1_local_storage_decisions_are_loaded(review_directory, open_page):
    page = open_page(review_directory / "review.html")
    stored = {"format_version": 1, "groups": [{"before": "a", "after": "b", "decision": "reject"}]}
    script = "text => localStorage.setItem(`ocrpairs-review-${data.digest}`, text)"
    page.evaluate(script, json.dumps(stored))
    page.reload()
    assert save_decisions(page, review_directory / "decisions.json").groups == {("a", "b"): False}


def test_manually_selected_decisions_are_excluded_from_sample(tmp_path, open_page):
    page = open_page(
        write_review_page(tmp_path, (LogEntry("a", n, 0, 3, f"w{n}", "x", 0.9) for n in range(30)))
    )
    sample_rows, estimate = page.locator("#sample .row"), page.locator("#estimate")
    for word in sample_rows.locator("del").all_text_contents()[0:7:3]:
        page.locator("#groups").get_by_text(word, exact=True).click()
        page.locator("#examples").get_by_text("Reject").click()
    page.keyboard.press("t")
    expect(estimate).to_have_text("Judge some to find out. Fifty give a first idea.")
    sample_rows.nth(9).get_by_text("Reject").click()
    expect(estimate).to_contain_text("first idea. Judge number 2")
    for index in (1, 2):
        sample_rows.nth(index).get_by_text("Accept").click()
    expect(estimate).to_contain_text("2 of the 3 that you judged")


def test_hyphenated_word_has_one_crop_per_line(review_directory, open_page):
    directory = review_directory / "hyphens"
    directory.mkdir()
    corrector = files.StubCorrector(("wbich-\never", "whichever"))
    files.correct_layout_file(
        directory, files.make_hocr("the sun and wbich-\never star"), corrector
    )
    assert run_command("review hyphens/log --images scans") == 0
    frames = open_page(review_directory / "review.html").locator("#examples .frame")
    widths = [frame.bounding_box()["width"] for frame in frames.all()]
    assert widths == pytest.approx(
        [len(half) * files.CHARACTER_WIDTH / 2 for half in ("wbich-", "ever")], abs=3
    )


def test_crop_frame_surrounds_changed_word(review_directory, open_page):
    page = open_page(review_directory / "review.html")
    page.locator("#groups .row", has_text="wbich").click()
    image, frame = page.locator("#examples img"), page.locator("#examples .frame").bounding_box()
    stored = base64.b64decode(image.get_attribute("src").partition(",")[2])
    rows, columns = np.nonzero(np.array(Image.open(io.BytesIO(stored)).convert("L")) < 128)
    origin = image.bounding_box()
    foreground_box = (
        origin["x"] + columns.min(),
        origin["y"] + rows.min(),
        np.ptp(columns),
        np.ptp(rows),
    )
    assert [frame[side] for side in ("x", "y", "width", "height")] == pytest.approx(
        foreground_box, abs=3
    )


def test_sample_estimates_precision_independently_of_group_decisions(tmp_path, open_page):
    entries = (LogEntry("a", n, 0, 3, "tbe", "the", 0.9) for n in range(20_000))
    page = open_page(write_review_page(tmp_path, entries))
    for key in "at" + "a" * 16 + "r" * 4:
        page.keyboard.press(key)
    # Wilson's interval for 16 of 20 is 58.4% to 91.9%.
    expect(page.locator("#estimate")).to_contain_text("80% are right (95% interval: 58% to 92%)")
    lines = page.locator("#sample .row .faint").all_inner_texts()
    assert max(int(line.split()[2]) for line in lines) > 15_000


def test_long_log_paginates_most_frequent_groups(tmp_path, open_page, monkeypatch):
    monkeypatch.setattr(groups, "MAX_GROUPS", 120)
    monkeypatch.setattr(groups, "MAX_EXAMPLES", 600)
    entries = (LogEntry("a", 1, 0, 3, f"w{n}", "x", 0.9) for n in range(200) for _ in range(n))
    page = open_page(write_review_page(tmp_path, entries))
    expect(page.locator("header")).to_contain_text("The 120 most frequent groups")
    expect(page.locator("#groups .row")).to_have_count(50)
    page.keyboard.press("PageDown")
    expect(page.locator("#group-title")).to_contain_text("w149 → x 149 times; 4 are shown")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_log_text_is_html_escaped(tmp_path, open_page):
    text = "</script><img src=x onerror=alert(1)>{{ 1 }}\"'"
    page = open_page(
        write_review_page(tmp_path, [LogEntry(text, 1, 0, 3, text, "<b>x", 0.9, text, text)])
    )
    expect(page.locator("#examples .words")).to_have_text(f"{text}{text} → <b>x{text}")
    expect(page.locator("img, b")).to_have_count(0)


def test_empty_log_renders_page_and_invalid_log_is_rejected(tmp_path, open_page, capsys):
    expect(open_page(write_review_page(tmp_path, [])).locator("header")).to_contain_text(
        "0 changes"
    )
    (tmp_path / "rows").write_text('\n{"ocr": "tbe"}')
    assert run_command(f"review {tmp_path}/rows --output {tmp_path}/a.html") == 2
    assert "line 2 is not a log entry" in capsys.readouterr().err
