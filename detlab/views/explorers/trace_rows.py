"""The rows of the trace explorer's tables."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from detlab.core.arrays import Array
from detlab.judge.ruling import FieldDiffs
from detlab.traces.result import tables
from detlab.traces.result.comparison import AGREES, CALL_STATES, TraceComparison
from detlab.traces.result.ticks import NO_TICK
from detlab.views.explorers.grid import Rows
from detlab.views.explorers.trace_filter import Filtered


def hooks(view: Filtered) -> Rows:
    r, evidence = view.r, view.r.evidence
    flags = None, r.call_states >= AGREES, view.diverged, evidence.facts.calls.undeclared > 0
    every, compared, diverged, hit = map(view.per_hook, flags)
    rows = []
    for hook in view.hooks:
        coverage = r.hook_coverage[name := evidence.hooks[hook]]
        counts = diverged[hook] if compared[hook] else None, hit[hook] if coverage.guards else None
        rows.append([name, every[hook], *counts, coverage.verdict])
    marks = np.array([bool(row[2]) or row[4] == "contradicted" for row in rows], bool)
    empty = "No call passes the filters." + " See also the invalid records." * (
        r.result == "INVALID"
    )
    title = "1. Hooks" + (f" at tick {view.filters.tick}" if view.filters.tick is not None else "")
    header = ["hook", "calls", "diverged", "hit a guard", "coverage"]
    return Rows.listed(title, header, rows, differs=marks.__getitem__, empty=empty)


def paths(
    view: Filtered,
    hook: int | None,
    fields: Sequence[FieldDiffs],
    finding_of: Callable[[FieldDiffs], Any],
) -> Rows:
    rows: list[list[Any]] = [
        [d.field, len(d.rows), len(d.pairs), (f := finding_of(d)) and f.cause] for d in fields
    ]
    if hook is not None:
        rows.append(["(every call)", len(view.rows(hook)), None, None])
    header = ["path", "calls", "diffs", "cause"]
    return Rows.listed("2. Diff paths", header, rows, differs=lambda items: items < len(fields))


def _identity(
    r: TraceComparison, ticks: Array | None, rows: Array
) -> dict[str, Callable[[Array], Any]]:
    """The columns that say which call a row is, each also its own key for sorting."""
    evidence = r.evidence
    columns: dict[str, Callable[[Array], Any]] = {
        "call_id": evidence.facts.calls.call_id.__getitem__
    }
    if ticks is not None:
        columns["tick"] = ticks.__getitem__
    if len(rows) and evidence.log_of[rows[0]] != evidence.log_of[rows[-1]]:
        columns["log"] = evidence.log_of.__getitem__
    return columns


def _identity_cells(r: TraceComparison, identity: dict[str, Any], rows: Array) -> list[list[Any]]:
    columns = {name: column(rows).tolist() for name, column in identity.items()}
    if "tick" in columns:
        columns["tick"] = [None if tick == NO_TICK else tick for tick in columns["tick"]]
    if "log" in columns:
        columns["log"] = [r.evidence.log_names[log] for log in columns["log"]]
    return list(map(list, zip(*columns.values(), strict=True)))


def calls(r: TraceComparison, title: str, rows: Array, ticks: Array | None) -> Rows:
    identity, state = _identity(r, ticks, rows), r.call_states.__getitem__

    def cells(items: Array) -> list[list[Any]]:
        words = (CALL_STATES[code] for code in state(items))
        return [
            [*own, word]
            for own, word in zip(_identity_cells(r, identity, items), words, strict=True)
        ]

    keys = identity | {"state": state}
    return Rows(title, list(keys), rows, cells, keys, lambda items: state(items) > AGREES)


def diverging_calls(r: TraceComparison, diffs: FieldDiffs, ticks: Array | None) -> Rows:
    """Each with its first diff at this path."""
    pairs, identity = r.evidence.facts.pairs, _identity(r, ticks, diffs.rows)

    def first_diffs(rows: Array) -> Array:
        return (
            diffs.pairs[diffs.pairs.searchsorted(pairs.row.searchsorted(rows))]
            if len(rows) < len(diffs.pairs)
            else diffs.pairs[diffs.rows.searchsorted(rows)]
        )

    def cells(rows: Array) -> list[list[Any]]:
        found = r.diffs_of(first_diffs(rows)).select(["why", "orig", "ours"]).to_pylist()
        return [
            [*own, *diff.values()]
            for own, diff in zip(_identity_cells(r, identity, rows), found, strict=True)
        ]

    def by_value(bits: Array) -> Callable[[Array], Array]:
        def key(rows: Array) -> Array:
            values = pairs.take(first_diffs(rows)).python_values(r.verdicts.table.notes)
            keys = [
                (1, str(v)) if v is None or isinstance(v, str) else (v != v, v if v == v else "")
                for v in values[bits is pairs.ours]
            ]
            rank = {key: position for position, key in enumerate(sorted(set(keys)))}
            return np.array([rank[key] for key in keys])

        return key

    keys = identity | {
        "why": lambda rows: r.verdicts.why_codes(first_diffs(rows)),
        "original": by_value(pairs.orig),
        "ours": by_value(pairs.ours),
    }
    return Rows("3. Calls that diverge there", list(keys), diffs.rows, cells, keys, np.ones_like)


def problems(r: TraceComparison) -> Rows:
    found, reasons = r.all_problems

    def cells(items: Array) -> list[list[Any]]:
        rows = tables.problems_table(r.evidence, found.take(items), reasons).to_pylist()
        return [[row[name] for name in ("severity", "log", "line", "reason")] for row in rows]

    keys = {
        "severity": ~found.invalid,
        "log": found.log,
        "line": found.line,
        "reason": found.reason,
    }
    sorters = {name: column.__getitem__ for name, column in keys.items()}
    title, items = "Invalid records and warnings", np.arange(len(found))
    return Rows(title, list(keys), items, cells, sorters, found.invalid.__getitem__)
