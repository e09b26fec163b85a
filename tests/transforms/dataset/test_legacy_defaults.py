import json
from dataclasses import dataclass, replace

import pytest

from transforms.core.errors import UserError
from transforms.core.options import declare_option
from transforms.core.settings import Settings
from transforms.dataset import legacy_defaults
from transforms.dataset.description import open_dataset
from transforms.ingest.metadata import Selection


@dataclass(frozen=True)
class LaterSettings(Settings):
    seed: int = declare_option(7, "a changed default", legacy_defaults=(0,))
    tables: bool = declare_option(True, "a new setting, for new datasets", legacy_defaults=(False,))
    margin: int = declare_option(3, "a new setting that changes nothing")


@pytest.fixture
def output(tmp_path, monkeypatch):
    open_dataset(str(tmp_path), Settings(), Selection())
    monkeypatch.setattr(legacy_defaults, "Settings", LaterSettings)
    return str(tmp_path)


def test_existing_dataset_keeps_legacy_defaults(output):
    assert open_dataset(output, LaterSettings(), Selection()) == LaterSettings(seed=0, tables=False)


def test_new_dataset_uses_current_defaults(output):
    for _ in range(2):
        assert open_dataset(f"{output}/new", LaterSettings(), Selection()) == LaterSettings()


def test_explicit_setting_is_never_overridden(output):
    with pytest.raises(UserError, match="tables was false and is now true"):
        open_dataset(output, LaterSettings(), Selection(), typed={"tables"})
    with pytest.raises(UserError, match="seed was 0 and is now 5"):
        open_dataset(output, LaterSettings(seed=5), Selection())


def test_built_in_profile_keeps_stored_values(tmp_path):
    old_profile = replace(Settings().scan, severity=0.25)
    open_dataset(str(tmp_path), Settings(old_profile), Selection())
    file = tmp_path / "dataset.json"
    stored = json.loads(file.read_text())
    for process in stored["settings"]["scan"]["processes"]:
        del process["warp"]
    file.write_text(json.dumps(stored))
    flat = replace(
        old_profile, processes=tuple(replace(item, warp=0.0) for item in old_profile.processes)
    )
    assert open_dataset(str(tmp_path), Settings(), Selection()).scan == flat
