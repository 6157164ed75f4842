"""Starts a scenario with no shell, and makes sure that nothing of it is left running."""

import io
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from queue import Empty, SimpleQueue
from typing import Any

from detlab.core.errors import DetlabError

_LINGER_SECONDS = 5
POLL_SECONDS = 0.02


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


@contextmanager
def listened_to(
    command: Sequence[str],
    label: str,
    cut: Callable[[io.BufferedReader], Iterator[bytes]],
    **streams: Any,
) -> Iterator[tuple["subprocess.Popen[bytes]", Iterator[bytes]]]:
    """Like `started`, and also gives its stdout in the pieces that `cut` makes."""
    queue, ended = SimpleQueue[bytes | None](), threading.Event()

    def pump(pipe: io.BufferedReader) -> None:
        with pipe:
            for piece in takewhile(lambda _: not ended.is_set(), cut(pipe)):
                queue.put(piece)
        queue.put(None)

    try:
        with started(command, label, stdout=subprocess.PIPE, **streams) as child:
            # The thread owns the pipe: closing it here would wait for a read that may never end.
            pipe, child.stdout = child.stdout, None
            threading.Thread(target=pump, args=[pipe], daemon=True).start()
            yield child, _pieces(child, label, queue)
    finally:
        ended.set()


def _pieces(
    child: "subprocess.Popen[bytes]", label: str, queue: SimpleQueue[bytes | None]
) -> Iterator[bytes]:
    """Gives an empty piece whenever the child is silent, so that a caller can keep time.

    The output ends when all who hold it have closed it, since a launcher may exit before its game.
    """
    last_sign_of_life = time.monotonic()
    while True:
        try:
            piece = queue.get(timeout=POLL_SECONDS)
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


def exit_code(child: "subprocess.Popen[bytes]") -> int:
    """As a shell would give it: 128 plus the signal for a killed process."""
    code = child.wait()
    return 128 - code if code < 0 else code


def failed(label: str, code: int) -> str:
    return f"{label}: scenario process exited with code {code}"


def program(name: str) -> str:
    """A file in this folder comes before one of the same name on the PATH."""
    return os.path.abspath(name) if os.path.isfile(name) and os.access(name, os.X_OK) else name
