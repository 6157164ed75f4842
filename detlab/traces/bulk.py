"""Scans all the lines that share a form at once, by following that form's plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from detlab.arrays import Array, C, grouped, offsets_of, ranges
from detlab.traces.facts import Calls, Facts, Pool, Shape
from detlab.traces.forms import Forms
from detlab.traces.pairs import CODE, Pairs, to_bits
from detlab.traces.plans import Cells, Plan, Role, plan_for
from detlab.traces.policy import Policies
from detlab.traces.walk import NUMBER_CODES

MIN_REPEATS = 8
"""Making a plan costs about as much as scanning twenty lines, and later chunks use it too."""
_MAX_TEXT_BYTES = 32 << 20
_MAX_REMEMBERED_BYTES = 8 << 20
_HEADER_CODES = {"call_id": CODE["u64"], "ts": CODE["i64"], "thread": CODE["i64"]}


class _Remembered(dict[bytes, Plan | None]):
    size = 0

    def plan(self, form: bytes, example: bytes, policies: Policies) -> Plan | None:
        plan = self.get(form)
        if form not in self or (plan and plan.policy != policies[plan.shape[0]]):
            if self.size > _MAX_REMEMBERED_BYTES:
                self.clear()
                self.size = 0
            plan = self[form] = plan_for(form, example, policies)
            self.size += len(form)
        return plan


_PLANS = _Remembered()


def scan_in_bulk(text: bytes, offsets: Array, policies: Policies, log: int) -> Facts | None:
    """The facts of those units of the text that a plan covers. Their `line` is the unit.

    A unit is a call's line and, in a replay, its answer's. If any value is at fault, no unit is
    covered, so that the scanner can name it.
    """
    if len(offsets) <= MIN_REPEATS or len(text) > _MAX_TEXT_BYTES:
        return None
    forms = Forms(text, offsets)
    plans: list[Plan] = []
    plan_of_form = np.full(len(forms.texts), -1)
    _, examples, repeats = np.unique(forms.of_unit, return_index=True, return_counts=True)
    for form in np.flatnonzero(repeats >= MIN_REPEATS).tolist():
        example = text[offsets[examples[form]] : offsets[examples[form] + 1]]
        if plan := _PLANS.plan(forms.texts[form].as_py(), example, policies):
            plan_of_form[form] = len(plans)
            plans.append(plan)
    if not plans:
        return None
    plan_of = plan_of_form[forms.of_unit]
    # The counts differ where a line has a mark of its own.
    expected = np.array([*(plan.slot_count for plan in plans), -1])[plan_of]
    units = np.flatnonzero(np.diff(forms.first_slot) == expected)
    batch = _Batch(forms, plans, units, plan_of[units]).where_twins_agree()
    try:
        return batch.facts(log)
    except (ValueError, OverflowError):
        return None


@dataclass
class _Batch:
    forms: Forms
    plans: list[Plan]
    units: Array
    plan_of: Array

    def _spread(self, tables: Sequence[C], *slot_columns: str) -> tuple[Array, C]:
        """Each unit's own plan's table, with slots counted through the text; and its sizes."""
        starts = offsets_of(tables)
        low, high = starts[self.plan_of], starts[self.plan_of + 1]
        table = type(tables[0]).concat(tables).take(ranges(low, high))
        first_slot = np.repeat(self.forms.first_slot[self.units], high - low)
        for name in slot_columns:
            vars(table)[name] += first_slot
        return high - low, table

    def where_twins_agree(self) -> "_Batch":
        sizes, twins = self._spread([plan.twins for plan in self.plans], "orig", "ours")
        agree = np.ones(len(self.units), bool)
        agree[_rows(sizes)[~self.forms.same(twins.orig, twins.ours)]] = False
        return _Batch(self.forms, self.plans, self.units[agree], self.plan_of[agree])

    def facts(self, log: int) -> Facts:
        plans, plan_of = self.plans, self.plan_of
        path_starts = offsets_of([plan.paths for plan in plans])
        sizes, pairs = self._spread([plan.pairs for plan in plans], "orig", "ours")
        same = self.forms.same(pairs.orig, pairs.ours)
        copies, differing = pairs.ours[same], np.flatnonzero(~same)
        rows, pairs = _rows(sizes)[differing], pairs.take(differing)
        first_slot = self.forms.first_slot[self.units]
        header = np.array([plan.header for plan in plans]).T[:, plan_of] + first_slot
        bits = self._read(np.concatenate([*header, pairs.orig, pairs.ours]), copies)
        used, path = np.unique(pairs.path + path_starts[plan_of[rows]], return_inverse=True)
        paths = [path for plan in plans for path in plan.paths]
        calls = Calls.of(
            shape=plan_of,
            line=self.units,
            call_id=bits[header[0]],
            ts=bits[header[1]].view(np.int64),
            thread=bits[header[2]].view(np.int64),
            depth=np.array([plan.depth for plan in plans])[plan_of],
        )
        found = Pairs(rows, path.astype(np.int32), pairs.kind, bits[pairs.orig], bits[pairs.ours])
        return Facts(
            calls,
            found.without_identical(),
            [Shape(log, *plan.shape) for plan in plans],
            [paths[position] for position in used.tolist()],
        )

    def _read(self, wanted: Array, copies: Array) -> Array:
        """Validates every slot but the `copies` of others, and gives the bits of the `wanted`."""
        pool = Pool[Role]()
        tables = [Cells(pool.codes(p.roles)[p.cells.role], p.cells.slot) for p in self.plans]
        _, cells = self._spread(tables, "slot")
        need = np.ones(self.forms.slot_count, np.int32)
        need[copies], need[wanted] = 0, 2
        roles, bits = list(pool), np.zeros(self.forms.slot_count, np.uint64)
        for key, places in grouped(cells.role * 3 + need[cells.slot]).items():
            if key % 3:
                role, slots = roles[key // 3], cells.slot[places]
                values = _validated(role, self.forms, slots)
                if key % 3 == 2:
                    code = NUMBER_CODES.get(role.kind) or _HEADER_CODES[role.fields[0]]
                    kinds = np.full(len(slots), code, np.uint8)
                    bits[slots] = to_bits(np.fromiter(values, object, len(slots)), kinds)
        return bits


def _rows(sizes: Array) -> Array:
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


@cache
def _column_decoder(kind: type[msgspec.Struct], name: str) -> Any:
    (field,) = (field for field in msgspec.structs.fields(kind) if field.name == name)
    return msgspec.json.Decoder(list[field.type]).decode  # type: ignore[name-defined]


def _validated(role: Role, forms: Forms, slots: Array) -> list[Any]:
    """The role's first field, after every check that the schema makes on all of them."""
    columns = {
        name: _column_decoder(role.kind, name)(forms.as_json_array(slots + position))
        for position, name in enumerate(role.fields)
    }
    if any(len(column) != len(slots) for column in columns.values()):
        raise ValueError("a string runs from one slot into the next")
    if not hasattr(role.kind, "__post_init__"):
        return list(columns[role.fields[0]])
    others = dict(role.others)
    every = [columns.get(name, repeat(others.get(name))) for name in role.kind.__struct_fields__]
    return list(map(attrgetter(role.fields[0]), map(role.kind, *every)))
