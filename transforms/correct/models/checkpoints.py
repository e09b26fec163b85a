"""Device selection, checkpoints and logging for methods that train with torch."""

import sys
from collections.abc import Mapping
from pickle import UnpicklingError
from typing import Any

import torch
from tqdm import tqdm

from transforms.core.errors import UserError
from transforms.system import storage

CHECKPOINT_FILE = "checkpoint.pt"

History = list[dict[str, Any]]


def select_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(
            f"the device {name} cannot be used: {str(error).splitlines()[0]}"
        ) from error


class Checkpoint:
    """A resumable training checkpoint.

    `run_settings` has every setting that affects the result. `components` maps names to the
    network and its optimizers.
    """

    def __init__(
        self,
        output_uri: storage.Location,
        run_settings: Mapping[str, Any],
        components: Mapping[str, Any],
    ) -> None:
        self._uri = storage.join_uri(output_uri, CHECKPOINT_FILE)
        self._run_settings, self._components = run_settings, components

    def restore_state(self) -> tuple[int, History]:
        """Restore any saved state, and return the completed step count and validation history."""
        if not storage.is_file(self._uri):
            return 0, []
        try:
            with storage.open_input_stream(self._uri) as file:
                state = torch.load(file, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, UnpicklingError) as error:
            raise UserError(f"{self._uri} is corrupt: remove it to start again") from error
        stored = state.get("run", {})
        if differing := [
            name for name, value in self._run_settings.items() if stored.get(name) != value
        ]:
            raise UserError(
                f"{self._uri} belongs to an unfinished run with other {', '.join(differing)}: "
                "repeat that command to resume it, or remove the file to start again"
            )
        for name, component in self._components.items():
            component.load_state_dict(state[name])
        return state["history"][-1]["step"], state["history"]

    def save_state(self, history: History) -> None:
        state = {name: component.state_dict() for name, component in self._components.items()}
        with storage.open_output_stream(self._uri) as file:
            torch.save({"run": self._run_settings, "history": history, **state}, file)

    def delete_file(self) -> None:
        storage.delete_file(self._uri)


def log_progress(line: str) -> None:
    tqdm.write(line, file=sys.stderr)
