"""Walks along two runs and pairs them a stretch at a time, so that the rest can wait."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from detlab.core.arrays import Array
from detlab.judge.align import Matches
from detlab.judge.pairing import ALONE, Pairing
from detlab.rows.columns import in_threads, mixed
from detlab.rows.pairing.stretch import Stretch
from detlab.rows.pairing.window import Marks, out_of_order, pair_window
from detlab.rows.read.clock import NO_TICK
from detlab.rows.read.guess import Wanted, sort_fields
from detlab.rows.read.run import BATCH_BYTES, Run

_FIRST_BYTES, _FEWEST_ROWS, _MOST_ROWS = 1 << 17, 512, 1 << 18
_COMPARED_BYTES = 1 << 20


class Window(NamedTuple):
    matches: Matches
    rows_a: int
    rows_b: int
    """How many rows of each run the matches settle."""
    given_up: bool = False


class Aligner:
    def __init__(self, a: Run, b: Run, wanted: Wanted, *, in_order: bool) -> None:
        self.a, self.b, self._wanted = a, b, wanted
        self._by_ticks = in_order and a.clock is not None
        self._calls = a.origin == b.origin == "trace"
        self._sorted: tuple[list[int], list[int]] | None = None
        self._widens = True

    def stretches(self) -> Iterator[Stretch]:
        a, b, x, y, size = self.a, self.b, 0, 0, _FIRST_BYTES
        while x < len(a) and y < len(b):
            if same := self._identical_rows(x, y):
                rows = Pairing(*(np.arange(at, at + same, dtype=np.int32) for at in (x, y)))
                yield Stretch(a, b, rows, identical=True)
                x, y = x + same, y + same
                if x == len(a) or y == len(b):
                    break
            rows_at_once = max(a.lines.rows_in(size), _FEWEST_ROWS)
            matches, used_a, used_b, given_up = self._next(x, y, rows_at_once)
            found = Pairing.of(matches, used_a, used_b)
            found.a[found.a != ALONE] += x
            found.b[found.b != ALONE] += y
            yield Stretch(a, b, found, given_up=given_up)
            x, y, size = x + used_a, y + used_b, min(2 * size, BATCH_BYTES)
        for rows_a in a.batches(np.arange(x, len(a))):
            yield Stretch(a, b, Pairing(rows_a, np.full(len(rows_a), ALONE)))
        for rows_b in b.batches(np.arange(y, len(b))):
            yield Stretch(a, b, Pairing(np.full(len(rows_b), ALONE), rows_b))

    def _identical_rows(self, x: int, y: int) -> int:
        """Equal bytes need no splitting."""
        if self.a.layout != self.b.layout:
            return 0
        offsets = self.a.lines.offsets
        p, q = self.a.lines.data[offsets[x] :], self.b.lines.data[self.b.lines.offsets[y] :]
        same, most = 0, min(len(p), len(q))
        while same < most:
            stop = min(same + _COMPARED_BYTES, most)
            if (unequal := p[same:stop] != q[same:stop]).any():
                most = stop = same + int(unequal.argmax())
            same = stop
        return int(np.searchsorted(offsets, offsets[x] + same, "right")) - 1 - x

    def _marks(self, run: Run, start: int, size: int) -> Marks:
        assert self._sorted is not None
        (naming, unshared), rows = self._sorted, np.arange(start, min(start + size, len(run)))
        words = run.words(rows)
        ticks, names = run.ticks(rows, words), run.fields.names
        present = np.flatnonzero(np.bincount(words.field)).tolist()
        telling, is_name, is_sort = np.zeros((3, len(names)), bool)
        telling[list(filter(self._wanted, present))] = True
        telling[unshared], is_name[naming] = False, True
        if self._calls:
            for code in np.flatnonzero(telling).tolist():
                root = run.fields.paths[code][0]
                is_sort[code] = root in ("hook", "caller", "thread")
                is_name[code] = is_sort[code] or (root == "args" and is_name[code])
        if run.clock and run.clock.field is not None and run.clock.head is None:
            is_name[run.fields.named(run.clock.field)] = False
        shape = words.of_forms([form.shape for form in words.forms])
        form = words.of_forms([form.identity for form in words.forms])
        name = mixed(form, words.digest(is_name))
        identity = mixed(ticks, name)
        content = mixed(identity, words.digest(telling & ~is_name))
        return Marks(ticks, mixed(ticks, shape, words.digest(is_sort)), name, identity, content)

    def _next(self, x: int, y: int, size: int) -> Window:
        """Widens the window while nothing in it matches: one run may have a long insertion."""
        self._sorted = self._sorted or sort_fields([self.a, self.b], self._wanted)
        fallback, most = None, min(_MOST_ROWS, self.a.lines.rows_in(16 * BATCH_BYTES))
        while True:
            p, q = in_threads(self._marks, [self.a, self.b], [x, y], [size, size])
            more_a, more_b = x + len(p) < len(self.a), y + len(q) < len(self.b)
            if not (more_a or more_b):
                return Window(pair_window(p, q, calls=self._calls), len(p), len(q))
            if self._by_ticks and (cut := _whole_ticks(p, q, more_a, more_b)):
                return self._by_whole_ticks(p.take(slice(cut[0])), q.take(slice(cut[1])), size)
            i, j = pair_window(p, q, calls=self._calls)
            if found := _settled((i, j), p.content[i] == q.content[j], size):
                self._widens = True
                return found
            fallback = fallback or _settled((i, j), p.identity[i] == q.identity[j], size)
            if size >= most or not self._widens:
                # Widening cost much and found nothing, so it waits until rows agree again.
                self._widens = False
                return fallback or Window((i, j), len(p), len(q), given_up=True)
            size *= 4

    def _by_whole_ticks(self, p: Marks, q: Marks, size: int) -> Window:
        i, j = pair_window(p, q, calls=self._calls)
        # If the ticks themselves have shifted, the rows after the last pair have partners yet.
        if 8 * len(i) > size and p.tick[i[-1]] != q.tick[j[-1]]:
            return Window((i, j), int(i[-1]) + 1, int(j.max()) + 1)
        return Window((i, j), len(p), len(q))


def _settled(matches: Matches, is_sure: Array, size: int) -> Window | None:
    """The window up to its last sure pair. What was cut off bends an alignment near the edge."""
    i, j = matches
    reach = np.maximum(i, j)
    is_sure = is_sure & (reach < size * 7 // 8)
    steady = np.flatnonzero(is_sure & ~out_of_order(j) & (reach > size // 8))
    if not len(steady) or 16 * np.count_nonzero(is_sure) < max(len(i), min(size, 64)):
        return None
    stop_a, stop_b = int(i[steady[-1]]) + 1, int(j[steady[-1]]) + 1
    kept = (i < stop_a) & (j < stop_b)
    return Window((i[kept], j[kept]), stop_a, stop_b)


def _whole_ticks(p: Marks, q: Marks, more_a: bool, more_b: bool) -> tuple[int, int] | None:
    """How many rows of each window come before the first tick that either may have more of."""
    limit = min(marks.tick[-1] for marks, more in ((p, more_a), (q, more_b)) if more)

    def before(ticks: Array) -> int:
        reached = ticks >= limit
        return int(reached.argmax()) if reached.any() else len(ticks)

    cut = before(p.tick), before(q.tick)
    return cut if limit != NO_TICK and 8 * max(cut) >= max(len(p), len(q)) else None
