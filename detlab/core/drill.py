"""The plain data that a kind hands to its plots and its explorer."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from detlab.core.arrays import Array

NO_ITEMS: Array = np.zeros(0, np.int64)


class Lane(NamedTuple):
    """Each array is ascending. What is in `every` but in neither of the others agrees."""

    name: str
    every: Array
    differ: Array
    unchecked: Array


class Axis(NamedTuple):
    """What the positions of some lanes count."""

    unit: str
    name_of: Callable[[int], str] = str


class Series(NamedTuple):
    """One field along an axis. `a` and `b` are floats, and NaN where a side has no number."""

    title: str
    position: Array
    a: Array
    b: Array
    differs: Array


def _sort_key(value: Any) -> tuple[int, Any]:
    for parse in (int, float) if isinstance(value, str) else ():
        with contextlib.suppress(ValueError):
            value = parse(value)
            break
    if isinstance(value, int | float):
        return (0, value) if value == value else (1, 0)
    return (3, 0) if value is None else (2, str(value))


def ranks(values: Iterable[Any]) -> Array:
    """Numbers by value, also where they are text; then NaN, other texts, and what is absent."""
    keys = list(map(_sort_key, values))
    rank = {key: position for position, key in enumerate(sorted(set(keys)))}
    return np.array([rank[key] for key in keys], np.int64)


@dataclass
class Listing:
    """A table whose cells are made a page at a time. `items` are numbers that stand for rows."""

    title: str
    header: Sequence[str] = ()
    items: Array = field(default_factory=lambda: NO_ITEMS)
    cells: Callable[[Array], Sequence[Sequence[Any]]] = lambda items: []
    sort_keys: Mapping[str, Callable[[Array], Array]] = field(default_factory=dict)
    """For a column's name, a function that gives numbers to sort some items by."""
    differs: Callable[[Array], Iterable[Any]] = np.zeros_like
    empty: str = "none"

    @classmethod
    def of(
        cls,
        title: str,
        header: Sequence[str],
        rows: Mapping[int, Sequence[Any]],
        differing: Iterable[int] = (),
        empty: str = "none",
    ) -> "Listing":
        """From each item's cells, where they are few enough to hold."""

        def key(column: int) -> Callable[[Array], Array]:
            return lambda items: ranks(rows[item][column] for item in items.tolist())

        marked = set(differing)
        return cls(
            title,
            header,
            np.array(list(rows), np.int64),
            lambda items: [rows[item] for item in items.tolist()],
            {name: key(column) for column, name in enumerate(header)},
            lambda items: [item in marked for item in items.tolist()],
            empty,
        )
