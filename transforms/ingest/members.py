"""Indexing of submissions as byte-range references, and reading of the referenced bytes."""

import hashlib
import io
import tarfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import BinaryIO, NamedTuple

from transforms.core.errors import PaperError
from transforms.core.identifiers import parse_arxiv_id, parse_paper_id, parse_year
from transforms.core.records import Outcome, Status
from transforms.core.settings import Limits
from transforms.ingest import names
from transforms.ingest.archives import Input, is_input_unchanged, list_paper_files
from transforms.system import storage

# These reasons concern the input, not the paper, so a later run retries automatically.
INPUT_CHANGED = "input_changed"
INPUT_UNREADABLE = "input_unreadable"
UNAVAILABLE_REASONS = (INPUT_CHANGED, INPUT_UNREADABLE)

_HEADER_READ_BYTES = 64 << 10
_FAILURES = {
    "truncated_bulk_tar": "The bulk tar is truncated or corrupt after its last listed paper.",
    "compressed_bulk_tar": "Papers are read from a bulk tar by byte range: decompress it first.",
}


@dataclass(frozen=True, slots=True)
class Submission:
    """The byte range of one paper in an input file.

    The bytes are not read if a `failure` or `exclusion` reason is set.
    """

    paper_id: str
    input: Input
    size: int
    offset: int = 0
    member: str = ""
    failure: str = ""
    exclusion: str = ""
    license: str | None = None
    shard: str = ""

    @property
    def is_resolved(self) -> bool:
        return bool(self.failure or self.exclusion)

    @property
    def source(self) -> str:
        return f"{self.input.location}#{self.member}" if self.member else self.input.location

    def annotate_outcome(self, outcome: Outcome) -> Outcome:
        """Return `outcome` with this submission's source, year and license."""
        year = parse_year(self.paper_id)
        return replace(outcome, source=self.source, year=year, license=self.license)

    def make_failed_outcome(
        self, error: PaperError, partial_outcome: Outcome | None = None
    ) -> Outcome:
        """Return the outcome for `error`, preserving the fields of `partial_outcome`."""
        return self.annotate_outcome(
            error.update_outcome(partial_outcome or Outcome(self.paper_id, error.status))
        )

    def make_resolved_outcome(self) -> Outcome:
        if self.failure:
            return self.make_failed_outcome(
                PaperError("ingest", self.failure, _FAILURES[self.failure])
            )
        return self.make_failed_outcome(
            PaperError("select", self.exclusion, status=Status.NOT_SELECTED)
        )


@dataclass(frozen=True, slots=True)
class Index:
    """The submissions of a batch of inputs."""

    inputs: tuple[Input, ...]
    submissions: tuple[Submission, ...]


class _Member(NamedTuple):
    """The required fields of a tar header, which use much less memory than a `TarInfo`."""

    name: str
    size: int
    offset_data: int


def index_inputs(inputs: Sequence[Input]) -> Index:
    return Index(
        tuple(inputs), tuple(submission for item in inputs for submission in index_input(item))
    )


def index_input(input_file: Input) -> list[Submission]:
    """Return one submission per paper if `input_file` is a bulk tar, or else one submission."""
    submission = Submission(parse_paper_id(input_file.location), input_file, input_file.size)
    if input_file.is_folder or parse_arxiv_id(input_file.location):
        return [submission]
    # An unreadable input is reported later, by `read_submission`.
    with (
        suppress(FileNotFoundError, PermissionError),
        storage.open_input_stream(input_file.location, _HEADER_READ_BYTES) as stream,
    ):
        head = stream.read(_HEADER_READ_BYTES)
        if head.startswith(b"\x1f\x8b"):
            if _is_compressed_bulk_tar(head):
                return [replace(submission, failure="compressed_bulk_tar")]
        else:
            members, complete = _list_tar_members(stream)
            if _is_bulk_tar(members):
                submissions = [_make_member_submission(input_file, member) for member in members]
                return (
                    submissions
                    if complete
                    else [*submissions, replace(submission, failure="truncated_bulk_tar")]
                )
    return [submission]


