"""Opens the inputs of a comparison: reads them alike, finds their tick, and applies the options."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from detlab.core.arrays import ranges, run_starts, strings
from detlab.core.errors import InputError, UsageError, did_you_mean
from detlab.core.source import Source, sources_at
from detlab.core.text import count, distinct, listing, quoted, storable
from detlab.rows.columns import in_threads
from detlab.rows.options import Options
from detlab.rows.read import frames
from detlab.rows.read.clock import NO_TICK, Clock
from detlab.rows.read.forms import Fields
from detlab.rows.read.guess import clock_of, guess_clock
from detlab.rows.read.layout import Found, Layout, differing_titles, guess_layout
from detlab.rows.read.lines import Lines, file_headings, files_in, filtered, read_lines
from detlab.rows.read.run import Origin, Run
from detlab.traces.format.detect import trace_role


@dataclass
class _Input:
    source: Source
    origin: Origin
    lines: Lines = field(default_factory=lambda: Lines.of([]))
    table: pa.Table | None = None
    files: Sequence[str] = ()
    singles: frozenset[str] = frozenset()
    found: Found = Found(Layout())  # noqa: RUF009


@dataclass
class Inputs:
    runs: list[Run]
    left_out: list[str]
    """A sentence for each thing that was not compared."""
    warnings: list[str]
    in_order: bool
    """Whether a later row never has an earlier tick, as far as a sample shows."""


def open_inputs(given: Sequence[Any], options: Options) -> Inputs:
    inputs = in_threads(_load, _sources(given), given)
    _spell_frames(inputs)
    hits = Counter[str]()
    skip, mask = (list(map(re.compile, texts)) for texts in (options.skip, options.mask))
    for own in inputs:
        own.lines = filtered(own.lines, skip, mask, hits)
    has_threads = _spell_calls(inputs, options)
    left_out = list(_read_alike(inputs))
    fields = Fields()
    runs = [
        Run(
            own.source,
            own.origin,
            own.lines,
            own.found.layout,
            fields,
            None,
            own.files,
            own.singles,
        )
        for own in inputs
    ]
    _refuse_unlike(runs)
    clock = _clock(runs, options)
    for run in runs:
        run.clock = clock
    if clock and clock.trend == "falling":
        runs = list(map(_oldest_first, runs))
    starts = _starts(runs, options)
    if any(starts):
        skipped = (f"{count(n, 'row')} of {run.name}" for n, run in zip(starts, runs, strict=True))
        left_out.append(f"the start, on request: {' and '.join(skipped)}")
        runs = [run.only(np.arange(n, len(run))) for n, run in zip(starts, runs, strict=True)]
    warnings = []
    for flag, verb, texts in (("skip", "that match", options.skip), ("mask", "", options.mask)):
        for text in texts:
            if not (lines := hits[f"{flag} {text}"]):
                warnings.append(f"--{flag} {quoted(text)} matches nothing")
            elif verb:
                left_out.append(f"{count(lines, 'line')} {verb} {quoted(text)}, on request")
            else:
                left_out.append(
                    f"what {quoted(text)} matches in {count(lines, 'line')}, on request"
                )
    return Inputs(runs, left_out, warnings, not (has_threads or (clock and clock.trend == "mixed")))


def _sources(given: Sequence[Any]) -> list[Source]:
    paths = {i: Path(item).expanduser() for i, item in enumerate(given) if _is_path(item)}
    files = [path for path in paths.values() if not path.is_dir()]
    own = iter(sources_at(files))
    folders = {i: path.absolute() for i, path in paths.items() if path.is_dir()}
    is_clear = len({path.name for path in folders.values()}) == len(folders)
    names = distinct(storable(p.name if is_clear else str(paths[i])) for i, p in folders.items())
    found = {i: Source(name, path=folders[i]) for i, name in zip(folders, names, strict=True)}
    return [
        found.get(i) or (next(own) if i in paths else Source("AB"[i])) for i in range(len(given))
    ]


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _load(source: Source, given: Any) -> _Input:
    if source.path is None or frames.is_parquet(source):
        return _Input(source, "frame", table=frames.arrow_table(source, given))
    if not source.path.is_dir():
        return _Input(source, "file", read_lines(source))
    if not (files := files_in(source.path)):
        raise InputError(f"{source.name} is a folder with no file in it")
    names, parts = [file.name for file in files], []
    for file, heading in zip(files, file_headings(names), strict=True):
        own = _load(replace(file, name=f"{source.name}/{file.name}"), None)
        parts += [Lines.of([heading], 0), frames.frame_lines(own.table) if own.table else own.lines]
    size = sum(file.size or 0 for file in files)
    return _Input(Source(source.name, size), "folder", Lines.concat(parts), files=names)


def _spell_frames(inputs: Sequence[_Input]) -> None:
    tables = [own.table for own in inputs if own.table is not None]
    doubles = {name for table in tables for name in frames.typed_columns(table, pa.float64())}
    for own in inputs:
        if own.table is not None:
            own.lines = frames.frame_lines(own.table, doubles)
            own.singles, own.table = frames.typed_columns(own.table, pa.float32()) - doubles, None


def _spell_calls(inputs: Sequence[_Input], options: Options) -> bool:
    """If all inputs are traces, makes call sequences of them. True if they have several threads."""
    heads = [own.lines.part(0, 16).data.tobytes() for own in inputs]
    if not all(own.origin == "file" for own in inputs) or set(map(trace_role, heads)) != {"trace"}:
        return False
    from detlab.rows.read.calls import CallReader

    logs = [own.lines for own in inputs]
    reader = CallReader([own.source for own in inputs], logs, options.overrides)
    for own, lines in zip(inputs, reader.logs, strict=True):
        own.origin, own.lines, own.singles = "trace", lines, frozenset(reader.singles)
    return reader.has_threads


def _guessed(own: _Input, alone: bool = False) -> Found:
    if own.origin in ("frame", "trace"):
        return Found(Layout("json"))
    if own.origin == "file":
        return guess_layout(own.lines, own.source.name, alone=alone)
    starts = np.flatnonzero(own.lines.places == 0)
    first = int(np.diff(starts, append=len(own.lines)).argmax())
    lines = own.lines.part(*(starts[first:][:2] + [1, 0][: len(starts) - first]).tolist())
    layout, _, header = guess_layout(lines, own.files[first], alone=alone)
    if not layout.has_header:
        return Found(layout)
    near = np.unique(np.minimum(starts + header[0] + 1, len(own.lines) - 1)).tolist()
    headers = [row for row in near if own.lines[row] == lines[header[0]]]
    return Found(layout, (), headers) if len(headers) * 2 > len(starts) else Found(Layout())


def _read_alike(inputs: Sequence[_Input]) -> Iterator[str]:
    """Settles each input's layout, and takes off headers and titles. Yields what it left out."""
    for own in inputs:
        own.found = _guessed(own)
    if len(inputs) == 2:
        _reconcile(*inputs)
    titles = [[own.lines[row] for row in own.found.titles] for own in inputs]
    kept = differing_titles(*titles) if len(inputs) == 2 else ([], [])
    for own, counted in zip(inputs, kept, strict=False):
        dropped = [row for place, row in enumerate(own.found.titles) if place not in counted]
        if dropped and titles[0] != titles[-1]:
            yield f"{own.source.name}: {count(len(dropped), 'title line')} above the table"
        own.lines = own.lines.without(np.array([*dropped, *own.found.header], np.int64))


