"""Detect test-split leakage by recording the test documents that a model was trained on."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from transforms.core.errors import UserError
from transforms.correct.documents.inputs import TextPair
from transforms.dataset.splits import get_family_id, split_of
from transforms.system.text_files import encode_text

LEAKAGE_FILE = "seen.json"


class LeakageRecorder:
    def __init__(self) -> None:
        self._documents: set[str] = set()

    def record_pairs(self, pairs: Iterable[TextPair]) -> Iterator[TextPair]:
        for pair in pairs:
            if split_of(pair.document) == "test":
                self._documents.add(pair.document)
            yield pair

    def write_digests(self, directory: Path) -> None:
        seen = {
            "format_version": 1,
            "test_documents": sorted({*map(_hash_document, self._documents)}),
        }
        (directory / LEAKAGE_FILE).write_text(json.dumps(seen))


@runtime_checkable
class TrainedCorrector(Protocol):
    """A corrector that stores the hashes of the test documents in its training data."""

    seen_documents: frozenset[str]


def attach_test_document_hashes(corrector: Any, directory: Path) -> None:
    if (directory / LEAKAGE_FILE).exists():
        seen = json.loads((directory / LEAKAGE_FILE).read_bytes())
        corrector.seen_documents = frozenset(seen["test_documents"])


def check_no_leakage(corrector: object, document: str) -> None:
    if (
        isinstance(corrector, TrainedCorrector)
        and _hash_document(document) in corrector.seen_documents
    ):
        raise UserError(
            f"the model was trained on the test split (document {document}), so its score there "
            "would be inflated: train with --hold-out"
        )


def _hash_document(document: str) -> str:
    """Hash the ID `document` without its version, so a shared model reveals no document names."""
    return hashlib.blake2b(encode_text(get_family_id(document)), digest_size=8).hexdigest()