def read_submission(submission: Submission, limits: Limits) -> bytes:
    """Return the submission's packed bytes, or an uncompressed tar of a paper directory."""
    item = submission.input
    if submission.size > limits.archive_bytes:
        log = f"{submission.size:,} bytes, and the limit is {limits.archive_bytes:,}"
        raise PaperError("ingest", "archive_too_large", log)
    try:
        if item.is_folder:
            packed_bytes = _pack_directory(item.location)
        else:
            packed_bytes = storage.read_bytes(item.location, submission.offset, submission.size)
    except FileNotFoundError:
        raise make_input_changed_error(item) from None
    except PermissionError as error:
        raise PaperError("ingest", INPUT_UNREADABLE, str(error)) from error
    if not is_input_unchanged(item):
        raise make_input_changed_error(item)
    if not item.is_folder and len(packed_bytes) < submission.size:
        log = (
            f"The bulk tar ends after {len(packed_bytes):,} "
            f"of this paper's {submission.size:,} bytes."
        )
        raise PaperError("ingest", "truncated_bulk_tar", log)
    return packed_bytes


def make_input_changed_error(input_file: Input) -> PaperError:
    log = f"{input_file.location} was changed, moved or removed before the paper was read."
    return PaperError("ingest", INPUT_CHANGED, log)


def compute_digest(packed_bytes: bytes) -> str:
    return hashlib.sha256(packed_bytes).hexdigest()


def _list_tar_members(stream: BinaryIO) -> tuple[list[_Member], bool]:
    """Return the members that may be papers, and whether the end-of-archive marker was reached."""
    members: list[_Member] = []
    length = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    corruption_errors = (tarfile.TarError, ValueError, OverflowError, RecursionError, MemoryError)
    with suppress(*corruption_errors), tarfile.open(fileobj=stream, mode="r:") as tar:
        while header := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            member = _Member(header.name, header.size, header.offset_data)
            if member.size < 0:  # tarfile would seek backward and reread this header forever.
                return members, False
            if header.isfile() and not names.is_ignored_path(member.name):
                members.append(member)
                if not (_has_arxiv_bulk_layout(members) or _is_paper_candidate(member)):
                    return [], True
            if tar.offset > length:
                return members, False
        # tarfile treats a missing or corrupt header as the end; the real marker is a zero block.
        stream.seek(tar.offset)
        return members, stream.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
    return members, False


def _is_bulk_tar(members: Sequence[_Member]) -> bool:
    return any(names.is_packed_paper(member.name) for member in members)


def _has_arxiv_bulk_layout(members: Sequence[_Member]) -> bool:
    """Return whether `members` belong to an arXiv bulk tar, judging by the first member's name.

    That name must be a .gz or .pdf file in a subdirectory and contain an arXiv ID.
    """
    first = members[0].name
    return first.endswith((".gz", ".pdf")) and parse_arxiv_id(first) is not None and "/" in first


def _is_paper_candidate(member: _Member) -> bool:
    name = member.name.lower()
    return name.endswith(".pdf") or (names.is_packed_paper(name) and not names.is_tex_path(name))


def _is_compressed_bulk_tar(head: bytes) -> bool:
    try:
        start = zlib.decompressobj(wbits=31).decompress(head, _HEADER_READ_BYTES)
    except zlib.error:
        return False
    members, _ = _list_tar_members(io.BytesIO(start))
    return (
        bool(members)
        and _has_arxiv_bulk_layout(members)
        and members[0].name.split("/")[-2].isdigit()
    )


def _make_member_submission(input_file: Input, member: _Member) -> Submission:
    paper_id = parse_paper_id(member.name)
    return Submission(paper_id, input_file, member.size, member.offset_data, member.name)


def _pack_directory(directory: str) -> bytes:
    """Return `directory` as a tar without timestamps or owners, for a reproducible digest."""
    packed_bytes = io.BytesIO()
    with tarfile.open(fileobj=packed_bytes, mode="w") as tar:
        for file in sorted(list_paper_files(directory), key=lambda file: file.location):
            content = storage.read_bytes(file.location)
            member = tarfile.TarInfo(file.location.removeprefix(f"{directory}/"))
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed_bytes.getvalue()
