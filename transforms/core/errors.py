"""Exception types, classified by cause: the user's input, the environment or one paper."""

from dataclasses import replace

from transforms.core.records import Outcome, Status


class UserError(Exception):
    """Invalid input or options. The CLI prints the message and exits with status 2."""


class MachineError(Exception):
    """An environment error, such as a full disk. It aborts the run and marks no paper as failed."""


class PaperError(Exception):
    """A failure of one paper. It is recorded as that paper's outcome, and the run continues."""

    def __init__(
        self, stage: str, reason: str, log: str = "", status: Status = Status.FAILED
    ) -> None:
        super().__init__(stage, reason, log, status)
        self.stage = stage
        self.reason = reason
        self.log = log
        self.status = status

    def update_outcome(self, outcome: Outcome) -> Outcome:
        return replace(
            outcome, status=self.status, stage=self.stage, reason=self.reason, log=self.log
        )

    def __str__(self) -> str:
        return f"{self.stage}: {self.reason}: {self.log}"
