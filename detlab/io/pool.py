"""Worker processes that each have their own pipes.

The pools of `concurrent.futures` and loky share one pipe among their workers, and wait for ever
if one is killed halfway through sending a result. The former also needs a `__main__` guard.
"""

import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from detlab.io.heap import fewer_collections, keep_freed_memory

T = TypeVar("T")

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"
"""As NumPy loads, each such thread spins for a tenth of a second on a core that a worker needs."""
_ahead: Iterator[subprocess.Popen[bytes]] = iter(())


class ProcessPool(ThreadPoolExecutor):
    """Each thread starts one process and hands its tasks to it."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self._own = threading.local()
        self._processes: list[subprocess.Popen[bytes]] = []

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(self._call, (work, args, kwargs))

    def _call(self, task: tuple[Any, ...]) -> Any:
        try:
            if not hasattr(self._own, "process"):
                self._own.process = next(_ahead, None) or _start()
                self._processes.append(self._own.process)
                _widen(self._own.process.stdout)
            _send(self._own.process.stdin, task)
            value, error = pickle.load(self._own.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise BrokenExecutor from None
        if error is not None:
            raise error
        return value

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Ends the workers at once, whatever they are doing."""
        super().shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.kill()
        super().shutdown()
        _end(self._processes)  # again, as one may have been starting a moment ago


@contextmanager
def started_ahead(count: int, module: str) -> Iterator[None]:
    """Processes that have imported `module` by the time that a pool takes them."""
    global _ahead
    _ahead = unused = iter([_start(module) for _ in range(count)])
    try:
        if count and _BLAS_THREADS not in os.environ:
            os.environ[_BLAS_THREADS] = "1"
            importlib.import_module("numpy")
            del os.environ[_BLAS_THREADS]
        yield
    finally:
        _end(unused)


def _end(processes: Iterable[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        with suppress(OSError), process:  # closes its pipes, and waits
            process.kill()


def _start(*modules: str) -> subprocess.Popen[bytes]:
    path = os.pathsep.join([*map(str, sys.path), str(Path(__file__).parents[2])])
    return subprocess.Popen(
        [sys.executable, "-P", "-c", "from detlab.io.pool import serve; serve()", *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": path, _BLAS_THREADS: "1"},
        process_group=0,  # Ctrl-C is for the parent, which ends its workers without tracebacks
    )


def _widen(pipe: IO[bytes]) -> None:
    """So that a worker can hand over a result at once, while its parent is busy."""
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):  # the user's pipes may be at their limit
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


@fewer_collections()
def serve() -> None:
    """A worker's life, which ends when its parent's does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no process_group
    keep_freed_memory()
    for module in sys.argv[1:]:
        importlib.import_module(module)
    tasks, results, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            _send(results, _outcome(*pickle.load(tasks)))
    os._exit(0)  # a normal exit would flush into the broken pipe


def _outcome(work: Callable[..., Any], args: Any, kwargs: Any) -> tuple[Any, Exception | None]:
    try:
        return work(*args, **kwargs), None
    except Exception as error:
        return None, error
