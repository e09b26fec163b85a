import struct

import pytest

from transforms.ocr.model.traineddata import read_model
from transforms.ocr.tessdata import find_model


@pytest.fixture(scope="session")
def english():
    return read_model(find_model("eng"))


@pytest.fixture(scope="session")
def english_file():
    return find_model("eng").read_bytes()


@pytest.fixture(scope="session")
def parts_serializer():
    def serialize_parts(parts, slot_count=24):
        offsets, position = [-1] * slot_count, 4 + 8 * slot_count
        for index in sorted(parts):
            offsets[index], position = position, position + len(parts[index])
        table = struct.pack(f"<i{slot_count}q", slot_count, *offsets)
        return table + b"".join(parts[index] for index in sorted(parts))

    return serialize_parts
