"""The values that differ between paired rows."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, numbers, offsets_of, ranges, slices
from detlab.judge.paths import Path
from detlab.rows.columns import matching, picked, values_of
from detlab.rows.read.forms import INDENTATION, LAYOUT, Fields, Form, Token
from detlab.rows.read.layout import UNNAMED
from detlab.rows.read.lines import LINE_BREAK
from detlab.rows.read.words import Words

_ABSENT = -1


class _Entry(NamedTuple):
    """One thing to compare in two lines: on each side a value's position, a text, or nothing."""

    field: int
    a: int | str | None
    b: int | str | None


@dataclass
class Unequal:
    line: Array
    field: Array
    a: pa.Array
    b: pa.Array
    in_table: Array
    """Whether both are cells of a table, whose numbers compare by value."""
    agreed: set[int]
    """The fields that are equal in at least one of the pairs."""


def _sides(form: Form) -> list[tuple[Token, int | str]]:
    places = iter(range(len(form.tokens)))
    return [(token, next(places) if token.fixed is None else token.fixed) for token in form.tokens]


def _entries(x: Form, y: Form, fields: Fields) -> Iterator[_Entry]:
    a, b = _sides(x), _sides(y)
    if "text" not in (x.style, y.style):
        others = {token.field: side for token, side in b}
        yield from (_Entry(token.field, side, others.pop(token.field, None)) for token, side in a)
        yield from (_Entry(field, None, side) for field, side in others.items())
        return
    for own, other in _side_by_side(x, y, a, b):
        token = (other if not own or (other and own[0].fixed and not other[0].fixed) else own)[0]
        yield _Entry(token.field, own and own[1], other and other[1])
    if x.indent != y.indent:
        yield _Entry(fields.code(Path([INDENTATION])), repr(x.indent), repr(y.indent))
    if x.style != y.style:
        yield _Entry(fields.code(Path([LAYOUT])), x.style, y.style)


def _side_by_side(x: Form, y: Form, a: list, b: list) -> Iterator[tuple]:  # type: ignore[type-arg]
    if x.words == y.words:
        yield from zip(a, b, strict=True)
        return
    from rapidfuzz.distance import Levenshtein

    for _, i, i_stop, j, j_stop in Levenshtein.opcodes(x.words, y.words).as_list():
        yield from zip_longest(a[i:i_stop], b[j:j_stop])


class _Plan(NamedTuple):
    entries: Array
    """A row for each: the field, and on each side a position, `_ABSENT`, or -2 less a text's."""
    texts: list[bytes]
    agreed: frozenset[int]


@lru_cache(maxsize=1 << 10)
def _plan(x: Form, y: Form, fields: Fields) -> _Plan:
    entries, texts, agreed = [], list[bytes](), set()

    def coded(side: int | str | None) -> int:
        if not isinstance(side, str):
            return _ABSENT if side is None else side
        texts.append(side.encode("utf-8", "surrogateescape"))
        return -1 - len(texts)

    for field, a, b in _entries(x, y, fields):
        if isinstance(a, str) and a == b:
            agreed.add(field)
        else:
            entries.append((field, coded(a), coded(b)))
    return _Plan(np.array(entries, np.int64).reshape(-1, 3), texts, frozenset(agreed))


