import pytest

from transforms.core.settings import Settings
from transforms.dataset.description import open_dataset
from transforms.ingest.metadata import Selection


@pytest.fixture
def input_directory(tmp_path):
    return str(tmp_path / "in")


@pytest.fixture
def output(tmp_path):
    open_dataset(str(tmp_path / "out"), Settings(), Selection())
    return str(tmp_path / "out")
