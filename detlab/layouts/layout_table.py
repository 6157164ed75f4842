"""A layout given as a table of offset, size, name and type."""

import csv
import re
from collections import defaultdict
from pathlib import PurePath

from detlab.core.errors import InputError
from detlab.core.text import quoted
from detlab.layouts.abi import shape
from detlab.layouts.layout import Member, Type

_COLUMNS = {
    "length": "size",
    "datatype": "type",
    "data type": "type",
    "field": "name",
    "off": "offset",
}
_NUMBER = re.compile(
    r"\+?(?:0x([0-9a-f]{1,10})|([0-9a-f]{1,10})h|(0|[1-9][0-9]{0,11}))", re.IGNORECASE
)
_HEADER = re.compile(
    r"^\W*(?=.*\boff(set)?\b)(?=.*\b(size|length)\b)(?=.*\b(name|field)\b)[^{}()]*$", re.IGNORECASE
)


def header_line(lines: list[str]) -> int | None:
    """Where the table starts, or None for a file that is not one."""
    if any("{" in line for line in lines):
        return None
    return next((i for i, line in enumerate(lines[:200]) if _HEADER.match(line[:400])), None)


def read_table(lines: list[str], start: int, name: str) -> tuple[list[Type], dict[str, int]]:
    """The types, and where each struct is. With no `struct` column, it has the file's name."""
    separator = next((mark for mark in "\t,;|" if mark in lines[start]), None)

    def cells(line: str) -> list[str]:
        if separator is None:
            return line.split(None, len(lines[start].split()) - 1)
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]

    header = [_COLUMNS.get(cell.lower(), cell.lower()) for cell in cells(lines[start])]
    types: list[Type] = []
    structs = defaultdict(list)
    for number, line in enumerate(lines[start + 1 :], start + 2):
        if re.fullmatch(r"[-=|:,;\"\s]*(#.*)?", line):
            continue
        where = f"{name} line {number}"
        try:
            row = dict(zip(header, cells(line), strict=False))
        except csv.Error as error:
            raise InputError(f"{where}: {error}") from None
        offset, size = (
            _number(row.get(column, ""), column, where) for column in ("offset", "size")
        )
        _add_type(types, row.get("type", ""), size, where)
        member = Member(row.get("name") or f"field_0x{offset:x}", offset, len(types) - 1)
        structs[row.get("struct") or PurePath(name).name.partition(".")[0]].append(member)
    positions = {}
    for struct, members in structs.items():
        size = max(member.offset + types[member.type].size for member in members)
        positions[struct] = len(types)
        types.append(Type("struct", size, 1, struct, tuple(members)))
    return types, positions


def _number(text: str, column: str, where: str) -> int:
    # 0010 may be hex or decimal, so it is refused.
    if not (found := _NUMBER.fullmatch(text)):
        raise InputError(f"{where}: the {column} {quoted(text)} is not 0x1c, 1Ch or plain decimal")
    return int(found[3]) if found[3] else int(found[1] or found[2], 16)


def _add_type(types: list[Type], text: str, size: int, where: str) -> None:
    base, length = re.fullmatch(
        r"(.*?)\s*(?:\[([1-9][0-9]{0,11})\])?", text.strip(), re.DOTALL
    ).groups()  # type: ignore[union-attr]
    if not (known := shape(base)):
        types.append(Type("bytes", size, 1))
        return
    each, rest = divmod(size, int(length or 1))
    if rest or each not in known[1]:
        raise InputError(f"{where}: {quoted(text)} does not take {size} bytes")
    types.append(Type(known[0], each, 1))  # type: ignore[arg-type]
    if length:
        types.append(Type("array", size, 1, element=len(types) - 1))
