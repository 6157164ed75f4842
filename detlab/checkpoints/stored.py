"""What each kind keeps in an export, and how format 1 becomes format 2."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypedDict

import numpy as np
import pyarrow as pa

from detlab.core.arrays import numbers, table_from_rows
from detlab.core.comparison import Comparison, Stored
from detlab.core.source import Source

Schema = Mapping[str, Mapping[str, Any]]
"""For each table, its columns as `table_from_rows` takes them."""

INT = np.int64
DIFF = dict.fromkeys(["path", "why", "orig", "ours"], str)

EVENT_LOG = ("sequence", "tick", "kind", "machine", "actor", "key", "text", "unusual", "line")
"""The columns of the tables `a` and `b`, which `EventLog` explains."""

SNAPSHOTS: Schema = {
    "diffs": DIFF | {"subtree": str},
    "subtrees": {"subtree": str, "diffs": INT, "first_path": str},
    "rng": {"stream": str, "draws_a": INT, "draws_b": INT, "differs": bool},
    "counters": {"counter": str, "a": str, "b": str, "differs": bool},
}
OUTLINE = {"subtree": str}
"""The columns of the snapshots' table `outline`."""
CORPUS: Schema = {
    "scenarios": {"scenario": str, "identity": list}
    | dict.fromkeys(["first_diff_step", "last_agreed_step", "diffs", "first_state_step"], INT),
    "parts": {"scenario": str, "role": str, "diffs": INT} | DIFF | {"step": INT},
    "diffs": {"scenario": str} | DIFF | {"step": INT},
    "steps": {"scenario": str, "series": str, "step": INT, "state": str},
}
BISECTION: Schema = {"probes": {"steps_done": INT, "a": str, "b": str, "agree": bool}}
"""Also the tables of its snapshots and events, as `snapshots_diffs` and so on."""


class EventState(TypedDict):
    ignore: list[str]
    chain: str | None
    format_1: bool
    """Its diffs are spelled as they were then: no key is quoted, and an event is `object[5]`."""


class SnapshotState(TypedDict):
    identity: list[str]
    engine: bool
    settings: dict[str, Any]
    compared: bool
    ignored: int
    tolerated: int


class CorpusState(TypedDict):
    unread: list[str]


class BisectionState(TypedDict):
    steps: int
    unstable: list[str]
    parted: int | None
    actions: list[str] | None
    raised: list[str]
    left_out: list[str]


def tables(schema: Schema, **rows: Iterable[Sequence[Any]]) -> dict[str, pa.Table]:
    return {name: table_from_rows(columns, rows[name]) for name, columns in schema.items()}


class Finished(Comparison):
    """A comparison whose tables are all built at once, and so are all that an export needs."""

    def __init__(self, sources: Sequence[Source], state: Any, built: dict[str, pa.Table]) -> None:
        super().__init__(sources)
        self._state, self._built = state, built

    def stored(self) -> Stored:
        return Stored(self._state, self._built)

    @classmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self:
        return cls(sources, *stored)


def part_of(whole: Stored, name: str) -> Stored:
    """A bisection's snapshots or events."""
    start = f"{name}_"
    own = {key.removeprefix(start): t for key, t in whole.tables.items() if key.startswith(start)}
    return Stored(whole.state[name], own)


def with_part(whole: Stored, name: str, part: Stored) -> Stored:
    own = {f"{name}_{key}": found for key, found in part.tables.items()}
    return Stored(whole.state | {name: part.state}, whole.tables | own)


def _with_unknown(table: pa.Table, column: str) -> pa.Table:
    unknown = np.zeros(len(table), INT)
    return table.append_column(column, numbers(unknown, unknown > 0))


def patterns_of_format_1(ignore: Iterable[str]) -> list[str]:
    """Then, a name with an index or a wildcard left nothing out, but for `[*]` on the way."""
    return [name for name in ignore if not re.search(r"\*(?!\]\.)|\[\d", name)]


def events_from_1(old: Stored) -> Stored:
    state = {"options": old.state["options"] | {"format_1": True}, "chains": old.state["chains"]}
    return Stored(state, {name: _with_unknown(log, "line") for name, log in old.tables.items()})


def snapshots_from_1(old: Stored) -> Stored:
    added = {"settings": {}, "compared": True, "ignored": 0, "tolerated": 0}
    return Stored(old.state | added, old.tables | {"outline": table_from_rows(OUTLINE, [])})


def corpus_from_1(old: Stored) -> Stored:
    added = {"scenarios": "first_state_step", "parts": "step", "diffs": "step"}
    wider = {name: _with_unknown(old.tables[name], column) for name, column in added.items()}
    return Stored({"unread": []}, old.tables | wider)


def bisection_from_1(old: Stored) -> Stored:
    new = Stored({"raised": [], "left_out": []} | old.state, old.tables)
    for name, step in {"snapshots": snapshots_from_1, "events": events_from_1}.items():
        if name in old.state:
            new = with_part(new, name, step(part_of(old, name)))
    return new
