"""File access and resource limit tests, run on temporary files with and without bubblewrap."""

import pytest
from PIL import Image

from transforms.core.errors import MachineError, PaperError
from transforms.core.settings import Limits
from transforms.system import sandbox

SECRET = "swordfish"


@pytest.fixture(params=["as installed", "without bubblewrap"])
def outside_directory(request, monkeypatch, tmp_path):
    """Return a sibling of the paper's directory that contains a text file and an image."""
    if request.param == "without bubblewrap":
        monkeypatch.setattr(sandbox, "_detect_sandbox_command", tuple)
    directory = tmp_path / "outside"
    directory.mkdir()
    (directory / "secret.tex").write_text(SECRET)
    Image.new("L", (37, 37)).save(directory / "secret.png")
    return directory


READ_COMMANDS = [
    r"\input{PATH.tex}",
    r"\def\p{PATH.tex}\input\p\relax",
    r"\def\p{PATH.tex}\openin1=\p\relax\ifeof1 \else\read1 to\x\x\fi",
    r"\pdfunescapehex{\pdffiledump length 9{PATH.tex}}",
    r"\immediate\pdfobj stream file{PATH.tex}",
    r"\immediate\pdfprimitive\pdfximage{PATH.png}",
    r"\pdfmapfile{+PATH.tex}",
]


@pytest.mark.parametrize("path", ["OUTSIDE", "../outside", "$ROOT"])
@pytest.mark.parametrize("read_command", READ_COMMANDS)
def test_outside_file_content_is_absent_from_result(
    read_command, path, outside_directory, compile_paper
):
    # Kpathsea expands variables after it has checked a name.
    path = path.replace("OUTSIDE", str(outside_directory)).replace(
        "$ROOT", f"$SELFAUTOPARENT{outside_directory}"
    )
    source = "Some text.\n\n" + read_command.replace("PATH", f"{path}/secret") + "\n\n\\bye"
    try:
        compiled = compile_paper(source)
        result = compiled.result
        output = result.pdf.read_bytes().decode("latin-1") + result.log + compiled.text
    except PaperError as error:
        assert error.reason in ("outside_read", "tex_stopped")
        output = error.log
    assert SECRET not in output
    assert "/Width 37" not in output


@pytest.mark.parametrize("primitive", ["pdffilesize", "pdffilemoddate", "pdfmdfivesum file"])
def test_outside_file_metadata_is_not_disclosed(primitive, outside_directory, compile_paper):
    def probe_file(name):
        source = rf"Some text [\{primitive}{{$SELFAUTOPARENT{outside_directory}/{name}.tex}}].\bye"
        try:
            return compile_paper(source, name=name).text
        except PaperError as error:
            return error.reason

    assert probe_file("secret") == probe_file("absent")


def test_valid_paper_passes_trace_check(outside_directory, compile_paper, article):
    preamble = r"\usepackage{graphicx,hyperref,times}\IfFileExists{/etc/absent.tex}{}{}"
    source = article(r"Text \includegraphics{../figure}\input{part}", preamble)
    assert compile_paper({"main.tex": source, "part.tex": "here."}).text == "Text here. 1"


def test_shell_escape_and_outside_writes_are_blocked(outside_directory, compile_paper):
    source = rf"""%&pdftex -shell-escape
        Some text.\immediate\write18{{touch ran}}\openin1="|touch ran" \closein1

        \immediate\openout1={outside_directory}/written.tex \immediate\closeout1

        \immediate\openout1=../outside/written.tex \immediate\closeout1

        \bye"""
    settings = "shell_escape=t\nopenout_any=a\n"
    files = {"main.tex": source, "texmf.cnf": settings, "pdftex.fmt": "not a format"}
    compiled = compile_paper(files)
    assert compiled.text == "Some text. 1"
    assert not (compiled.result.pdf.parent / "ran").exists()
    assert not (outside_directory / "written.tex").exists()


def test_infinite_loop_times_out(compile_paper, article):
    with pytest.raises(PaperError, match="timeout"):
        compile_paper(article(r"Text.\def\a{\a}\a"), limits=Limits(compile_seconds=1))


def test_latex_page_limit_is_enforced(compile_paper, article):
    with pytest.raises(PaperError, match="too_many_pages"):
        compile_paper(article(r"\def\a{Text.\newpage\a}\a"), limits=Limits(pages=5))


def test_plain_tex_page_limit_is_enforced(compile_paper):
    with pytest.raises(PaperError, match="too_many_pages"):
        compile_paper(r"Text.\vfill\eject " * 6 + r"\bye", limits=Limits(pages=5))


def test_memory_limit_is_enforced(compile_paper, article):
    with pytest.raises(PaperError, match="out_of_memory"):
        compile_paper(article("Text."), limits=Limits(memory_bytes=64 << 20))


def test_missing_tex_raises_machine_error(compile_paper, article, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MachineError, match="not installed"):
        compile_paper(article("Text."))


def test_outside_read_is_reported_without_bubblewrap(compile_paper, monkeypatch, tmp_path):
    monkeypatch.setattr(sandbox, "_detect_sandbox_command", tuple)
    (tmp_path / "secret.tex").write_text(SECRET)
    with pytest.raises(PaperError, match="outside_read"):
        compile_paper(rf"Some text.\immediate\pdfobj stream file{{{tmp_path}/secret.tex}}\bye")
