"""Last-resort repairs that remove the source text causing a fatal error."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from transforms.compile.engine import WORK
from transforms.compile.log import TexError
from transforms.compile.paragraphs import Paragraph, find_paragraph
from transforms.compile.repair import FinishedPass, Repair
from transforms.compile.sources import read_source
from transforms.mark.marks import LOGGED_MARK, MARK

_SKIPPED = r"\errmessage{A paragraph was skipped}"
_UNBALANCED = re.compile(r"Misplaced \\|Missing (?:[{}]|\\cr|\\endgroup) inserted|Argument of")
_NEVER_ENDED = re.compile(r"on input line (\d+) ended by \\end\{document\}")
_DISPLAY = re.compile(
    r"%.*|\\[\\%]|(?P<display>\\\[(?:.|\n(?![ \t\r]*\n))*?\\\]"
    r"|\\begin\{(?P<name>(?:equation|eqnarray|align|alignat|flalign|gather|multline|displaymath)\*?)\}"
    r"(?:(?!\\begin\{(?P=name)\})(?:.|\n)){0,20000}?\\end\{(?P=name)\})"
)
_LABEL = re.compile(r"\\label\{[^{}\\]*\}")
_RUNAWAY = re.compile(
    r"^Runaway \w+\?\n(?P<text>.*)\n.*File ended while scanning"
    r"|all text was ignored after line (?P<line>\d+)",
    re.M,
)
_RUNAWAY_CHARACTERS = 25


def clear_display_formulas(last_pass: FinishedPass) -> Iterator[Repair]:
    """Yield a repair that empties all displayed formulas if one contains an error.

    Displayed formulas are not used as ground truth, and a fatal error in one usually recurs in
    others.
    """
    result = last_pass.result
    if not result.stopped or result.aborted or last_pass.engine.plain:
        return
    error_locations = {
        (last_pass.get_path(error.file).resolve(), error.line) for error in result.errors
    }
    changes: dict[Path, str | None] = {}
    is_cause = False
    for name in last_pass.sources.text_by_file:
        path = last_pass.sources.files[name]
        preamble, begins, body = read_source(path).rpartition(r"\begin{document}")
        line, offset = 1 + preamble.count("\n"), 0
        for match in _DISPLAY.finditer(body):
            if match["display"]:
                line, offset = line + body.count("\n", offset, match.start()), match.start()
                lines = range(line, line + match[0].count("\n") + 1)
                is_cause = is_cause or any((path, number) in error_locations for number in lines)
        changes[path] = preamble + begins + _DISPLAY.sub(_make_empty_display, body)
    if is_cause:
        yield Repair("emptied_displays", changes)


def _make_empty_display(match: re.Match[str]) -> str:
    """Return an empty displayed formula with the labels and line count of `match`."""
    if not match["display"]:
        return match[0]
    numbered = [rf"\begin{{equation}}{label}\end{{equation}}" for label in _LABEL.findall(match[0])]
    return "%\n" * match[0].count("\n") + ("".join(numbered) or r"\[\]")


def skip_runaway_paragraph(last_pass: FinishedPass) -> Iterator[Repair]:
    """Yield a repair that skips the paragraph with an unterminated argument or conditional."""
    log = last_pass.result.log
    if not (match := _RUNAWAY.search(log)):
        return
    marked = MARK.search(match["text"] or "")
    tags = [marked[1]] if marked else re.findall(LOGGED_MARK, log[: match.start()])[-1:]
    if match["line"] or marked:
        pattern = "|".join(rf"\\OP[A-C]\{{{tag}\}}" for tag in tags)
    else:  # The log shows the start of the runaway text with different whitespace.
        start = "".join(re.split(r"\\par |\\ETC\.", match["text"])[0].split())[:_RUNAWAY_CHARACTERS]
        pattern = r"\s*".join(map(re.escape, start)) or "(?!)"
    for name in last_pass.sources.text_by_file:
        path = last_pass.sources.files[name]
        text = read_source(path)
        if source_match := re.search(pattern, text):
            line = int(match["line"] or 1 + text.count("\n", 0, source_match.start()))
            error = TexError(str(path), line, "", match.start())
            if paragraph := find_paragraph(last_pass.engine.directory, error):
                yield _make_skip_repair(paragraph, error, is_trial=False)
            return


def skip_fatal_paragraph(last_pass: FinishedPass) -> Iterator[Repair]:
    """Yield repairs that skip the paragraph with the fatal error or an earlier unbalanced one."""
    located_errors = [
        error for error in last_pass.result.errors if error.file and WORK not in error.file
    ]
    if not (last_pass.result.stopped and located_errors) or last_pass.result.aborted:
        return
    last = located_errors[-1]
    causes = [error for error in located_errors if _UNBALANCED.match(error.message)][:1]
    causes += [
        replace(error, line=int(match[1]))
        for error in located_errors
        if (match := _NEVER_ENDED.search(error.message))
    ]
    for cause in causes:
        if (cause.file, cause.line) != (last.file, last.line):
            yield from _skip_paragraph(last_pass, cause, is_trial=True)
    yield from _skip_paragraph(last_pass, last, is_trial=False)


def _skip_paragraph(
    last_pass: FinishedPass, error: TexError, *, is_trial: bool
) -> Iterator[Repair]:
    if not (paragraph := find_paragraph(last_pass.engine.directory, error)):
        return
    position = f"{paragraph.path.name}:{error.line}"
    if last_pass.is_last_attempt and is_trial:
        return
    if last_pass.is_last_attempt:
        ending = r"\csname bye\endcsname" if last_pass.engine.plain else r"\end{document}"
        yield Repair(f"ended_early:{position}", paragraph.make_replacement(_SKIPPED + ending))
    elif MARK.search(paragraph.text) and not is_trial:
        # The marks may be the cause. Removing only them preserves labels and counters.
        yield Repair(
            f"unmarked_paragraph:{position}",
            paragraph.make_replacement(MARK.sub("", paragraph.text)),
        )
    else:
        yield _make_skip_repair(paragraph, error, is_trial=is_trial)


def _make_skip_repair(paragraph: Paragraph, error: TexError, *, is_trial: bool) -> Repair:
    position = f"{paragraph.path.name}:{error.line}"
    if paragraph.text.startswith(_SKIPPED):  # The error is in a group that spans paragraphs.
        return Repair(
            f"skipped_environment:{position}", paragraph.make_replacement(_SKIPPED), is_trial
        )
    text = _SKIPPED + paragraph.skeleton
    return Repair(f"skipped_paragraph:{position}", paragraph.make_replacement(text), is_trial)
