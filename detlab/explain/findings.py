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


_Told = tuple[FieldDiffs, str, str, Condition | None, str | None]
"""A field, with the cause, detail, condition and `follows` of its finding."""


def find(ruling: Ruling, context: Context, most: int | None = None) -> list[Finding]:
    """The likely origin comes first. With `most`, only the first so many are worked out."""
    return Finder(Opened(ruling, context)).first(most)


class Finder:
    """Works through the fields in one order, and no further than it is asked to."""

    def __init__(self, opened: Opened) -> None:
        self.opened, self.context = opened, opened.context
        self.conditions = Conditions(opened)
        self._waiting, self._found = self._ranked(), list[Finding]()
        self._diagnoses: dict[int, Diagnosis] = {}
        self._inner_conditions: dict[int, Condition | None] = {}
        self._leaders: dict[int, list[FieldDiffs]] = defaultdict(list)

    def first(self, most: int | None = None) -> list[Finding]:
        """The first so many findings, or all. A later call goes on from this one's work."""
        done = len(self._found)
        # Thousands of fields that each diverge in a row of their own are quicker opened together.
        later = self.opened.ruling.by_field[:most][max(done, _THOROUGH) : _TESTED]
        self.opened.rows(int(diffs.rows[0]) for diffs in later if len(diffs.rows) == 1)
        fields = islice(self._waiting, None if most is None else max(most - done, 0))
        with np.errstate(all="ignore"):
            told = list(map(self._explained, islice(fields, max(_TESTED - done, 0))))
            if rest := list(fields):
                bulk = zip(rest, diagnose_in_bulk(self.opened, rest, _TESTED), strict=True)
                told += [(diffs, found.cause, found.detail, None, None) for diffs, found in bulk]
        self._found += self._placed(told)
        return self._found[:most]

    def _placed(self, told: list[_Told]) -> Iterator[Finding]:
        table, pairs = self.opened.table, [int(diffs.pairs[0]) for diffs, *_ in told]
        rows = table.pairs.row[pairs]
        ids, ticks = self.context.ids(rows).tolist(), self.context.ticks(rows)
        times = [None] * len(told) if ticks is None else ticks.tolist()
        for own, first, pair, tick in zip(told, ids, pairs, times, strict=True):
            diffs, cause, detail, condition, follows = own
            where = table.groups[diffs.group], diffs.field, len(diffs.rows), first
            yield Finding(*where, cause, detail, condition, pair, tick, follows)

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
        found, names = Finder(inner).first(_MOST_PARTS), len(diffs.field) + 1
        told = [f"{f.path[names:]} ({f.cause}): {f.detail}" for f in found]
        if more := len(inner.ruling.by_field) - len(found):
            told.append(f"It also differs in {count(more, 'other field')}.")
        self._inner_conditions[id(diffs)] = found[0].condition
        if (cause := found[0].cause) == "unknown":
            cause = diagnose(self.opened, diffs, thorough=False).cause
        return Diagnosis(cause, " ".join(told))

    def _explained(self, diffs: FieldDiffs) -> _Told:
        cause, detail, _ = self._diagnosis(diffs)
        if id(diffs) in self._inner_conditions:
            return diffs, cause, detail, self._inner_conditions[id(diffs)], None
        leader = self._leader(diffs, cause)
        follows = leader.field if leader else None
        if follows and self.context.carries_state:
            detail += f" It may be just a result of an earlier finding ({clip(follows, 100)})."
            return diffs, cause, detail, None, follows
        if follows:
            detail += f" It diverges only along with {clip(follows, 100)}, and may result from it."
        condition = None
        if not self.conditions.affords(diffs):
            detail += " With so many findings, no condition was looked for."
        elif condition := self.conditions.of(diffs):
            detail += f" It happens when {condition} ({condition.evidence})."
        if _never_recovers(diffs.rows, self.opened.peers(diffs.group)):
            detail += f" Once it has diverged, it does so in every {self.context.noun}."
        return diffs, cause, detail, condition, follows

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
