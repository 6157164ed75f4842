"""Reads many slots at once, with the checks that the schema makes on their field."""

from collections.abc import Sequence
from functools import cache
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from detlab.core.arrays import Array
from detlab.traces.bulk.forms import Forms
from detlab.traces.format.schema import Ptr
from detlab.traces.pairing.walk import NUMBER_CODES


class Role(NamedTuple):
    """Neighbouring slots that are these fields of one class of the schema."""

    kind: type[msgspec.Struct]
    fields: tuple[str, ...]
    others: tuple[tuple[str, Any], ...] = ()
    """What else the class's `__post_init__` may read."""

    def read(self, forms: Forms, first_slots: Array) -> Sequence[Any]:
        """Validates every field, and gives the first. A fault is a ValueError or OverflowError."""
        columns: dict[str, Any] = {
            name: _column_decoder(self.kind, name)(forms.as_json_array(first_slots + position))
            for position, name in enumerate(self.fields)
        }
        if any(len(column) != len(first_slots) for column in columns.values()):
            raise ValueError("a slot holds several values")
        first: list[Any] = columns[self.fields[0]]
        if self.kind is Ptr:
            return Ptr.addresses(first)
        if not hasattr(self.kind, "__post_init__"):
            return first
        columns |= {name: repeat(value) for name, value in self.others}
        every = [columns.get(name, repeat(None)) for name in self.kind.__struct_fields__]
        return list(map(attrgetter(self.fields[0]), map(self.kind, *every)))


NUMBER_ROLES = {code: Role(kind, ("v",)) for kind, code in NUMBER_CODES.items()}


@cache
def _column_decoder(kind: type[msgspec.Struct], name: str) -> Any:
    (field,) = (field for field in msgspec.structs.fields(kind) if field.name == name)
    return msgspec.json.Decoder(list[field.type]).decode  # type: ignore[name-defined]
