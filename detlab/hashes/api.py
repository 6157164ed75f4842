"""The entry point for comparing hash streams."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from detlab.core.errors import UsageError
from detlab.core.source import PathLike, Source, sources_at
from detlab.hashes.block import COMBINED_MARKER
from detlab.hashes.combined import MAX_COMBINED_BYTES, split_combined
from detlab.hashes.comparison import HashComparison
from detlab.hashes.frames import stream_from_frame
from detlab.hashes.options import ReadOptions
from detlab.hashes.pattern import Regex
from detlab.hashes.read import read_files
from detlab.hashes.reader import Reader
from detlab.hashes.stream import Stream
from detlab.hashes.verdict import gap_options
from detlab.io.files import read_all
from detlab.store.folder import is_export

if TYPE_CHECKING:
    import pandas as pd


def compare_hashes(
    *runs: PathLike | pd.DataFrame,
    pattern: Regex | None = None,
    tick_base: int = 10,
    repeats: str = "error",
    channels: str | Sequence[str] | None = None,
    skip: Regex | Sequence[Regex] | None = None,
    allow_gaps: bool = False,
    every_tick: bool = False,
    names: Sequence[str] | None = None,
    executor: Executor | None = None,
) -> HashComparison:
    """Compare per-tick hashes, and find the first tick at which they differ.

    `runs` are two or more paths or DataFrames, one combined file, or one export. `names` labels
    them. `executor` reads large files on a cluster or pool of your own.

    To say what is read:

    - `pattern` picks lines out of any log, with a group `tick` and a group for each channel.
    - `tick_base` is 16 if ticks are written in hex.
    - `repeats` is "last" to keep the last value of a repeated tick, as after a rollback.
    - `channels` lists the columns to compare. The others are not read.
    - `skip` leaves out the lines that match a regular expression, or any of a list.

    A run that lacks ticks which it should have is never `OK`, unless `allow_gaps` is set. With
    `every_tick`, any tick that one run has and another lacks is a difference.

    >>> h = dl.compare_hashes(dl.demo_data() / "original.txt", dl.demo_data() / "port.txt")
    >>> h.result, h.first_diff_tick
    ('DIVERGED', 16)
    """
    options = ReadOptions.parse(pattern, tick_base, repeats, channels, skip)
    judging = gap_options(allow_gaps, every_tick)
    given: list[Any] = [
        r for run in runs for r in (run if isinstance(run, list | tuple) else [run])
    ]
    if len(given) == 1 and is_export(given[0]):
        if options != ReadOptions() or names:
            raise UsageError("an export is already read: only --allow-gaps and --every-tick apply")
        return _exported(given[0], judging)
    paths = [run for run in given if isinstance(run, str | os.PathLike)]
    sources = sources_at(paths)
    if len(given) == len(paths) == 1:
        streams = _combined(sources[0], options)
    elif len(given) < 2:
        raise UsageError("a comparison needs two or more runs, or one combined file")
    else:
        files = iter(read_files(sources, options, executor))
        streams = [
            next(files)
            if isinstance(run, str | os.PathLike)
            else stream_from_frame(run, f"run {position}", options)
            for position, run in enumerate(given)
        ]
    if names is not None:
        if isinstance(names, str) or len(names) != len(streams):
            raise UsageError(f"names must be a list of {len(streams)}, one for each run")
        streams = [replace(s, name=str(name)) for s, name in zip(streams, names, strict=True)]
    return HashComparison(streams, options.as_json() | judging)


def _exported(folder: PathLike, judging: dict[str, bool]) -> HashComparison:
    from detlab.store.export import load_as

    loaded = load_as(folder, HashComparison)
    if not any(judging.values()):
        return loaded
    return type(loaded)(loaded.streams, loaded.options | judging, loaded.quotes)


def _combined(source: Source, options: ReadOptions) -> list[Stream]:
    text = read_all(source, MAX_COMBINED_BYTES)
    if COMBINED_MARKER not in text:
        raise UsageError(f"{source.name} is not a combined file of two runs: give a second run")
    return [
        Reader(source, name, [lines], options, first_line).read()
        for name, lines, first_line in split_combined(text, source.name)
    ]
