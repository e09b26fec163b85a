import json
import os
import subprocess
import sys
import tempfile
from itertools import count

import pytest

from tests.buckets import emulate_gcs
from tests.lexicons import write_lexicon
from transforms.core.errors import MachineError, UserError
from transforms.correct.changes.corrector import correct_texts
from transforms.correct.methods.lexicon.job import save_lexicon
from transforms.correct.methods.lexicon.rules import LexiconEntry
from transforms.correct.methods.loading import load_corrector
from transforms.correct.models.store import stage_model
from transforms.system import storage


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.json", '{"method": "lexicon", "format_version": 99}', "has format version 99"),
        ("model.json", '{"method": "os.system"}', "names the method 'os.system'"),
        ("model.json", "[", "is corrupt"),
        ("lexicon.sqlite", "not a database at all", "is corrupt"),
    ],
)
def test_invalid_model_is_rejected(name, content, message, tmp_path):
    model = write_lexicon(tmp_path / "model")
    (tmp_path / "model" / name).write_text(content)
    with pytest.raises(UserError, match=message):
        load_corrector(model)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("sha256", None),
        ("sha256", ["lexicon.sqlite"]),
        ("sha256", {"lexicon.sqlite": None}),
        ("files", None),
        ("files", [1]),
        ("entries", "3"),
        ("rules", 1),
    ],
)
def test_manifest_type_error_includes_field_name(key, value, tmp_path):
    model, manifest = write_lexicon(tmp_path / "model"), tmp_path / "model/model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {key: value}))
    with pytest.raises(UserError, match=rf"model\.json is corrupt: `{key}`"):
        load_corrector(model)


def test_optional_file_is_deleted_only_if_listed_in_manifest(tmp_path):
    def train_model(*file_names):
        with stage_model(tmp_path, "lexicon", ["evaluation.json"], is_editable=True) as directory:
            save_lexicon([], directory)
            for name in file_names:
                (directory / name).write_text("the model's")

    train_model("evaluation.json")
    train_model()
    assert not (tmp_path / "evaluation.json").exists()
    (tmp_path / "evaluation.json").write_text("the user's")
    with pytest.raises(UserError, match=r"evaluation\.json is not part of the model"):
        train_model()
    assert (tmp_path / "evaluation.json").read_text() == "the user's"


def test_failed_training_preserves_previous_model(tmp_path):
    model = write_lexicon(tmp_path / "model")
    with (
        pytest.raises(KeyboardInterrupt),
        stage_model(model, "lexicon", is_editable=True) as directory,
    ):
        (directory / "lexicon.sqlite").write_text("half")
        raise KeyboardInterrupt
    assert correct_texts(load_corrector(model), ["tbe"]) == ["the"]


def test_output_with_unrelated_files_or_other_method_is_rejected(tmp_path):
    model = write_lexicon(tmp_path / "model")
    for output, message in [(tmp_path, "non-model files"), (model, "a lexicon model")]:
        with pytest.raises(UserError, match=message), stage_model(output, "channel"):
            pass


def replace_model(output, entries):
    with stage_model(output, "lexicon", is_editable=True) as directory:
        save_lexicon([LexiconEntry(*entry, 0.9, 1, 1, 50) for entry in entries], directory)


def test_bucket_model_replacement_is_atomic(monkeypatch):
    model, original_open_write = "gs://models/m", storage.open_output_stream

    def make_failing_open_write(failing_call_index):
        counter = count()

        def open_write(uri):
            if storage.is_remote_uri(uri) and next(counter) == failing_call_index:
                raise MachineError("the upload failed")
            return original_open_write(uri)

        return open_write

    results = []
    with emulate_gcs("models"):
        for failing_call_index in range(4):
            replace_model(model, [("tbe", "the")])
            assert len(storage.list_files(model)) == 2
            with monkeypatch.context() as patch, pytest.raises(MachineError):
                patch.setattr(
                    storage, "open_output_stream", make_failing_open_write(failing_call_index)
                )
                replace_model(model, [("tbe", "tube")])
            results += correct_texts(load_corrector(model), ["tbe"])
    assert results == ["the", "the", "tube", "tube"]


def test_training_deletes_temporary_files_of_killed_run(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    script = (
        "import os, sys; from transforms.correct.models.store import stage_model\n"
        "with stage_model(sys.argv[1], 'lexicon') as directory:\n"
        "    (directory / 'words').write_text('private'); os.kill(os.getpid(), 9)"
    )
    environment = {**os.environ, "TMPDIR": str(tmp_path / "tmp")}
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], env=environment)
    assert list(tmp_path.rglob("words"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    replace_model(tmp_path / "model", [("tbe", "the")])
    assert not list(tmp_path.rglob("words"))
