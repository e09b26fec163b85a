"""Correction by a trained ByT5."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transforms.correct.changes.corrector import drop_mask_changes
from transforms.correct.methods.byt5.inference import propose_changes
from transforms.correct.methods.byt5.network import load_network
from transforms.correct.methods.byt5.pieces import TextChunk, split_text
from transforms.correct.models.checkpoints import select_device
from transforms.correct.models.store import Manifest, read_manifest
from transforms.correct.text.spans import Change
from transforms.dataset.views import View


@dataclass(frozen=True, kw_only=True)
class Byt5Manifest(Manifest):
    """The manifest of a ByT5 model.

    `view` is the ground truth view that the network was trained on.
    A change is accepted if its margin exceeds `min_margin`, which is 0 in an uncalibrated model.
    `run` records the training options, and `history` the metrics of each validation.
    """

    method: str = "byt5"
    format_version: int = 1
    view: str
    piece_bytes: int
    min_margin: float = 0.0
    run: Mapping[str, object] | None = None
    history: Sequence[Mapping[str, float]] = ()

    def __post_init__(self) -> None:
        if self.view not in tuple(View) or self.piece_bytes < 1 or not self.min_margin >= 0:
            raise ValueError("`view`, `piece_bytes` or `min_margin` is out of range")


class Byt5Corrector:
    def __init__(self, network: Any, manifest: Byt5Manifest) -> None:
        self.view = manifest.view
        self._network = network.eval()
        self._manifest = manifest

    @classmethod
    def from_directory(cls, path: Path) -> Byt5Corrector:
        manifest = read_manifest(path, Byt5Manifest)
        return cls(load_network(str(path.resolve())).to(select_device()), manifest)

    def find_changes(self, texts: Sequence[str]) -> list[list[Change]]:
        return list(map(drop_mask_changes, self.find_masking_changes(texts)))

    def find_masking_changes(self, texts: Sequence[str]) -> list[list[Change]]:
        chunks_by_text = [list(split_text(text, self._manifest.piece_bytes)) for text in texts]
        sources = (chunk.text for chunks in chunks_by_text for chunk in chunks)
        proposals = propose_changes(self._network, sources, self.view)
        return [
            [
                _map_change_to_original_text(change, chunk)
                for chunk in chunks
                for change, margin in proposals[chunk.text]
                if margin > self._manifest.min_margin
            ]
            for chunks in chunks_by_text
        ]


def _map_change_to_original_text(change: Change, chunk: TextChunk) -> Change:
    """Convert the offsets of `change` from `chunk.text` to the text that was split into chunks."""
    first_word, last_word = (chunk.text.count(" ", 0, offset) for offset in change[:2])
    return change._replace(start=chunk.spans[first_word][0], end=chunk.spans[last_word][1])