def _reconcile(a: _Input, b: _Input) -> None:
    for own, other in ((a, b), (b, a)):
        if own.found.layout.style == "text" and other.found.layout.style != "text":
            own.found = _guessed(own, alone=True)
            if not len(own.lines):
                own.found = Found(other.found.layout)
    styles = {own.found.layout.style for own in (a, b)}
    for own, other in ((a, b), (b, a)):
        layout, others = own.found.layout, other.found.layout
        if "text" in styles and own.origin != "frame":
            own.found = Found(Layout())
        elif layout.style == "json" and ("cells" in styles or "frame" in (a.origin, b.origin)):
            own.found = Found(Layout("json", plain_keys=True))
        elif others.has_header > layout.has_header and len(others.columns) == len(layout.columns):
            named = msgspec.structs.replace(layout, columns=others.columns)
            own.found = own.found._replace(layout=named)


def _refuse_unlike(runs: Sequence[Run]) -> None:
    if len(runs) < 2 or not all(map(len, runs)):
        return
    a, b = (
        {
            run.fields.names[token.field] if form.style != "text" else form.head or "a number"
            for form in run.sample.forms
            for token in form.tokens[: None if form.style != "text" else 1]
        }
        for run in runs
    )
    looks = [_guessed(_Input(run.source, "file", run.lines)).layout.style for run in runs]
    if not a & b and ({run.layout.style for run in runs} != {"text"} or looks[0] != looks[1]):
        has = (
            f"{run.name} has {'lines that start' if run.layout.style == 'text' else 'the fields'} "
            f"{listing(list(map(quoted, sorted(names))), 4)}"
            for run, names in zip(runs, (a, b), strict=True)
        )
        raise UsageError(f"these inputs do not make one comparison: {'; '.join(has)}")


