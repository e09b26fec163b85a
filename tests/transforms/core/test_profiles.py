import json
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from transforms.core.errors import UserError
from transforms.core.profiles import format_profile, list_built_in_profiles, load_profile

CUSTOM_PROFILE = (
    'version = 1\nseverity = 2\n\n[[process]]\nbase = "microfilm"\nbleed_through = 0.2\n'
)


def load_profile_text(tmp_path, text):
    path = tmp_path / "mine.toml"
    path.write_bytes(text.encode())
    return load_profile(path)


@pytest.mark.parametrize("name", list_built_in_profiles())
def test_profile_round_trips_through_toml(tmp_path, name):
    profile = replace(load_profile(name), name='say "é"')
    assert load_profile_text(tmp_path, format_profile(profile)) == profile
    assert json.loads(json.dumps(asdict(profile)))["name"] == profile.name


def test_process_inherits_unset_fields_from_base(tmp_path):
    profile = load_profile_text(tmp_path, CUSTOM_PROFILE)
    assert (profile.name, profile.severity) == ("mine", 2.0)
    assert profile.processes == (
        replace(load_profile("microfilm").processes[0], bleed_through=0.2),
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CUSTOM_PROFILE,
        CUSTOM_PROFILE.replace("\n", "\r\n"),
        CUSTOM_PROFILE.upper(),
        CUSTOM_PROFILE.replace("_", "-"),
        CUSTOM_PROFILE.replace("[[process]]", "[process]"),
    ],
)
def test_syntax_variants_parse_identically(tmp_path, text):
    assert load_profile_text(tmp_path, text) == load_profile_text(tmp_path, CUSTOM_PROFILE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "version = 1"),
        ("version = 2", "format version 2"),
        ("version = 1\nseverity 2", "line 2"),
        (CUSTOM_PROFILE + "blurr = 1", "unknown process key 'blurr'"),
        (CUSTOM_PROFILE + "blur = 99", "from 0 to 5"),
        (CUSTOM_PROFILE + "blur = nan", "from 0 to 5"),
        (CUSTOM_PROFILE + "blur = true", "from 0 to 5"),
        (CUSTOM_PROFILE + "binarize = 1", "true or false"),
        (CUSTOM_PROFILE + "blur = 1\nBlur = 2", "duplicate key"),
        (CUSTOM_PROFILE.replace("microfilm", "archive"), "base must be one of .* got 'archive'"),
        ('version = 1\nprocess = "microfilm"', r"\[\[process\]\] table"),
        ('version = 1\ntypefaces = ["comic"]', "century"),
    ],
)
def test_invalid_profile_error_includes_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        load_profile_text(tmp_path, text)


def test_unknown_profile_error_lists_built_in_profiles():
    with pytest.raises(UserError, match="archive, clean, letterpress"):
        load_profile("fax")


def test_documented_example_profile_is_valid(tmp_path):
    manual = (Path(__file__).parents[3] / "docs" / "scans.md").read_text()
    profile = load_profile_text(tmp_path, manual.split("```toml")[1].split("```")[0])
    assert [process.name for process in profile.processes] == ["letterpress", "fax"]
