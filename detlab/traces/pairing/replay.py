"""Joins a golden log with an IMPL file by `call_id`, in whatever order either is written."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from detlab.core.arrays import Array, numbers, ranges, run_starts, slices
from detlab.io.files import Chunk, FileRange
from detlab.io.heap import fewer_collections
from detlab.io.workers import Workers, progress
from detlab.judge.tolerance import Overrides
from detlab.traces.format.decode import line_offsets
from detlab.traces.pairing.ids import call_ids
from detlab.traces.read import evidence
from detlab.traces.read.chunk import scan
from detlab.traces.read.evidence import IMPL_LOG, Evidence
from detlab.traces.read.log_text import KeptText, Stretch, text_of
from detlab.traces.read.logs import LogBuilder, at_least_one


@dataclass
class _Index:
    text: KeptText | FileRange
    lengths: Array
    lines: Array
    """The lines that show a `call_id`, which is in `ids`. They are validated later."""
    ids: Array


def _index(chunk: Chunk | KeptText, keep: bool) -> _Index:
    """Without `keep`, a range of a file stays one: reading it again is quicker than unpacking."""
    data = text_of(chunk)
    offsets = line_offsets(data)
    if isinstance(chunk, bytes) or (keep and isinstance(chunk, FileRange)):
        chunk = KeptText.pack(data, offsets)
    return _Index(chunk, np.diff(offsets), *call_ids(data, offsets))


class _Answers:
    """The lines of an IMPL file, to be handed out by `call_id`."""

    def __init__(self, parts: list[_Index]) -> None:
        self.lengths = np.concatenate([part.lengths for part in parts])
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths)])
        firsts = np.cumsum([0, *(len(part.lengths) for part in parts)])
        lines = np.concatenate([p.lines + first for p, first in zip(parts, firsts, strict=False)])
        ids = np.concatenate([part.ids for part in parts])
        order = np.argsort(ids, kind="stable")
        self._ids, self._lines = ids[order], lines[order]
        self.unasked = np.ones(len(self.lengths), bool)
        self.kept = KeptText()
        for part in parts:
            assert isinstance(part.text, KeptText)
            self.kept.extend(part.text)
        self._whole: Any = None

    def lines_for(self, calls: _Index) -> tuple[Array, Array]:
        """The lines that these calls ask for; and for each line of calls, its place among them.

        That is -1 unless one call and one answer have the `call_id`.
        """
        wanted, firsts, repeats = np.unique(calls.ids, return_index=True, return_counts=True)
        low, high = (np.searchsorted(self._ids, wanted, side) for side in ("left", "right"))
        lines = np.sort(self._lines[ranges(low, high)])
        self.unasked[lines] = False
        partners, single = np.full(len(calls.lengths), -1), (repeats == 1) & (high - low == 1)
        partners[calls.lines[firsts[single]]] = np.searchsorted(lines, self._lines[low[single]])
        return lines, partners

    def text(self, lines: Array) -> bytes | Stretch:
        if not len(lines):
            return b""
        if lines[-1] - lines[0] == len(lines) - 1:
            return self.kept.stretch(self.offsets[lines[0]], self.offsets[lines[-1] + 1])
        if self._whole is None and lines[-1] - lines[0] < 2 * len(lines):
            return b"".join(self.kept.lines(self.offsets[lines], self.lengths[lines]))
        # Scattered lines would each cost a frame, so open the whole file once.
        if self._whole is None:
            self._whole = slices(self.kept.unpack(), self.offsets)
        return b"".join(self._whole.take(numbers(lines)).to_pylist())

    def unasked_batches(self) -> Iterator[Array]:
        """The lines of one `call_id` stay together, so that a repeat is seen."""
        spare = self.unasked[self._lines]
        self.unasked[self._lines] = False
        nameless = np.flatnonzero(self.unasked)
        for lines, ids in ((self._lines[spare], self._ids[spare]), (nameless, nameless)):
            starts = run_starts(ids)
            batch = np.cumsum(self.lengths[lines])[starts] // evidence.CHUNK_BYTES
            yield from map(np.sort, np.split(lines, starts[run_starts(batch)[1:]]))


@fewer_collections()
def read_replay(
    golden: LogBuilder,
    impl: LogBuilder,
    pieces: tuple[Iterable[Chunk | KeptText], Iterable[Chunk | KeptText]],
    overrides: Overrides,
    executor: Executor | None,
) -> Evidence:
    sides: list[int] = []
    indexes: tuple[list[_Index], list[_Index]] = ([], [])

    def index_tasks() -> Iterator[tuple[Any, ...]]:
        for side, chunks in enumerate(pieces):
            for chunk in at_least_one(chunks):
                sides.append(side)
                yield chunk, side == IMPL_LOG

    sizes = [builder.source.size or 0 for builder in (golden, impl)]
    with progress("replaying", sum(sizes) + 2 * sizes[0]) as advance, Workers(executor) as workers:
        for position, index in enumerate(workers.map(_index, index_tasks())):
            indexes[sides[position]].append(index)
            advance(len(index.text))
        answers = _Answers(indexes[IMPL_LOG])
        impl.text = answers.kept
        golden.guess_policies(indexes[0][0].text, overrides)
        valid, used = np.zeros((2, len(answers.lengths)), bool)
        handed: list[Array] = []

        def scan_tasks() -> Iterator[tuple[Any, ...]]:
            def wanted() -> Iterator[tuple[KeptText | FileRange, Array, Array | None]]:
                yield from ((part.text, *answers.lines_for(part)) for part in indexes[0])
                # Lines that no call asked for are still validated.
                yield from ((KeptText(), lines, None) for lines in answers.unasked_batches())

            for text, lines, partners in wanted():
                handed.append(lines)
                yield text, 0, golden.policies, answers.text(lines), True, partners

        for position, result in enumerate(workers.map(scan, scan_tasks())):
            calls, lines = result.facts.calls, handed[position]
            answered = calls.answer_offset >= 0
            found = lines[calls.answer_offset[answered]]
            calls.answer_length[answered] = answers.lengths[found]
            calls.answer_offset[answered] = answers.offsets[found]
            valid[lines[result.valid_answers]] = used[found] = True
            golden.add(result)
            impl.metas += [(int(lines[i]) + 1, meta) for i, meta in result.answer_metas]
            for i, invalid, reason in result.answer_problems:
                impl.problems.append((IMPL_LOG, int(lines[i]) + 1, invalid, reason))
            advance(2 * len(result.text))
    impl.problems = list(dict.fromkeys(impl.problems))  # a repeated golden id asks twice
    spare = "call_id: not in the golden log, so not compared"
    impl.problems += [
        (IMPL_LOG, i + 1, False, spare) for i in np.flatnonzero(valid & ~used).tolist()
    ]
    return golden.finish(impl)
