"""Starts a scenario with no shell, and makes sure that nothing of it is left running."""

import io
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from detlab.core.errors import DetlabError

_LINGER_SECONDS = 5
_POLL_SECONDS = 0.02


@contextmanager
def started(
    command: Sequence[str], label: str, **streams: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """On leaving, the process is ended with all that it started."""
    with ExitStack() as stack:
        try:
            child = _start(command, stack, streams)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise DetlabError(f"{label}: cannot start {command[0]}: {reason}") from None
        yield child


def _start(command: Sequence[str], stack: ExitStack, streams: Any) -> "subprocess.Popen[bytes]":
    if sys.platform == "win32":
        from detlab.runner.windows_job import CREATE_SUSPENDED, job

        adopt = stack.enter_context(job())
        # Suspended, so that it can start nothing before it is in the job.
        child = subprocess.Popen(command, creationflags=CREATE_SUSPENDED, **streams)
        stack.enter_context(child)
        stack.callback(child.kill)
        adopt(child._handle)  # type: ignore[attr-defined]
    else:
        child = stack.enter_context(subprocess.Popen(command, start_new_session=True, **streams))
        stack.callback(_end_group, child.pid)
    return child


def _end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def output_of(
    child: "subprocess.Popen[bytes]",
    label: str,
    cut: Callable[[io.BufferedReader], Iterator[bytes]],
) -> Generator[bytes]:
    """Its stdout in the pieces that `cut` makes, and an empty piece whenever it is silent.

    The output ends when all who hold it have closed it, since a launcher may exit before its game.
    """
    pieces, done = SimpleQueue[bytes | None](), threading.Event()
    # The thread owns the pipe: closing it from here would wait for a read that may never end.
    pipe, child.stdout = child.stdout, None
    assert isinstance(pipe, io.BufferedReader)

    def pump() -> None:
        with pipe:
            for piece in cut(pipe):
                if done.is_set():
                    return
                pieces.put(piece)
        pieces.put(None)

    threading.Thread(target=pump, daemon=True).start()
    try:
        last_sign_of_life = time.monotonic()
        while True:
            try:
                piece = pieces.get(timeout=_POLL_SECONDS)
            except Empty:
                piece = b""
            if piece is None:
                return
            if piece or child.poll() is None:
                last_sign_of_life = time.monotonic()
            elif child.returncode:
                raise DetlabError(failed(label, exit_code(child)))
            elif time.monotonic() - last_sign_of_life > _LINGER_SECONDS:
                raise DetlabError(
                    f"{label}: the scenario exited, but left a process that holds its output"
                )
            yield piece
    finally:
        done.set()


def exit_code(child: "subprocess.Popen[bytes]") -> int:
    """As a shell would give it: 128 plus the signal for a killed process."""
    code = child.wait()
    return 128 - code if code < 0 else code


def failed(label: str, code: int) -> str:
    return f"{label}: scenario process exited with code {code}"


def program(name: str) -> str:
    """A file in this folder comes before one of the same name on the PATH."""
    return os.path.abspath(name) if os.path.isfile(name) and os.access(name, os.X_OK) else name
