"""Scans all the lines that share a form at once, by following that form's plan."""

from dataclasses import replace
from functools import partial

import numpy as np

from detlab.core.arrays import Array, Pool, grouped, offsets_of
from detlab.judge.pairs import Pairs
from detlab.judge.tolerance import Policies
from detlab.judge.types import bits_of
from detlab.traces.bulk import plan_cache
from detlab.traces.bulk.batch import Batch
from detlab.traces.bulk.forms import Forms
from detlab.traces.bulk.placeholders import LABELS
from detlab.traces.bulk.plans import HEADER, Cells, Plan, plan_for
from detlab.traces.bulk.roles import NUMBER_ROLES, Role
from detlab.traces.format.schema import NO_TICK, Call
from detlab.traces.read.columns import Calls, Facts, Shape

_MAX_TEXT_BYTES = 32 << 20
_CACHE = plan_cache.PlanCache[Plan]()


def worth_trying(line_count: int, size: int) -> bool:
    suitable = line_count >= plan_cache.MIN_REPEATS and size <= _MAX_TEXT_BYTES
    return suitable and _CACHE.worth_cutting(size)


def scan_in_bulk(text: Array | bytes, offsets: Array, policies: Policies, log: int) -> Facts | None:
    """The facts of those units of the text that a plan covers. Their `line` is the unit.

    A unit is a call's line and, in a replay, its answer's. If any value is at fault, no unit is
    covered, so that the scanner can name it.
    """
    facts = _planned(text, offsets, policies, log)
    _CACHE.record(len(text), len(facts.calls) / (len(offsets) - 1) if facts else 0)
    return facts


def _planned(text: Array | bytes, offsets: Array, policies: Policies, log: int) -> Facts | None:
    def outdated(plan: Plan) -> bool:
        return plan.unordered != policies[plan.shape.hook].unordered

    make = partial(plan_for, policies=policies)
    batch = _Calls.of(Forms(text, offsets), partial(_CACHE.plan, make=make, outdated=outdated))
    try:
        return batch.where_twins_agree().facts(policies, log) if batch else None
    except (ValueError, OverflowError):
        return None


class _Calls(Batch[Plan]):
    def where_twins_agree(self) -> "_Calls":
        rows, twins = self.spread([plan.twins for plan in self.plans], "orig", "ours")
        differing = rows[~self.forms.at(twins.orig).same(self.forms.at(twins.ours))]
        units, plan_of = np.delete(self.units, differing), np.delete(self.plan_of, differing)
        return replace(self, units=units, plan_of=plan_of)

    def facts(self, policies: Policies, log: int) -> Facts:
        plans = self.plans
        self._validate_cells()
        pairs = self._pairs()
        pairs.path += self.per_unit(offsets_of([plan.paths for plan in plans]))[pairs.row]
        used, pairs.path = np.unique(pairs.path, return_inverse=True)
        paths = [path for plan in plans for path in plan.paths]
        rows, hits = self.spread([plan.hits for plan in plans])
        hits.row = rows
        hits.guard += self.per_unit(offsets_of([plan.guards for plan in plans]))[rows]
        shapes, shape_of = self._shapes(log)
        facts = Facts(
            self._calls(shape_of),
            pairs,
            shapes,
            [paths[position] for position in used.tolist()],
            hits=hits,
            guards=[guard for plan in plans for guard in plan.guards],
        )
        # A plan holds for any hook that has the same lists unordered.
        lists = Pool[frozenset[str]]()
        wanted = lists.codes(policies[shape.hook].unordered for shape in shapes)[shape_of]
        fitting = wanted == self.per_unit(lists.codes(plan.unordered for plan in plans))
        return facts if fitting.all() else facts.of_calls(np.flatnonzero(fitting))

    def _validate_cells(self) -> None:
        pool = Pool[Role]()
        tables = [Cells(pool.codes(p.roles)[p.cells.role], p.cells.slot) for p in self.plans]
        cells, roles = self.spread(tables, "slot")[1], list(pool)
        for role, places in grouped(cells.role).items():
            first = cells.slot.take(places)
            roles[role].read(*(self.forms.at(first + i) for i in range(len(roles[role].fields))))

    def _header_slots(self, name: str) -> tuple[Array, Array]:
        """A flag for each unit that has a slot for this key, and those slots."""
        places = self.per_unit([plan.header.get(name, -1) for plan in self.plans])
        present = places >= 0
        return present, (self.forms.first_slot[self.units] + places)[present]

    def _shapes(self, log: int) -> tuple[list[Shape], Array]:
        """The plans' shapes with each unit's own labels, and each unit's position among those."""
        pool = Pool[Shape]()
        keys = self.per_unit(pool.codes(plan.shape_in(log) for plan in self.plans)).astype(np.int64)
        shapes: list[Shape] = list(pool)
        for name in LABELS:
            present, slots = self._header_slots(name)
            if len(slots):
                examples, codes = self.forms.at(slots).distinct()
                texts = Role(Call, (name,)).read(examples)
                keys *= len(texts) + 1
                keys[present] += codes + 1
                used, keys = np.unique(keys, return_inverse=True)
                place = Shape._fields.index(name)
                shapes = [
                    Shape._make((*shapes[old][:place], texts[text - 1], *shapes[old][place + 1 :]))
                    if text
                    else shapes[old]
                    for old, text in (divmod(key, len(texts) + 1) for key in used.tolist())
                ]
        return shapes, keys

    def _calls(self, shape_of: Array) -> Calls:
        header = {}
        for name, kind in HEADER.items():
            present, slots = self._header_slots(name)
            values = Role(Call, (name,)).read(self.forms.at(slots)) if len(slots) else []
            if name == "tick" and None in values:
                values = [NO_TICK if tick is None else tick for tick in values]
            header[name] = np.full(len(present), NO_TICK if name == "tick" else 0, kind)
            header[name][present] = np.fromiter(values, kind, len(slots))
        depth = self.per_unit([plan.depth for plan in self.plans])
        calls = Calls.of(shape_of, self.units, depth=depth, **header)
        calls.undeclared = self.per_unit([plan.undeclared for plan in self.plans])
        return calls

    def _pairs(self) -> Pairs:
        rows, slots = self.spread([plan.pairs for plan in self.plans], "orig", "ours")
        bits, differs = np.empty((2, len(slots)), np.uint64), np.zeros(len(slots), bool)
        for kind, places in grouped(slots.kind).items():
            read = NUMBER_ROLES[kind].read
            sides = [self.forms.at(side.take(places)) for side in (slots.orig, slots.ours)]
            differing = np.flatnonzero(~sides[0].same(sides[1]))
            if len(differing) < len(places):
                read(sides[0])  # values that agree must still be valid
                sides, places = [side.take(differing) for side in sides], places.take(differing)
            differs[places] = True
            for own, side in zip(bits, sides, strict=True):
                own[places] = bits_of(read(side), kind)
        every = Pairs(rows.astype(np.int32), slots.path, slots.kind, *bits)
        return every.take(np.flatnonzero(differs)).without_identical()
