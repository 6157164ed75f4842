"""The values that causes and conditions are tested on: a seeded sample of each hook's calls."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from detlab.core.arrays import Array, locate
from detlab.judge.pairs import CODE, FIRST_FLOAT, FIRST_UNSIGNED, NOTE, TYPE_NAMES, Pairs
from detlab.traces.format.decode import decode_valid
from detlab.traces.format.schema import Call
from detlab.traces.read.evidence import Evidence
from detlab.traces.read.flatten import Leaves, flatten
from detlab.traces.result.verdicts import FieldDiffs, Verdicts

MOST_DIFFS = 400
_NEIGHBOUR_DIFFS = 40
_MOST_JSON_BYTES = 1 << 17


def lottery(rows: Array, size: int) -> Array:
    """A fixed pseudo-random choice. Overlapping sets of rows choose the same ones."""
    if len(rows) <= size:
        return rows
    ticket = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    ticket = (ticket ^ (ticket >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.sort(rows[np.argpartition(ticket, size)[:size]])


def python_values(kind: Array, bits: Array) -> Array:
    """Numbers as Python objects, so that 64-bit arithmetic is exact."""
    values = bits.astype(object)
    signed, real = kind < FIRST_UNSIGNED, kind >= FIRST_FLOAT
    values[signed] = bits.view(np.int64)[signed]
    values[real] = bits.view(np.float64)[real]
    return values


def pair_values(evidence: Evidence, pairs: Pairs) -> tuple[Array, Array]:
    orig, ours = python_values(pairs.kind, pairs.orig), python_values(pairs.kind, pairs.ours)
    for position in np.flatnonzero(pairs.kind == NOTE).tolist():
        note = evidence.facts.notes[orig[position]]
        orig[position], ours[position] = note.orig, note.ours
    return orig, ours


class OpenedCalls:
    """The original's side of some calls, with each leaf to be had by row and path."""

    def __init__(self, evidence: Evidence, rows: Array) -> None:
        self.rows = rows
        lines = evidence.call_lines(rows)
        self.leaves: Leaves = flatten(
            ((decode_valid(x, Call), None) for x in lines), _MOST_JSON_BYTES
        )
        self._path_ids = {path: code for code, path in enumerate(self.leaves.paths)}
        found = self.leaves.columns
        keys = found.path.astype(np.int64) * len(rows) + found.call
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def values(self, rows: Array, paths: list[str] | str) -> Array:
        """None where a call has no such leaf."""
        if not len(self._keys):
            return np.full(len(rows), None)
        names = [paths] if isinstance(paths, str) else paths
        path_ids = np.array([self._path_ids.get(name, -1) for name in names], np.int64)
        wanted = path_ids * len(self.rows) + np.searchsorted(self.rows, rows)
        places, present = locate(self._keys, wanted)
        found = self.leaves.columns.take(self._order[places])
        values = python_values(found.kind, found.bits)
        for position in np.flatnonzero(found.kind == NOTE).tolist():
            text = values[position]
            values[position] = self.leaves.texts[text] if text >= 0 else None
        values[~present] = None
        return values

    @cached_property
    def is_input(self) -> Array:
        """For each path, whether it is an argument or part of a `before`."""
        return np.array([_is_input(path) for path in self.leaves.paths], bool)

    @cached_property
    def numeric_inputs(self) -> list[str]:
        found = self.leaves.columns
        numeric = (found.kind > CODE["bool"]) & (found.kind != CODE["ptr"])
        paths = np.unique(found.path[numeric & self.is_input[found.path]])
        return [self.leaves.paths[path] for path in paths.tolist()]


def _is_input(path: str) -> bool:
    if path.startswith("args"):
        return True
    before, after = path.find(".before"), path.find(".after")
    return path.startswith("side.") and before >= 0 and not 0 <= after < before


class Sample:
    """Some of a finding's diffs, one to a row. Every array holds Python values."""

    def __init__(
        self, verdicts: Verdicts, diffs: FieldDiffs, chosen: Array, calls: OpenedCalls, peers: Array
    ) -> None:
        self.verdicts, self.evidence, self.diffs, self.calls = (
            verdicts,
            verdicts.evidence,
            diffs,
            calls,
        )
        self.pairs = self.evidence.facts.pairs.take(chosen)
        self.peers = peers
        """The hook's compared calls."""
        self.rows = self.pairs.row
        self.paths = [self.evidence.facts.paths[path] for path in self.pairs.path.tolist()]
        self.orig, self.ours = pair_values(self.evidence, self.pairs)
        kind = int(self.pairs.kind[0])
        self.type = TYPE_NAMES[kind]
        self.real = kind >= FIRST_FLOAT
        self.whole = CODE["bool"] < kind < FIRST_FLOAT
        self.signed = kind < FIRST_UNSIGNED
        self.width = int(self.type[1:]) if self.type[1:].isdigit() else 64

    def __len__(self) -> int:
        return len(self.rows)

    def wrapped(self, values: Array) -> Array:
        """Whole numbers as this field's type would hold them."""
        return wrap(values, self.width, signed=self.signed)

    @cached_property
    def span(self) -> float:
        """How many values a wrong answer had to choose from, as far as the sample shows."""
        values = [*self.orig, *self.ours]
        if self.whole:
            return float(max(values) - min(values) + 1)
        distinct = len(set(values))
        return distinct if distinct <= len(self) or self.type == "bool" else 1e6

    @cached_property
    def before(self) -> Array:
        if not self.diffs.field.startswith("side."):
            return np.full(len(self), None)
        paths = [path.replace(".after", ".before", 1) for path in self.paths]
        return self.calls.values(self.rows, paths)

    @cached_property
    def few(self) -> Array:
        """Positions for the tests that must look at other calls or fields."""
        return lottery(np.arange(len(self)), _NEIGHBOUR_DIFFS)

    def neighbours(self, step: int) -> Array:
        """For `few`: the original's value in the hook's call `step` further on, or None."""
        rows = self.rows[self.few]
        places = np.searchsorted(self.peers, rows) + step
        others = self.peers[np.clip(places, 0, len(self.peers) - 1)]
        known = self.calls
        if not locate(known.rows, others)[1].all():
            known = OpenedCalls(self.evidence, np.unique(others))
        values = known.values(others, [self.paths[i] for i in self.few.tolist()])
        values[(others == rows) | (self.evidence.log_of[others] != self.evidence.log_of[rows])] = (
            None
        )
        return values

    def fellow_diffs(self) -> Iterator[dict[tuple[Any, Any], int]]:
        """For `few`: every diff of the same call, from its two values to its path."""
        pairs, rows = self.evidence.facts.pairs, self.rows[self.few]
        starts, stops = (np.searchsorted(pairs.row, rows, side) for side in ("left", "right"))
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            own = pairs.take(start + np.flatnonzero(self.verdicts.failed[start:stop]))
            values = zip(*pair_values(self.evidence, own), strict=True)
            yield dict(zip(values, own.path.tolist(), strict=True))

    @cached_property
    def agreeing_rows(self) -> Array:
        """The opened calls in which this field did not diverge."""
        rows: Array = self.calls.rows[~locate(self.diffs.rows, self.calls.rows)[1]]
        return rows


def wrap(values: Array, width: int, *, signed: bool) -> Array:
    half = (1 << (width - 1)) if signed else 0
    wrapped: Array = (values + half) % (1 << width) - half
    return wrapped
