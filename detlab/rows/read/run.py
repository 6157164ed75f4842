"""One input, ready to be paired. Its lines are split, and its ticks found, only on demand."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from detlab.core.arrays import Array
from detlab.core.source import Source
from detlab.rows.columns import DECIMAL, in_threads, matching
from detlab.rows.read.clock import NO_TICK, Clock
from detlab.rows.read.forms import Fields
from detlab.rows.read.layout import Layout
from detlab.rows.read.lines import Lines
from detlab.rows.read.words import Splitter, Words

Origin = Literal["file", "folder", "frame", "trace"]
BATCH_BYTES = 1 << 20
_HEAD_BYTES, _HEAD_ROWS, _PIECES = 1 << 17, 2000, 8
_UNREAD, _INHERITS, _KNOWN = range(3)


@dataclass(eq=False)
class Run:
    source: Source
    origin: Origin
    lines: Lines
    layout: Layout
    fields: Fields
    clock: Clock | None = None
    files: Sequence[str] = ()
    """In a folder, each file starts with a row of its own, whose line number is 0."""
    singles: frozenset[str] = field(default_factory=frozenset)
    """The fields that are known to hold 32-bit floats."""

    def __post_init__(self) -> None:
        self._split = Splitter(self.layout, self.fields)
        self._spellings: dict[int, Literal["hex", "fractions"] | None] = {}
        self._ticks = np.empty(len(self.lines), np.int64)
        self._state = np.zeros(len(self.lines), np.int8)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def name(self) -> str:
        return self.source.name

    def words(self, rows: Array) -> Words:
        return self._split(self.lines.take(rows))

    def words_with(self, rows: Array, fields: Sequence[int]) -> Words:
        """As `words`, for a caller that needs only these fields and the tick."""
        tick = [self.fields.named(self.clock.field)] if self.clock and self.clock.field else []
        return self._split.leading(self.lines, rows, [*fields, *tick])

    def batches(self, rows: Array) -> Iterator[Array]:
        size = self.lines.rows_in(BATCH_BYTES)
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def values(self, rows: Array, fields: Sequence[int]) -> list[pa.Array]:
        """A column for each field, null where a row lacks it."""

        def of_batch(batch: Array) -> list[pa.Array]:
            words = self.words_with(batch, fields)
            return [words.texts(words.places(field)) for field in fields]

        parts = in_threads(of_batch, list(self.batches(rows)) or [rows]) if fields else []
        return list(map(pa.concat_arrays, zip(*parts, strict=True)))

    def only(self, rows: Array) -> "Run":
        """These rows, in this order."""
        kept = self.file_of(rows[self.lines.numbers(rows) == 0]) if self.files else rows[:0]
        return replace(self, lines=self.lines.take(rows), files=[self.files[i] for i in kept])

    @cached_property
    def head_rows(self) -> int:
        return min(max(self.lines.rows_in(_HEAD_BYTES), 20), _HEAD_ROWS, len(self))

    @cached_property
    def sample(self) -> Words:
        """The first `head_rows` rows, and some stretches from all along the rest."""
        size = self.head_rows // _PIECES + 1
        stops = np.linspace(self.head_rows, len(self), _PIECES + 1).astype(np.int64)
        pieces = map(np.arange, np.maximum(stops[1:] - size, stops[:-1]), stops[1:])
        return self.words(np.concatenate([np.arange(self.head_rows), *pieces]))

    def spelling(self, field: int) -> Literal["hex", "fractions"] | None:
        """What the sample shows of a field in which `40` might be hex, or a float."""
        if field not in self._spellings:
            texts = self.sample.texts(self.sample.places(field)).drop_null()
            digits, letters = (matching(texts, own) for own in ("[0-9a-fA-F]+", ".*[a-dfA-DF].*"))
            has_fractions = matching(texts, r"[-+]?[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]+)?").any()
            is_hex = digits.all() and letters.any()
            self._spellings[field] = "hex" if is_hex else "fractions" if has_fractions else None
        return self._spellings[field]

    @cached_property
    def file_rows(self) -> Array:
        return np.flatnonzero(self.lines.places == 0) if self.files else np.empty(0, np.int64)

    def file_of(self, rows: Array) -> Array:
        return np.searchsorted(self.file_rows, rows, "right") - 1

    @cached_property
    def file_numbers(self) -> list[int]:
        """The number that rises from one file's name to the next. Empty if there is none."""
        found = [list(map(int, re.findall("[0-9]{1,18}", name))) for name in self.files]
        rising = [list(c) for c in zip(*found, strict=False) if list(c) == sorted(c)]
        return max(rising, key=lambda column: len(set(column)), default=[])

    @property
    def share_with_own_tick(self) -> float:
        return np.count_nonzero(self.own_ticks(self.sample) != NO_TICK) / max(len(self.sample), 1)

    def own_ticks(self, words: Words) -> Array:
        """The tick that each line spells out, or `NO_TICK`."""
        found = np.full(len(words), NO_TICK)
        if self.clock and self.clock.field is not None:
            places = words.places(self.fields.named(self.clock.field), self.clock.head)
            if len(lines := np.flatnonzero(places >= 0)) == len(words):
                return self.clock.parse(words.texts(places))
            found[lines] = self.clock.parse(words.texts(places[lines]))
        return found

    def ticks(self, rows: Array, words: Words | None = None) -> Array:
        """A row without a tick takes that of the row above. `words` saves splitting the rows."""
        if self.clock is None or not len(rows):
            return np.full(len(rows), NO_TICK)
        if words is None:
            self._read(rows)
        else:
            self.read_ticks(rows, words)
        if len(waiting := rows[self._state[rows] != _KNOWN]):
            self._inherit(int(waiting.min()), int(waiting.max()) + 1)
        ticks: Array = self._ticks[rows]
        return ticks

    def remember(self, ticks: Array) -> None:
        """Takes every row's tick, as an export stored it."""
        self._ticks[:], self._state[:] = ticks, _KNOWN

    def _read(self, rows: Array) -> None:
        batches = list(self.batches(rows[self._state[rows] == _UNREAD]))
        in_threads(lambda batch: self.read_ticks(batch, self.words_with(batch, [])), batches)

    def read_ticks(self, rows: Array, words: Words) -> Array:
        """Remembers the ticks of these split rows, and gives those that they spell out."""
        own = self.own_ticks(words).copy()
        for place in np.flatnonzero(self.lines.numbers(rows) == 0) if self.files else ():
            own[place] = self._tick_of_file(int(self.file_of(rows[place])))
        unread = self._state[rows] == _UNREAD
        rows, fresh = (rows, own) if unread.all() else (rows[unread], own[unread])
        self._ticks[rows], self._state[rows] = fresh, np.where(fresh != NO_TICK, _KNOWN, _INHERITS)
        return own

    def _tick_of_file(self, file: int) -> int:
        if self.clock and self.clock.field is None:
            return self.file_numbers[file] if self.file_numbers else NO_TICK
        start, stop = [*self.file_rows[file : file + 2], len(self)][:2]
        own = self.own_ticks(self.words(np.arange(start, min(stop, start + 64))))
        return int(own[(own != NO_TICK).argmax()])

    def _inherit(self, start: int, stop: int) -> None:
        self._read(np.arange(start, stop))
        step = 64
        while start and self._state[start] != _KNOWN:
            start, before = max(start - step, 0), start
            self._read(np.arange(start, before))
            known = np.flatnonzero(self._state[start:before] == _KNOWN)
            start, step = start + int(known[-1]) if len(known) else start, step * 2
        rows = np.arange(start, stop)
        source = np.maximum.accumulate(np.where(self._state[start:stop] == _KNOWN, rows, start))
        self._ticks[start:stop] = self._ticks[source]
        self._state[start:stop] = _KNOWN

    def first_row_from(self, tick: int) -> int:
        """The first row whose tick is at least this, or the number of rows."""
        start, size = 0, 256
        while start < len(self):
            reached = self.ticks(np.arange(start, min(start + size, len(self)))) >= tick
            if reached.any():
                return start + int(reached.argmax())
            start, size = start + size, size * 2
        return len(self)

    def tick_from(self, tick: int) -> int:
        """The first tick that is at least this, or `NO_TICK`."""
        row = self.first_row_from(tick)
        return int(self.ticks(np.array([row]))[0]) if row < len(self) else NO_TICK

    def holds_only_numbers(self, field: int) -> bool:
        """Whether a column compares by value. JSON says of each value whether it is a number."""
        return self.layout.style != "cells" or field not in self._columns_with_text

    @cached_property
    def _columns_with_text(self) -> set[int]:
        def of_batch(rows: Array) -> Array:
            words = self.words(rows)
            is_cell = words.of_forms([form.style == "cells" for form in words.forms])[words.line]
            places = np.flatnonzero(is_cell & (words.stops > words.starts))
            odd = places[~matching(words.texts(places), f"{DECIMAL}|{header}")]
            return np.unique(words.field[odd])

        header = "|".join(f"\\Q{name}\\E" for name in self.layout.columns if name.isidentifier())
        found = in_threads(of_batch, list(self.batches(np.arange(len(self)))))
        return {field for fields in found for field in fields.tolist()}
