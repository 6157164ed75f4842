"""Starts a scenario with no shell, and makes sure that nothing of it is left running."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

from detlab.core.errors import DetlabError

_LINGER_SECONDS = 5


@contextmanager
def started(
    command: Sequence[str], label: str, **streams: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    try:
        # In a session of its own, so that its children can be ended with it.
        child = subprocess.Popen(command, start_new_session=True, **streams)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DetlabError(f"{label}: cannot start {command[0]}: {reason}") from None
    with child:
        try:
            yield child
        finally:
            _end_tree(child)


@contextmanager
def output_of(child: "subprocess.Popen[bytes]", label: str) -> Iterator[IO[bytes]]:
    """Its stdout, which ends even if a process that it left behind holds it open."""
    done, abandoned = threading.Event(), threading.Event()

    def watch() -> None:
        child.wait()
        if not done.wait(_LINGER_SECONDS) and _end_tree(child):
            abandoned.set()

    assert child.stdout is not None
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield child.stdout
    finally:
        done.set()
    watcher.join()
    if abandoned.is_set():
        raise DetlabError(f"{label}: the scenario exited, but left a process that holds its output")


def _end_tree(child: "subprocess.Popen[bytes]") -> bool:
    """Whether a process was found in its group."""
    if sys.platform == "win32":
        if child.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
            return True
    return False


def exit_code(child: "subprocess.Popen[bytes]") -> int:
    """As a shell would give it: 128 plus the signal for a killed process."""
    code = child.wait()
    return 128 - code if code < 0 else code


def failed(label: str, code: int) -> str:
    return f"{label}: scenario process exited with code {code}"


def program(name: str) -> str:
    """A file in this folder comes before one of the same name on the PATH."""
    return os.path.abspath(name) if os.path.isfile(name) and os.access(name, os.X_OK) else name
