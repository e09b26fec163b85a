from dataclasses import replace

import pytest

from tests.builds import write_file_tree
from transforms.core.errors import UserError
from transforms.core.profiles import load_profile
from transforms.core.settings import Limits, OcrSettings, Settings
from transforms.dataset.description import open_dataset, record_versions
from transforms.dataset.reader import read_description
from transforms.ingest.metadata import Selection

SETTINGS = Settings()


@pytest.fixture
def output(tmp_path):
    open_dataset(str(tmp_path), SETTINGS, Selection())
    return str(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_pages": 2}, "max_pages was null and is now 2"),
        ({"ocr": OcrSettings(dpi=200)}, "ocr.dpi was 300 and is now 200"),
        ({"scan": load_profile("clean")}, 'scan was "archive" and is now "clean"\\.'),
        ({"scan": replace(SETTINGS.scan, severity=3.5)}, "scan.severity was .* and is now 3.5"),
    ],
)
def test_changed_setting_is_rejected_by_name(output, change, message):
    with pytest.raises(UserError, match=message):
        open_dataset(output, replace(SETTINGS, **change), Selection(), new_limits=True)
    open_dataset(output, SETTINGS, Selection())


def test_changed_selection_is_rejected(output):
    with pytest.raises(UserError, match=r'categories was \[\] and is now \["cs"\]'):
        open_dataset(output, SETTINGS, Selection("file", ("cs",)))


def test_limits_change_only_on_retry(output):
    relaxed = replace(SETTINGS, limits=Limits(compile_seconds=900))
    with pytest.raises(UserError, match="Add --retry-failed"):
        open_dataset(output, relaxed, Selection())
    open_dataset(output, relaxed, Selection(), new_limits=True)
    assert read_description(output)["settings"]["limits"]["compile_seconds"] == 900


def test_distinct_tool_versions_are_recorded_once(output, caplog):
    for version in ("5.3", "5.3", "5.5", "5.5"):
        record_versions(output, {"tesseract": version})
    stored = read_description(output)
    assert stored["versions"] == {"tesseract": "5.3"}
    assert stored["other_versions"] == [{"tesseract": "5.5"}]
    assert caplog.text.count('tesseract was "5.3" and is now "5.5"') == 1


def test_non_dataset_output_is_rejected(tmp_path):
    write_file_tree(tmp_path, {"papers/a.gz": b""})
    with pytest.raises(UserError, match="contains papers/ but no dataset"):
        open_dataset(str(tmp_path), SETTINGS, Selection())
    with pytest.raises(UserError, match="is a file"):
        open_dataset(str(tmp_path / "papers/a.gz"), SETTINGS, Selection())
