import contextlib
import re
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms.core.errors import MachineError
from transforms.ocr.model.parts import ModelPart, UnsupportedModelError, split_parts
from transforms.ocr.model.traineddata import read_model

GRAPHS = (ModelPart.PUNCTUATION_GRAPH, ModelPart.WORD_GRAPH, ModelPart.NUMBER_GRAPH)


@pytest.fixture(scope="module")
def parts(english_file):
    return split_parts(english_file)


@pytest.fixture(scope="module")
def model_parser(tmp_path_factory):
    file = tmp_path_factory.mktemp("model") / "eng.traineddata"

    def parse_bytes(data):
        file.write_bytes(data)
        return read_model(file)

    return parse_bytes


def is_dictionary_word(model, word):
    labels = {character.text: label for label, character in enumerate(model.characters)}
    return model.dictionary.contains_word(labels[character] for character in word)


def test_network_matches_specification_string(english, parts):
    network = english.network
    specified = re.search(rb"\[1,(\d+),0,1Ct3,3,16Mp3,3(.*)O1c", parts[ModelPart.NETWORK])
    lstms = [f"Lfys{network.column_lstm.size}"]
    lstms += [f"L{'fr'[lstm.backward]}x{lstm.size}" for lstm in network.line_lstms]
    assert (network.height, "".join(lstms)) == (int(specified[1]), specified[2].decode())
    assert (network.window, network.pool) == ((3, 3), (3, 3))
    assert {english.characters[label].text for label in english.labels} > set("aZ7 ,’")


def test_dictionary_contains_punctuated_words_and_numbers(english):
    assert all(
        is_dictionary_word(english, word)
        for word in ["the", "(nebula),", "“Stars”", "12.5", "1990s"]
    )
    assert not any(
        is_dictionary_word(english, word) for word in ["", "nebul", ")the(", "the1", "neb,ula"]
    )


def test_word_graphs_are_optional(parts, model_parser, parts_serializer):
    bare = model_parser(
        parts_serializer({p: data for p, data in parts.items() if p != ModelPart.PUNCTUATION_GRAPH})
    )
    assert [is_dictionary_word(bare, word) for word in ["the", "12", "the,"]] == [True, True, False]
    empty = model_parser(
        parts_serializer({p: data for p, data in parts.items() if p not in GRAPHS})
    )
    assert not is_dictionary_word(empty, "the")


@pytest.mark.parametrize("length", [0, 3, 100, 5_000, 1_000_000, -100])
def test_truncated_file_is_reported_as_corrupt(english_file, model_parser, length):
    with pytest.raises(MachineError, match=r"eng\.traineddata is corrupt: its .* Reinstall it"):
        model_parser(english_file[:length])


@pytest.mark.parametrize(
    "part", [ModelPart.NETWORK, ModelPart.CHARACTERS, ModelPart.RECODER, *GRAPHS]
)
def test_truncated_part_is_reported_as_corrupt(parts, model_parser, parts_serializer, part):
    with pytest.raises(MachineError, match="is corrupt"):
        model_parser(parts_serializer(parts | {part: parts[part][: len(parts[part]) // 2]}))


@given(
    st.sampled_from([ModelPart.NETWORK, ModelPart.CHARACTERS, ModelPart.RECODER, GRAPHS[0]]),
    st.data(),
)
def test_overwritten_bytes_raise_only_model_errors(
    parts, model_parser, parts_serializer, part, data
):
    start = data.draw(st.integers(0, min(len(parts[part]) - 4, 1000)))
    changed = bytearray(parts[part])
    changed[start : start + 4] = data.draw(st.binary(min_size=4, max_size=4))
    small = {index: content for index, content in parts.items() if index != ModelPart.WORD_GRAPH}
    with contextlib.suppress(MachineError, UnsupportedModelError):
        model = model_parser(parts_serializer(small | {part: changed}))
        assert len(model.labels) == len(model.network.output.values)


@pytest.mark.parametrize(
    ("part", "change", "reason"),
    [
        (ModelPart.NETWORK, lambda old: old.replace(b"Tanh", b"Relu"), "kind 'Relu'"),
        (ModelPart.NETWORK, lambda old: old.replace(b"ConvNL\x85", b"ConvNL\x84"), "not 8-bit"),
        (ModelPart.CHARACTERS, lambda old: old.replace(b"Latin", b"Han"), "no spaces"),
        (ModelPart.RECODER, lambda old: old[:-8] + struct.pack("<3i", 2, 5, 6), "several outputs"),
        (ModelPart.CONFIG, lambda _: b"tessedit_load_sublangs fra\n", "other languages"),
    ],
)
def test_other_model_types_are_reported_as_unsupported(
    parts, model_parser, parts_serializer, part, change, reason
):
    with pytest.raises(UnsupportedModelError, match=reason):
        model_parser(parts_serializer(parts | {part: change(parts.get(part))}))
