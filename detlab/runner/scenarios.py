"""Runs named builds several times each, and reads the hash streams that they print."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from detlab.core.errors import DetlabError, InputError, UsageError, os_errors
from detlab.core.source import PathLike, Source
from detlab.core.text import clip, printable
from detlab.hashes.builds import ScenarioComparison
from detlab.hashes.options import ReadOptions
from detlab.hashes.pattern import Regex
from detlab.hashes.read import read_files
from detlab.hashes.stream import Stream
from detlab.hashes.verdict import gap_options
from detlab.runner.process import POLL_SECONDS, exit_code, failed, listened_to, program

Command = PathLike | Sequence[PathLike]

DEFAULT_TIMEOUT = 600.0
DEFAULT_MAX_BYTES = 1 << 30
_STDERR_TAIL_BYTES = 2000


def run_scenarios(
    builds: Mapping[str, Command],
    *,
    times: int = 2,
    args: Sequence[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    max_bytes: int = DEFAULT_MAX_BYTES,
    cwd: PathLike | None = None,
    pattern: Regex | None = None,
    tick_base: int = 10,
    repeats: str = "error",
    channels: str | Sequence[str] | None = None,
    skip: Regex | Sequence[Regex] | None = None,
    allow_gaps: bool = False,
    every_tick: bool = False,
) -> ScenarioComparison:
    """Run each build several times, one after another, and compare the hashes that they print.

    `builds` maps a name to a command, which is a list of words or a text to split; no shell runs
    it. Each runs `times` times in the folder `cwd`, with `args` added to its command. A run is
    stopped after `timeout` seconds, or `max_bytes` of output. `pattern`, `tick_base`, `repeats`,
    `channels`, `skip`, `allow_gaps` and `every_tick` are as in `compare_hashes`.

    >>> import sys
    >>> builds = {name: [sys.executable, "-c", f"print('0 9f3{name}')"] for name in "ab"}
    >>> h = dl.run_scenarios(builds)
    >>> h.first_diff_tick, h.unstable
    (0, [])
    """
    options = ReadOptions.parse(pattern, tick_base, repeats, channels, skip)
    used = options.as_json() | gap_options(allow_gaps, every_tick)
    if times < 1 or len(builds) * times < 2 or not timeout > 0:
        raise UsageError("a comparison needs two or more runs in all, and a time-out above 0")
    commands = {str(name): [*_words(command), *args] for name, command in builds.items()}
    owners = [name for name in commands for _ in range(times)]
    # The output stays on disk until the comparison has quoted its lines.
    with tempfile.TemporaryDirectory(prefix="detlab-run-", ignore_cleanup_errors=True) as scratch:
        runner = _Runner(options, timeout, max_bytes, cwd)
        streams = [
            runner.run(commands[name], f"{name} #{i % times + 1}", Path(scratch, str(i)))
            for i, name in enumerate(owners)
        ]
        comparison = ScenarioComparison(streams, used | {"commands": commands, "builds": owners})
    for source in comparison.sources:
        source.path = None
    return comparison


def _words(command: Command) -> list[str]:
    if isinstance(command, str) and not os.path.isfile(command):
        lexer = shlex.shlex(command, posix=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        if os.name == "nt":
            lexer.escape = ""  # a backslash separates folders there
        try:
            words = list(lexer)
        except ValueError as error:
            raise UsageError(f"{command}: {error}") from None
    else:
        words = list(map(str, [command] if isinstance(command, str | os.PathLike) else command))
    if not words:
        raise UsageError("a build has an empty command")
    return [program(words[0]), *words[1:]]


@dataclass(frozen=True)
class _Runner:
    options: ReadOptions
    timeout: float
    max_bytes: int
    cwd: PathLike | None

    def run(self, command: list[str], name: str, out: Path) -> Stream:
        (err := out.with_suffix(".err")).touch()
        try:
            with (
                os_errors("keep the output of", name),
                out.open("wb") as stdout,
                err.open("wb") as stderr,
            ):
                self._record(command, name, stdout, stderr)
            source = Source.of(out, name)
            source.describe()
            return read_files([source], self.options, None)[0]
        except DetlabError as error:
            raise type(error)(f"{error.args[0]}{_tail(err)}") from None
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"{name} was stopped{_tail(err)}") from None

    def _record(self, command: list[str], name: str, out: IO[bytes], err: IO[bytes]) -> None:
        deadline = time.monotonic() + self.timeout

        def hold_to_limits() -> None:
            if max(out.tell(), os.fstat(err.fileno()).st_size) > self.max_bytes:
                raise InputError(
                    f"{name}: unbounded output: over {self.max_bytes:,} bytes (--max-bytes)"
                )
            if time.monotonic() > deadline:
                raise DetlabError(
                    f"{name}: timed out after {self.timeout:g} s (--timeout), and was stopped"
                )

        with listened_to(
            command,
            name,
            lambda pipe: iter(pipe.read1, b""),
            stdin=subprocess.DEVNULL,
            stderr=err,
            cwd=self.cwd,
        ) as (child, pieces):
            for piece in pieces:
                out.write(piece)
                hold_to_limits()
            while child.returncode is None:  # it may have closed its output first
                with suppress(subprocess.TimeoutExpired):
                    child.wait(POLL_SECONDS)
                hold_to_limits()
            if code := exit_code(child):
                raise DetlabError(failed(name, code))


def _tail(stderr: Path) -> str:
    with stderr.open("rb") as stream:
        stream.seek(max(stderr.stat().st_size - _STDERR_TAIL_BYTES, 0))
        lines = stream.read().decode("utf-8", "replace").strip().splitlines()[-10:]
    shown = "".join(f"\n  {printable(clip(line, 200))}" for line in lines)
    return shown and f"\nthe end of its stderr:{shown}"
