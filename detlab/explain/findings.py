"""One finding for each group and field that diverged: its cause, and on which inputs."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from detlab.core.arrays import Array, locate
from detlab.core.text import clip, count
from detlab.explain.chance import SIGNIFICANCE, log_choose
from detlab.explain.conditions import Condition, Conditions
from detlab.explain.context import Context
from detlab.explain.diagnosis import Diagnosis, diagnose, diagnose_in_bulk
from detlab.explain.opened import Opened
from detlab.explain.origin import origin_first
from detlab.explain.parts import opened_parts
from detlab.judge.ruling import FieldDiffs, Ruling

_THOROUGH, _TESTED = 100, 3000
"""So many findings get every test, and so many the quick ones."""
_MOST_PARTS = _MOST_LEADERS = 4


class Finding(NamedTuple):
    group: str
    path: str
    rows: int
    first_id: int
    cause: str
    detail: str
    condition: Condition | None
    first_pair: int
    """The first diff, as a position in the table of pairs."""
    first_tick: int | None = None
    follows: str | None = None
    """The path of an earlier finding, from which this one may only follow."""


def find(ruling: Ruling, context: Context, most: int | None = None) -> list[Finding]:
    """The likely origin comes first. With `most`, only the first so many are worked out."""
    with np.errstate(all="ignore"):
        return _Finder(Opened(ruling, context)).findings(most)


class _Finder:
    """Works through the fields in one order, so that a finding does not depend on `most`."""

    def __init__(self, opened: Opened) -> None:
        self.opened, self.context = opened, opened.context
        self.conditions = Conditions(opened)
        self._diagnoses: dict[int, Diagnosis] = {}
        self._inner_conditions: dict[int, Condition | None] = {}
        self._leaders: dict[int, list[FieldDiffs]] = defaultdict(list)

    def findings(self, most: int | None) -> list[Finding]:
        ranked = islice(self._ranked(), most)
        told = [(diffs, *self._explained(diffs)) for diffs in islice(ranked, _TESTED)]
        if rest := list(ranked):
            bulk = zip(rest, diagnose_in_bulk(self.opened, rest, _TESTED), strict=True)
            told += [(diffs, found.cause, found.detail, None, None) for diffs, found in bulk]
        table, pairs = self.opened.table, [int(diffs.pairs[0]) for diffs, *_ in told]
        rows = table.pairs.row[pairs]
        ids, ticks = self.context.ids(rows).tolist(), self.context.ticks(rows)
        times = [None] * len(told) if ticks is None else ticks.tolist()
        findings = []
        for own, first, pair, tick in zip(told, ids, pairs, times, strict=True):
            diffs, cause, detail, condition, follows = own
            where = table.groups[diffs.group], diffs.field, len(diffs.rows), first
            findings.append(Finding(*where, cause, detail, condition, pair, tick, follows))
        return findings

    def _ranked(self) -> Iterator[FieldDiffs]:
        fields, done = self.opened.ruling.by_field, 0
        for _, group in groupby(fields, key=lambda diffs: diffs.rows[0]):
            if done >= _TESTED:
                break
            tied = list(group)
            yield from tied if len(tied) == 1 else origin_first(tied, self.opened, self._diagnosis)
            done += len(tied)
        yield from fields[done:]

    def _diagnosis(self, diffs: FieldDiffs) -> Diagnosis:
        if id(diffs) not in self._diagnoses:
            thorough = len(self._diagnoses) < _THOROUGH
            found = self._by_parts(diffs) if thorough else None
            self._diagnoses[id(diffs)] = found or diagnose(self.opened, diffs, thorough=thorough)
        return self._diagnoses[id(diffs)]

    def _by_parts(self, diffs: FieldDiffs) -> Diagnosis | None:
        """A region of bytes takes the cause of its leading field, and tells of the next few."""
        if not (inner := opened_parts(self.opened, diffs)) or not inner.ruling.by_field:
            return None
        found, names = _Finder(inner).findings(_MOST_PARTS), len(diffs.field) + 1
        told = [f"{f.path[names:]} ({f.cause}): {f.detail}" for f in found]
        if more := len(inner.ruling.by_field) - len(found):
            told.append(f"It also differs in {count(more, 'other field')}.")
        self._inner_conditions[id(diffs)] = found[0].condition
        cause = diagnose(self.opened, diffs, thorough=False).cause
        return Diagnosis(cause if found[0].cause == "unknown" else found[0].cause, " ".join(told))

    def _explained(self, diffs: FieldDiffs) -> tuple[str, str, Condition | None, str | None]:
        cause, detail, _ = self._diagnosis(diffs)
        if id(diffs) in self._inner_conditions:
            return cause, detail, self._inner_conditions[id(diffs)], None
        leader = self._leader(diffs, cause)
        follows = leader.field if leader else None
        if follows and self.context.carries_state:
            detail += f" It may be just a result of an earlier finding ({clip(follows, 100)})."
            return cause, detail, None, follows
        if follows:
            detail += f" It diverges only along with {clip(follows, 100)}, and may result from it."
        condition = None
        if not self.conditions.affords(diffs):
            detail += " With so many findings, no condition was looked for."
        elif condition := self.conditions.of(diffs):
            detail += f" It happens when {condition} ({condition.evidence})."
        if _never_recovers(diffs.rows, self.opened.peers(diffs.group)):
            detail += f" Once it has diverged, it does so in every {self.context.noun}."
        return cause, detail, condition, follows

    def _leader(self, diffs: FieldDiffs, cause: str) -> FieldDiffs | None:
        """An earlier finding that would account for this one."""
        alone = self.context.carries_state
        leaders = self._leaders[0 if alone else diffs.group]
        for leader in leaders:
            if alone and (cause == "unknown" or diffs.rows[0] > leader.rows[0]):
                return leader
            if cause == "unknown" and locate(leader.rows, diffs.rows)[1].all():
                return leader
        if len(leaders) < _MOST_LEADERS:
            leaders.append(diffs)
        return None


def _never_recovers(rows: Array, peers: Array) -> bool:
    if len(rows) >= len(peers) or len(rows) < 3 or rows[0] != peers[-len(rows)]:
        return False
    return log_choose(len(peers), len(rows)) > -math.log(SIGNIFICANCE)
