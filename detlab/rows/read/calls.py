"""Two traces as call sequences: the rows of their calls, thread by thread."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from detlab.core.arrays import Array, Pool, contents, grouped, numbers
from detlab.core.errors import InputError
from detlab.core.source import Source
from detlab.core.text import count
from detlab.io.heap import fewer_collections
from detlab.io.workers import Workers
from detlab.judge.tolerance import Overrides
from detlab.rows.read.call_rows import Firsts, meta_in, spell
from detlab.rows.read.lines import Lines
from detlab.traces.format.diagnose import InvalidRecord
from detlab.traces.format.meta import Meta, parse_meta
from detlab.traces.format.schema import INTEGER_TYPES

CHUNK_BYTES = 1 << 20
_POOL_FROM_BYTES = 6 << 20
_OTHER_NUMBERS = {*INTEGER_TYPES, "f64", "json int", "json float"}
_INDEX = re.compile(r"\[[0-9]+\]")

Thread = tuple[Lines, Array]
"""Its rows, and which of them are calls."""


def _first_meta(source: Source, lines: Lines) -> Meta:
    for row in range(min(len(lines), 16)):
        if (meta := meta_in(lines[row])) is not None:
            try:
                return parse_meta(meta)
            except InvalidRecord as error:
                line = lines.numbers(np.array(row))
                raise InputError(f"{source.name} line {line}: {error}") from None
    return Meta()


class CallReader:
    """Spells the calls of both traces alike."""

    @fewer_collections()
    def __init__(self, sources: Sequence[Source], logs: Sequence[Lines], given: Overrides) -> None:
        metas = list(map(_first_meta, sources, logs))
        self._stated = [given.over(meta.policies) for meta in metas]
        self.warnings = [
            f"The run of {source.name} {meta.raw['ended']}."
            for source, meta in zip(sources, metas, strict=True)
            if isinstance(meta.raw.get("ended"), str)
        ]
        self._firsts: Firsts = {}
        self.failed_calls = 0
        """Those whose hook reported an error, or whose line is damaged."""
        with Workers(from_bytes=_POOL_FROM_BYTES) as workers:
            threads = [self._threads(*own, workers) for own in zip(sources, logs, strict=True)]
        self.has_threads = max(map(len, threads)) > 1
        self.logs = [
            Lines.concat([Lines.of([]), *map(self._numbered, own, range(1, len(own) + 1))])
            for own in _in_like_order(threads)
        ]

    @cached_property
    def singles(self) -> frozenset[str]:
        """The fields that hold no number but an `f32`. Hooks share fields, such as `ret`."""
        types = {(str(at), kind) for (_, at), kind in self._firsts.items() if type(at) is not int}
        others = {_INDEX.sub("", path) for path, kind in types if kind in _OTHER_NUMBERS}
        return frozenset(
            p for p, kind in types if kind == "f32" and _INDEX.sub("", p) not in others
        )

    def _threads(self, source: Source, lines: Lines, workers: Workers) -> list[Thread]:
        size, pool = lines.rows_in(CHUNK_BYTES), Pool[int | None]({None: 0})
        parts = [lines.part(start, start + size) for start in range(0, len(lines), size)]
        tasks = ((part.data.tobytes(), self._stated, self._firsts) for part in parts)
        spelled, codes = [Lines.of([])], [pool.codes([])]
        for part, found in zip(parts, workers.map(spell, tasks), strict=True):
            # It was begun before the parts above it were done, which may have met another type.
            if any(self._firsts.get(what, own) != own for what, own in found.firsts.items()):
                found = spell(part.data.tobytes(), self._stated, self._firsts)
            if found.firsts:
                self._firsts = self._firsts | found.firsts  # a new dict: tasks hold the old one
            self.failed_calls += found.failed_calls
            data = np.frombuffer(found.text, np.uint8)
            spelled.append(Lines(data, found.offsets, part.numbers(found.lines)))
            codes.append(pool.codes(found.threads))
        rows, thread = Lines.concat(spelled), np.concatenate(codes)
        is_call = thread > 0
        if len(damaged := rows.numbers(np.flatnonzero(~is_call))):
            self.failed_calls += len(damaged)
            self.warnings.append(
                f"{source.name} has {count(len(damaged), 'line')} with no valid call, from line "
                f"{damaged[0]} on. Such a line is compared as it stands."
            )
        # A line that is no call goes with the call above it, or else with the first thread.
        above = np.maximum.accumulate(np.arange(len(thread)) * is_call)
        members = grouped(np.maximum(thread[above], 1)).values()
        return [(rows.take(own), is_call[own]) for own in members]

    def _numbered(self, thread: Thread, number: int) -> Lines:
        rows, is_call = thread
        if not self.has_threads or not len(rows):
            return rows
        ended = pc.binary_replace_slice(rows.texts, -2, -2, b',"thread":%d' % number)
        return Lines(*contents(pc.if_else(numbers(is_call), ended, rows.texts)), rows.places)


_LIKENESSES: Sequence[Callable[[Lines], Hashable]] = (
    lambda rows: hash(rows.data.tobytes()),
    lambda rows: rows[0],
    lambda rows: rows[0].partition(b'"hook":')[2].partition(b",")[0],
    lambda rows: None,
)


def _in_like_order(logs: list[list[Thread]]) -> list[list[Thread]]:
    """B's threads in the order of A's, told by all their calls, by the first, or by its hook."""
    if len(logs) < 2 or max(map(len, logs)) < 2:
        return logs
    (a, b), partners = logs, dict[int, Thread]()
    spare = dict(enumerate(b))
    for likeness in _LIKENESSES:
        waiting = defaultdict(list)
        for position, (rows, _) in reversed(spare.items()):
            waiting[likeness(rows)].append(position)
        for own, (rows, _) in enumerate(a):
            if own not in partners and (alike := waiting.get(likeness(rows))):
                partners[own] = spare.pop(alike.pop())
    nothing = Lines.of([]), np.zeros(0, bool)
    return [a, [*(partners.get(own, nothing) for own in range(len(a))), *spare.values()]]
