"""A finding as a sentence, as JSON, and as an export stores it."""

from collections.abc import Iterable
from typing import Any

from detlab.core.text import clip, count
from detlab.explain.conditions import Condition
from detlab.explain.findings import Finding


def finding_line(f: Finding, noun: str) -> str:
    where = f"{clip(f.group, 100)}, {clip(f.path, 100)}"
    rows = f"{count(f.rows, noun)} from {noun} {f.first_id}"
    cause = "cause unknown" if f.cause == "unknown" else f.cause
    return f"{where}: {cause} in {rows}. {f.detail[0].upper()}{f.detail[1:]}."


def finding_json(f: Finding) -> dict[str, Any]:
    rule = f.condition and {
        "path": f.condition.path,
        "op": f.condition.op,
        "value": f.condition.value,
    }
    where = {"hook": f.group, "path": f.path, "calls": f.rows, "first_call_id": f.first_id}
    return where | {"cause": f.cause, "detail": f.detail, "condition": rule}


def stored_findings(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """They are stored, since one may rest on a generator that only this program registered."""
    stored = []
    for f in findings:
        entry: dict[str, Any] = finding_json(f) | {"first_pair": f.first_pair}
        stored.append(entry)
        if f.condition:
            entry["condition"]["evidence"] = f.condition.evidence
    return stored


def restored_findings(stored: Iterable[dict[str, Any]]) -> list[Finding]:
    return [
        Finding(
            entry["hook"],
            entry["path"],
            entry["calls"],
            entry["first_call_id"],
            entry["cause"],
            entry["detail"],
            (rule := entry["condition"])
            and Condition(rule["path"], rule["op"], rule["value"], rule["evidence"]),
            entry["first_pair"],
        )
        for entry in stored
    ]
