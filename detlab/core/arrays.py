"""Moves between NumPy, Arrow and pandas.

`pa.array`, `pa.scalar` and `to_numpy` each import pandas, which would double the time of a small
command. These go through buffers instead.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from detlab.core.text import storable

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Array = NDArray[Any]


def _bitmap(flags: Array | None) -> pa.Buffer | None:
    import pyarrow as pa

    return None if flags is None else pa.py_buffer(np.packbits(flags, bitorder="little"))


def numbers(values: Array, valid: Array | None = None) -> pa.Array:
    """A NumPy array of numbers or flags as Arrow, null where `valid` is false."""
    import pyarrow as pa

    data = _bitmap(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [_bitmap(valid), data])


def slices(data: Array | bytes, offsets: Array, valid: Array | None = None) -> pa.Array:
    """The stretches of `data` between neighbouring offsets, as Arrow binary."""
    import pyarrow as pa

    bounds = pa.py_buffer(offsets.astype(np.int64, copy=False))
    buffers = [_bitmap(valid), bounds, pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def stretches(data: Array | bytes, starts: Array, stops: Array) -> pa.Array:
    """A copy of these ascending stretches, side by side."""
    offsets = np.empty(2 * len(starts) + 1, np.int64)
    offsets[:-1:2], offsets[1::2], offsets[-1] = starts, stops, len(data)
    return slices(data, offsets).take(numbers(np.arange(0, len(offsets) - 1, 2)))


def contents(pieces: pa.Array) -> tuple[Array, Array]:
    """The data and offsets that `slices` would make this new array from."""
    _, bounds, data = pieces.buffers()
    offsets = np.frombuffer(bounds, np.int64, len(pieces) + 1)
    return np.frombuffer(data, np.uint8, offsets[-1]), offsets


def offsets_of(pieces: Sequence[Sized]) -> Array:
    """Where each piece starts once they are joined, and where the last one ends."""
    offsets = np.zeros(len(pieces) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)), out=offsets[1:])
    return offsets


def strings(texts: Sequence[str | None]) -> pa.Array:
    import pyarrow as pa

    valid = np.array([text is not None for text in texts], bool)
    present = [text or "" for text in texts]
    if (whole := "".join(present)).isascii():
        data, offsets = whole.encode(), offsets_of(present)
    else:
        encoded = [storable(text).encode() for text in present]
        data, offsets = b"".join(encoded), offsets_of(encoded)
    return slices(data, offsets, valid).view(pa.large_string())


def labels(pool: Sequence[str | None], codes: Array, valid: Array | None = None) -> pa.Array:
    """The string column `pool[codes]`."""
    return strings(pool).take(numbers(codes, valid))


def joined(*parts: str | pa.Array) -> pa.Array:
    """Concatenate columns and fixed texts, row by row."""
    import pyarrow as pa
    import pyarrow.compute as pc

    columns = [
        strings([part])[0] if isinstance(part, str) else pc.cast(part, pa.large_string())
        for part in (*parts, "")
    ]
    return pc.binary_join_element_wise(*columns)


def table_of(columns: Mapping[str, Array | pa.Array]) -> pa.Table:
    import pyarrow as pa

    arrays = [numbers(c) if isinstance(c, np.ndarray) else c for c in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


def table_from_rows(schema: Mapping[str, Any], rows: Iterable[Sequence[Any]]) -> pa.Table:
    """A table from tuples. A column's type is `str`, `list` (of str) or a NumPy type."""
    import pyarrow as pa

    cells = list(zip(*rows, strict=True)) or [()] * len(schema)
    columns = {}
    for (name, kind), column in zip(schema.items(), cells, strict=True):
        if kind is str:
            columns[name] = strings(column)
        elif kind is list:
            members = strings([text for texts in column for text in texts])
            columns[name] = pa.LargeListArray.from_arrays(numbers(offsets_of(column)), members)
        else:
            valid = np.array([cell is not None for cell in column], bool)
            columns[name] = numbers(np.array([cell or 0 for cell in column], kind), valid)
    return table_of(columns)


def frame(table: pa.Table) -> pd.DataFrame:
    import pandas as pd

    result: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return result


def run_starts(values: Array) -> Array:
    """The positions at which a stretch of equal values begins."""
    begins = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=begins[1:])
    return np.flatnonzero(begins)


def union(a: Array, b: Array) -> Array:
    """Of two ascending arrays, in one pass."""
    merged = np.sort(np.concatenate([a, b]), kind="stable")
    distinct: Array = merged[run_starts(merged)]
    return distinct


def ranges(low: Array, high: Array) -> Array:
    """`range(low[0], high[0])`, then `range(low[1], high[1])` and so on, as one array."""
    sizes = high - low
    found: Array = np.repeat(high - np.cumsum(sizes), sizes)
    found += np.arange(len(found))
    return found


def grouped(keys: Array) -> dict[int, Array]:
    """The positions that hold each key, in ascending order."""
    narrow = keys
    if len(keys) and keys.min() >= 0:  # up to 16 bits get a radix sort, with a pass for each byte
        narrow = keys.astype(np.min_scalar_type(keys.max()))
    order = np.argsort(narrow, kind="stable")
    starts = run_starts(narrow[order])
    return dict(zip(keys[order[starts]].tolist(), np.split(order, starts[1:]), strict=False))


def locate(haystack: Array, needles: Array) -> tuple[Array, Array]:
    """For a sorted, non-empty haystack: each needle's position, and whether it is there."""
    position = np.minimum(np.searchsorted(haystack, needles), len(haystack) - 1)
    return position, haystack[position] == needles


H = TypeVar("H", bound=Hashable)


class Pool(dict[H, int]):
    """Numbers things in the order in which they first appear."""

    def __missing__(self, key: H) -> int:
        self[key] = number = len(self)
        return number

    def codes(self, keys: Iterable[H]) -> Array:
        return np.array([self[key] for key in keys], np.int32)


@dataclasses.dataclass
class Columns:
    """A table as a dataclass whose fields are NumPy arrays of one length."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self, rows: Array | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        names = vars(parts[0])
        return cls(**{name: np.concatenate([vars(p)[name] for p in parts]) for name in names})

    def to_arrow(self) -> pa.Table:
        return table_of(vars(self))

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        return cls(**{f.name: table[f.name].to_numpy() for f in dataclasses.fields(cls)})


C = TypeVar("C", bound=Columns)


class Growing(Generic[C]):
    """A table that is appended to. A bytearray grows in place, which an array cannot."""

    def __init__(self, kind: type[C]) -> None:
        self._kind = kind
        self._columns: dict[str, tuple[bytearray, np.dtype[Any]]] = {}

    def add(self, rows: C) -> None:
        for name, column in vars(rows).items():
            data, kind = self._columns.setdefault(name, (bytearray(), column.dtype))
            data += np.ascontiguousarray(column, kind).data

    def whole(self) -> C:
        return self._kind(**{name: np.frombuffer(*own) for name, own in self._columns.items()})
