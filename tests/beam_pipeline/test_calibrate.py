import json
import re
import statistics

import pytest

from beam_pipeline.cli import main
from beam_pipeline.commands.build import SAMPLES
from transforms.core.profiles import load_profile


def write_sample(path, *pairs):
    path.write_text("".join(json.dumps({"truth": t, "ocr": o}) + "\n" for t, o in pairs))
    return str(path)


def test_calibrated_profile_matches_sample_error_rate(tmp_path, capsys):
    # Two errors in 50 characters: the ligature and the line break do not count.
    truth = "The first nebulae were found in the northern skies"
    sample = write_sample(
        tmp_path / "real.jsonl", (truth, "Tbe ﬁrst nebulae were found in the north-\nern skics")
    )
    output = tmp_path / "shelf.toml"
    paper = str(SAMPLES / "sample-plain")
    options = ["--scan", "photocopy", "--characters", "2000", "--max-pages", "1", "--workers", "1"]
    assert main(["calibrate", paper, "--pairs", sample, "--output", str(output), *options]) == 0
    sample_rate, *trials = map(float, re.findall(r"CER ([\d.]+)%", capsys.readouterr().err))
    assert sample_rate == 4
    assert 3 < statistics.mean(trials[-3:]) < 5.5
    profile = load_profile(output)
    assert (profile.name, profile.processes) == ("shelf", load_profile("photocopy").processes)
    assert 1 < profile.severity < 2.5


@pytest.mark.parametrize("cer", ["0.03", "50", "three", "nan"])
def test_cer_option_rejects_invalid_percentage(tmp_path, capsys, cer):
    with pytest.raises(SystemExit):
        main(["calibrate", "--cer", cer, "--output", str(tmp_path / "a.toml")])
    assert "must be a percentage in" in capsys.readouterr().err


def test_calibrate_rejects_invalid_input_and_preserves_output(tmp_path, capsys):
    def get_error_output(*arguments):
        assert main(["calibrate", *arguments, "--output", str(output), "--workers", "1"]) == 2
        return capsys.readouterr().err

    output = tmp_path / "a.toml"
    (tmp_path / "only.pdf").write_bytes(b"%PDF-1.4\n")
    error_free_sample = write_sample(tmp_path / "real.jsonl", ("No errors.", "No errors."))
    assert "has no effects" in get_error_output("--cer", "3%", "--scan", "clean")
    assert "the sample's CER is 0.00%" in get_error_output("--pairs", error_free_sample)
    assert "no sentence without math" in get_error_output(
        str(tmp_path / "only.pdf"), "--cer", "2,5"
    )
    assert not output.exists()
    output.write_text("mine")
    assert "--overwrite" in get_error_output("--cer", "3")
    assert output.read_text() == "mine"
