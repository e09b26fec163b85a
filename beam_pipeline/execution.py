"""Pipeline execution, with runner-specific failures converted to this project's exceptions."""

import logging
import signal
import threading
from contextlib import suppress
from typing import Any

from transforms.core.errors import MachineError, UserError

_CANCEL_TIMEOUT_SECONDS = 30


def run_in_process(pipeline: Any) -> Any:
    logger = logging.getLogger("apache_beam.runners.common")
    was_disabled, logger.disabled = logger.disabled, True  # It logs what it re-raises.
    try:
        result = pipeline.run()
        result.wait_until_finish()
    except BaseException as error:
        # Beam raises a copy of a DoFn's exception, with the step's name and perhaps another type.
        if getattr(error, "_tagged_with_step", False) and error.__context__:
            raise error.__context__ from None
        raise
    finally:
        logger.disabled = was_disabled
    return result


def submit_pipeline(pipeline: Any) -> Any:
    """Start `pipeline` and return its result.

    Any exception becomes a MachineError, because the runners' exceptions share no base class.
    """
    sigint_handler = signal.getsignal(signal.SIGINT)
    try:
        return pipeline.run()
    except Exception as error:
        raise MachineError(f"the job did not start: {str(error) or 'no response'}") from error
    finally:
        # Beam's handler would stop the job server before we could cancel the job through it.
        if signal.getsignal(signal.SIGINT) is not sigint_handler:
            signal.signal(signal.SIGINT, sigint_handler)


def wait_for_cluster(result: Any) -> None:
    try:
        state = result.wait_until_finish()
    except KeyboardInterrupt:
        _suppress_grpc_tracebacks()
        _cancel_job(result)
        raise
    except UserError, MachineError:  # Dask re-raises a worker's original exception.
        raise
    except Exception as error:
        raise MachineError(f"the job failed; run it again to resume.\n{error}") from error
    if state != "DONE":
        raise MachineError(f"the job ended in the state {state}; run it again to resume")


def _suppress_grpc_tracebacks() -> None:
    """Stop Beam's threads from reporting the gRPC streams that a cancelled job closes.

    This is never undone, because the last streams close when the interpreter exits.
    """
    from grpc import RpcError

    previous_hook = threading.excepthook

    def handle_exception(arguments: threading.ExceptHookArgs) -> None:
        if not issubclass(arguments.exc_type, RpcError):
            previous_hook(arguments)

    threading.excepthook = handle_exception
    logging.getLogger("apache_beam.runners.worker").setLevel(logging.CRITICAL)


def _cancel_job(result: Any) -> None:
    """Cancel the job, with a timeout: Ctrl-C also signals our job server, so it may not respond."""
    from grpc import RpcError

    def request_cancellation() -> None:
        with suppress(RpcError):
            result.cancel()

    thread = threading.Thread(target=request_cancellation, daemon=True)
    thread.start()
    thread.join(_CANCEL_TIMEOUT_SECONDS)
