"""What a result says, in a form that every renderer shares. All of it is plain text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    left_out: str = ""
    """Says what did not fit, and where the rest is."""

    def __bool__(self) -> bool:
        return bool(self.lines or self.rows)


@dataclass(frozen=True)
class Summary:
    result: str
    headline: str
    sections: Sequence[Section] = field(default_factory=list)
    """Where to look comes first, and what was not checked last."""


class Case(NamedTuple):
    """A part of a comparison, as a CI page lists it."""

    name: str
    outcome: str | None
    """`failure`, `error`, `skipped`, or None for a pass."""
    message: str = ""


def _rest(total: int, most: int, where: str) -> str:
    return f"and {total - most:,} more{f' in {where}' if where else ''}" if total > most else ""


def table_section(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    total: int,
    most: int,
    where: str,
    lines: Sequence[str] = (),
) -> Section:
    return Section(title, lines, header, list(islice(rows, most)), _rest(total, most, where))


def list_section(
    title: str, lines: Iterable[str], *, total: int, most: int, where: str = ""
) -> Section:
    return Section(title, list(islice(lines, most)), left_out=_rest(total, most, where))


def arrow_section(
    title: str, table: Any, most: int, where: str, lines: Sequence[str] = ()
) -> Section:
    """The first rows of an Arrow table."""
    cells = [list(row.values()) for row in table.slice(0, most).to_pylist()]
    header = table.column_names
    return Section(title, lines, header, cells, _rest(len(table), most, where))


NOT_CHECKED = "Not checked by this run"
