"""A trace as an export stores it. Any change here is a new export format, with a migration."""

import re
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from detlab.core.arrays import Array, numbers, offsets_of, slices, table_of
from detlab.core.comparison import Stored
from detlab.core.source import Source
from detlab.explain.findings import Finding
from detlab.explain.forms import restored_findings, stored_findings
from detlab.judge.pairs import Note, Pairs
from detlab.judge.paths import restored_path, stored_path
from detlab.judge.tolerance import Overrides
from detlab.judge.types import CODE, TYPES
from detlab.layouts.layout import Layout
from detlab.traces.format.meta import Meta, parse_meta
from detlab.traces.format.schema import NO_TICK
from detlab.traces.read.columns import Calls, Facts, Hits, Problems, Shape
from detlab.traces.read.evidence import Evidence, Log
from detlab.traces.read.log_text import KeptText, kept
from detlab.traces.result.baseline import Baseline
from detlab.traces.result.options import Options

_COLUMNS = {
    "calls": (
        "shape line call_id ts thread depth tick undeclared used_policy "
        "offset length answer_offset answer_length answer_line"
    ),
    "pairs": "row path kind orig ours",
    "hits": "row guard off len answer",
    "problems": "log line invalid reason",
}
_SHAPE = (
    "log",
    "hook",
    "mode",
    "shim_diverged",
    "returns",
    "regions",
    "guards",
    "answer_guards",
    "caller",
)
_NOTE = ("why", "type", "orig", "ours", "detail", "orig_json", "ours_json")
_FORMAT_1_TYPES = [
    "note", "bool", "i8", "i16", "i32", "i64", "enum", "json int", "u8", "u16", "u32", "u64", "ptr",
    "f32", "f64", "json float", "json int, float", "json float, int",
]  # fmt: skip


def stored(evidence: Evidence, options: Options, findings: list[Finding]) -> Stored:
    facts = evidence.facts
    state = {
        "replay": evidence.replay,
        "metas": [log.meta.raw for log in evidence.logs],
        "invalid_hooks": [sorted(log.invalid_hooks) for log in evidence.logs],
        "types": [kind.name for kind in TYPES],
        "shapes": [[getattr(shape, name) for name in _SHAPE] for shape in facts.shapes],
        "paths": list(map(stored_path, facts.paths)),
        "notes": [[getattr(note, name) for name in _NOTE] for note in facts.notes],
        "guards": facts.guards,
        "reasons": facts.reasons,
        "findings": stored_findings(findings),
        "options": {
            "tolerance": options.overrides.entries,
            "ignore": options.overrides.ignore,
            "strict_coverage": options.strict_coverage,
            "validate": options.validate,
            "layout": msgspec.to_builtins(options.layout),
            "baseline": msgspec.to_builtins(options.baseline),
            "unread_folders": options.unread_folders,
            "shim_under_any_tolerance": options.shim_under_any_tolerance,
        },
    }
    tables = {
        name: table_of({column: getattr(getattr(facts, name), column) for column in names.split()})
        for name, names in _COLUMNS.items()
    }
    return Stored(state, tables | {"text": _text_table([kept(log.text) for log in evidence.logs])})


def _text_table(texts: list[KeptText]) -> pa.Table:
    frames = [frame for text in texts for frame in text.frames]
    return table_of(
        {
            "log": np.repeat(np.arange(len(texts)), [len(text.ends) for text in texts]),
            "end": np.array([end for text in texts for end in text.ends], np.int64),
            "zstd": slices(b"".join(frames), offsets_of(frames)),
        }
    )


def restored(found: Stored, sources: list[Source]) -> tuple[Evidence, Options, list[Finding]]:
    state, tables = found
    chosen = state["options"]
    options = Options(
        Overrides(chosen["tolerance"], tuple(chosen["ignore"])),
        chosen["strict_coverage"],
        chosen["validate"],
        msgspec.convert(chosen["layout"], Layout),
        msgspec.convert(chosen["baseline"], Baseline | None),
        tuple(chosen["unread_folders"]),
        chosen["shim_under_any_tolerance"],
    )
    logs = []
    texts = [KeptText() for _ in sources]
    for source, raw, text, invalid in zip(
        sources, state["metas"], texts, state["invalid_hooks"], strict=True
    ):
        meta = parse_meta(raw) if raw else Meta()
        logs.append(
            Log(source, meta, text, options.overrides.over(meta.policies), None, frozenset(invalid))
        )
    for frame in tables["text"].to_pylist():
        text = texts[frame["log"]]
        text.frames.append(frame["zstd"])
        text.ends.append(frame["end"])

    def columns(name: str) -> dict[str, Array]:
        return {column: tables[name][column].to_numpy() for column in _COLUMNS[name].split()}

    pairs = Pairs(**columns("pairs"))
    pairs.kind = np.array([CODE[name] for name in state["types"]], np.uint8)[pairs.kind]
    facts = Facts(
        Calls(**columns("calls")),
        pairs,
        [Shape(**dict(zip(_SHAPE, map(_frozen, row), strict=True))) for row in state["shapes"]],
        list(map(restored_path, state["paths"])),
        [Note(**dict(zip(_NOTE, row, strict=True))) for row in state["notes"]],
        Hits(**columns("hits")),
        state["guards"],
        Problems(**columns("problems")),
        state["reasons"],
    )
    return Evidence(logs, facts, state["replay"]), options, restored_findings(state["findings"])


def _frozen(cell: Any) -> Any:
    return tuple(cell) if isinstance(cell, list) else cell


def from_format_1(old: Stored) -> Stored:
    options = old.state["options"] | {"ignore": [], "shim_under_any_tolerance": True}
    options["tolerance"] = options.pop("overrides")["entries"]
    paths = list(map(_format_1_steps, old.state["paths"]))
    state: dict[str, Any] = old.state | {
        "types": _FORMAT_1_TYPES,
        "paths": paths,
        "options": options,
    }
    state["shapes"] = [[*shape, None] for shape in state["shapes"]]
    problems, calls = old.tables["problems"], old.tables["calls"]
    damaged = set(problems["log"].filter(problems["invalid"]).to_pylist())
    state["invalid_hooks"] = [[""] * (log in damaged) for log in range(len(state["metas"]))]
    calls = calls.append_column("tick", numbers(np.full(len(calls), NO_TICK)))
    calls = calls.append_column("answer_line", numbers(np.zeros(len(calls), np.int32)))
    return Stored(state, old.tables | {"calls": calls})


def _format_1_steps(text: str) -> list[str | int]:
    """Format 1 held a path as text. These steps print as the same text."""
    region = re.match(r"side\.(.*?)\.after(?=$|\.|(\[[0-9]+\])+(\.|$))", text, re.DOTALL)
    steps: list[str | int] = ["side", region[1]] if region else []
    for part in (text[region.end(1) + 1 :] if region else text).split("."):
        name = re.sub(r"(\[(0|[1-9][0-9]*)\])+\Z", "", part)
        steps += [name, *map(int, re.findall("[0-9]+", part[len(name) :]))]
    return steps
