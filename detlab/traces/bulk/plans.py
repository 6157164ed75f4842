"""Learns what scanning does with one form of line, by scanning such a line with its slots open.

The decoder says which field of the schema each slot is, and the walker which slots it pairs.
So a plan has no rules of its own. A form whose scan needs to know more has no plan.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, NoReturn

import msgspec
import numpy as np
from msgspec import Raw, Struct

from detlab.core.arrays import Array, Columns, Pool
from detlab.judge.paths import Path
from detlab.judge.tolerance import Policies
from detlab.traces.bulk.forms import MARK
from detlab.traces.bulk.roles import Role
from detlab.traces.format.decode import LineReader, split_lines
from detlab.traces.format.diagnose import parse_record
from detlab.traces.format.schema import Answer, Call, Region, Set
from detlab.traces.pairing.answers import Answers
from detlab.traces.pairing.walk import NUMBER_CODES
from detlab.traces.read.columns import Hits, Shape, columns_from
from detlab.traces.read.line_by_line import Scanner

HEADER = {"call_id": np.uint64, "ts": np.int64, "thread": np.int64, "tick": np.int64}
LABELS = ("hook", "caller")
_JOINED = ("call_id", "hook")
"""These must have the same text in a call and in its answer."""
_COPIED = ("call_id", "tick", *LABELS)
"""The scanner only files a call under these, so they need no placeholder."""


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


class _Unplanned(Exception):
    pass


class _Slot:
    """Stands for any value. It can be compared with another slot, and that is all."""

    def __init__(self, number: int, twins: set[tuple[int, int]] | None) -> None:
        """Without `twins` it equals nothing, so that the walker lists it."""
        self.number, self._twins = number, twins

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Slot):
            raise _Unplanned
        if self._twins is not None:
            self._twins.add((self.number, other.number))
        return self._twins is not None

    def _refuse(self, *_: object) -> NoReturn:
        raise _Unplanned

    __bool__ = __hash__ = __repr__ = __index__ = __lt__ = __gt__ = __iter__ = _refuse


def _alike(value: Any, raw: Any) -> bool:
    if isinstance(value, dict):
        return isinstance(raw, dict) and raw.keys() == value.keys()
    if isinstance(value, list):
        return isinstance(raw, list) and len(raw) == len(value)
    return isinstance(raw, dict) or not isinstance(value, Struct)


class _Opener:
    """Puts slots into decoded records, guided by the form's JSON, where slot 7 reads `[7]`."""

    def __init__(self) -> None:
        self.roles: dict[int, Role] = {}
        self.twins: set[tuple[int, int]] = set()
        self.opened = 0

    def open(self, value: Any, raw: Any, exact: bool = False) -> None:
        """`exact` is for where numbers are not simply paired: in a set or a `before`."""
        if not _alike(value, raw):  # a slot has swallowed some of the structure
            raise _Unplanned
        if isinstance(value, Region) and "t" in raw:
            self.open(value.after, raw)
        elif isinstance(value, Struct):
            self._open_struct(value, raw, exact or type(value) is Set)
        elif isinstance(value, dict):
            for name, member in value.items():
                self.open(member, raw[name], exact)
        elif isinstance(value, list):
            for member, own in zip(value, raw, strict=True):
                self.open(member, own, exact)

    def is_copy(self, slot: int, earlier: int) -> bool:
        """Whether a role's slots are valid if their twins are."""
        role = self.roles.get(slot)
        if role is None or role != self.roles.get(earlier) or slot <= earlier:
            return False
        return all((earlier + i, slot + i) in self.twins for i in range(len(role.fields)))

    def _open_struct(self, value: Struct, raw: dict[str, Any], exact: bool) -> None:
        kind, slots, others = type(value), {}, []
        for name in filter(kind.__struct_fields__.__contains__, raw):
            member = getattr(value, name)
            if not isinstance(member, int | float | str | None):
                self.open(member, raw[name], exact or name == "before")
            elif isinstance(raw[name], list):
                slots[name] = raw[name][0]
            elif not (name == "n" and isinstance(member, str)):
                others.append((name, member))
        self.opened += len(slots)
        if not hasattr(kind, "__post_init__"):
            self.roles |= {slot: Role(kind, (name,)) for name, slot in slots.items()}
        elif slots:
            self.roles[min(slots.values())] = Role(kind, (*slots,), (*others,))
        listed = kind in NUMBER_CODES and not exact
        for name, slot in slots.items():
            if name not in _COPIED:
                setattr(value, name, _Slot(slot, None if listed else self.twins))


class _OpenReader(LineReader[Any]):
    def __init__(self, line: bytes, kind: type, raw: dict[str, Any], opener: _Opener) -> None:
        super().__init__(line, kind)
        self._raw, self._opener = raw, opener

    def records(self) -> Iterator[tuple[int, Any]]:
        for index, record in super().records():
            if self.problems:
                raise _Unplanned
            self._opener.open(record, self._raw)
            yield index, record


def plan_for(form: bytes, values: bytes, policies: Policies) -> Plan | None:
    """`form` is a call's line and, in a replay, its answer's. The JSON array `values` fills it."""
    try:
        return _plan(form, msgspec.json.decode(values, type=list[Raw]), policies)
    except (_Unplanned, ValueError, RecursionError):
        return None


def _filled(form: bytes, values: list[Any]) -> bytes:
    return b"".join(chain(*zip(form.split(MARK), [*values, b""], strict=True)))


def _plan(form: bytes, values: list[Raw], policies: Policies) -> Plan:
    count = len(values)
    example, numbered = _filled(form, values), _filled(form, [b"[%d]" % n for n in range(count)])
    raws, opener = [parse_record(line) for line in split_lines(numbered)], _Opener()
    readers = [
        _OpenReader(line, kind, raw, opener)
        for line, raw, kind in zip(split_lines(example), raws, (Call, Answer), strict=False)
    ]
    scanner = Scanner(readers[0], policies, Answers(readers[1], [0]) if readers[1:] else None)
    scanner.run()
    (shape,), walker = (Shape(0, *shape) for shape in scanner.shapes), scanner.walker
    remarks = scanner.used_policy or walker.notes
    if remarks or opener.opened != count or any(reader.problems for reader in readers):
        raise _Unplanned
    flat = walker.flat
    paired = flat[2::4] + flat[3::4]
    if not all(isinstance(value, _Slot) for value in paired):
        raise _Unplanned
    pairs = [(p, k, a.number, b.number) for p, k, a, b in zip(*[iter(flat)] * 4, strict=True)]
    header, *answers = (
        {name: raw[name][0] for name in (*HEADER, *LABELS) if isinstance(raw.get(name), list)}
        for raw in raws
    )
    twins = list(opener.twins)
    for answer, name in product(answers, _JOINED):
        if name in raws[1] and (name in header) != (name in answer):
            raise _Unplanned
        twins += [(header[name], answer[name])] if name in answer else []
    if header.keys() & HEADER != raws[0].keys() & HEADER:
        raise _Unplanned
    read = {*header.values(), *(slot.number for slot in paired)}
    read |= {ours for orig, ours in twins if opener.is_copy(ours, orig)}
    roles = Pool[Role]()
    cells = [(roles[role], slot) for slot, role in opener.roles.items() if slot not in read]
    return Plan(
        count,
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
