"""Layout test cases, whose `check.json` specifies the expected `changes` or output `text`."""

import json
from pathlib import Path

from beam_pipeline.cli import main
from transforms.correct.documents.inputs import read_texts

CASES = Path(__file__).parent / "transforms/correct/documents/layout/cases"


def read_case_expectations(case):
    return json.loads((CASES / case / "check.json").read_text())


def list_cases(method):
    """Return (case directory name, input file name) tuples for the correction method `method`."""
    checks = {
        path.parent.name: read_case_expectations(path.parent.name)
        for path in CASES.glob("*/check.json")
    }
    return sorted(
        (case, name)
        for case, check in checks.items()
        if check["method"] == method
        for name in check["inputs"]
    )


def check_case(case, name, model, output_directory):
    check, output, log = (
        read_case_expectations(case),
        output_directory / "out",
        output_directory / "log",
    )
    options = ["--model", model, "--output", output, "--log", log]
    assert main(["correct", *map(str, [CASES / case / name, *options])]) in (0, 3)
    if "text" in check:
        text = " ".join(" ".join(read_texts(output)).split())
        assert text == check["text"], text
    else:
        entries = map(json.loads, log.read_text().splitlines())
        changes = {(entry["before"], entry["after"]) for entry in entries}
        assert changes == set(map(tuple, check["changes"])), changes
