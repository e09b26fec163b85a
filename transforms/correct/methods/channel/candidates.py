"""Selection of candidate changes by posterior probability and by the `ChangeGuard` constraints."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from transforms.correct.methods.channel.arrays import sum_by_key
from transforms.correct.methods.channel.confusions import Channel
from transforms.correct.methods.channel.decode import decode_lattice
from transforms.correct.methods.channel.evidence import ChangeFeatures, extract_change_features
from transforms.correct.methods.channel.guard import ChangeGuard
from transforms.correct.methods.channel.lattice import build_lattice
from transforms.correct.methods.channel.proposals import HypothesisProposer

_MIN_POSTERIOR = 0.1


@dataclass(frozen=True)
class CandidateChanges:
    """Parallel lists with one row per change. `texts` holds indices into the input texts."""

    texts: list[int]
    starts: list[int]
    ends: list[int]
    replacements: list[str]
    evidence: ChangeFeatures


def find_candidates(
    texts: Sequence[str], proposer: HypothesisProposer, channel: Channel
) -> CandidateChanges:
    """Decode `texts` and return the allowed changes whose posterior exceeds `_MIN_POSTERIOR`."""
    lattice = build_lattice(texts, proposer)
    decoded = decode_lattice(lattice, proposer.language, channel)
    edges = np.flatnonzero(lattice.change_mask & (decoded.posteriors > _MIN_POSTERIOR / 4))
    edges = edges[np.argsort(-decoded.posteriors[edges], kind="stable")]
    guards = [ChangeGuard(text, proposer.language) for text in texts]

    # Several edges may produce the same change, so their posteriors are summed.
    changes: dict[tuple[int, int, int, str], int] = {}
    allowed, edge_changes = [], []
    for edge, text_index, start, end, row in zip(
        edges.tolist(),
        lattice.node_texts[lattice.starts[edges]].tolist(),
        lattice.part_starts[lattice.first_parts[edges]].tolist(),
        lattice.part_ends[lattice.last_parts[edges]].tolist(),
        lattice.rows[edges].tolist(),
        strict=True,
    ):
        change = guards[text_index].narrow_change(start, end, lattice.hypotheses.texts[row])
        if change:
            allowed.append(edge)
            edge_changes.append(changes.setdefault((text_index, *change), len(changes)))
    edges, change_indices = np.array(allowed, int), np.array(edge_changes, int)
    _, posteriors = sum_by_key(change_indices, decoded.posteriors[edges])
    likely = posteriors > _MIN_POSTERIOR
    best_edges = edges[np.unique(change_indices, return_index=True)[1]][likely]
    posteriors = np.minimum(posteriors[likely], 1 - 1e-9)
    log_odds = np.log(posteriors / (1 - posteriors))
    selected = [change for change, keep in zip(changes, likely.tolist(), strict=True) if keep]
    return CandidateChanges(
        texts=[change[0] for change in selected],
        starts=[change[1] for change in selected],
        ends=[change[2] for change in selected],
        replacements=[change[3] for change in selected],
        evidence=extract_change_features(
            lattice, decoded, best_edges, log_odds, proposer.language, channel
        ),
    )
