"""Decodes one line of a form with a placeholder in each slot, to see what code does with them."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NoReturn, TypeVar

import msgspec
from msgspec import Raw, Struct

from detlab.traces.bulk.forms import MARK
from detlab.traces.bulk.roles import Role
from detlab.traces.format.decode import LineReader, split_lines
from detlab.traces.format.diagnose import parse_record
from detlab.traces.format.schema import Answer, Call, Region, Set
from detlab.traces.pairing.walk import NUMBER_CODES

P = TypeVar("P")

LABELS = ("hook", "caller")
_COPIED = ("tick", *LABELS)
"""The scanner only files a call under these, so they need no placeholder."""


class Unplanned(Exception):
    """The code needed to know more than a placeholder can tell."""


class Slot:
    """Stands for any value. It can be compared with another slot, and that is all."""

    def __init__(self, number: int, twins: set[tuple[int, int]] | None) -> None:
        """Without `twins` it equals nothing, so that the walker lists it."""
        self.number, self._twins = number, twins

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Slot):
            raise Unplanned
        if self._twins is not None:
            self._twins.add((self.number, other.number))
        return self._twins is not None

    def _refuse(self, *_: object) -> NoReturn:
        raise Unplanned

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
            raise Unplanned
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
                setattr(value, name, Slot(slot, None if listed else self.twins))


class _OpenReader(LineReader[Any]):
    def __init__(self, line: bytes, kind: type, raw: dict[str, Any], opener: _Opener) -> None:
        super().__init__(line, kind)
        self._raw, self._opener = raw, opener

    def records(self) -> Iterator[tuple[int, Any]]:
        for index, record in super().records():
            if self.problems:
                raise Unplanned
            self._opener.open(record, self._raw)
            yield index, record


def _filled(form: bytes, values: list[Any]) -> bytes:
    return b"".join(chain(*zip(form.split(MARK), [*values, b""], strict=True)))


class OpenForm:
    """A form is a call's line and, in a replay, its answer's."""

    def __init__(self, form: bytes, values: list[Raw]) -> None:
        self.slot_count, self.opener = len(values), _Opener()
        numbered = _filled(form, [b"[%d]" % n for n in range(len(values))])
        self.raws = [parse_record(line) for line in split_lines(numbered)]
        lines = zip(split_lines(_filled(form, values)), self.raws, (Call, Answer), strict=False)
        self.readers = [_OpenReader(line, kind, raw, self.opener) for line, raw, kind in lines]

    def is_whole(self) -> bool:
        """Once its records have been read: whether they are valid, with every slot in a field."""
        return self.opener.opened == self.slot_count and not any(r.problems for r in self.readers)


def planned(form: bytes, values: bytes, make: Callable[[OpenForm], P]) -> P | None:
    """What `make` learns from the form, or None. The JSON array `values` fills its slots."""
    try:
        return make(OpenForm(form, msgspec.json.decode(values, type=list[Raw])))
    except (Unplanned, ValueError, RecursionError):
        return None
