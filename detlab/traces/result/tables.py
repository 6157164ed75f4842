"""The public Arrow tables of a trace, built from its evidence and verdicts."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import (
    Array,
    Pool,
    joined,
    labels,
    numbers,
    table_from_rows,
    table_of,
)
from detlab.explain.findings import Finding
from detlab.explain.forms import findings_columns
from detlab.judge.pairs import Note
from detlab.judge.paths import Path
from detlab.judge.ruling import WHYS
from detlab.judge.types import I64_MAX, NOTE, PTR, TYPE_NAMES, TYPES
from detlab.traces.format.places import CALL
from detlab.traces.format.schema import NO_TICK
from detlab.traces.format.spelling import typed_json
from detlab.traces.read.columns import Problems
from detlab.traces.read.evidence import IMPL_LOG, Evidence
from detlab.traces.result.coverage import HookCoverage, hits_by_ours, span_text
from detlab.traces.result.verdicts import Counts, Verdicts

FieldNamer = Callable[[str, int, int], str | None]
"""Names the bytes from a start to a stop in a guard or region."""


def call_ids(evidence: Evidence) -> Array:
    """As int64, which pandas compares with ease, unless one needs all 64 bits."""
    ids = evidence.facts.calls.call_id
    return ids if len(ids) and ids.max() > I64_MAX else ids.view(np.int64)


def _identity(evidence: Evidence, rows: Array | slice) -> dict[str, Any]:
    return {
        "log": labels(evidence.log_names, evidence.log_of[rows]),
        "call_id": call_ids(evidence)[rows],
        "hook": labels(evidence.hooks, evidence.hook_of[rows]),
    }


def calls_table(evidence: Evidence, verdicts: Verdicts | None, rows: Array | slice) -> pa.Table:
    calls, shapes = evidence.facts.calls.take(rows), evidence.facts.shapes
    guarded = np.array([s.guards is not None or s.answer_guards is not None for s in shapes], bool)
    columns = _identity(evidence, rows) | {
        "mode": labels([shape.mode for shape in shapes], calls.shape),
        "line": numbers(calls.line, calls.line > 0),
        "ts": calls.ts,
        "thread": calls.thread,
        "depth": numbers(calls.depth, calls.depth >= 0),
        "undeclared_writes": numbers(calls.undeclared, guarded[calls.shape]),
    }
    if verdicts is not None:
        compared = evidence.compared[rows]
        failed_rows = evidence.facts.pairs.row[verdicts.failed_pairs]
        columns |= {
            "compared": compared,
            "diverged": numbers(verdicts.diverged[rows], compared),
            "diffs": numbers(
                np.bincount(failed_rows, minlength=len(verdicts.diverged))[rows], compared
            ),
            "tolerated": numbers(verdicts.tolerated[rows], compared),
        }
    columns["tick"] = numbers(calls.tick, calls.tick != NO_TICK)
    columns["caller"] = labels([shape.caller for shape in shapes], calls.shape)
    return table_of(columns)


def hooks_table(verdicts: Verdicts, coverage: dict[str, HookCoverage]) -> pa.Table:
    counted = {f.name: np.int64 for f in fields(Counts)}
    names = verdicts.evidence.log_names
    rows = (
        (names[log], hook, *(min(n, I64_MAX) for n in asdict(c).values()), coverage[hook].verdict)
        for (log, hook), c in verdicts.by_log_and_hook.items()
    )
    return table_from_rows({"log": str, "hook": str, **counted, "coverage": str}, rows)


def diffs_table(
    verdicts: Verdicts, chosen: Array, describe: Callable[[Path, Note], str | None]
) -> pa.Table:
    """`describe` gives the detail of a note at a path."""
    evidence, facts = verdicts.evidence, verdicts.evidence.facts
    pairs = facts.pairs.take(chosen)
    noted = pairs.kind == NOTE
    notes = [facts.notes[i] for i in pairs.orig[noted].tolist()]
    note_of = np.cumsum(noted) - 1
    details = map(describe, (facts.paths[i] for i in pairs.path[noted].tolist()), notes)
    table = verdicts.table
    # Arrow lets go of the interpreter lock, and a million diffs are a lot of text.
    with ThreadPoolExecutor(4) as threads:
        texts = [threads.submit(pairs.text, side, facts.notes) for side in ("orig", "ours")]
        identity = threads.submit(_identity, evidence, pairs.row)
        path = labels(table.path_texts, pairs.path)
        why = labels(WHYS, verdicts.why_codes(chosen))
        types = [*TYPE_NAMES, *(note.type for note in notes)]
        rest = {
            "type": labels(types, np.where(noted, len(TYPES) + note_of, pairs.kind)),
            "field": labels(table.field_texts, table.fields[1][pairs.path]),
            "detail": labels(list(details), note_of, noted),
        }
    values = {"path": path, "why": why, "orig": texts[0].result(), "ours": texts[1].result()}
    return table_of(identity.result() | values | rest)


def typed_sides(evidence: Evidence, chosen: Array, texts: pa.Table) -> Iterator[dict[str, Any]]:
    """`orig` and `ours` of these diffs as typed values, given their rows of the table."""
    pairs = evidence.facts.pairs.take(chosen)
    columns = pairs.kind.tolist(), pairs.orig.tolist()
    for kind, note, row in zip(*columns, texts.select(["orig", "ours"]).to_pylist(), strict=True):
        if kind == NOTE:
            found = evidence.facts.notes[note]
            yield {"orig": json.loads(found.orig_json), "ours": json.loads(found.ours_json)}
        else:
            yield {side: typed_json(TYPE_NAMES[kind], _number(kind, row[side])) for side in row}


def _number(kind: int, text: str) -> Any:
    if (TYPES[kind].storage == "float" and not TYPES[kind].whole_side) or text.endswith(
        ("inf", "nan")
    ):
        return float(text)
    return int(text, 16) if kind == PTR else json.loads(text)


def guard_hits_table(evidence: Evidence, name_field: FieldNamer) -> pa.Table:
    facts, hits = evidence.facts, evidence.facts.hits
    places = Pool[tuple[int, int, int]]()
    place = places.codes(
        zip(hits.guard.tolist(), hits.off.tolist(), hits.len.tolist(), strict=True)
    )
    spans = [(facts.guards[guard], start, start + length) for guard, start, length in places]
    log = np.where(hits.answer, IMPL_LOG, evidence.log_of[hits.row])
    return table_of(
        _identity(evidence, hits.row)
        | {
            "log": labels(evidence.log_names, log),
            "writer": labels(["original", "ours"], hits_by_ours(evidence).astype(np.int8)),
            "guard": labels(facts.guards, hits.guard),
            "off": hits.off,
            "len": hits.len,
            "span": labels([span_text(*span) for span in spans], place),
            "field": labels([name_field(*span) for span in spans], place),
        }
    )


def coverage_table(coverage: dict[str, HookCoverage]) -> pa.Table:
    lists = dict.fromkeys(["regions", "guards", "hit", "only_original"], list)
    schema = {
        "hook": str,
        "state": str,
        "contradicted": bool,
        "watched": bool,
        "returns": bool,
        **lists,
    }
    rows = (
        (
            hook,
            c.state,
            c.contradicted,
            bool(c.guards),
            c.returns,
            list(c.regions),
            list(c.guards),
            [span_text(*span) for span in c.hit],
            [span_text(*span) for span in c.only_original],
            min(c.unlisted_writes, I64_MAX),
            c.why,
        )
        for hook, c in coverage.items()
    )
    return table_from_rows(schema | {"unlisted_writes": np.int64, "why": str}, rows)


def unmodelled_table(coverage: dict[str, HookCoverage]) -> pa.Table:
    rows = (
        (hook, note.risk, note.what, note.why, note.mitigation)
        for hook, c in coverage.items()
        for note in c.unmodelled
    )
    return table_from_rows(dict.fromkeys(["hook", "risk", "what", "why", "mitigation"], str), rows)


def all_problems(
    evidence: Evidence, verdicts: Verdicts | None, *, under_any_tolerance: bool = False
) -> tuple[Problems, list[str]]:
    """Invalid records, then warnings, each in the order of the logs."""
    problems, reasons = evidence.facts.problems, evidence.facts.reasons
    if verdicts is not None:
        rows = verdicts.shim_disagrees(under_any_tolerance)
        reason = (len(reasons) + verdicts.diverged[rows]).astype(np.int32)
        lines = evidence.facts.calls.line[rows]
        shim = Problems(evidence.log_of[rows], lines, np.zeros(len(rows), bool), reason)
        problems = Problems.concat([problems, shim])
        reasons = [
            *reasons,
            "diverged: the shim says that this call diverged, but it agrees",
            "diverged: the shim says that this call agreed, but it diverges",
        ]
    alphabetical = np.argsort(np.argsort(np.array(reasons, object)))[problems.reason]
    keys = alphabetical, problems.line, problems.line == 0, problems.log, ~problems.invalid
    return problems.take(np.lexsort(keys)), reasons


def problems_table(evidence: Evidence, problems: Problems, reasons: list[str]) -> pa.Table:
    log, reason = labels(evidence.log_names, problems.log), labels(reasons, problems.reason)
    line = numbers(problems.line, problems.line > 0)
    return table_of(
        {
            "log": log,
            "line": line,
            "severity": labels(["warning", "error"], problems.invalid.astype(np.int8)),
            "reason": reason,
            "message": pc.coalesce(
                joined(log, " line ", line, ": ", reason), joined(log, ": ", reason)
            ),
        }
    )


def findings_table(evidence: Evidence, findings: list[Finding]) -> pa.Table:
    rows = evidence.facts.pairs.row[[finding.first_pair for finding in findings]]
    columns = findings_columns(findings, call_ids(evidence).dtype)
    later = {name: columns.pop(name) for name in ("first_tick", "follows")}
    return table_of(columns | {"log": labels(evidence.log_names, evidence.log_of[rows])} | later)


def onset(evidence: Evidence, pair: Array, diff: pa.Table) -> dict[str, Any]:
    """`diff` has the row of the one pair."""
    (found,), call = diff.to_pylist(), evidence.facts.calls.take(evidence.facts.pairs.row[pair])
    (tick,), (line,), (answer_line,) = (
        c.tolist() for c in (call.tick, call.line, call.answer_line)
    )
    alone = found["path"] == str(CALL) and {"missing": "only_a", "extra": "only_b"}.get(
        found["why"]
    )
    return {
        "tick": None if tick == NO_TICK else tick,
        "line_a": line or None,
        "line_b": (answer_line if evidence.replay else line) or None,
        "change": alone or "changed",
        "key": {"call_id": found["call_id"]},
        "field": None if alone else found["path"],
        "a": found["orig"],
        "b": found["ours"],
    }
