"""The lattice of all correction hypotheses for a batch of texts.

The texts are concatenated into `parts`, a sequence of alternating words and separators in which
BOUNDARY delimits each text. Every element except a single space is a *node*. An *edge* is one
hypothesis for a range of consecutive nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from transforms.correct.methods.channel.arrays import Array, expand_ranges
from transforms.correct.methods.channel.confusions import NO_RULE
from transforms.correct.methods.channel.hypotheses import (
    NO_FORM,
    Hypotheses,
    build_hypothesis_arrays,
)
from transforms.correct.methods.channel.proposals import HypothesisProposer, Query
from transforms.correct.methods.channel.sites import SiteKind, find_sites
from transforms.correct.methods.channel.tokens import BOUNDARY, SPACE, normalize_text, split_parts


@dataclass(frozen=True)
class Lattice:
    """A lattice of correction hypotheses, as arrays indexed by token, by node or by edge."""

    hypotheses: Hypotheses
    # By part. Each text is split with a space added at both ends, so offsets start at -1.
    part_starts: Array
    part_ends: Array
    # By node.
    node_texts: Array  # Text index. A boundary belongs to the text that follows it.
    node_hypotheses: Array  # Row of the hypothesis that leaves the node unchanged.
    # By edge, in order of `starts`.
    rows: Array  # Indices into `hypotheses`.
    starts: Array
    ends: Array
    first_parts: Array
    last_parts: Array
    first_forms: Array
    last_forms: Array

    @property
    def rules(self) -> Array:
        return self.hypotheses.rules[self.rows]

    @property
    def change_mask(self) -> Array:
        return self.hypotheses.rules[self.rows, 0] != NO_RULE


def build_lattice(texts: Sequence[str], proposer: HypothesisProposer) -> Lattice:
    raw_parts, boundaries = [BOUNDARY], [0]
    for text in texts:
        raw_parts += split_parts(f" {text} ")
        boundaries.append(len(raw_parts))
        raw_parts.append(BOUNDARY)
    normalized = {part: normalize_text(part) for part in set(raw_parts)}
    parts = list(map(normalized.__getitem__, raw_parts))
    lengths = np.fromiter(map(len, raw_parts), int, len(raw_parts))
    part_texts = np.searchsorted(boundaries, np.arange(len(parts)), side="right") - 1
    part_ends = np.cumsum(lengths)
    part_ends -= (part_ends[boundaries] + 1)[part_texts]

    forms = {form: index for index, form in enumerate(dict.fromkeys([SPACE, *parts]))}
    part_forms = np.fromiter(map(forms.__getitem__, parts), int, len(parts))
    node_parts = np.flatnonzero(part_forms != forms[SPACE])
    queries: dict[Query, int] = {(SiteKind.FORM, form): index for form, index in forms.items()}
    multi_part_sites = [
        (start, end, queries.setdefault((site, text), len(queries)))
        for start, end, site, text in find_sites(
            parts, proposer.language, proposer.phrases, proposer.frequent_confusions
        )
    ]
    single_part_sites = np.column_stack([node_parts, node_parts + 1, part_forms[node_parts]])
    sites = np.vstack([single_part_sites, np.array(multi_part_sites, int).reshape(-1, 3)])
    sites = sites[np.argsort(sites[:, 0], kind="stable")]

    hypotheses = build_hypothesis_arrays(proposer, list(queries))
    node_hypotheses = hypotheses.starts[part_forms[node_parts]]
    source_indices, rows = expand_ranges(
        hypotheses.starts[sites[:, 2]], np.diff(hypotheses.starts)[sites[:, 2]]
    )
    first_parts, end_parts = sites[source_indices, 0], sites[source_indices, 1]
    starts, ends = np.searchsorted(node_parts, first_parts), np.searchsorted(node_parts, end_parts)
    sequences = hypotheses.sequences[rows]
    first_forms = sequences[:, 0].copy()
    last_forms = sequences[np.arange(len(rows)), (sequences != NO_FORM).sum(axis=1) - 1]

    # An empty hypothesis, such as a deleted speckle, also spans the next node, unchanged.
    empty = first_forms == NO_FORM
    first_forms[empty] = last_forms[empty] = hypotheses.sequences[node_hypotheses[ends[empty]], 0]
    ends[empty] += 1
    boundaries_before = np.searchsorted(boundaries, np.append(node_parts, len(parts)))
    is_identity = (ends == starts + 1) & (hypotheses.rules[rows, 0] == NO_RULE)
    is_valid = is_identity | (boundaries_before[starts] == boundaries_before[ends])
    return Lattice(
        hypotheses,
        part_ends - lengths,
        part_ends,
        part_texts[node_parts],
        node_hypotheses,
        *(
            column[is_valid]
            for column in (rows, starts, ends, first_parts, end_parts - 1, first_forms, last_forms)
        ),
    )
