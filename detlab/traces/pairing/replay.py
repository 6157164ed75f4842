"""Joins a golden log with an IMPL file by `call_id`, in whatever order either is written."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from detlab.core.arrays import Array, Pool
from detlab.io.files import Chunk, FileRange
from detlab.io.heap import fewer_collections
from detlab.io.workers import Workers, progress
from detlab.judge.pairing import ALONE
from detlab.judge.pairs import Note, Pairs
from detlab.judge.tolerance import Overrides
from detlab.judge.types import NOTE
from detlab.traces.format.decode import REPEATED_ID
from detlab.traces.format.places import CALL
from detlab.traces.format.schema import NO_TICK
from detlab.traces.pairing.line_index import (
    LineIndex,
    Part,
    measure,
    partners_by_id,
    partners_by_order,
)
from detlab.traces.read.chunk import Scan, Unused, scan
from detlab.traces.read.columns import Calls, Facts, Shape
from detlab.traces.read.evidence import IMPL_LOG, Evidence
from detlab.traces.read.log_text import KeptText, extended
from detlab.traces.read.logs import LogBuilder, at_least_one

_UNASKED = "call_id: not in the golden log, so not compared"


@fewer_collections()
def read_replay(
    golden: LogBuilder,
    impl: LogBuilder,
    pieces: tuple[Iterable[Chunk | KeptText], Iterable[Chunk | KeptText]],
    overrides: Overrides,
    executor: Executor | None,
    keep: bool,
) -> Evidence:
    sides: list[int] = []
    parts: tuple[list[Part], list[Part]] = ([], [])

    def tasks() -> Iterator[tuple[Any, ...]]:
        for side, chunks in enumerate(pieces):
            for chunk in at_least_one(chunks):
                sides.append(side)
                yield chunk, keep and side == IMPL_LOG

    sizes = [builder.source.size or 0 for builder in (golden, impl)]
    with progress("replaying", sum(sizes) + 2 * sizes[0]) as advance, Workers(executor) as workers:
        for position, part in enumerate(workers.map(measure, tasks())):
            parts[sides[position]].append(part)
            advance(len(part.text))
        for part in parts[IMPL_LOG]:
            impl.text = extended(impl.text, part.kept, impl.source)
        golden.guess_policies(parts[0][0].text, overrides)
        calls = LineIndex(golden.source, parts[0], workers)
        answers = LineIndex(impl.source, parts[IMPL_LOG], workers)
        _Join(golden, impl, calls, answers, workers, keep, advance).run()
    return golden.finish(impl)


@dataclass
class _Join:
    golden: LogBuilder
    impl: LogBuilder
    calls: LineIndex
    answers: LineIndex
    workers: Workers
    keep: bool
    advance: Callable[[int], None]

    def run(self) -> None:
        """Most IMPL files answer each call in turn. Ids are looked up only once that fails."""
        texts, handed = [part.text for part in self.calls.parts], []
        guessed = self._scans(texts, partners_by_order(self.calls, self.answers))
        for result, lines in takewhile(lambda found: _all_met(found[0]), guessed):
            handed.append(self._add(result, lines))
        if (done := len(handed)) < len(texts):
            partners = partners_by_id(self.calls, self.answers)
            handed += [self._add(*found) for found in self._scans(texts[done:], partners[done:])]
        unasked = np.ones(len(self.answers.lengths), bool)
        unasked[np.concatenate(handed)] = False
        self._validate(np.flatnonzero(unasked))

    def _scans(
        self, texts: Sequence[KeptText | FileRange], partners: Sequence[Array]
    ) -> Iterator[tuple[Scan, Array]]:
        """Each with the lines of the IMPL file that it was handed."""
        handed = [np.sort(own[own != ALONE]) for own in partners]
        tasks = (
            self._task(text, lines, np.where(own == ALONE, ALONE, lines.searchsorted(own)))
            for text, lines, own in zip(texts, handed, partners, strict=False)
        )
        return zip(self.workers.map(scan, tasks), handed, strict=True)

    def _task(self, calls: KeptText | FileRange, lines: Array, partners: Array) -> tuple[Any, ...]:
        return calls, 0, self.golden.policies, self.keep, self.answers.text(lines), partners

    def _add(self, result: Scan, lines: Array) -> Array:
        calls = result.facts.calls
        answered = calls.answer_offset != ALONE
        found = lines[calls.answer_offset[answered]]
        calls.answer_length[answered] = self.answers.lengths[found]
        calls.answer_offset[answered] = self.answers.offsets[found]
        calls.answer_line[answered] = found + 1
        self.golden.add(result)
        self.impl.metas += [(int(lines[i]) + 1, meta) for i, meta in result.answer_metas]
        for i, invalid, reason in result.answer_problems:
            self.impl.problems.append((IMPL_LOG, int(lines[i]) + 1, invalid, reason))
        self.advance(2 * len(result.text))
        return lines

    def _validate(self, unasked: Array) -> None:
        """The lines that no call asks for."""
        batches, spare = self.answers.batches(unasked), []
        tasks = (self._task(KeptText(), lines, unasked[:0]) for lines in batches)
        for result, lines in zip(self.workers.map(scan, tasks), batches, strict=True):
            self._add(result, lines)
            spare += [u._replace(line=int(lines[u.line])) for u in result.unused_answers]
        if spare:
            _add_spare(self.golden, self.impl, sorted(spare), self.answers)


def _all_met(result: Scan) -> bool:
    """Whether every record is valid, and found one with its own id on the other side."""
    invalid = result.facts.problems.invalid.any() or any(p[1] for p in result.answer_problems)
    alone = result.unused_answers or (result.facts.calls.answer_offset == ALONE).any()
    return not (invalid or alone)


def _add_spare(
    golden: LogBuilder, impl: LogBuilder, spare: list[Unused], answers: LineIndex
) -> None:
    """A whole record with no golden call is a call too many. A bare answer is only unasked."""
    lines, ids = answers.ids
    firsts = set(lines[np.unique(ids, return_index=True)[1]].tolist())
    extra = []
    for answer in spare:
        if answer.line not in firsts:
            impl.problems.append((IMPL_LOG, answer.line + 1, True, REPEATED_ID))
        elif answer.mode is None:
            impl.problems.append((IMPL_LOG, answer.line + 1, False, _UNASKED))
        else:
            extra.append(answer)
    shapes, own = Pool[Shape](), np.array([answer.line for answer in extra], np.int64)
    codes = shapes.codes(
        Shape(0, a.hook or "(no hook)", str(a.mode), None, False, (), None, None, None)
        for a in extra
    )
    none, rows = np.zeros(len(own), np.int64), np.arange(len(own), dtype=np.int32)
    calls = Calls.of(
        codes, none, ids[lines.searchsorted(own)], none, none, none - 1, none + NO_TICK
    )
    calls.answer_offset, calls.answer_length = answers.offsets[own], answers.lengths[own]
    calls.answer_line = own + 1
    pairs = Pairs.from_flat([0, NOTE, 0, 0] * len(own), rows)
    note = Note("extra", None, None, None, "not in the golden log")
    golden.facts.add(Facts(calls, pairs, list(shapes), [CALL], [note]))
