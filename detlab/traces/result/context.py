"""What findings may ask about the calls of a trace."""

from dataclasses import dataclass

import numpy as np

from detlab.core.arrays import Array, grouped
from detlab.explain.context import NO_ROW
from detlab.judge.leaves import Leaves
from detlab.judge.pairs import Note
from detlab.judge.paths import Path
from detlab.layouts.layout import Layout
from detlab.traces.format import places
from detlab.traces.format.decode import decode_valid
from detlab.traces.format.schema import Call
from detlab.traces.read.evidence import Evidence
from detlab.traces.read.flatten import flatten
from detlab.traces.result.field_names import describe

_MOST_JSON_BYTES = 1 << 17


@dataclass
class CallContext:
    """An `explain.context.Context` whose rows are calls and whose groups are hooks."""

    evidence: Evidence
    layout: Layout
    noun: str = "call"

    def peers(self, group: int) -> Array:
        return self.evidence.compared_rows(group)

    def ids(self, rows: Array) -> Array:
        found: Array = self.evidence.facts.calls.call_id[rows]
        return found

    def sizes(self) -> Array:
        return self.evidence.facts.calls.length

    def open(self, rows: Array) -> Leaves:
        lines = self.evidence.call_lines(rows)
        return flatten(((decode_valid(line, Call), None) for line in lines), _MOST_JSON_BYTES)

    def neighbours(self, rows: Array, step: int) -> Array:
        evidence, found = self.evidence, np.full(len(rows), NO_ROW)
        for hook, own in grouped(evidence.hook_of[rows]).items():
            peers = self.peers(hook)
            found[own] = peers.take(peers.searchsorted(rows[own]) + step, mode="clip")
        found[(found == rows) | (evidence.log_of[found] != evidence.log_of[rows])] = NO_ROW
        return found

    def is_input(self, path: Path) -> bool:
        return places.is_input(path)

    def is_result(self, path: Path) -> bool:
        return path[:1] == places.RET

    def before(self, path: Path) -> Path | None:
        return places.before_of(path)

    def describe(self, path: Path, note: Note) -> str | None:
        return describe(self.layout, path, note)
