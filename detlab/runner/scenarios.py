"""Runs named builds several times each, and compares their hash streams."""

import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from detlab.core.arrays import table_from_rows
from detlab.core.comparison import SUMMARY_ROWS, table
from detlab.core.errors import DetlabError, InputError, UsageError
from detlab.core.source import PathLike, Source
from detlab.core.summary import Summary, arrow_section
from detlab.core.text import clip, distinct, listing, printable
from detlab.hashes.comparison import HashComparison
from detlab.hashes.read import ReadOptions, read_files
from detlab.hashes.stream import Stream
from detlab.runner.process import exit_code, failed, program, started

Command = PathLike | Sequence[PathLike]

DEFAULT_TIMEOUT = 600.0
DEFAULT_MAX_BYTES = 1 << 30
_STDERR_TAIL_BYTES = 2000
_POLL_SECONDS = 0.02


def run_scenarios(
    builds: Mapping[str, Command],
    *,
    times: int = 2,
    args: Sequence[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    max_bytes: int = DEFAULT_MAX_BYTES,
    cwd: PathLike | None = None,
    pattern: str | re.Pattern[str] | None = None,
    tick_base: int = 10,
    repeats: str = "error",
    channels: str | Sequence[str] | None = None,
    allow_gaps: bool = False,
) -> "ScenarioComparison":
    """Run each build's command `times` times, one after another, and compare what they print.

    `args` go to every command. `timeout` (seconds) and `max_bytes` (of output) hold for each run.
    The other options are those of `compare_hashes`.
    """
    options = ReadOptions.parse(pattern, tick_base, repeats, channels)
    if times < 1 or len(builds) * times < 2 or not timeout > 0:
        raise UsageError("a comparison needs two or more runs in all, and a time-out above 0")
    commands = {str(name): [*_words(command), *args] for name, command in builds.items()}
    owners = [name for name in commands for _ in range(times)]
    streams = [
        _run(commands[name], f"{name} #{i % times + 1}", options, timeout, max_bytes, cwd)
        for i, name in enumerate(owners)
    ]
    used = options.as_json() | {"allow_gaps": allow_gaps, "commands": commands, "builds": owners}
    return ScenarioComparison(streams, used)


def _words(command: Command) -> list[str]:
    if isinstance(command, str) and not os.path.isfile(command):
        try:
            words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError as error:
            raise UsageError(f"{command}: {error}") from None
    else:
        words = list(map(str, [command] if isinstance(command, str | os.PathLike) else command))
    if not words:
        raise UsageError("a build has an empty command")
    return [program(words[0]), *words[1:]]


def _run(
    command: list[str], name: str, options: ReadOptions, timeout: float, max_bytes: int, cwd: Any
) -> Stream:
    # Files, not pipes: a child of the scenario could hold a pipe open for ever.
    with tempfile.TemporaryDirectory(prefix="detlab-run-", ignore_cleanup_errors=True) as scratch:
        out, err = Path(scratch, "stdout"), Path(scratch, "stderr")
        try:
            with (
                out.open("wb") as stdout,
                err.open("wb") as stderr,
                started(
                    command, name, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, cwd=cwd
                ) as child,
            ):
                _watch(child, name, (out, err), timeout, max_bytes)
            source = Source.of(out, name)
            source.describe()
            (stream,) = read_files([source], options, None)
        except DetlabError as error:
            raise type(error)(f"{error}{_tail(err)}") from None
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"{name} was stopped{_tail(err)}") from None
    source.path = None
    return stream


def _watch(
    child: "subprocess.Popen[bytes]", name: str, files: Sequence[Path], timeout: float, most: int
) -> None:
    deadline = time.monotonic() + timeout
    while True:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_POLL_SECONDS)
        if any(file.stat().st_size > most for file in files):
            raise InputError(
                f"{name}: unbounded output: it wrote over {most:,} bytes (--max-bytes)"
            )
        if child.returncode is not None:
            break
        if time.monotonic() > deadline:
            raise DetlabError(f"{name}: timed out after {timeout:g} s (--timeout), and was stopped")
    if code := exit_code(child):
        raise DetlabError(failed(name, code))


def _tail(stderr: Path) -> str:
    with stderr.open("rb") as stream:
        stream.seek(max(stderr.stat().st_size - _STDERR_TAIL_BYTES, 0))
        lines = stream.read().decode("utf-8", "replace").strip().splitlines()[-10:]
    return (
        "".join(
            ["\nthe end of its stderr:", *(f"\n  {printable(clip(line, 200))}" for line in lines)]
        )
        if lines
        else ""
    )


class ScenarioComparison(HashComparison):
    """What `run_scenarios` gives: a hash comparison that knows which runs are of one build."""

    kind = "scenarios"

    def _runs_of(self) -> dict[str, list[int]]:
        runs: dict[str, list[int]] = {}
        for run, build in enumerate(self.options["builds"]):
            runs.setdefault(build, []).append(run)
        return runs

    def _first_between(self, x: list[int], y: list[int]) -> int | None:
        ticks = (self.pair_first_diff(a, b) for a in x for b in y if a != b)
        return min((tick for tick in ticks if tick is not None), default=None)

    @property
    def unstable(self) -> list[str]:
        """The builds that differ from themselves."""
        return [
            b for b, runs in self._runs_of().items() if self._first_between(runs, runs) is not None
        ]

    @table
    def matrix(self) -> pa.Table:
        """The first differing tick of each two builds; on the diagonal, of a build with itself."""
        runs = self._runs_of()
        rows = (
            (b, *(self._first_between(own, other) for other in runs.values()))
            for b, own in runs.items()
        )
        columns = dict.fromkeys(distinct(runs, ["build"]), np.int64)
        return table_from_rows({"build": str} | columns, rows)

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        summary, runs, unstable = super().summary(rows), self._runs_of(), self.unstable
        steady = [build for build in runs if build not in unstable]
        lines = [
            f"{build} differs from itself at tick {self._first_between(runs[build], runs[build])}: "
            "it is not deterministic."
            for build in unstable[:rows]
        ]
        lines += [
            f"The builds {a} and {b} differ from each other at tick {tick}."
            for position, a in enumerate(steady)
            for b in steady[position + 1 :]
            if (tick := self._first_between(runs[a], runs[b])) is not None
        ][:rows]
        *sections, unchecked = summary.sections
        if len(runs) == len(self.names):
            once = "whether a build differs from itself: each ran once"
            unchecked = replace(unchecked, lines=[once, *unchecked.lines])
        elif steady:
            lines.append(f"No difference from itself: {listing(steady, rows)}.")
        matrix = arrow_section(
            "First differing tick, build by build", self.arrow("matrix"), rows, ".matrix", lines
        )
        return replace(summary, sections=[matrix, *sections, unchecked])

    def _details(self, max_diffs: int) -> dict[str, Any]:
        builds = {"unstable": self.unstable, "matrix": self.arrow("matrix").to_pylist()}
        return super()._details(max_diffs) | builds
