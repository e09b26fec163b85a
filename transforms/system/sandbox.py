"""Sandbox a subprocess: scrub its environment and, with bubblewrap, restrict file access."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

_SYSTEM_PATHS = (
    "/usr",
    "/bin",
    "/lib",
    "/lib64",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/papersize",
    "/etc/texmf",
    "/var/lib/texmf",
)
_TEX_TREES = "$TEXMFROOT:$TEXMFDIST:$TEXMFLOCAL:$TEXMFSYSVAR:$TEXMFSYSCONFIG:$SELFAUTOLOC"
_PROBE_TIMEOUT_SECONDS = 30


def build_scrubbed_environment(directory: Path) -> dict[str, str]:
    """Return environment variables that exclude the user's secrets and TeX settings."""
    return {
        # A relative entry would let a paper supply programs.
        "PATH": os.pathsep.join(entry for entry in os.get_exec_path() if entry.startswith("/")),
        # Not the paper's directory: TeX's font scripts execute shell code found under HOME.
        "HOME": "/nonexistent",
        "TMPDIR": str(directory),
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
    }


def wrap_in_sandbox(
    command: Sequence[str], directory: Path, readable_paths: Sequence[Path]
) -> list[str]:
    """Return `command` wrapped in bubblewrap, or unchanged if bubblewrap is unavailable."""
    sandbox = _detect_sandbox_command()
    if not sandbox:
        return list(command)
    arguments = list(sandbox)
    for path in (Path(command[0]), *readable_paths):
        if not _is_system_path(path):
            arguments += ["--ro-bind-try", str(path), str(path.absolute())]
    arguments += ["--bind", str(directory), str(directory), "--chdir", str(directory)]
    arguments += [
        "--remount-ro",
        "/dev",
        "--remount-ro",
        "/",
    ]  # Last, as TMPDIR may be in /dev/shm.
    # Bubblewrap does not reap its own init process, which would leave a zombie and lose the
    # program's CPU time. The program cannot be PID 1 either, because PID 1 ignores signals.
    return [*arguments, "--as-pid-1", "--", "/bin/sh", "-c", '"$@"; exit', "sh", *command]


def is_sandbox_available() -> bool:
    """Return whether bubblewrap works.

    It requires user namespaces, which most containers and some desktops disable.
    """
    return bool(_detect_sandbox_command())


@cache
def _detect_sandbox_command() -> tuple[str, ...]:
    bubblewrap = shutil.which("bwrap")
    if bubblewrap is None:
        return ()
    arguments = [bubblewrap, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    arguments += ["--dev", "/dev"]
    for path in (*_SYSTEM_PATHS, *_find_external_tex_trees()):
        arguments += ["--ro-bind-try", path, path]
    is_available = _run_probe([*arguments, "--", "/bin/sh", "-c", ":"]).returncode == 0
    return tuple(arguments) if is_available else ()


def _find_external_tex_trees() -> list[str]:
    """Return the trees of a TeX Live installation outside the system directories."""
    kpsewhich = shutil.which("kpsewhich")
    if kpsewhich is None or _is_system_path(Path(kpsewhich).resolve()):
        return []
    trees = _run_probe([kpsewhich, f"-expand-path={_TEX_TREES}"]).stdout.strip().split(os.pathsep)
    return [tree for tree in trees if tree and not Path.home().is_relative_to(tree)]


def _is_system_path(path: Path) -> bool:
    return any(path.is_relative_to(system) for system in _SYSTEM_PATHS)


def _run_probe(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    # `run_program` depends on the results of these probes, so it cannot run them.
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_PROBE_TIMEOUT_SECONDS,
    )
