"""What findings may ask about the calls of a trace."""

import re
from functools import cache, cached_property

import numpy as np

from detlab.core.arrays import Array, grouped
from detlab.explain.context import NO_ROW, Context, Part
from detlab.judge.leaves import LeafColumns, Leaves
from detlab.judge.pairs import Note
from detlab.judge.paths import Path
from detlab.judge.types import CODE, NOTE
from detlab.layouts.layout import Layout, Leaf
from detlab.traces.format import places
from detlab.traces.format.decode import decode_valid
from detlab.traces.format.schema import NO_TICK, Call
from detlab.traces.read.evidence import Evidence
from detlab.traces.read.flatten import flatten
from detlab.traces.result.field_names import describe

_MOST_JSON_BYTES = 1 << 17
_CALLER = Path(["caller"])
_HEX = re.compile(r"(?:[0-9a-f]{2})+")


class CallContext(Context):
    """Rows are calls, and groups are hooks."""

    noun = "call"

    def __init__(self, evidence: Evidence, layout: Layout) -> None:
        self.evidence, self.layout = evidence, layout
        self._peers, self._numbers_in = cache(evidence.compared_rows), cache(self._numbers)

    def peers(self, group: int) -> Array:
        return self._peers(group)

    def ticks(self, rows: Array) -> Array | None:
        return self.evidence.facts.calls.tick[rows] if self._has_ticks else None

    @cached_property
    def _has_ticks(self) -> bool:
        return not (self.evidence.facts.calls.tick[self.evidence.compared] == NO_TICK).any()

    def ids(self, rows: Array) -> Array:
        found: Array = self.evidence.facts.calls.call_id[rows]
        return found

    def sizes(self) -> Array:
        return self.evidence.facts.calls.length

    def open(self, rows: Array) -> Leaves:
        lines = self.evidence.call_lines(rows)
        leaves = flatten(((decode_valid(line, Call), None) for line in lines), _MOST_JSON_BYTES)
        facts = self.evidence.facts
        callers = [facts.shapes[shape].caller for shape in facts.calls.shape[rows].tolist()]
        named = np.array([row for row, caller in enumerate(callers) if caller], np.int32)
        path, kind = np.full(len(named), len(leaves.paths)), np.full(len(named), NOTE, np.uint8)
        added = LeafColumns(named, path, kind, named.astype(np.uint64) + len(leaves.texts))
        texts = [*leaves.texts, *(caller or "" for caller in callers)]
        return Leaves(LeafColumns.concat([leaves.columns, added]), [*leaves.paths, _CALLER], texts)

    def neighbours(self, rows: Array, step: int) -> Array:
        evidence, found = self.evidence, np.full(len(rows), NO_ROW)
        for hook, own in grouped(evidence.hook_of[rows]).items():
            peers = self.peers(hook)
            found[own] = peers.take(peers.searchsorted(rows[own]) + step, mode="clip")
        found[(found == rows) | (evidence.log_of[found] != evidence.log_of[rows])] = NO_ROW
        return found

    def is_input(self, path: Path) -> bool:
        return path == _CALLER or places.is_input(path)

    def is_result(self, path: Path) -> bool:
        return path[:1] == places.RET

    def before(self, path: Path) -> Path | None:
        return places.before_of(path)

    def parts(self, path: Path, text: str) -> list[Part]:
        region = places.region_of(path) if len(path) == 3 else None
        if not (region and self.layout.type_of(region) and _HEX.fullmatch(text)):
            return []
        data = bytes.fromhex(text)
        found = ((leaf, leaf.value(data)) for leaf in self._numbers_in(region, len(data)))
        return [(leaf.name, CODE[leaf.tag], value) for leaf, value in found if value is not None]

    def _numbers(self, region: str, size: int) -> list[Leaf]:
        return [leaf for leaf in self.layout.leaves(region, 0, size) if leaf.tag in CODE]

    def describe(self, path: Path, note: Note) -> str | None:
        return describe(self.layout, path, note)
