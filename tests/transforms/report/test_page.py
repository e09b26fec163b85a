import json
import re

from playwright.sync_api import expect

from beam_pipeline.cli import main
from tests.synthetic_pairs import make_element, make_pair, make_random_pairs, write_dataset
from transforms.core.records import Kind, Outcome, Status
from transforms.report import page as report_page
from transforms.report.differences import extract_edit_context
from transforms.report.metrics import compute_report

MARKUP = "</script><img id=planted src=x onerror=\"document.title='run'\">"
LOG = "! Undefined control sequence.\nl.12 \\foo"


def write_report(directory, pairs, failed_outcomes=()):
    write_dataset(directory / "dataset", pairs, failed_outcomes)
    assert (
        main(["report", str(directory / "dataset"), "--html", str(directory / "report.html")]) == 0
    )
    return directory / "report.html"


def click_cell(page, truth, ocr):
    """Click the matrix cell in the row labeled `truth` and the column labeled `ocr`."""
    page.locator("#matrix").scroll_into_view_if_needed()
    row, column = (
        page.locator(f"#matrix .{axis}tick").get_by_text(label, exact=True).bounding_box()
        for axis, label in (("y", truth), ("x", ocr))
    )
    x, y = column["x"] + column["width"] / 2, row["y"] + row["height"] / 2
    page.mouse.move(x, y)
    expect(page.locator("#matrix .hovertext")).to_contain_text(f"{truth} → {ocr}")
    page.mouse.click(x, y)


def test_confusion_click_displays_examples(tmp_path, open_page):
    rare = make_pair(
        make_element("zeta", "zeXa"), make_element("1929", "1q29"), paper_id="astro-ph/0001004"
    )
    pairs = [*make_random_pairs(), rare]
    page = open_page(write_report(tmp_path, pairs))
    examples = page.locator("#examples")
    expect(page.locator("#years .point")).to_have_count(5)
    expect(page.locator("#tabs button")).to_have_text(
        ["Letters", "Digits", "Punctuation", "Other symbols", "Frequent words"]
    )

    click_cell(page, "t", "X")
    expect(examples.locator("h3")).to_contain_text("t → X: 1 time,")
    expect(examples).to_contain_text("astro-ph/0001004, page 1")
    expect(examples.locator(".ocr .text")).to_have_text("zeXa 1q29")
    expect(examples.locator("mark")).to_have_text(["t", "X"])

    page.get_by_role("button", name="Digits").click()
    page.get_by_role("button", name="9 → q").click()
    expect(examples.locator("mark.focus")).to_have_text(["9", "q"])

    page.get_by_role("button", name="Frequent words").click()
    page.get_by_label("color by fraction").check()
    expect(page.locator("#matrix .colorbar")).to_contain_text("%")
    click_cell(page, "mass", "rnass")
    error_count = sum(element.ocr == "rnass" for item in pairs for element in item.elements)
    expect(examples.locator("h3")).to_contain_text(f"mass → rnass: {error_count} times,")
    expect(examples.locator(".ocr .text").first).to_contain_text("rnass")


def create_skewed_pairs():
    """Return pairs in which the errors of Ω and `with` are rare relative to the others."""
    substitutes = [chr(0x430 + n) for n in range(32)] + [chr(0x3B1 + n) for n in range(24)]
    frequent_errors = [make_element("×", substitute) for substitute in substitutes] + [
        make_element("the", o) for o in substitutes
    ]
    rare = [*[make_element("Ω", "Q")] * 3, make_element("Ω", ""), make_element("with", "wlth")]
    return [
        make_pair(item, index=index) for index, item in enumerate([*frequent_errors * 5, *rare])
    ]


def test_matrix_includes_top_error_per_row(tmp_path, open_page):
    page = open_page(write_report(tmp_path, create_skewed_pairs()))
    for tab, truth, ocr in [("Other symbols", "Ω", "Q"), ("Frequent words", "with", "wlth")]:
        page.get_by_role("button", name=tab).click()
        click_cell(page, truth, ocr)
        expect(page.locator("#examples h3")).to_contain_text(f"{truth} → {ocr}")


def test_keyboard_search_selects_entry_in_narrow_viewport(tmp_path, open_page):
    rare = make_pair(
        make_element("a", "o"),
        make_element("zeta-like,", "zeta-Iike,"),
        make_element("b"),
        index=999,
    )
    page = open_page(write_report(tmp_path, [*create_skewed_pairs(), rare]))
    page.set_viewport_size({"width": 380, "height": 700})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    search_box = page.get_by_label("OCR errors for")
    search_box.fill("Ω")
    expect(page.locator(".readings").first.get_by_role("button")).to_have_text(["Q ×3", "∅ ×1"])
    page.locator(".readings button").last.press("Enter")
    expect(page.locator("#examples h3")).to_contain_text("Ω → ∅")
    expect(page.locator("#examples .example")).to_be_in_viewport()
    search_box.fill("zeta-like,")
    expect(page.locator("#examples mark")).to_have_text(["l", "I"])
    search_box.fill("absent")
    expect(page.locator("#readings")).to_contain_text("is not among")


