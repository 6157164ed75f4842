"""Reads many slots at once, with the checks that the schema makes on their field."""

from binascii import unhexlify
from collections.abc import Sequence
from functools import cache
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from detlab.core.arrays import Array
from detlab.traces.bulk.forms import Values
from detlab.traces.format.schema import Ptr
from detlab.traces.pairing.walk import NUMBER_CODES

_QUOTE, _DIGITS = ord('"'), 16
_LAST_DIGITS = np.uint8(255) * np.tri(_DIGITS + 1, _DIGITS, -1, np.uint8)[:, ::-1]
"""Row `n` masks away all but the last `n`."""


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
    """`Ptr.__post_init__` for many JSON strings, each brought to the same number of digits."""
    quote, zero, x = (text.take(starts + step, mode="clip") for step in range(3))
    sizes = stops - starts - len('""') - len("0x") * ((zero == ord("0")) & (x | 0x20 == ord("x")))
    is_string = (quote == _QUOTE) & (text.take(stops - 1) == _QUOTE)
    if not (is_string & (sizes > 0) & (sizes <= _DIGITS)).all():
        raise ValueError("a pointer is not a string of up to 16 digits")
    padded = np.append(np.zeros(_DIGITS, np.uint8), text)
    ending_at: Array = np.ndarray(len(text), f"V{_DIGITS}", padded.data, strides=1)
    digits = ending_at[stops - 1].view(np.uint8)
    digits ^= ord("0")  # so that what is masked away becomes a 0
    digits &= _LAST_DIGITS.take(sizes, axis=0).ravel()
    digits ^= ord("0")
    return np.frombuffer(unhexlify(digits.data), ">u8").astype(np.uint64)


@cache
def _column_decoder(kind: type[msgspec.Struct], name: str) -> Any:
    (field,) = (field for field in msgspec.structs.fields(kind) if field.name == name)
    return msgspec.json.Decoder(list[field.type]).decode  # type: ignore[name-defined]