def find_fields(runs: Sequence[Run], name: str, flag: str) -> list[int]:
    """The fields that `name` stands for, wherever in the inputs they first occur."""
    fields = runs[0].fields

    def found() -> list[int]:
        return [code for code, path in enumerate(fields.paths) if code and path.is_under([name])]

    for run in runs:
        run.sample  # noqa: B018
    for run in runs:
        for batch in run.batches(np.arange(len(run))) if not found() else ():
            if run.words(batch) and found():
                break
    if not (codes := found()) and any(map(len, runs)):
        known = [
            name for name in fields.names[1:] if not re.fullmatch(r"word\d+|punctuation", name)
        ]
        raise UsageError(f"{flag}: no input has the field {name!r}{did_you_mean(name, known)}")
    return codes


def _clock(runs: Sequence[Run], options: Options) -> Clock | None:
    paths, ignored = runs[0].fields.paths, options.overrides.ignore
    if options.tick is None:
        return guess_clock(runs, lambda code: not paths[code].is_under(ignored))
    if options.tick.lower() == "none" or not (codes := find_fields(runs, options.tick, "--tick")):
        return None
    if found := clock_of(runs, codes[0]):
        return found[0]
    if any((run.sample.places(codes[0]) >= 0).any() for run in runs) or not any(
        codes[0] in form.slots
        for run in runs
        for batch in run.batches(np.arange(len(run)))
        for form in run.words(batch).forms
    ):
        raise UsageError(f"--tick: the values of {options.tick!r} are neither numbers nor times")
    return Clock(str(paths[codes[0]]))


def _oldest_first(run: Run) -> Run:
    """Turns a log round: line by line if each has a tick, and otherwise heading by heading."""
    if run.files:
        return run
    rows = np.arange(len(run))
    ticks = run.ticks(rows)
    if (run.own_ticks(run.sample) != NO_TICK).mean() > 0.7:
        starts = np.append(0, rows[ticks != NO_TICK]) if ticks[0] == NO_TICK else rows
    else:
        starts = run_starts(ticks)
    order = np.arange(len(starts))[::-1]
    if ticks[0] == NO_TICK:
        order = np.roll(order, 1)
    return run.only(ranges(starts[order], np.append(starts[1:], len(run))[order]))


def _starts(runs: Sequence[Run], options: Options) -> list[int]:
    """For each run, the first row that the options leave in."""
    starts = [0] * len(runs)
    for index, (run, line) in enumerate(zip(runs, options.from_line, strict=False)):
        if run.files or (np.diff(numbers := run.lines.numbers(np.arange(len(run)))) < 0).any():
            raise UsageError(f"--from-line cannot apply to {run.name}; use --from-tick")
        starts[index] = int(np.searchsorted(numbers, line))
    if options.from_tick is not None:
        if (clock := runs[0].clock) is None:
            raise UsageError("--from-tick needs a tick, and none was found: name it with --tick")
        tick = int(clock.parse(strings([options.from_tick]))[0])
        if clock.spelling == "hex" and options.from_tick.isdecimal():
            tick = int(options.from_tick)
        if tick == NO_TICK:
            raise UsageError(f"--from-tick: {quoted(options.from_tick)} is no value of the tick")
        starts = [max(n, run.first_row_from(tick)) for n, run in zip(starts, runs, strict=True)]
    return starts