def test_search_finds_symbols_by_name(tmp_path, open_page):
    formulas = [r"$\alpha\alpha$", r"$x_\alpha$", r"$\Omega$", r"$\omega$", r"$\lambda\le\varphi$"]
    pairs = [make_pair(make_element(latex, "xa", Kind.MATH)) for latex in formulas]
    page = open_page(write_report(tmp_path, pairs))
    for query, characters in {
        "alpha": ["α", "_{α}"],
        "α": ["α", "_{α}"],
        "Omega": ["Ω", "ω"],
        r"\omega": ["ω", "Ω"],
        "LAMBDA": ["λ"],
        "phi": ["φ"],
        "leq": ["≤"],
    }.items():
        page.get_by_label("OCR errors for").fill(query)
        headings = page.locator("#readings p").all_inner_texts()
        assert [re.search("“(.*)”", heading)[1] for heading in headings] == characters
    page.get_by_label("OCR errors for").fill("_{α}")
    expect(page.locator("#examples mark")).to_have_text(["α", "a"])


def test_empty_dataset_has_no_error_rate(tmp_path, open_page, capsys):
    page = open_page(write_report(tmp_path, [], [Outcome("a", Status.PDF_ONLY)]))
    assert "0.00%" not in page.locator("main").inner_text()
    assert "The submission is a PDF" in capsys.readouterr().out
    main(["report", str(tmp_path / "dataset"), "--json"])
    assert json.loads(capsys.readouterr().out)["overall"]["cer"] is None


def test_empty_dataset_lists_failed_paper_with_log(tmp_path, open_page):
    failed = Outcome("hep-th/9901001", Status.FAILED, "compile", "tex_stopped", LOG)
    page = open_page(write_report(tmp_path, [], [failed]))
    expect(page.locator("#confusions")).to_be_hidden()
    expect(page.locator("#losses pre")).to_be_hidden()
    page.get_by_text("TeX reported a fatal error").click()
    expect(page.get_by_text("hep-th/9901001")).to_be_visible()
    assert page.locator("#losses pre").inner_text() == LOG


def test_markup_is_escaped(tmp_path, open_page):
    marked = make_pair(
        make_element("the", "<b>x</b>"), make_element(MARKUP), paper_id=MARKUP, profile=MARKUP
    )
    failed = Outcome(MARKUP, Status.FAILED, MARKUP, MARKUP, MARKUP, drops={MARKUP: 1})
    page = open_page(write_report(tmp_path, [marked], [failed]))
    page.get_by_role("button", name="Frequent words").click()
    expect(page.locator("#matrix g.xtick")).to_have_text("<b>x</b>")
    expect(page.locator("#examples .ocr .text")).to_contain_text(marked.ocr[:50])
    expect(page.locator("#losses pre")).to_have_text(MARKUP)
    expect(page.get_by_role("cell", name=MARKUP)).to_have_count(2)
    expect(page.locator("#planted")).to_have_count(0)
    assert page.title() != "run"


def test_size_limit_omits_examples_and_logs(tmp_path, monkeypatch):
    failed = [Outcome(str(n), Status.FAILED, "compile", str(n % 3), LOG * 200) for n in range(90)]
    report = compute_report(write_dataset(tmp_path, make_random_pairs(), failed))
    limit = (
        len(report_page.render_report(compute_report(write_dataset(tmp_path, [])), "x")) + 40_000
    )
    assert len(report_page.render_report(report, "x")) > limit + 100_000
    monkeypatch.setattr(report_page, "MAX_PAGE_BYTES", limit)
    html = report_page.render_report(report, "x")
    assert len(html) <= limit
    data = json.loads(re.search(rb'application/json">(.*?)</script>', html)[1])
    assert all(failure["papers"] for failure in data["failures"])
    characters = [entry for entry in data["ocrErrors"] if entry[0] == "character"]
    assert all(examples for entry in characters for _, _, examples in entry[4])


def test_size_limit_keeps_top_error_example_per_word(tmp_path, monkeypatch):
    filler = make_element("x" * 60)
    pairs = [
        make_pair(filler, make_element(f"w{number}", f"{prefix}{number}"), filler)
        for number in range(300)
        for prefix in "abcd" + "v" * (2 + number % 7)
    ]
    report = compute_report(write_dataset(tmp_path, pairs))
    limit = (
        len(report_page.render_report(compute_report(write_dataset(tmp_path, [])), "x")) + 90_000
    )
    monkeypatch.setattr(report_page, "MAX_PAGE_BYTES", limit)
    html = report_page.render_report(report, "x")
    data = json.loads(re.search(rb'application/json">(.*?)</script>', html)[1])
    top_errors = [entry[4][0] for entry in data["ocrErrors"] if entry[0] == "word" and entry[4]]
    assert len(html) <= limit
    assert len(top_errors) == 300
    assert all(ocr.startswith("v") and examples for ocr, _, examples in top_errors)


def test_long_example_is_truncated_around_edit():
    before, after = "x" * 300 + "start ", " end" + "y" * 300
    truth, ocr = extract_edit_context(
        before + "mass" + after, before + "rnass" + after, (306, 310), (306, 311)
    )
    assert truth == ["…" + before[-50:], "m", ("ass" + after)[:50] + "…"]
    assert ocr[1:] == ["rn", truth[2]]
