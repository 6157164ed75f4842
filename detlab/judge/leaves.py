"""Some rows' values in long form, one leaf to a line."""

from dataclasses import dataclass

from detlab.core.arrays import Array, Columns
from detlab.judge.paths import Path


@dataclass
class LeafColumns(Columns):
    """`kind` and `bits` are as in `Pairs`. For `NOTE`, the bits are a text's position, or -1."""

    row: Array
    """A position among the rows that were opened."""
    path: Array
    kind: Array
    bits: Array


@dataclass
class Leaves:
    columns: LeafColumns
    paths: list[Path]
    texts: list[str]
