"""A batch of lines as forms and values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, numbers, offsets_of, ranges, slices
from detlab.rows.columns import mixed, unlocked_property, values_of
from detlab.rows.read.forms import Fields, Form, cells_form, json_form, text_form
from detlab.rows.read.layout import Layout
from detlab.rows.read.lines import Lines
from detlab.rows.read.split import (
    Spans,
    skeletons,
    split_cells,
    split_json,
    split_leading_cells,
    split_words,
)

_REMEMBERED_BYTES = 1 << 22
_LEADING_CELLS = 4
_HASHED_BYTES = 256
_LOW_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


@dataclass
class Words:
    data: Array
    forms: Sequence[Form]
    form: Array
    """For each line, its position in `forms`."""
    first: Array
    """For each line, the position of its first value. The others follow it."""
    starts: Array
    stops: Array

    def __len__(self) -> int:
        return len(self.form)

    def of_forms(self, values: Sequence[int]) -> Array:
        """A value for each form, as one for each line."""
        found: Array = np.array(values, np.int64)[self.form]
        return found

    @unlocked_property
    def _named(self) -> tuple[Array, Array]:
        slots = [form.slots for form in self.forms]
        bounds, lines = offsets_of(slots), np.argsort(self.first, kind="stable")
        low, high = bounds[self.form[lines]], bounds[self.form[lines] + 1]
        fields = np.concatenate([np.empty(0, np.int32), *slots])
        return np.repeat(lines, high - low), fields[ranges(low, high)]

    @property
    def line(self) -> Array:
        """Each value's line."""
        return self._named[0]

    @property
    def field(self) -> Array:
        """Each value's field."""
        return self._named[1]

    def places(self, field: int, head: str | None = None) -> Array:
        """For each line, the position of its value of this field, or -1."""
        slots: list[list[int]] = [
            np.flatnonzero(form.slots == field)[:1].tolist() if head in (None, form.head) else []
            for form in self.forms
        ]
        if len(slots) == 1 and slots[0]:
            return self.first + slots[0][0]
        slot = self.of_forms([own[0] if own else -1 for own in slots])
        return np.where(slot < 0, -1, self.first + slot)

    def texts(self, places: Array) -> pa.Array:
        """These values, and null for a negative place."""
        bounds = np.zeros(2 * len(places) + 1, np.int64)
        if len(self.starts):
            bounds[:-1:2], bounds[1::2] = self.starts[places], self.stops[places]
        bounds[-1] = len(self.data)
        valid = places >= 0
        every_other = numbers(np.arange(0, len(bounds) - 1, 2), None if valid.all() else valid)
        return slices(self.data, bounds).take(every_other)

    def is_empty(self, places: Array) -> Array:
        found: Array = np.append(self.starts == self.stops, True)[places]
        return found

    def same(self, places: Array, other: "Words", others: Array) -> Array:
        """Which of these values have the bytes of `other`'s. An absent one never has."""
        equal = values_of(pc.equal(self.texts(places), other.texts(others)))
        found: Array = equal & (places >= 0) & (others >= 0)
        return found

    def hashes(self, places: Array | slice = slice(None)) -> Array:
        """Alike for `2`, `2.0` and `"2"`, so that a row pairs with itself in another format."""
        data, starts, stops = self._padded, self.starts[places], self.stops[places]
        quoted = (data[starts] == ord('"')) & (stops - starts > 1)
        starts, stops = starts + quoted, stops - quoted
        whole = (data[stops - 1] == ord("0")) & (data[stops - 2] == ord(".")) & (stops - starts > 2)
        sizes = stops - starts - 2 * whole
        eights: Array = np.ndarray(len(data) - 7, "<u8", data.data, strides=(1,))
        found = mixed(eights[starts] & _LOW_BYTES[np.minimum(sizes, 8)], sizes)
        longer = np.flatnonzero(sizes > 8)
        for done in range(8, _HASHED_BYTES, 8):
            if not len(longer):
                break
            place = starts[longer] + np.minimum(done, sizes[longer] - 8)
            found[longer] = mixed(found[longer], eights[place])
            longer = longer[sizes[longer] > done + 8]
        return found

    @unlocked_property
    def _padded(self) -> Array:
        return np.append(self.data, np.zeros(8, np.uint8))

    def digest(self, chosen: Array) -> Array:
        """For each line, a hash of the values whose fields are flagged in `chosen`."""
        places = np.flatnonzero(chosen[self.field])
        found = np.zeros(len(self), np.uint64)
        np.add.at(found, self.line[places], mixed(self.hashes(places), self.field[places]))
        return found


