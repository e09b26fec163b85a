from pathlib import Path

from tests import layout_files as files
from transforms.correct.changes.log import read_log
from transforms.correct.review.crops import crop_changes


def test_later_page_is_not_cropped_from_first_page_image(tmp_path):
    source = (
        Path(files.__file__).parent
        / "transforms/correct/documents/layout/cases/alto-many-pages-one-image"
    )
    files.correct_layout_file(
        tmp_path, (source / "book.xml").read_text(), files.StubCorrector(("pier", "peer"))
    )
    entries = dict(enumerate(read_log(str(tmp_path / "log"))))
    assert [entry.page for entry in entries.values()] == [1, 2]
    assert list(crop_changes(entries, entries, str(source))) == [0]
