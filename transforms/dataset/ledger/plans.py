"""Plans, which assign papers to shards before they are built, and their JSON encoding."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from functools import cached_property

from transforms.core.errors import UserError
from transforms.core.format_versions import check_format_version
from transforms.core.identifiers import strip_digest_suffix
from transforms.ingest.archives import Input
from transforms.ingest.members import Submission
from transforms.system import storage

LEDGER_VERSION = 2  # Version 1 replaced only failures, and had no `repeats`.
_LISTS = ("papers", "replaced", "repeats")


@dataclass(frozen=True)
class Plan:
    """One commit log entry, which assigns `papers` to `shards`.

    Every paper in the files `inputs` is assigned by this plan or an earlier one. `replaced` lists
    earlier papers whose records are removed before any of `shards` is published. `repeats` lists
    duplicates of papers that are already assigned.
    """

    inputs: tuple[Input, ...]
    shards: tuple[str, ...]
    papers: tuple[Submission, ...]
    replaced: tuple[Submission, ...] = ()
    repeats: tuple[Submission, ...] = ()

    def find_entries(self, name: str) -> Iterable[tuple[str, Submission]]:
        """Return (field name, paper) for each paper in this plan whose ID is `name`.

        The hash suffix that disambiguates colliding IDs is ignored in the comparison.
        """
        return self._entries_by_name.get(name, ())

    @cached_property
    def _entries_by_name(self) -> dict[str, list[tuple[str, Submission]]]:
        entries = defaultdict(list)
        for key in _LISTS:
            for paper in getattr(self, key):
                entries[strip_digest_suffix(paper.paper_id)].append((key, paper))
        return entries


def format_shard_name(plan_number: int, shard_index: int) -> str:
    return f"{plan_number:06d}-{shard_index:03d}"


def parse_plan_number(shard: str) -> int:
    return int(shard.partition("-")[0])


def get_plan_uri(output_uri: str, plan_number: int) -> str:
    return storage.join_uri(output_uri, "ledger", "plans", f"{plan_number:06d}.json")


def read_plan(output_uri: str, plan_number: int) -> Plan:
    file = get_plan_uri(output_uri, plan_number)
    try:
        stored = {"repeats": []} | json.loads(storage.read_bytes(file))
        check_format_version(file, stored["format_version"], range(1, LEDGER_VERSION + 1))
        inputs = [Input(**item) for item in stored["sources"]]
        lists = (
            tuple(Submission(**paper | {"input": inputs[paper["input"]]}) for paper in stored[key])
            for key in _LISTS
        )
        covered = tuple(inputs[position] for position in stored["inputs"])
        return Plan(covered, tuple(stored["shards"]), *lists)
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"{file} is corrupt: {error!r}") from error


def encode_plan(plan: Plan) -> bytes:
    """Serialize `plan` as JSON. Each input is stored once in `sources` and referenced by index."""
    sources: dict[Input, int] = {}
    defaults = {field.name: field.default for field in fields(Submission)}

    def intern_input(input_file: Input) -> int:
        return sources.setdefault(input_file, len(sources))

    def encode_paper(paper: Submission) -> dict[str, object]:
        values = {name: getattr(paper, name) for name in defaults}
        non_defaults = {name: value for name, value in values.items() if value != defaults[name]}
        return non_defaults | {"input": intern_input(paper.input)}

    stored = {
        "format_version": LEDGER_VERSION,
        "inputs": [intern_input(item) for item in plan.inputs],
        "shards": plan.shards,
        **{key: [encode_paper(paper) for paper in getattr(plan, key)] for key in _LISTS},
    }
    return json.dumps(stored | {"sources": [asdict(item) for item in sources]}).encode()