def _with_decimal_points(lines: Lines) -> Lines:
    data = lines.data.copy()
    commas = np.flatnonzero(data == ord(","))
    is_digit = data - np.uint8(ord("0")) < 10
    data[commas[is_digit[commas - 1] & is_digit[commas + 1]]] = ord(".")
    return Lines(data, lines.offsets, lines.places)


class Splitter:
    """Splits the lines of one input, and remembers the forms that it has seen."""

    def __init__(self, layout: Layout, fields: Fields) -> None:
        self.layout, self.fields = layout, fields
        self._cells = cells_form(layout.columns, fields)
        self._bytes = 0
        self._forms: dict[bytes, Form] = {}
        self._json_forms: dict[bytes, Form] = {}

    def __call__(self, lines: Lines) -> Words:
        if self.layout.style == "text" or not len(lines):
            return self._by_skeleton(lines, split_words(lines, self.layout.vocabulary), False)
        if self.layout.style == "json":
            words = self._by_skeleton(lines, split_json(lines), True)
            fits = words.of_forms([form is not self._cells for form in words.forms]) != 0
            if not fits.all():
                own = lines.take(np.flatnonzero(fits))
                words = self._by_skeleton(own, split_json(own), True)
        else:
            width = len(self.layout.columns)
            lines = _with_decimal_points(lines) if self.layout.decimal_comma else lines
            (starts, stops, _), fits = split_cells(lines, self.layout.separator, width)
            first = np.arange(0, len(starts), width)
            words = Words(lines.data, [self._cells], np.zeros_like(first), first, starts, stops)
        return words if fits.all() else self._with_text(words, lines, fits)

    def leading(self, lines: Lines, rows: Array, fields: Sequence[int]) -> Words:
        """These rows, with at least these fields. A tick and a key tend to be the first cells."""
        slots = self._cells.slots[:_LEADING_CELLS].tolist()
        if fields and set(fields) <= set(slots) and not self.layout.decimal_comma:
            count = max(map(slots.index, fields)) + 1
            if found := split_leading_cells(lines, rows, self.layout.separator, count):
                data, (starts, stops, _) = found
                form, first = (
                    Form(self._cells.tokens[:count], "cells"),
                    np.arange(len(rows)) * count,
                )
                return Words(data, [form], np.zeros_like(first), first, starts, stops)
        return self(lines.take(rows))

    def _by_skeleton(self, lines: Lines, spans: Spans, as_json: bool) -> Words:
        if not len(lines):
            return Words(lines.data, [], *[np.empty(0, np.int64)] * 4)
        bare, first = skeletons(lines, spans)
        coded = bare.texts.dictionary_encode()
        forms = [self._form(skeleton, as_json) for skeleton in coded.dictionary.to_pylist()]
        form = values_of(coded.indices).astype(np.int64)
        return Words(lines.data, forms, form, first, spans.starts, spans.stops)

    def _form(self, skeleton: bytes, as_json: bool) -> Form:
        """A line that should be JSON and is not gets the form of cells, which marks it."""
        known = self._json_forms if as_json else self._forms
        if (form := known.get(skeleton)) is None:
            self._bytes += len(skeleton)
            if self._bytes > _REMEMBERED_BYTES:
                known.clear()
                self._bytes = len(skeleton)
            text = skeleton.decode("utf-8", "surrogateescape")
            if as_json:
                form = json_form(text, self.fields, self.layout.plain_keys) or self._cells
            else:
                form = text_form(text, self.fields, self.layout)
            known[skeleton] = form
        return form

    def _with_text(self, words: Words, lines: Lines, fits: Array) -> Words:
        """Adds the lines that are no rows of the table, read as text."""
        odd = lines.take(np.flatnonzero(~fits))
        text = self._by_skeleton(odd, split_words(odd, None), False)
        form, first = np.empty((2, len(lines)), np.int64)
        form[fits], form[~fits] = words.form, text.form + len(words.forms)
        first[fits], first[~fits] = words.first, text.first + len(words.starts)
        return Words(
            np.append(words.data, text.data),
            [*words.forms, *text.forms],
            form,
            first,
            np.append(words.starts, text.starts + len(words.data)),
            np.append(words.stops, text.stops + len(words.data)),
        )
