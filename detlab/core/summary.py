"""What a result says, in a form that every renderer shares. All of it is plain text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, NamedTuple

from detlab.core.contrast import as_a_and_b, why_text

MAX_DIFFS = 10_000
SUMMARY_ROWS = 8

Role = Literal["lead", "diffs", "detail", "unchecked"]
"""Where to look, the first differences, the rest, and what was not checked."""


@dataclass(frozen=True)
class Section:
    """A line may end in `: see .table`, which a page for a reader with no Python leaves out.

    Two neighbouring columns named as in `contrast.SIDES` are shown with their difference marked.
    """

    title: str
    lines: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    left_out: str = ""
    """Counts what did not fit."""
    where: str = ""
    """The table that has the rest."""
    role: Role = "detail"

    def __bool__(self) -> bool:
        return bool(self.lines or self.rows)

    @property
    def rest(self) -> str:
        return f"{self.left_out} in {self.where}" if self.left_out and self.where else self.left_out


@dataclass(frozen=True)
class Summary:
    result: str
    headline: str
    sections: Sequence[Section] = field(default_factory=list)

    def with_role(self, *roles: Role) -> list[Section]:
        return [section for section in self.sections if section and section.role in roles]


class Case(NamedTuple):
    """A part of a comparison, as a CI page lists it."""

    name: str
    outcome: str | None
    """`failure`, `error`, `skipped`, or None for a pass."""
    message: str = ""


def _more(total: int, most: int) -> str:
    return f"and {total - most:,} more" if total > most else ""


def table_section(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    total: int,
    most: int,
    where: str,
    lines: Sequence[str] = (),
    role: Role = "detail",
) -> Section:
    return Section(title, lines, header, list(islice(rows, most)), _more(total, most), where, role)


def list_section(
    title: str,
    lines: Iterable[str],
    *,
    total: int,
    most: int,
    where: str = "",
    role: Role = "lead",
) -> Section:
    return Section(title, list(islice(lines, most)), (), (), _more(total, most), where, role)


def arrow_section(
    title: str, table: Any, most: int, where: str, lines: Sequence[str] = (), role: Role = "detail"
) -> Section:
    """The first rows of an Arrow table."""
    cells = [list(row.values()) for row in table.slice(0, most).to_pylist()]
    return Section(title, lines, table.column_names, cells, _more(len(table), most), where, role)


def diffs_section(table: Any, most: int, where: str = ".diffs") -> Section:
    """The first rows of a table whose `orig` and `ours` are JSON text from the inputs A and B."""
    section = arrow_section("First diffs", table, most, where, role="diffs")
    rows = table.slice(0, most).to_pylist()
    cells = [list((row | {"why": why_text(row)}).values()) for row in rows]
    return replace(section, header=as_a_and_b(section.header), rows=cells)


def where_to_look(lines: Iterable[str]) -> Section:
    return Section("Where to look", list(lines), role="lead")


NOT_CHECKED = "Not checked by this run"


def unchecked_section(lines: Iterable[str], title: str = NOT_CHECKED) -> Section:
    return Section(title, list(lines), role="unchecked")
