"""Loads the inputs of a comparison, whatever they are, and settles one way to read them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from detlab.core.errors import InputError, UsageError
from detlab.core.source import Source, sources_at
from detlab.core.text import count, distinct, listing, quoted, storable
from detlab.io.heap import keep_freed_memory
from detlab.rows.columns import in_threads
from detlab.rows.options import Options
from detlab.rows.read import frames
from detlab.rows.read.forms import Fields
from detlab.rows.read.layout import Found, Layout, differing_titles, guess_layout
from detlab.rows.read.lines import Lines, file_headings, files_in, filtered, read_lines
from detlab.rows.read.run import Origin, Run
from detlab.rows.read.vocabulary import with_vocabulary
from detlab.traces.format.detect import trace_role


@dataclass
class _Input:
    source: Source
    origin: Origin
    lines: Lines = field(default_factory=lambda: Lines.of([]))
    table: pa.Table | None = None
    files: Sequence[str] = ()
    parts: Sequence[Lines] = ()
    """A folder's lines, file by file."""
    singles: frozenset[str] = frozenset()
    found: Found = Found(Layout())  # noqa: RUF009


@dataclass
class Inputs:
    runs: list[Run] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """A sentence for each thing that was not compared."""
    warnings: list[str] = field(default_factory=list)
    in_order: bool = True
    """Whether a later row never has an earlier tick, as far as a sample shows."""
    failed_calls: int = 0
    """In traces, the calls that were not recorded whole."""


def load_inputs(given: Sequence[Any], options: Options) -> Inputs:
    keep_freed_memory()
    found, inputs = Inputs(), in_threads(_load, _sources(given), given)
    for own, table in zip(inputs, given, strict=True):
        if frames.has_unnamed_index(table) and (table.index != np.arange(len(table))).any():
            found.left_out.append(f"the index of {own.source.name}, which has no name")
    _join_folders(inputs)
    _spell_frames(inputs)
    _filter(inputs, options, found)
    _spell_calls(inputs, options, found)
    found.left_out += _read_alike(inputs)
    fields = Fields()
    for own in inputs:
        layout = own.found.layout
        found.runs.append(
            Run(own.source, own.origin, own.lines, layout, fields, None, own.files, own.singles)
        )
    found.runs = with_vocabulary(found.runs)
    _refuse_unlike(found.runs)
    return found


def _filter(inputs: Sequence[_Input], options: Options, found: Inputs) -> None:
    for flag, texts in (("--skip", options.skip), ("--mask", options.mask)):
        for text in texts:
            hits = 0
            for own in inputs:
                own.lines, lines = filtered(own.lines, re.compile(text), whole=flag == "--skip")
                hits += lines
            if not hits:
                found.warnings.append(f"{flag} {quoted(text)} matches nothing.")
            elif flag == "--skip":
                found.left_out.append(f"on request, {count(hits, 'line')} with {quoted(text)}")
            else:
                found.left_out.append(f"on request, {quoted(text)} in {count(hits, 'line')}")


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
    if frames.is_records(given):
        return _Input(source, "frame", frames.record_lines(source, given))
    if source.path is None or frames.is_parquet(source):
        return _Input(source, "frame", table=frames.arrow_table(source, given))
    if not source.path.is_dir():
        return _Input(source, "file", read_lines(source))
    if not (files := files_in(source.path)):
        raise InputError(f"{source.name} is a folder with no file in it")
    loaded = (_load(replace(file, name=f"{source.name}/{file.name}"), None) for file in files)
    parts = [own.lines if own.table is None else frames.frame_lines(own.table) for own in loaded]
    whole = Source(source.name, sum(file.size or 0 for file in files))
    return _Input(whole, "folder", files=[file.name for file in files], parts=parts)


def _join_folders(inputs: Sequence[_Input]) -> None:
    share_names = len(inputs) == 2 and bool(set(inputs[0].files) & set(inputs[1].files))
    for own in inputs:
        if own.files:
            headings = file_headings(own.files, whole=share_names)
            both = zip((Lines.of([text], 0) for text in headings), own.parts, strict=True)
            own.lines, own.parts = Lines.concat([lines for pair in both for lines in pair]), ()


def _spell_frames(inputs: Sequence[_Input]) -> None:
    tables = [own.table for own in inputs if own.table is not None]
    doubles = {name for table in tables for name in frames.typed_columns(table, pa.float64())}
    for own in inputs:
        if own.table is not None:
            own.lines = frames.frame_lines(own.table, doubles)
            own.singles, own.table = frames.typed_columns(own.table, pa.float32()) - doubles, None