def unequal_values(x: Words, y: Words, fields: Fields) -> Unequal:
    """Line `i` of `x` is the partner of line `i` of `y`."""
    combined, which = _distinct(x.form * len(y.forms) + y.form)
    forms = [(x.forms[c // len(y.forms)], y.forms[c % len(y.forms)]) for c in combined.tolist()]
    plans = [_plan(*pair, fields) for pair in forms]
    entries = np.concatenate([plan.entries for plan in plans])
    bounds = offsets_of([plan.entries for plan in plans])
    entry = ranges(bounds[which], bounds[which + 1])
    line = np.repeat(np.arange(len(x)), np.diff(bounds)[which])
    slot_a, slot_b = (np.ascontiguousarray(entries[:, side])[entry] for side in (1, 2))
    place_a, place_b = x.first[line] + slot_a, y.first[line] + slot_b
    place_a[slot_a < 0], place_b[slot_b < 0] = _ABSENT, _ABSENT
    same = x.same(place_a, y, place_b)
    if x.forms[0].style == "cells" and (entries[:, 1:] == _ABSENT).any():
        # A separator at the end of each line makes an empty column without a name.
        unnamed = np.array([bool(UNNAMED.fullmatch(fields.names[own])) for own in entries[:, 0]])
        unnamed &= entries[:, 1:].min(axis=1) == _ABSENT
        same |= unnamed[entry] & x.is_empty(place_a) & y.is_empty(place_b)
    agreed = set(entries[np.bincount(entry[same], minlength=len(entries)) > 0, 0].tolist())
    agreed.update(*(plan.agreed for plan in plans))

    kept = np.flatnonzero(~same)
    line, field, plan_of = line[kept], entries[entry[kept], 0], which[line[kept]]
    texts = [text for plan in plans for text in plan.texts]
    fixed = slices(b"".join(texts), offsets_of(texts))
    first_text = offsets_of([plan.texts for plan in plans])[plan_of]
    sides = []
    for words, places, slots in (
        (x, place_a[kept], slot_a[kept]),
        (y, place_b[kept], slot_b[kept]),
    ):
        values = words.texts(places)
        if (is_fixed := slots < _ABSENT).any():
            own = picked(fixed, np.where(is_fixed, first_text - slots - 2, _ABSENT))
            values = pc.if_else(numbers(is_fixed), own, values)
        sides.append(values)
    in_table = np.array(["text" not in (a.style, b.style) for a, b in forms])[plan_of]
    found = Unequal(line, field.astype(np.int32), sides[0], sides[1], in_table, agreed)
    styles = np.array([[form.style == "json" for form in pair] for pair in forms])[plan_of]
    return _without_respelled(found, *styles.T) if styles.any() else found


def _distinct(codes: Array) -> tuple[Array, Array]:
    if (codes == codes[0]).all():
        return codes[:1], np.zeros(len(codes), np.int64)
    return np.unique(codes, return_inverse=True)


def _without_respelled(found: Unequal, json_a: Array, json_b: Array) -> Unequal:
    """A JSON string may spell a letter as an escape, and a table's cell has no quotes or `null`."""
    a, b, unlike = found.a, found.b, json_a != json_b
    same = np.zeros(len(unlike), bool)
    if unlike.any():
        a, b = _as_cell(a, json_a & unlike), _as_cell(b, json_b & unlike)
        same = _same_flags(found.a, b, json_a & unlike) | _same_flags(found.b, a, json_b & unlike)
    same |= values_of(pc.equal(a, b)) & values_of(a.is_valid()) & values_of(b.is_valid())
    escaped = found.in_table & (matching(a, r"(?s).*\\.*") | matching(b, r"(?s).*\\.*"))
    for cell in np.flatnonzero(escaped & ~same).tolist():
        with suppress(ValueError, TypeError, AttributeError):
            x, y = (
                json.loads(own[cell].as_py()) if is_json[cell] else _cell_text(own[cell].as_py())
                for own, is_json in ((found.a, json_a), (found.b, json_b))
            )
            same[cell] = x == y
    same &= found.in_table
    found.agreed.update(np.unique(found.field[same]).tolist())
    kept = np.flatnonzero(~same)
    columns = found.line[kept], found.field[kept], picked(a, kept), picked(b, kept)
    return Unequal(*columns, found.in_table[kept], found.agreed)


def _cell_text(cell: bytes) -> str:
    return cell.decode().replace(LINE_BREAK, "\n")


def _same_flags(values: pa.Array, cells: pa.Array, chosen: Array) -> Array:
    """Python writes JSON's `true` into a table as `True`, and a spreadsheet as `TRUE`."""
    same = np.zeros(len(chosen), bool)
    for flag in ("true", "false") if chosen.any() else ():
        own = np.flatnonzero(chosen & matching(values, flag))
        same[own] = matching(picked(cells, own), f"(?i:{flag})")
    return same


def _as_cell(values: pa.Array, chosen: Array) -> pa.Array:
    return pc.if_else(
        numbers(chosen), pc.replace_substring_regex(values, '^"(.*)"$|^null$', r"\1"), values
    )
