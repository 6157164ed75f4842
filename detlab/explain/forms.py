"""A finding as a line of text, as columns of a table, as JSON, and as an export stores it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from detlab.core.arrays import table_from_rows
from detlab.core.text import clip, count
from detlab.explain.conditions import Condition
from detlab.explain.findings import Finding

if TYPE_CHECKING:
    import pyarrow as pa


def finding_line(f: Finding, noun: str) -> str:
    """Where; what is wrong, and the evidence; and when."""
    where = ", ".join(clip(name, 100) for name in (f.group, f.path) if name)
    cause = "cause unknown" if f.cause == "unknown" else f.cause
    # Format 1 stored a clause in place of sentences.
    detail = f.detail if f.detail.endswith(".") else f"{f.detail[0].upper()}{f.detail[1:]}."
    tick = "" if f.first_tick is None else f", at tick {f.first_tick}"
    when = f"First in {noun} {f.first_id}{tick}; {count(f.rows, noun)} in all."
    return f"{where}: {cause}. {detail} {when}"


def findings_columns(findings: Sequence[Finding], ids: Any = np.int64) -> dict[str, "pa.Array"]:
    """The columns that every kind's `findings` has. `ids` is the type of a row's id."""
    schema = {"hook": str, "path": str, "calls": np.int64, "first_call_id": ids}
    schema |= {
        "cause": str,
        "detail": str,
        "condition": str,
        "first_tick": np.int64,
        "follows": str,
    }
    rows = ((*f[:6], f.condition and str(f.condition), f.first_tick, f.follows) for f in findings)
    table = table_from_rows(schema, rows)
    return dict(zip(schema, table.columns, strict=True))


def _condition_json(rule: Condition) -> dict[str, Any]:
    more = {"other": rule.other, "and": rule.also and _condition_json(rule.also)}
    return {"path": rule.path, "op": rule.op, "value": rule.value} | {
        k: v for k, v in more.items() if v
    }


def finding_json(f: Finding) -> dict[str, Any]:
    return {
        "hook": f.group,
        "path": f.path,
        "calls": f.rows,
        "first_call_id": f.first_id,
        "cause": f.cause,
        "detail": f.detail,
        "condition": f.condition and _condition_json(f.condition),
        "first_tick": f.first_tick,
        "follows": f.follows,
    }


def stored_findings(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """They are stored, since one may rest on a generator that only this program registered."""
    stored = []
    for f in findings:
        entry: dict[str, Any] = finding_json(f) | {"first_pair": f.first_pair}
        stored.append(entry)
        if f.condition:
            entry["condition"]["evidence"] = f.condition.evidence
    return stored


def _restored_condition(rule: dict[str, Any] | None) -> Condition | None:
    if rule is None:
        return None
    more = rule.get("evidence", ""), rule.get("other"), _restored_condition(rule.get("and"))
    return Condition(rule["path"], rule["op"], rule["value"], *more)


def restored_findings(stored: Iterable[dict[str, Any]]) -> list[Finding]:
    """Format 1 has no `first_tick` and no `follows`."""
    return [
        Finding(
            entry["hook"],
            entry["path"],
            entry["calls"],
            entry["first_call_id"],
            entry["cause"],
            entry["detail"],
            _restored_condition(entry["condition"]),
            entry["first_pair"],
            entry.get("first_tick"),
            entry.get("follows"),
        )
        for entry in stored
    ]
