"""Billing settings, which authorize a job to access requester-pays buckets.

They are never stored with a dataset, so each run must set them. They are held in a context
variable, which isolates concurrent jobs, and are propagated to worker threads and processes.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

from transforms.core.options import declare_option


@dataclass(frozen=True)
class Billing:
    requester_pays: bool = declare_option(
        False, "let requester-pays s3:// buckets charge your account"
    )
    billing_project: str = declare_option(
        "", "let requester-pays gs:// buckets charge this project", metavar="PROJECT"
    )


_billing = ContextVar("billing", default=Billing())  # noqa: B039 (Billing is frozen)


def get_billing() -> Billing:
    return _billing.get()


def set_billing(billing: Billing) -> None:
    """Set the requester-pays settings for this thread and the Beam transforms it later creates."""
    _billing.set(billing)


def bind_billing[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Wrap `function` to run with the caller's requester-pays settings in any thread or process."""
    return partial(_call_with_billing, get_billing(), function)


def _call_with_billing[Result](
    billing: Billing, function: Callable[..., Result], *arguments: object
) -> Result:
    set_billing(billing)  # It is not reset, because the result may be a generator.
    return function(*arguments)
