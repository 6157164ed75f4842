"""A trace's evidence as it stands in an export. Any change here is a new export format."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from detlab.core.arrays import offsets_of, slices, table_of
from detlab.core.comparison import Stored
from detlab.core.source import Source
from detlab.judge.pairs import Note, Pairs
from detlab.traces.format.meta import Meta, Overrides, parse_meta
from detlab.traces.read.columns import Calls, Facts, Hits, Problems, Shape
from detlab.traces.read.evidence import Evidence, Log
from detlab.traces.read.log_text import KeptText


def stored_evidence(evidence: Evidence) -> tuple[dict[str, Any], dict[str, pa.Table]]:
    facts = evidence.facts
    state = {
        "replay": evidence.replay,
        "metas": [log.meta.raw for log in evidence.logs],
        "notes": list(map(msgspec.structs.astuple, facts.notes)),
        **{pool: getattr(facts, pool) for pool in ("shapes", "paths", "guards", "reasons")},
    }
    tables = {
        name: getattr(facts, name).to_arrow() for name in ("calls", "pairs", "hits", "problems")
    }
    frames = [frame for log in evidence.logs for frame in log.text.frames]
    tables["text"] = table_of(
        {
            "log": np.repeat(
                np.arange(len(evidence.logs)), [len(g.text.ends) for g in evidence.logs]
            ),
            "end": np.array([end for log in evidence.logs for end in log.text.ends], np.int64),
            "zstd": slices(b"".join(frames), offsets_of(frames)),
        }
    )
    return state, tables


def restored_evidence(stored: Stored, sources: list[Source], overrides: Overrides) -> Evidence:
    state, tables = stored
    logs = []
    for source, raw in zip(sources, state["metas"], strict=True):
        meta = parse_meta(raw) if raw else Meta()
        logs.append(Log(source, meta, KeptText(), overrides.over(meta)))
    for frame in tables["text"].to_pylist():
        text = logs[frame["log"]].text
        text.frames.append(frame["zstd"])
        text.ends.append(frame["end"])
    facts = Facts(
        Calls.from_arrow(tables["calls"]),
        Pairs.from_arrow(tables["pairs"]),
        msgspec.convert(state["shapes"], list[Shape]),
        state["paths"],
        msgspec.convert(state["notes"], list[Note]),
        Hits.from_arrow(tables["hits"]),
        state["guards"],
        Problems.from_arrow(tables["problems"]),
        state["reasons"],
    )
    return Evidence(logs, facts, state["replay"])