def _spell_calls(inputs: Sequence[_Input], options: Options, found: Inputs) -> None:
    """If all inputs are traces, makes call sequences of them."""
    heads = [own.lines.part(0, 16).data.tobytes() for own in inputs]
    if not all(own.origin == "file" for own in inputs) or set(map(trace_role, heads)) != {"trace"}:
        return
    from detlab.rows.read.calls import CallReader

    logs = [own.lines for own in inputs]
    reader = CallReader([own.source for own in inputs], logs, options.overrides)
    for own, lines in zip(inputs, reader.logs, strict=True):
        own.origin, own.lines, own.singles = "trace", lines, reader.singles
    found.warnings += reader.warnings
    found.in_order, found.failed_calls = not reader.has_threads, reader.failed_calls


def _guessed(own: _Input, alone: bool = False) -> Found:
    if own.origin in ("frame", "trace"):
        return Found(Layout("json"))
    if own.origin == "file":
        return guess_layout(own.lines, own.source.name, alone=alone)
    # The longest file of a folder stands for all. Each has its own header.
    starts = np.flatnonzero(own.lines.places == 0)
    sizes = np.diff(starts, append=len(own.lines))
    first = int(sizes.argmax())
    lines = own.lines.part(int(starts[first]) + 1, int(starts[first] + sizes[first]))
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
    # `3,10` may be a pair of coordinates, unless the other input is saved in another way.
    if len({own.found.layout.separator for own in inputs}) < 2 or all(
        own.found.layout.decimal_comma for own in inputs
    ):
        for own in inputs:
            own.found = own.found._replace(
                layout=msgspec.structs.replace(own.found.layout, decimal_comma=False)
            )
    titles = [[own.lines[row] for row in own.found.titles] for own in inputs]
    kept = differing_titles(*titles) if len(inputs) == 2 else ([], [])
    for own, counted in zip(inputs, kept, strict=False):
        dropped = [row for place, row in enumerate(own.found.titles) if place not in counted]
        if dropped and titles[0] != titles[-1]:
            yield f"{own.source.name}: {count(len(dropped), 'title line')} above the table"
        own.lines = own.lines.without(np.array([*dropped, *own.found.header], np.int64))


def _reconcile(a: _Input, b: _Input) -> None:
    """Two runs of one program have one layout, though a short or damaged one may not show it."""
    for own, other in ((a, b), (b, a)):
        if own.found.layout.style == "text" and (layout := other.found.layout).style != "text":
            is_table = layout.style == "cells" or other.origin == "frame"
            own.found = _guessed(own, alone=is_table) if len(own.lines) else Found(layout)
    styles = {own.found.layout.style for own in (a, b)}
    for own, other in ((b, a), (a, b)):
        layout, others = own.found.layout, other.found.layout
        if "text" in styles and own.origin != "frame":
            own.found = Found(a.found.layout if a.found.layout.style == "text" else Layout())
        elif layout.style == "json" and ("cells" in styles or "frame" in (a.origin, b.origin)):
            own.found = Found(Layout("json", plain_keys=True))
        elif others.has_header:
            named = msgspec.structs.replace(layout, columns=_named_like(layout, others))
            own.found = own.found._replace(layout=named)


def _named_like(layout: Layout, other: Layout) -> tuple[str, ...]:
    """Columns take the other input's names: by their place if they have none, or else by case."""
    if not layout.has_header:
        return other.columns if len(other.columns) == len(layout.columns) else layout.columns
    spare = {name.casefold(): name for name in other.columns if name not in layout.columns}
    return tuple(n if n in other.columns else spare.pop(n.casefold(), n) for n in layout.columns)


def _refuse_unlike(runs: Sequence[Run]) -> None:
    if len(runs) < 2 or not all(map(len, runs)) or runs[0].origin == "trace":
        return
    a, b = (
        {
            run.fields.names[token.field] if form.style != "text" else form.head or "a number"
            for form in run.sample.forms
            for token in form.tokens[: None if form.style != "text" else 1]
        }
        for run in runs
    )
    looks = (guess_layout(run.lines, run.name).layout.style for run in runs)
    if not a & b and any(style != "text" for style in looks):
        has = (
            f"{run.name} has {'lines that start' if run.layout.style == 'text' else 'the fields'} "
            f"{listing(list(map(quoted, sorted(names))), 4)}"
            for run, names in zip(runs, (a, b), strict=True)
        )
        raise UsageError(f"these inputs do not make one comparison: {'; '.join(has)}")
