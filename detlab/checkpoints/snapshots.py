"""Compares two JSON documents, and reads the random streams of the engine's snapshots."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from detlab.checkpoints.documents import (
    DIFF_COLUMNS,
    Document,
    diff_rows,
    diffs_json,
    parsing,
    read_document,
    sources_of,
    which_is_which,
)
from detlab.checkpoints.engine import State, engine_state, identity_differences
from detlab.checkpoints.finished import Finished
from detlab.core.arrays import table_from_rows
from detlab.core.comparison import SUMMARY_ROWS, table
from detlab.core.summary import (
    Summary,
    arrow_section,
    diffs_section,
    list_section,
    unchecked_section,
)
from detlab.core.text import count, listing
from detlab.judge.jsondiff import differences
from detlab.judge.paths import fold

_SUBTREE = re.compile(r"[^.\[]*(?:\.[^.\[]*){0,2}(?:\[\*\])?")


def compare_snapshots(a: Any, b: Any) -> "SnapshotComparison":
    """Compare two JSON documents, given as paths or as data."""
    sources = sources_of(a, b)
    first, second = map(read_document, sources, (a, b))
    with parsing(*sources):
        rows = (
            []
            if first.text == second.text
            else list(diff_rows(differences(first.text, second.text)))
        )
        states = engine_state(first.text), engine_state(second.text)
        engine = _engine_tables(*states)
    if not rows:
        refuse_hidden_differences(first, second)
    paths = [row[0] for row in rows]
    subtrees = [found[0] if (found := _SUBTREE.match(fold(path))) else path for path in paths]
    examples = dict(zip(reversed(subtrees), reversed(paths), strict=True))
    diffs = ((*row, subtree) for row, subtree in zip(rows, subtrees, strict=True))
    built = {
        "diffs": table_from_rows(DIFF_COLUMNS | {"subtree": str}, diffs),
        "subtrees": table_from_rows(
            {"subtree": str, "diffs": np.int64, "first_path": str},
            ((name, total, examples[name]) for name, total in Counter(subtrees).items()),
        ),
    }
    state = {"identity": identity_differences(paths) if all(states) else [], "engine": all(states)}
    return SnapshotComparison(sources, state, built | engine)


def refuse_hidden_differences(a: Document, b: Document) -> None:
    """Before two unequal texts pass as equal values: a repeated key may hide their difference."""
    if len(a.text) != len(b.text) or bytes(a.text) != bytes(b.text):
        a.refuse_repeated_keys()
        b.refuse_repeated_keys()


def _engine_tables(a: State | None, b: State | None) -> dict[str, pa.Table]:
    streams, counters = [], []
    if a and b:
        for name in {**a.determinism.streams, **b.determinism.streams}:
            draws = a.draws(name), b.draws(name)
            unequal = a.determinism.streams.get(name) != b.determinism.streams.get(name)
            streams.append((name, *draws, unequal if None in draws else draws[0] != draws[1]))
        x, y = a.counters(), b.counters()
        for name in {**x, **y}:
            values = [None if side.get(name) is None else str(side[name]) for side in (x, y)]
            counters.append((name, *values, values[0] != values[1]))
    return {
        "rng": table_from_rows(
            {"stream": str, "draws_a": np.int64, "draws_b": np.int64, "differs": bool},
            sorted(streams, key=lambda row: not row[-1]),
        ),
        "counters": table_from_rows(
            {"counter": str, "a": str, "b": str, "differs": bool},
            sorted(counters, key=lambda row: not row[-1]),
        ),
    }


class SnapshotComparison(Finished):
    """What `compare_snapshots` gives."""

    kind = "snapshots"

    @property
    def result(self) -> str:
        return "DIVERGED" if len(self._built["diffs"]) else "OK"

    @property
    def identity(self) -> list[str]:
        """Which of engine, modules, world and seed differ."""
        return list(self._state["identity"])

    @table
    def diffs(self) -> pa.Table:
        """One row for each value that differs, as JSON text."""
        return self._built["diffs"]

    @table
    def subtrees(self) -> pa.Table:
        """The diffs counted by the first three keys of their path."""
        return self._built["subtrees"]

    @table
    def rng(self) -> pa.Table:
        """The draws of each named random stream."""
        return self._built["rng"]

    @table
    def counters(self) -> pa.Table:
        """The engine's ID counters, clock and queued work."""
        return self._built["counters"]

    def leads(self) -> list[str]:
        lines = []
        if self.identity:
            lines.append(
                f"The {listing(self.identity)} differ{'s' * (len(self.identity) == 1)}, so these "
                "are not runs of one set-up, and the rest need not be a fault of the engine."
            )
        for row in self._built["rng"].to_pylist():
            if row["differs"]:
                a, b = (
                    "a state that does not follow from the seed" if n is None else count(n, "draw")
                    for n in (row["draws_a"], row["draws_b"])
                )
                lines.append(f"The random stream {row['stream']} has {a} in A and {b} in B.")
        return lines

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        built, (a, b) = self._built, (source.name for source in self.sources)
        headline = f"{a} and {b} hold the same values."
        if total := len(built["diffs"]):
            subtrees = count(len(built["subtrees"]), "subtree")
            start = f"another {listing(self.identity)}; " if self.identity else ""
            headline = (
                f"{start}{count(total, 'difference')} in {subtrees}{which_is_which(*self.sources)}."
            )
        unchecked = ["the order of keys, and any state that the snapshots leave out"]
        if not self._state["engine"]:
            unchecked.append("identity and random streams: these are not two engine snapshots")
        leads = self.leads()
        sections = [
            list_section("Where to look", leads, total=len(leads), most=rows, where=".rng"),
            arrow_section("Random streams", built["rng"], rows, ".rng"),
            arrow_section("Counters, clock and queue", built["counters"], rows, ".counters"),
            arrow_section("Subtrees that differ", built["subtrees"], rows, ".subtrees"),
            diffs_section(built["diffs"].drop_columns("subtree"), rows),
            unchecked_section(unchecked),
        ]
        return Summary(self.result, headline, list(filter(None, sections)))

    def _details(self, max_diffs: int) -> dict[str, Any]:
        diffs, streams = self._built["diffs"], self._built["rng"].to_pylist()
        return {
            "identity": self.identity,
            "rng": {row["stream"]: [row["draws_a"], row["draws_b"]] for row in streams},
            "counters": self._built["counters"].to_pylist(),
            **diffs_json(diffs.slice(0, max_diffs).drop_columns("subtree"), len(diffs)),
        }
