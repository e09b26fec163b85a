"""The stages of ocrpairs, as plain functions with thin Beam transforms.

These names are the public API. Each is imported lazily, so reading pairs does not import Beam.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_NAMES_BY_MODULE = {
    "core.records": ("Box", "Element", "Kind", "Outcome", "Pair", "Region", "Status"),
    "core.errors": ("MachineError", "UserError"),
    "core.lines": ("LineImage",),
    "core.notation": ("spell_formula",),
    "core.settings": ("OcrSettings", "Settings"),
    "ingest.beam": ("IndexInputs",),
    "process.beam": ("BuildPapers",),
    "dataset.beam": (
        "ListUnbuiltPapers",
        "PlanShards",
        "ResumeShards",
        "WriteShards",
        "ListInputs",
        "ReadOutcomes",
        "ReadPairs",
    ),
    "dataset.reader": ("read_description", "read_lines", "read_outcomes", "read_pairs"),
    "dataset.splits": ("split_of",),
    "dataset.views": ("MASKS", "view_ocr", "view_truth"),
    "system.csv_escaping": ("unescape_cell",),
    "export.files": ("export_dataset",),
    "export.options": ("ExportOptions", "Filters"),
    "correct.text.spans": ("Change",),
    "correct.changes.corrector": ("Corrector", "correct_texts"),
    "correct.batch.beam": ("CorrectFiles", "CorrectRows", "CorrectTexts"),
    "correct.methods.loading": ("load_corrector",),
    "correct.methods.training": ("train",),
    "correct.scoring.evaluate": ("evaluate",),
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = [*_MODULES]

if TYPE_CHECKING:  # Static imports give type checkers the types of the reader API.
    from transforms.core.records import Element as Element
    from transforms.core.records import Outcome as Outcome
    from transforms.core.records import Pair as Pair
    from transforms.dataset.reader import read_outcomes as read_outcomes
    from transforms.dataset.reader import read_pairs as read_pairs


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
