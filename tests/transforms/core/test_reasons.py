import re
from pathlib import Path

import transforms
from transforms.core.reasons import explain_reason
from transforms.core.records import Status

ROOT = Path(transforms.__file__).parent
RAISED_REASON = re.compile(r'(?:PaperError\(\s*[\w"]+,\s*|WorkerError\(\s*)"(\w+)"')


def test_statuses_and_raised_reasons_have_explanations():
    raised_codes = {
        code for file in ROOT.rglob("*.py") for code in RAISED_REASON.findall(file.read_text())
    }
    assert {"timeout", "no_prose", "time_limit"} <= raised_codes
    codes = raised_codes | set(Status) - {Status.OK, Status.FAILED}
    assert [code for code in codes if not explain_reason(code).endswith(".")] == []


def test_explain_reason_ignores_stage_prefix():
    assert explain_reason("mark: no_prose") == "The main file contains no body text."
    assert explain_reason("something else") == ""
