"""Lines runs up by tick and by channel, and rules on each tick."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from detlab.core.arrays import Array, grouped, locate, run_starts, union
from detlab.core.errors import InputError
from detlab.hashes.stream import Stream
from detlab.hashes.ticks import Ticks, is_consecutive


def matched_channels(runs: Sequence[Stream]) -> list[Stream]:
    """The runs with the same channel names in the same order, each channel equally wide."""
    model = next((run for run in runs if run.headed), runs[0])
    names, columns = list(model.channels), []
    for run in runs:
        by_name = {name.casefold(): channel for name, channel in run.channels.items()}
        if run.headed and by_name.keys() == {name.casefold() for name in names}:
            columns.append([by_name[name.casefold()] for name in names])
        elif len(by_name) == len(names) and (len(names) == 1 or not run.headed):
            columns.append(list(run.channels.values()))
        else:
            raise InputError(
                f"the channels do not match: {model.name} has {', '.join(names)}, and {run.name} "
                f"has {', '.join(run.channels)}; pick those to compare with --channels"
            )
    for position in range(len(names)):
        alike = [own[position] for own in columns]
        if any(numeric := [channel.integers for channel in alike]) and not all(numeric):
            raise InputError(
                f"{runs[numeric.index(True)].name} holds integers and another run holds text, "
                "which may be hex or decimal; make it text, as with .map('{:x}'.format)"
            )
        for own in columns:
            own[position] = own[position].like(*alike)
    pairs = zip(runs, columns, strict=True)
    return [replace(run, channels=dict(zip(names, own, strict=True))) for run, own in pairs]


def _unequal(a: Array, b: Array) -> Array:
    """Which rows differ, of two matrices of words."""
    flags: Array = a != b
    if flags.shape[1] == 1:
        return flags[:, 0]
    whole_words = flags.shape[1] in (2, 4, 8)  # then a view is far quicker than any()
    rows = flags.view(f"u{flags.shape[1]}")[:, 0] != 0 if whole_words else flags.any(axis=1)
    return np.asarray(rows)


class Alignment:
    """Each array has an entry for each tick that any run has. Its indices are positions."""

    def __init__(self, runs: Sequence[Stream]) -> None:
        self.runs = list(runs)
        self.channels = list(runs[0].channels)
        self.ticks: Ticks = max((run.ticks for run in runs), key=len)
        for run in runs:
            if self._place(run) is None:
                self.ticks = union(self.ticks[:], run.ticks[:])
        self.places = [place for run in runs if (place := self._place(run)) is not None]
        self.present, self.compared = self._presence()
        self.differs = [self._differs(name) for name in self.channels]
        self.any_differs = (
            self.differs[0] if len(self.differs) == 1 else np.any(self.differs, axis=0)
        )

    def _presence(self) -> tuple[Array, Array]:
        """Which ticks each run has, and which two or more have."""
        shape = len(self.runs), len(self.ticks)
        if all(len(run.ticks) == len(self.ticks) for run in self.runs):
            every = np.ones(len(self.ticks), bool)
            return np.broadcast_to(every, shape), every
        present = np.zeros(shape, bool)
        seen, compared = np.zeros((2, len(self.ticks)), bool)
        for own, place in zip(present, self.places, strict=True):
            own[place] = True
            compared |= seen & own
            seen |= own
        return present, compared

    def _place(self, run: Stream) -> Array | slice | None:
        """Where a run's ticks are among all, or None if some are not there yet."""
        start, count = int(self.ticks.searchsorted(run.ticks[0])), len(run.ticks)
        stretch = slice(start, start + count)
        fits = stretch.stop <= len(self.ticks) and self.ticks[start] == run.ticks[0]
        same_end = fits and self.ticks[stretch.stop - 1] == run.ticks[-1]
        if same_end and (
            is_consecutive(run.ticks) or np.array_equal(self.ticks[stretch], run.ticks[:])
        ):
            return stretch
        places, found = locate(self.ticks[:], run.ticks[:])
        return places if found.all() else None

    def _differs(self, channel: str) -> Array:
        """At which ticks a run's hash differs from that of the first run which has the tick."""
        words = [run.channels[channel].words for run in self.runs]
        if all(len(own) == len(self.ticks) for own in words):
            return reduce(np.logical_or, (_unequal(words[0], own) for own in words[1:]))
        differs = np.zeros(len(self.ticks), bool)
        if self.present[0].all():
            for own, place in zip(words[1:], self.places[1:], strict=True):
                differs[place] |= _unequal(words[0][place], own)
            return differs
        model = np.empty((len(self.ticks), words[0].shape[1]), np.uint64)
        for own, place in reversed(list(zip(words, self.places, strict=True))):
            model[place] = own
        for own, place in zip(words[1:], self.places[1:], strict=True):
            differs[place] |= _unequal(model[place], own)
        return differs

    def rows_of(self, run: int, positions: Array) -> Array:
        """A run's own rows for these positions, at all of which it is present."""
        place = self.places[run]
        return (
            positions - place.start if isinstance(place, slice) else place.searchsorted(positions)
        )

    def apart(self, a: int, b: int, channel: str, positions: Array) -> Array:
        """Whether two runs differ at these positions, which both have."""
        x, y = (self.runs[r].channels[channel].words[self.rows_of(r, positions)] for r in (a, b))
        return _unequal(x, y)

    @cached_property
    def pair_first_diffs(self) -> dict[tuple[int, int], int | None]:
        """For each two runs, the first tick at which their hashes differ."""
        firsts: dict[tuple[int, int], int | None] = {}
        differing = np.flatnonzero(self.any_differs)
        for a, b in itertools.combinations(range(len(self.runs)), 2):
            firsts[a, b], done = None, 0
            while firsts[a, b] is None and done < len(differing):
                batch = differing[done : (done := 8 * done + 64)]
                batch = batch[self.present[a, batch] & self.present[b, batch]]
                apart = np.any([self.apart(a, b, name, batch) for name in self.channels], axis=0)
                if apart.any():
                    firsts[a, b] = int(self.ticks[batch[apart.argmax()]])
        return firsts

    def outvoted(self, channel: str, within: slice = slice(0, None)) -> list[Array]:
        """For each run, the ticks at which its hash is not the majority's. A tie counts for all."""
        positions = (
            np.flatnonzero(self.differs[self.channels.index(channel)][within]) + within.start
        )
        if len(self.runs) == 2 or not len(positions):
            return [self.ticks[positions]] * len(self.runs)
        present = self.present[:, positions]
        votes = present.astype(np.int16)
        for a, b in itertools.combinations(range(len(self.runs)), 2):
            both = present[a] & present[b]
            same = ~self.apart(a, b, channel, positions[both])
            votes[a, both] += same
            votes[b, both] += same
        lost = present & (2 * votes <= present.sum(axis=0))
        return [self.ticks[positions[own]] for own in lost]

    def holes(self, run: int) -> Array:
        """The ticks that another run has, and that this one should have had."""
        own = self.runs[run]
        if isinstance(self.places[run], slice):
            return self.ticks[:0]
        lacking = self.ticks[~self.present[run]]
        lacking = lacking[(lacking > own.ticks[0]) & (lacking < own.ticks[-1])]
        previous = own.ticks[own.ticks.searchsorted(lacking) - 1]
        holes: Array = lacking[(lacking - previous) % own.stride == 0]
        return holes

    @cached_property
    def spans(self) -> tuple[Array, Array, Array]:
        """First position, last position and number of ticks of each stretch that differs."""
        everywhere = bool(self.compared.all())
        positions = None if everywhere else np.flatnonzero(self.compared)
        flags = self.any_differs if positions is None else self.any_differs[positions]
        edges = run_starts(flags)[int(not flags[0]) :]
        edges = np.append(edges, len(flags)) if flags[-1] else edges
        first, last = edges[0::2], edges[1::2] - 1
        size = last - first + 1
        return (
            (first, last, size) if positions is None else (positions[first], positions[last], size)
        )

    @cached_property
    def healed_at(self) -> Array:
        """For each span, where the runs that have its last tick next agree; -1 if they never do."""
        first, last, _ = self.spans
        limit = np.append(first[1:], len(self.ticks))[: len(last)]
        if self.present.all():
            return np.where(last + 1 < limit, last + 1, -1)
        healed = np.full(len(last), -1)
        packed = np.ascontiguousarray(np.packbits(self.present[:, last], axis=0).T)
        casts = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
        for spans in grouped(casts).values():
            together = self.present[self.present[:, last[spans[0]]]].all(axis=0)
            chances = np.append(np.flatnonzero(together & ~self.any_differs), len(self.ticks))
            found = chances[np.searchsorted(chances, last[spans])]
            healed[spans] = np.where(found < limit[spans], found, -1)
        return healed
