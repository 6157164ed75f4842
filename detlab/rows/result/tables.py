"""The public tables of a comparison of rows."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import (
    Array,
    labels,
    numbers,
    run_starts,
    strings,
    table_from_rows,
    table_of,
)
from detlab.core.text import distinct
from detlab.judge.pairing import ALONE
from detlab.rows.columns import as_text, in_threads, picked, values_of
from detlab.rows.read.clock import NO_TICK, Clock
from detlab.rows.read.forms import WHOLE_ROW
from detlab.rows.read.run import Run
from detlab.rows.result.evidence import Evidence, Extent
from detlab.rows.result.typed import measures, sides, typed, unquoted
from detlab.rows.result.verdict import Verdict

CHANGES = ("same", "changed", "only_a", "only_b")
SAME, CHANGED, ONLY_A, ONLY_B = range(4)
TICK_STATES = ("agrees", "set aside", "differs")
_RESERVED = (
    *("tick", "line_a", "line_b", "file_a", "file_b", "change", "field", "a", "b", "number_a"),
    *("number_b", "error", "rel_error", "ulps", "set_aside", "moved", "diffs", "rows", "changed"),
    *("only_a", "only_b", "max_error", "max_ulps", "tolerated"),
)

_CELLS_AT_ONCE = 1 << 16

Columns = dict[str, Any]


def tick_column(evidence: Evidence, ticks: Array) -> pa.Array:
    return (evidence.clock or Clock(None)).column(ticks)


def key_names(evidence: Evidence) -> list[str]:
    return distinct((evidence.fields.names[field] for field in evidence.key), _RESERVED)


def where(extent: Extent, rows: Array) -> Columns:
    """The columns that say which row each of these is."""
    evidence, starts, size = extent.evidence, run_starts(rows), len(rows)
    rows = rows[starts]
    columns = {"tick": tick_column(evidence, extent.ticks(rows))}
    for name, texts in zip(key_names(evidence), extent.keys(rows), strict=True):
        columns[name] = typed(texts, is_json=evidence.is_json)
    for name, (run, side) in zip("ab", extent.sides, strict=True):
        lines = run.lines.numbers(side[rows]) if len(run) else np.zeros(len(rows), np.int64)
        columns[f"line_{name}"] = numbers(lines, (side[rows] != ALONE) & (lines != 0))
    for name, (run, side) in zip("ab", extent.sides, strict=True):
        if run.files:
            columns[f"file_{name}"] = labels(
                run.files, run.file_of(side[rows]), side[rows] != ALONE
            )
    if len(rows) == size:
        return columns
    spread = np.repeat(np.arange(len(rows), dtype=np.int32), np.diff(starts, append=size))
    return {name: picked(column, spread) for name, column in columns.items()}


def _changes(extent: Extent, rows: Array) -> Array:
    return np.select(
        [extent.rows.b[rows] == ALONE, extent.rows.a[rows] == ALONE], [ONLY_A, ONLY_B], CHANGED
    )


def _reasons(verdict: Verdict, asides: Array) -> pa.Array:
    return labels([aside.reason for aside in verdict.asides], asides, asides >= 0)


def diffs_table(verdict: Verdict, cells: Array) -> pa.Table:
    place = where(verdict.extent, verdict.pairs.row[cells])
    what = pa.concat_tables(in_threads(partial(_values_table, verdict), _batches(cells)))
    return table_of(place | {name: what[name] for name in what.column_names})


def _batches(cells: Array) -> list[Array]:
    return np.array_split(cells, len(cells) // _CELLS_AT_ONCE + 1)


def _values_table(verdict: Verdict, cells: Array) -> pa.Table:
    extent, evidence = verdict.extent, verdict.extent.evidence
    own = extent.cells.take(cells)
    rows, is_row = own.pairs.row, own.pairs.path == WHOLE_ROW
    a, b = sides(own.a, own.b, is_json=evidence.is_json)
    if is_row.any():
        a, b = (
            pc.coalesce(texts, line_texts(run, np.where(is_row, side[rows], ALONE)))
            for texts, run, side in ((a, evidence.a, extent.rows.a), (b, evidence.b, extent.rows.b))
        )
    columns = {"change": labels(CHANGES, _changes(extent, rows))}
    columns |= {"field": labels(evidence.fields.names, own.pairs.path, ~is_row), "a": a, "b": b}
    columns |= measures(own.pairs, own.a, own.b)
    return table_of(columns | {"set_aside": _reasons(verdict, verdict.aside_of[cells])})


def line_texts(run: Run, rows: Array) -> pa.Array:
    return pc.utf8_rtrim_whitespace(as_text(picked(run.lines.texts, rows)))


def moved_diff(verdict: Verdict, row: int) -> pa.Table:
    """A row of `diffs` for a pair that differs only in its place."""
    extent, rows = verdict.extent, np.array([row])
    schema = diffs_table(verdict, verdict.real[:0]).schema
    a, b = (line_texts(run, side[rows]) for run, side in extent.sides)
    columns = {field.name: pa.nulls(1, field.type) for field in schema} | where(extent, rows)
    texts = {"change": "changed", "set_aside": "order"}
    fixed = {name: labels([text], np.zeros(1, int)) for name, text in texts.items()}
    return table_of(columns | fixed | {"a": a, "b": b})


def row_states(verdict: Verdict) -> tuple[Array, Array]:
    """For each row: its position in `CHANGES`, and in `asides` if all its diffs were set aside."""
    extent, rows = verdict.extent, verdict.pairs.row[verdict.failed]
    changes, asides = np.zeros(len(extent), np.int8), np.full(len(extent), -1, np.int32)
    if verdict.order_counts:
        asides[extent.moved] = len(verdict.asides) - 1
    changes[rows], asides[rows] = _changes(extent, rows), verdict.aside_of[verdict.failed]
    asides[verdict.pairs.row[verdict.real]] = -1
    return changes, asides


def rows_table(verdict: Verdict) -> pa.Table:
    extent, (changes, asides) = verdict.extent, row_states(verdict)
    states = {"change": labels(CHANGES, changes), "moved": extent.moved}
    states["set_aside"] = _reasons(verdict, asides)
    return table_of(where(extent, np.arange(len(extent))) | states)


def _errors(verdict: Verdict, cells: Array) -> Array:
    """The absolute error of each cell, and below it the ULPs; -1 where there is none."""

    def of_batch(batch: Array) -> Array:
        own = verdict.extent.cells.take(batch)
        found = measures(own.pairs, own.a, own.b)
        columns = found["error"], found["ulps"]
        return np.array([np.where(values_of(c.is_valid()), values_of(c), -1.0) for c in columns])

    return np.concatenate(in_threads(of_batch, _batches(cells)), axis=1)


def _largest(values: Array, groups: Array, size: int) -> pa.Array:
    found = np.full(size, -1.0)
    np.maximum.at(found, groups, values)
    return numbers(found, found >= 0)


def positions(extent: Extent) -> Array:
    """Each row's tick or, without ticks, its line in A. A folder's lines are counted through."""
    if extent.evidence.clock:
        return extent.ticks(np.arange(len(extent)))
    run, rows = extent.evidence.a, np.maximum.accumulate(extent.rows.a.clip(0))
    return rows + np.int64(1) if run.files or not len(run) else run.lines.numbers(rows)


def ticks_table(verdict: Verdict) -> pa.Table:
    extent, (changes, asides) = verdict.extent, row_states(verdict)
    every = positions(extent)
    ticks = np.unique(every[run_starts(every)])
    of_row, size = np.searchsorted(ticks, every), len(ticks)

    def counted(flags: Array) -> Array:
        return np.bincount(of_row[flags], minlength=size)

    counts = {name: counted((changes == code) & (asides < 0)) for code, name in enumerate(CHANGES)}
    counts["set_aside"] = counted(asides >= 0)
    differing = counts["changed"] + counts["only_a"] + counts["only_b"]
    state = np.where(differing > 0, 2, counts["set_aside"] > 0)
    # Without a real difference, the errors that were set aside are all there is to show.
    cells = verdict.real if len(verdict.real) else verdict.failed
    errors, of_cell = _errors(verdict, cells), of_row[verdict.pairs.row[cells]]
    name = "tick" if extent.evidence.clock else "line"
    columns = {name: tick_column(extent.evidence, ticks), "state": labels(TICK_STATES, state)}
    columns |= {"rows": np.bincount(of_row, minlength=size), "differing": differing} | counts
    columns["max_error"], columns["max_ulps"] = (_largest(own, of_cell, size) for own in errors)
    return table_of(columns).filter(numbers(ticks != NO_TICK))


def _firsts(groups: Array) -> tuple[Array, Array]:
    """The position of each group's first member, ascending, and each member's rank among those."""
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[codes]


def fields_table(verdict: Verdict, cells: Array) -> pa.Table:
    """Of these failed or tolerated cells. The fields that really differ come first."""
    pairs, names = verdict.pairs, verdict.extent.evidence.fields.names
    cells = verdict.in_time_order(cells[pairs.path[cells] != WHOLE_ROW])
    is_diff = verdict.ruling.failed[cells]
    order = np.argsort(np.where(is_diff, verdict.aside_of[cells] >= 0, np.int8(2)), kind="stable")
    cells, is_diff = cells[order], is_diff[order]
    first, field = _firsts(pairs.path[cells])
    columns = {"field": labels(names, pairs.path[cells[first]])}
    columns |= where(verdict.extent, pairs.row[cells[first]])
    for name, flags in (("diffs", is_diff), ("tolerated", ~is_diff)):
        columns[name] = np.bincount(field[flags], minlength=len(first))
    errors = _errors(verdict, cells)
    columns["max_error"], columns["max_ulps"] = (_largest(own, field, len(first)) for own in errors)
    return table_of(columns | {"set_aside": _reasons(verdict, verdict.aside_of[cells[first]])})


def field_names_table(verdict: Verdict) -> pa.Table:
    """Equal lines are split only in a sample, so a rare field that always agrees may be absent."""
    evidence = verdict.extent.evidence
    codes = {t.field for run in evidence.inputs.runs for f in run.sample.forms for t in f.tokens}
    codes.update(np.unique(verdict.pairs.path).tolist())
    return table_of(
        {"field": strings(sorted(evidence.fields.names[c] for c in codes - {WHOLE_ROW}))}
    )


def entities_table(verdict: Verdict) -> pa.Table:
    extent, pairs = verdict.extent, verdict.pairs
    cells = verdict.in_time_order(verdict.real if extent.evidence.key else verdict.real[:0])
    cells = cells[run_starts(pairs.row[cells])]
    rows = pairs.row[cells]
    first, entity = _firsts(extent.entities(rows))
    columns, paths = where(extent, rows[first]), pairs.path[cells[first]]
    columns["field"] = labels(extent.evidence.fields.names, paths, paths != WHOLE_ROW)
    for code in (CHANGED, ONLY_A, ONLY_B):
        own = entity[_changes(extent, rows) == code]
        columns[CHANGES[code]] = np.bincount(own, minlength=len(first))
    names = key_names(extent.evidence)
    return table_of({name: columns[name] for name in names} | columns)


def callers_table(verdict: Verdict) -> pa.Table:
    extent, evidence = verdict.extent, verdict.extent.evidence
    fields = evidence.fields.codes_of(["hook", "caller"]) if evidence.are_calls else []
    totals = {name: Counter[Any]() for name in ("a", "b", *CHANGES[1:])}
    firsts: dict[Any, int] = {}

    def callers(values: Callable[..., list[pa.Array]], rows: Array) -> list[Any]:
        return list(zip(*(unquoted(own).to_pylist() for own in values(rows, fields)), strict=True))

    if fields:
        for side, (run, rows) in zip("ab", extent.sides, strict=True):
            totals[side].update(callers(run.values, rows[rows != ALONE]))
        rows = verdict.pairs.row[verdict.in_time_order(verdict.real)]
        rows = rows[run_starts(rows)]
        changes = _changes(extent, rows).tolist()
        for caller, change, row in zip(callers(extent.values, rows), changes, rows, strict=True):
            totals[CHANGES[change]][caller] += 1
            firsts.setdefault(caller, row)
    order = list({**firsts, **dict(totals["a"].most_common()), **totals["b"]})
    schema = {"hook": str, "caller": str} | dict.fromkeys(totals, np.int64)
    found = table_from_rows(schema, ((*c, *(own[c] for own in totals.values())) for c in order))
    ticks = np.full(len(order), NO_TICK)
    ticks[: len(firsts)] = extent.ticks(np.array(list(firsts.values()), np.int64))
    found = found.rename_columns({"a": "calls_a", "b": "calls_b"})
    return found.append_column("first_diff_tick", tick_column(evidence, ticks))
