"""Reads many slots at once, with the checks that the schema makes on their field."""

from collections.abc import Sequence
from functools import cache
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from detlab.core.arrays import Array, contents, stretches
from detlab.traces.bulk.forms import Values
from detlab.traces.format.schema import Ptr
from detlab.traces.pairing.walk import NUMBER_CODES

_QUOTE = ord('"')


class Role(NamedTuple):
    """Neighbouring slots that are these fields of one class of the schema."""

    kind: type[msgspec.Struct]
    fields: tuple[str, ...]
    others: tuple[tuple[str, Any], ...] = ()
    """What else the class's `__post_init__` may read."""

    def read(self, *values: Values) -> Sequence[Any] | Array:
        """Validates every field, and gives the first. A fault is a ValueError or OverflowError."""
        if self.kind is Ptr:
            return addresses(*values[0].spans())
        columns: dict[str, Any] = {
            name: _column_decoder(self.kind, name)(own.as_json_array())
            for name, own in zip(self.fields, values, strict=True)
        }
        if any(len(column) != len(values[0]) for column in columns.values()):
            raise ValueError("a slot holds several values")
        first: list[Any] = columns[self.fields[0]]
        if not hasattr(self.kind, "__post_init__"):
            return first
        columns |= {name: repeat(value) for name, value in self.others}
        every = [columns.get(name, repeat(None)) for name in self.kind.__struct_fields__]
        return list(map(attrgetter(self.fields[0]), map(self.kind, *every)))


NUMBER_ROLES = {code: Role(kind, ("v",)) for kind, code in NUMBER_CODES.items()}


def addresses(text: Array, starts: Array, stops: Array) -> Array:
    """`Ptr.__post_init__` for many JSON strings. Arrow reads hex digits that follow a `0x`."""
    if (stops - starts < 3).any() or ((text[starts] != _QUOTE) | (text[stops - 1] != _QUOTE)).any():
        raise ValueError("a pointer is not a string of digits")
    prefixed = (text[starts + 1] == ord("0")) & (text[starts + 2] | 0x20 == ord("x"))
    spelled = stretches(text, starts - 1 + 2 * prefixed, stops - 1)
    digits, ends = contents(spelled)
    digits[ends[:-1]], digits[1:][ends[:-1]] = b"0x"
    found: Array = np.from_dlpack(spelled.view("large_string").cast("uint64"))
    return found


@cache
def _column_decoder(kind: type[msgspec.Struct], name: str) -> Any:
    (field,) = (field for field in msgspec.structs.fields(kind) if field.name == name)
    return msgspec.json.Decoder(list[field.type]).decode  # type: ignore[name-defined]
