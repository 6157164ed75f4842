"""Loads the inputs of a comparison, whatever they are, and settles one way to read them."""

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
from detlab.traces.format.detect import trace_role

_MOST_FORMS = 10_000
_WORD = r"(?<![^\s\"'=])[^\s\"'=0-9]+"


@dataclass
class _Input:
    source: Source
    origin: Origin
    lines: Lines = field(default_factory=lambda: Lines.of([]))
    table: pa.Table | None = None
    files: Sequence[str] = ()
    singles: frozenset[str] = frozenset()
    found: Found = Found(Layout())  # noqa: RUF009


def load_runs(
    given: Sequence[Any], options: Options, hits: Counter[str]
) -> tuple[list[Run], list[str], bool]:
    """The runs, what was left out of them, and whether they are calls from several threads."""
    keep_freed_memory()
    inputs = in_threads(_load, _sources(given), given)
    _spell_frames(inputs)
    skip, mask = (list(map(re.compile, texts)) for texts in (options.skip, options.mask))
    for own in inputs:
        own.lines = filtered(own.lines, skip, mask, hits)
    has_threads = _spell_calls(inputs, options)
    left_out, fields = list(_read_alike(inputs)), Fields()
    runs = [
        Run(i.source, i.origin, i.lines, i.found.layout, fields, None, i.files, i.singles)
        for i in inputs
    ]
    if any(map(_has_too_many_forms, runs)):
        layout = msgspec.structs.replace(runs[0].layout, vocabulary=_common_words(runs))
        runs = [replace(run, layout=layout) if run.layout.style == "text" else run for run in runs]
    _refuse_unlike(runs)
    return runs, left_out, has_threads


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
            own.found = _guessed(
                own, alone=other.found.layout.style == "cells" or other.origin == "frame"
            )
            if not len(own.lines):
                own.found = Found(other.found.layout)
    styles = {own.found.layout.style for own in (a, b)}
    for own, other in ((a, b), (b, a)):
        layout, others = own.found.layout, other.found.layout
        if "text" in styles and own.origin != "frame":
            own.found = Found(a.found.layout if a.found.layout.style == "text" else Layout())
        elif layout.style == "json" and ("cells" in styles or "frame" in (a.origin, b.origin)):
            own.found = Found(Layout("json", plain_keys=True))
        elif others.has_header > layout.has_header and len(others.columns) == len(layout.columns):
            named = msgspec.structs.replace(layout, columns=others.columns)
            own.found = own.found._replace(layout=named)


def _has_too_many_forms(run: Run) -> bool:
    """Each form costs as much as a few hundred lines, and random words make one of each line."""
    if run.layout.style != "text":
        return False
    _, first = np.unique(run.sample.form, return_index=True)
    quarter = len(run.sample) // 4 + 1
    share_of_new = np.count_nonzero(first >= 3 * quarter) / quarter
    return bool(share_of_new > 0.1 and share_of_new * len(run) > _MOST_FORMS)


def _common_words(runs: Sequence[Run]) -> tuple[str, ...]:
    """The usual labels and the commonest words: few enough that their combinations are few."""
    lines = [run.lines.shown(row) for run in runs for row in range(run.head_rows)]
    words, labels = (
        Counter(word for line in lines for word in set(re.findall(regex, line)))
        for regex in (_WORD + r"(?![^\s\"'=])", _WORD + r"(?=\s*=|\s+[-+(]?[0-9]|(?<=:)\s)")
    )
    found = {word for word, times in words.most_common(10) if 20 * times > len(lines)}
    found |= {word for word, times in labels.most_common(100) if 400 * times > len(lines)}
    return tuple(sorted(found))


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
    looks = (guess_layout(run.lines, run.name).layout.style for run in runs)
    if not a & b and any(style != "text" for style in looks):
        has = (
            f"{run.name} has {'lines that start' if run.layout.style == 'text' else 'the fields'} "
            f"{listing(list(map(quoted, sorted(names))), 4)}"
            for run, names in zip(runs, (a, b), strict=True)
        )
        raise UsageError(f"these inputs do not make one comparison: {'; '.join(has)}")
