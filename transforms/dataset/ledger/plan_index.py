"""Index files that summarize groups of consecutive plans, so that lookups read few plans.

An index is derived from the plans alone, so a missing or corrupt index is rebuilt.
"""

import gzip
import hashlib
import json
import sys
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain

from transforms.core.identifiers import strip_digest_suffix
from transforms.dataset.ledger.plans import LEDGER_VERSION, Plan
from transforms.ingest.archives import Input, iter_parent_directories
from transforms.system import storage

INDEXED_PLANS = 64


@dataclass
class PlanIndex:
    """A summary of consecutive plans. The field names are stored JSON keys."""

    sizes: dict[str, int] = field(default_factory=dict)  # Papers to build, by shard.
    covered: set[int] = field(default_factory=set)  # The key of each planned input.
    given_up: set[int] = field(default_factory=set)  # Input keys invalidated in earlier plans.
    replacing: list[tuple[str, int]] = field(default_factory=list)  # (shard, replacing plan).
    excluding: list[int] = field(default_factory=list)  # Plans that contain excluded papers.
    planned: int = 0  # Papers to build, minus the papers that they replace.

    def merge_index(self, other_index: PlanIndex) -> None:
        self.sizes = (
            self.sizes | other_index.sizes
        )  # Copy, as other threads may be reading the dict.
        self.covered -= other_index.given_up
        self.covered |= other_index.covered
        self.given_up |= other_index.given_up
        self.replacing += other_index.replacing
        self.excluding += other_index.excluding
        self.planned += other_index.planned


def index_plan(plan: Plan, plan_number: int) -> PlanIndex:
    sizes = dict.fromkeys(plan.shards, 0)
    for paper in plan.papers:
        sizes[paper.shard] += not paper.is_resolved
    # A file restored to its old state after its paper was replaced must be planned again.
    invalidated = {submission.input for submission in plan.replaced} - {
        submission.input for submission in plan.papers
    }
    return PlanIndex(
        sizes,
        set(map(compute_input_key, plan.inputs)),
        set(map(compute_input_key, invalidated)),
        [(shard, plan_number) for shard in sorted({paper.shard for paper in plan.replaced})],
        [plan_number] if any(paper.exclusion for paper in plan.papers) else [],
        sum(sizes.values()) - sum(not paper.is_resolved for paper in plan.replaced),
    )


def compute_lookup_key(kind: str, text: str) -> int:
    """Return a 64-bit hash of `kind` and `text`, rounded down to a multiple of `INDEXED_PLANS`.

    The low bits are reserved for a plan's offset within its index file.
    """
    digest = hashlib.blake2b(f"{kind} {text}".encode(errors="backslashreplace"), digest_size=8)
    return int.from_bytes(digest.digest()) // INDEXED_PLANS * INDEXED_PLANS


def compute_input_key(input_file: Input) -> int:
    return compute_lookup_key(
        "input", f"{input_file.size} {input_file.modified_ns} {input_file.location}"
    )


def compute_plan_keys(plan: Plan, plan_number: int) -> Iterator[int]:
    """Yield the lookup keys of `plan`, each with `plan_number % INDEXED_PLANS` in its low bits."""
    entries = chain(plan.papers, plan.replaced, plan.repeats)
    standalone = {paper.input.location for paper in plan.papers if not paper.member}
    keys = chain(
        (compute_lookup_key("name", strip_digest_suffix(paper.paper_id)) for paper in entries),
        map(compute_input_key, {*plan.inputs, *(paper.input for paper in plan.papers)}),
        (compute_lookup_key("at", uri) for uri in standalone),
        (
            compute_lookup_key("in", directory)
            for directory in {
                value for path in standalone for value in iter_parent_directories(path)
            }
        ),
    )
    return (value + plan_number % INDEXED_PLANS for value in keys)


def find_plan_offsets(lookup_key: int, keys: Sequence[int]) -> Iterator[int]:
    """Yield the plan offsets in the low bits of the sorted `keys` that match `lookup_key`."""
    index = bisect_left(keys, lookup_key)
    while index < len(keys) and keys[index] - lookup_key < INDEXED_PLANS:
        yield keys[index] - lookup_key
        index += 1


def load_index(output_uri: str, first_plan_number: int) -> PlanIndex | None:
    stored = _read_gzip(_get_index_uri(output_uri, first_plan_number, "json"))
    if stored is None:
        return None
    values = json.loads(stored)
    return PlanIndex(**values | {name: set(values[name]) for name in ("covered", "given_up")})


def save_index(output_uri: str, first_plan_number: int, index: PlanIndex) -> None:
    _write_gzip(
        _get_index_uri(output_uri, first_plan_number, "json"),
        json.dumps(asdict(index), default=sorted).encode(),
    )


def load_keys(output_uri: str, first_plan_number: int) -> array[int] | None:
    stored = _read_gzip(_get_index_uri(output_uri, first_plan_number, f"{sys.byteorder}-endian"))
    return None if stored is None else array("Q", stored)


def save_keys(output_uri: str, first_plan_number: int, keys: array[int]) -> None:
    _write_gzip(
        _get_index_uri(output_uri, first_plan_number, f"{sys.byteorder}-endian"), keys.tobytes()
    )


def _get_index_uri(output_uri: str, first_plan_number: int, kind: str) -> str:
    return storage.join_uri(
        output_uri, "ledger", f"index-v{LEDGER_VERSION}", f"{first_plan_number:06d}.{kind}.gz"
    )


def _read_gzip(uri: str) -> bytes | None:
    try:
        return gzip.decompress(storage.read_bytes(uri)) or None
    except FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error:
        return None


def _write_gzip(uri: str, content: bytes) -> None:
    storage.write_bytes(uri, gzip.compress(content, compresslevel=1, mtime=0))
