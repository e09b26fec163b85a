"""Array storage for the correction hypotheses of many text spans."""

from dataclasses import dataclass

import numpy as np

from transforms.correct.methods.channel.arrays import Array
from transforms.correct.methods.channel.language import FormFeatures, LanguageModel
from transforms.correct.methods.channel.proposals import HypothesisProposer, Query
from transforms.correct.methods.channel.search import MAX_EDITS
from transforms.correct.methods.channel.sites import MAX_PHRASE_FORMS

NO_FORM = -1


@dataclass(frozen=True)
class Hypotheses:
    """Parallel arrays with one row per correction hypothesis, grouped by queried string."""

    queries: list[Query]
    starts: Array  # The first row of each query, followed by the row count.
    query_indices: Array  # The query of each row.
    texts: list[str]
    form_texts: list[str]
    forms: FormFeatures
    sequences: Array  # Each row's token indices, padded with NO_FORM.
    rules: Array
    repeats: Array

    def compute_continuation_costs(self, language_model: LanguageModel) -> Array:
        """Return each hypothesis's negative log probability, excluding its first token."""
        costs = np.zeros(len(self.texts))
        for before, current in zip(self.sequences.T, self.sequences.T[1:], strict=False):
            rows = np.flatnonzero(current != NO_FORM)
            costs[rows] += language_model.compute_costs(self.forms, current[rows], before[rows])
        return costs

    def compute_context_free_costs(self, language_model: LanguageModel) -> Array:
        """Return each hypothesis's negative log probability without left context."""
        first = self.sequences[:, 0]
        return (first != NO_FORM) * language_model.compute_costs(
            self.forms, first
        ) + self.compute_continuation_costs(language_model)


def build_hypothesis_arrays(proposer: HypothesisProposer, queries: list[Query]) -> Hypotheses:
    results = proposer.propose_hypotheses(queries)
    hypotheses = [hypothesis for result in results for hypothesis in result]
    sizes = np.array(list(map(len, results)), int)
    index: dict[str, int] = {}
    lengths = np.array([len(hypothesis.forms) for hypothesis in hypotheses], int)
    sequences = np.full((len(hypotheses), MAX_PHRASE_FORMS), NO_FORM)
    sequences[np.arange(MAX_PHRASE_FORMS) < lengths[:, None]] = [
        index.setdefault(form, len(index)) for hypothesis in hypotheses for form in hypothesis.forms
    ]
    return Hypotheses(
        queries=queries,
        starts=np.concatenate([[0], np.cumsum(sizes)]),
        query_indices=np.repeat(np.arange(len(queries)), sizes),
        texts=[hypothesis.text for hypothesis in hypotheses],
        form_texts=list(index),
        forms=proposer.language.encode_forms(list(index)),
        sequences=sequences,
        rules=np.array([hypothesis.rules for hypothesis in hypotheses], int).reshape(-1, MAX_EDITS),
        repeats=np.array([hypothesis.repeats for hypothesis in hypotheses]),
    )
