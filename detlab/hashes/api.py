"""The entry point for comparing hash streams."""

from __future__ import annotations

import os
import re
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
from detlab.hashes.read import ReadOptions, read_files, read_stream
from detlab.hashes.stream import Stream
from detlab.io.files import read_all
from detlab.store.folder import is_export

if TYPE_CHECKING:
    import pandas as pd


def compare_hashes(
    *runs: PathLike | pd.DataFrame,
    pattern: str | re.Pattern[str] | None = None,
    tick_base: int = 10,
    repeats: str = "error",
    channels: str | Sequence[str] | None = None,
    allow_gaps: bool = False,
    names: Sequence[str] | None = None,
    executor: Executor | None = None,
) -> HashComparison:
    """Compare two or more runs, given as paths or DataFrames, or the two in one combined file."""
    options = ReadOptions.parse(pattern, tick_base, repeats, channels)
    given: list[Any] = [
        r for run in runs for r in (run if isinstance(run, list | tuple) else [run])
    ]
    if len(given) == 1 and is_export(given[0]):
        if options != ReadOptions() or names:
            raise UsageError("an export is already read: of the options, only allow_gaps applies")
        return _exported(given[0], allow_gaps)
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
    return HashComparison(streams, options.as_json() | {"allow_gaps": allow_gaps})


def _exported(folder: PathLike, allow_gaps: bool) -> HashComparison:
    from detlab.store.export import load_as

    loaded = load_as(folder, HashComparison)
    return (
        type(loaded)(loaded.streams, loaded.options | {"allow_gaps": True})
        if allow_gaps
        else loaded
    )


def _combined(source: Source, options: ReadOptions) -> list[Stream]:
    text = read_all(source, MAX_COMBINED_BYTES)
    if COMBINED_MARKER not in text:
        raise UsageError(f"{source.name} is not a combined file of two runs: give a second run")
    return [
        read_stream(source, name, [lines], options, first_line=first_line)
        for name, lines, first_line in split_combined(text, source.name)
    ]
