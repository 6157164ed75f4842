"""The units of a text whose forms have a plan, and their plans' tables spread over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from detlab.core.arrays import Array, C, offsets_of, ranges
from detlab.traces.bulk import plan_cache
from detlab.traces.bulk.forms import Forms


class HasSlots(Protocol):
    slot_count: int


P = TypeVar("P", bound=HasSlots)


@dataclass
class Batch(Generic[P]):
    forms: Forms
    plans: list[P]
    units: Array
    plan_of: Array

    @classmethod
    def of(
        cls, forms: Forms, plan: Callable[[bytes, Callable[[], bytes], int], P | None]
    ) -> Self | None:
        """`plan` gets a form, a way to get an example of its values, and how often it occurs."""
        plans: list[P] = []
        plan_of_form = np.full(len(forms.texts), -1)
        repeats = np.bincount(forms.of_unit)
        # Forms seen once are not counted across chunks: most never come again.
        for form in np.flatnonzero(repeats >= min(plan_cache.MIN_REPEATS, 2)).tolist():
            example = partial(forms.example_of, form)
            if found := plan(forms.texts[form].as_py(), example, int(repeats[form])):
                plan_of_form[form] = len(plans)
                plans.append(found)
        plan_of = plan_of_form[forms.of_unit]
        # The counts differ where a line has a mark of its own.
        expected = np.array([*(own.slot_count for own in plans), -1])[plan_of]
        units = np.flatnonzero(np.diff(forms.first_slot) == expected)
        return cls(forms, plans, units, plan_of[units]) if plans else None

    def spread(self, tables: Sequence[C], *slot_columns: str) -> tuple[Array, C]:
        """Gives each unit its plan's table, with slots counted through the text; and its row."""
        starts = offsets_of(tables)
        low, high = starts[self.plan_of], starts[self.plan_of + 1]
        table = type(tables[0]).concat(tables).take(ranges(low, high))
        rows = np.repeat(np.arange(len(low)), high - low)
        first_slot = self.forms.first_slot[self.units].take(rows)
        for name in slot_columns:
            vars(table)[name] += first_slot
        return rows, table

    def per_unit(self, per_plan: Sequence[int] | Array) -> Array:
        return np.take(per_plan, self.plan_of)
