"""Spreads work over processes or a given executor, and shows progress on long reads."""

import itertools
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

from detlab.core.errors import DetlabError
from detlab.io.heap import keep_freed_memory
from detlab.io.pool import ProcessPool, started_ahead

T = TypeVar("T")

IN_THIS_THREAD = Executor()
"""Pass this for work that is not worth sending anywhere."""

# Below this much input, starting processes costs more than it saves.
_POOL_FROM_BYTES = 24 << 20
_MAX_WORKERS = 12
_FEW_CORES = 4
_SWITCH_SECONDS = 2e-4
"""How soon a thread that feeds a process gets its turn, while this one is at work."""
_CLUSTER_WINDOW = 256
_PROGRESS_AFTER_SECONDS = 1.0


class Workers(ExitStack):
    """Runs tasks on a given executor, or else on processes that start once they are worth it."""

    def __init__(self, executor: Executor | None = None, from_bytes: int = 0) -> None:
        """`from_bytes` is for work so slow that processes pay on less input than usual."""
        super().__init__()
        self._from_bytes = from_bytes or _POOL_FROM_BYTES
        self._executor, self._window = executor, _CLUSTER_WINDOW
        self._helps = False

    def map(self, work: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """`work(*task)` for each task in order, with only a few tasks' input in memory at once.

        A task starts with its input, whose `len` is its size in bytes.
        """
        remaining, head, weight = iter(tasks), [], 0
        while self._executor is None and (task := next(remaining, None)):
            head.append(task)
            weight += len(task[0])
            if weight >= self._from_bytes:
                self._start_processes()
        every = itertools.chain(head, remaining)
        if self._executor is None or self._executor is IN_THIS_THREAD:
            return itertools.starmap(work, every)
        return self._windowed(self._executor, work, every)

    def _start_processes(self) -> None:
        keep_freed_memory()
        cores, processes = _cores_and_processes()
        self._executor = self.enter_context(ProcessPool(processes)) if processes else IN_THIS_THREAD
        self._window, self._helps = 4 * cores, 0 < processes < cores
        if self._helps:
            self.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)

    def _windowed(
        self, executor: Executor, work: Callable[..., T], tasks: Iterable[tuple[Any, ...]]
    ) -> Iterator[T]:
        running: deque[tuple[Future[T], tuple[Any, ...]]] = deque()

        def oldest_result() -> T:
            """While that is not ready, this thread may do tasks that no process has begun."""
            for position in range(len(running) * self._helps):
                waiting, task = running[position]
                if not running[0][0].done() and waiting.cancel():
                    running[position] = (own := Future[T]()), task
                    try:
                        own.set_result(work(*task))
                    except Exception as error:  # raised in its turn, as a process's would be
                        own.set_exception(error)
            return running.popleft()[0].result()

        try:
            for task in tasks:
                running.append((executor.submit(work, *task), task))
                while running and (len(running) >= self._window or running[0][0].done()):
                    yield oldest_result()
            while running:
                yield oldest_result()
        except BrokenExecutor:
            raise DetlabError(
                "a worker process died (killed, or out of memory), so there is no result"
            ) from None


def ordered_map(
    work: Callable[..., T], tasks: Iterable[tuple[Any, ...]], executor: Executor | None = None
) -> Generator[T, None, None]:
    with Workers(executor) as workers:
        yield from workers.map(work, tasks)


def _cores_and_processes() -> tuple[int, int]:
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    cores = min(len(allowed) or os.cpu_count() or 1, _MAX_WORKERS)
    # With few cores, starting one process fewer counts. Narrow pipes would stall the others.
    return cores, cores - (cores <= (_FEW_CORES if sys.platform == "linux" else 1))


def head_start(module: str | None, paths: Iterable[str]) -> AbstractContextManager[None]:
    """Where these files will need workers, they import `module` while this process loads too."""
    size = sum(map(os.path.getsize, filter(os.path.isfile, paths)))
    count = _cores_and_processes()[1] if module and size >= _POOL_FROM_BYTES else 0
    return started_ahead(count, module or "")


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function to report bytes done. A bar appears only once the work proves slow."""
    started, done = time.monotonic(), 0
    bar: Any = None
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    watched = hasattr(shell, "kernel") or bool(sys.stderr and sys.stderr.isatty())
    wanted = watched and not os.environ.get("DETLAB_NO_PROGRESS")

    def advance(size: int) -> None:
        nonlocal bar, done
        done += size
        if bar is not None:
            bar.update(size)
        elif wanted and time.monotonic() - started > _PROGRESS_AFTER_SECONDS:
            from tqdm.auto import tqdm

            # A compressed file's size says little about the work left.
            known = total if total and total >= done else None
            bar = tqdm(
                desc=label, total=known, initial=done, unit="B", unit_scale=True, leave=False
            )

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
