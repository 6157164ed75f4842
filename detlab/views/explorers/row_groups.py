"""The differences of rows by field, caller and entity, as listings and as lanes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from detlab.core.arrays import Array, run_starts
from detlab.core.drill import NO_ITEMS, Lane, Listing
from detlab.judge.differences import Differences

EVERY = -1
"""The item that stands for all groups, or for all entities."""


class Groups(Sequence[Lane]):
    """The differences under one grouping. As a sequence, it has a lane for each group."""

    def __init__(self, source: Differences, by: str) -> None:
        self._source, self._index, self.by = source, source.index, by
        grouping = self._index.groupings[by]
        self.names = grouping.names
        found = {code: own[source.failed[own]] for code, own in grouping.members.items()}
        # What was set aside counts only when there is nothing else.
        self._only_aside = not source.real.any()
        self.diffs = {EVERY: np.flatnonzero(source.failed if self._only_aside else source.real)}
        self._aside = {code for code, own in found.items() if not source.real[own].any()}
        order = sorted(
            (code in self._aside, own[0], code) for code, own in found.items() if len(own)
        )
        self.diffs |= {code: found[code] for _, _, code in order}
        self.codes = list(self.diffs)
        self._lanes: dict[int, Lane] = {}
        self._entities: dict[int, Listing] = {}
        self._growth: dict[int, tuple[Array, Array]] = {}

    def name(self, code: int) -> str:
        if code != EVERY:
            return self.names[code] + " (set aside)" * (code in self._aside)
        hidden = self._aside & self.diffs.keys() and not self._only_aside
        return "(all not set aside)" if hidden else f"(every {self.by})"

    def __len__(self) -> int:
        return len(self.codes)

    @overload
    def __getitem__(self, place: int) -> Lane: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[Lane]: ...
    def __getitem__(self, place: int | slice) -> Lane | Sequence[Lane]:
        if isinstance(place, slice):
            return [self[own] for own in range(len(self))[place]]
        if (code := self.codes[place]) not in self._lanes:
            index, places = self._index, self._index.position[self.diffs[code]]
            differ = places[run_starts(places)]
            unchecked = index.unpaired if code != EVERY else NO_ITEMS
            if self._source.comparison.result == "NOTHING_COMPARED":
                unchecked = index.every
            unchecked = np.setdiff1d(unchecked, differ, True) if len(unchecked) else unchecked
            self._lanes[code] = Lane(self.name(code), index.every, differ, unchecked)
        return self._lanes[code]

    def growth(self, code: int) -> tuple[Array, Array]:
        """The positions with a measured error, and the largest at each."""
        if code not in self._growth:
            diffs, error = self.diffs[code], self._index.error
            if error is None or not len(diffs):
                return NO_ITEMS, NO_ITEMS
            places = self._index.position[diffs]
            largest = np.fmax.reduceat(error[diffs], starts := run_starts(places))
            self._growth[code] = places[starts][largest > 0], largest[largest > 0]
        return self._growth[code]

    def _first(self, diff: int) -> str:
        return self._index.axis.name_of(int(self._index.position[diff]))

    @cached_property
    def listing(self) -> Listing:
        rows = {
            code: [self.name(code), self._first(own[0]) if len(own) else None, len(own)]
            for code, own in self.diffs.items()
        }
        marked = (code for code in rows if code != EVERY and code not in self._aside)
        header = [self.by, f"first {self._index.axis.unit}", "diffs"]
        return Listing.of(f"1. {self.by.capitalize()}s", header, rows, marked)

    def entities(self, code: int) -> Listing:
        """Of one group, the earliest first. Its items are the numbers of entities."""
        if code in self._entities or (entity := self._index.entity) is None:
            return self._entities[code]
        diffs = self.diffs[code]
        own = entity[diffs]
        counts = np.append(np.bincount(own), len(diffs))
        first = np.full(len(counts), -1)
        first[own[::-1]] = diffs[::-1]  # the last to be written stays
        items = np.flatnonzero(first >= 0)
        items = np.append(EVERY, items[np.argsort(first[items])]) if len(items) else items

        def cells(items: Array) -> list[list[Any]]:
            firsts = np.where(items == EVERY, diffs[0], first[items])
            keys = self._source.keys(self._index.row[firsts])
            return [
                ["(every entity)" if item == EVERY else key, self._first(diff), int(counts[item])]
                for item, key, diff in zip(items, keys, firsts, strict=True)
            ]

        header = ["entity", f"first {self._index.axis.unit}", "diffs"]
        keys = {header[1]: first.__getitem__, "diffs": counts.__getitem__}
        self._entities[code] = Listing(
            "2. Entities", header, items, cells, keys, lambda items: items != EVERY
        )
        return self._entities[code]
