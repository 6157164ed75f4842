"""Learns what scanning does with one form of line, by scanning such a line with its slots open.

The decoder says which field of the schema each slot is, and the walker which slots it pairs.
So a plan has no rules of its own. A form whose scan needs to know more has no plan.
"""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from detlab.core.arrays import Array, Columns, Pool
from detlab.judge.paths import Path
from detlab.judge.tolerance import Policies
from detlab.traces.bulk.placeholders import LABELS, OpenForm, Slot, Unplanned
from detlab.traces.bulk.roles import Role
from detlab.traces.pairing.answers import Answers
from detlab.traces.pairing.walk import Walker
from detlab.traces.read.columns import Hits, Shape, columns_from
from detlab.traces.read.line_by_line import Scanner

HEADER = {"call_id": np.uint64, "ts": np.int64, "thread": np.int64, "tick": np.int64}


@dataclass
class Cells(Columns):
    """The slots that need only be valid."""

    role: Array
    slot: Array
    """Where a role has several fields, the slot of the first."""


@dataclass
class Twins(Columns):
    """The plan holds only for a line in which these slots have the same text."""

    orig: Array
    ours: Array


@dataclass
class SlotPairs(Columns):
    path: Array
    kind: Array
    orig: Array
    ours: Array


@dataclass
class Plan:
    """Slots count from the start of the form."""

    slot_count: int
    shape: Shape
    unordered: frozenset[str]
    """All of a hook's policy that a plan depends on."""
    depth: int
    header: dict[str, int]
    """The slots of those keys of `HEADER` and `LABELS` that are not fixed in the form."""
    roles: list[Role]
    cells: Cells
    twins: Twins
    pairs: SlotPairs
    paths: list[Path]
    undeclared: int
    hits: Hits
    guards: list[str]

    def shape_in(self, log: int) -> Shape:
        """With the labels that are slots left blank, so that plans can share it."""
        blank: dict[str, Any] = {name: "" for name in LABELS if name in self.header}
        return self.shape._replace(log=log, **blank)


class _NumbersOnly(Walker):
    def _differ(self, *_: Any, **__: Any) -> NoReturn:
        raise Unplanned  # a note spells out its values, and a placeholder has none


def plan_for(form: OpenForm, policies: Policies) -> Plan:
    """Raises `Unplanned` if the scan of this form needs to know a value."""
    readers, raws, opener = form.readers, form.raws, form.opener
    scanner = Scanner(
        readers[0], _NumbersOnly(policies), Answers(readers[1], [0]) if readers[1:] else None
    )
    scanner.run()
    (shape,), walker = (Shape(0, *shape) for shape in scanner.shapes), scanner.walker
    remarks = scanner.used_policy or walker.notes
    if remarks or not form.is_whole():
        raise Unplanned
    flat = walker.flat
    paired = flat[2::4] + flat[3::4]
    if not all(isinstance(value, Slot) for value in paired):
        raise Unplanned
    pairs = [(p, k, a.number, b.number) for p, k, a, b in zip(*[iter(flat)] * 4, strict=True)]
    header, *answers = (
        {name: raw[name][0] for name in (*HEADER, *LABELS) if isinstance(raw.get(name), list)}
        for raw in raws
    )
    twins = list(opener.twins)
    if answers and "hook" in raws[1]:  # it has no placeholder, and must be the call's
        if ("hook" in header) != ("hook" in answers[0]):
            raise Unplanned
        twins += [(header["hook"], answers[0]["hook"])] if "hook" in header else []
    if header.keys() & HEADER != raws[0].keys() & HEADER:
        raise Unplanned
    read = {*header.values(), *(slot.number for slot in paired)}
    read |= {ours for orig, ours in twins if opener.is_copy(ours, orig)}
    roles = Pool[Role]()
    cells = [(roles[role], slot) for slot, role in opener.roles.items() if slot not in read]
    return Plan(
        form.slot_count,
        shape,
        policies[shape.hook].unordered,
        scanner.column("depth").item(),
        header,
        list(roles),
        Cells(*columns_from(cells, np.int32, np.intp)),
        Twins(*columns_from(twins, np.intp, np.intp)),
        SlotPairs(*columns_from(pairs, np.int32, np.uint8, np.intp, np.intp)),
        walker.paths,
        scanner.undeclared.get(0, 0),
        Hits.of(scanner.hits),
        list(scanner.guards),
    )
