"""The parameters of one `ocrpairs build` run."""

from dataclasses import dataclass, field

from transforms.core.errors import UserError
from transforms.core.settings import Settings
from transforms.ingest.archives import Input
from transforms.ingest.metadata import Selection

POLL_SECONDS = 2
CLUSTER_POLL_SECONDS = 10


@dataclass(frozen=True)
class Job:
    """The inputs, output and settings of a build.

    `inputs` and `output` are absolute, so that every worker resolves them identically. `typed`
    names the explicitly set fields, which an existing dataset's settings must not override.
    """

    inputs: tuple[str | Input, ...]
    output: str
    settings: Settings = field(default_factory=Settings)
    selection: Selection = field(default_factory=Selection)
    workers: int | None = None
    watch: bool = False
    typed: frozenset[str] = frozenset()
    max_papers: int | None = None
    retry_failed: bool = False
    verify: bool = False

    def __post_init__(self) -> None:
        if self.max_papers is not None and self.max_papers < 1:
            raise UserError(f"--max-papers must be at least 1, got {self.max_papers}")
        if self.workers is not None and self.workers < 1:
            raise UserError(f"--workers must be at least 1, got {self.workers}")
        if self.max_papers and self.watch:
            raise UserError("--max-papers cannot be combined with --watch, which runs indefinitely")
