"""Joins a golden log with an IMPL file by `call_id`, in whatever order either is written."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from detlab.core.arrays import Array, Pool, numbers, offsets_of, run_starts, slices
from detlab.io.files import Chunk, FileRange
from detlab.io.heap import fewer_collections
from detlab.io.workers import Workers, progress
from detlab.judge.pairing import ALONE, Pairing
from detlab.judge.pairs import Note, Pairs
from detlab.judge.tolerance import Overrides
from detlab.judge.types import NOTE
from detlab.traces.format.decode import REPEATED_ID, line_offsets
from detlab.traces.format.places import CALL
from detlab.traces.format.schema import NO_TICK
from detlab.traces.pairing.ids import call_ids
from detlab.traces.read import evidence
from detlab.traces.read.chunk import Unused, scan
from detlab.traces.read.columns import Calls, Facts, Shape
from detlab.traces.read.evidence import IMPL_LOG, Evidence
from detlab.traces.read.log_text import FileText, KeptText, Stretch, extended, text_of, to_keep
from detlab.traces.read.logs import LogBuilder, at_least_one

_UNASKED = "call_id: not in the golden log, so not compared"


@dataclass
class _Index:
    text: KeptText | FileRange
    """A range of a file stays one, since reading it again is quicker than unpacking it."""
    kept: KeptText | FileRange
    lengths: Array
    lines: Array
    """The lines that show a `call_id`, which is in `ids`. They are validated later."""
    ids: Array


def _index(chunk: Chunk | KeptText, keep: bool) -> _Index:
    data = text_of(chunk)
    offsets = line_offsets(data)
    kept = to_keep(chunk, data, offsets, keep)
    text = chunk if isinstance(chunk, FileRange) else kept
    return _Index(text, kept, np.diff(offsets), *call_ids(data, offsets))


class _ImplFile:
    """The lines of an IMPL file, to be handed out to the chunks that they answer."""

    def __init__(self, parts: list[_Index], text: KeptText | FileText) -> None:
        self.lengths = np.concatenate([part.lengths for part in parts])
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths)])
        self._text = text
        self._whole: Any = None

    def text(self, lines: Array) -> bytes | Stretch | FileRange:
        """Of these ascending lines."""
        if not len(lines):
            return b""
        if lines[-1] - lines[0] == len(lines) - 1:
            return self._text.stretch(int(self.offsets[lines[0]]), int(self.offsets[lines[-1] + 1]))
        if self._whole is None and lines[-1] - lines[0] < 2 * len(lines):
            return b"".join(self._text.lines(self.offsets[lines], self.lengths[lines]))
        # Scattered lines would each cost a frame, so open the whole file once.
        if self._whole is None:
            self._whole = slices(text_of(self._text.stretch(0, len(self._text))), self.offsets)
        return b"".join(self._whole.take(numbers(lines)).to_pylist())

    def batches(self, lines: Array) -> list[Array]:
        batch = np.cumsum(self.lengths[lines]) // evidence.CHUNK_BYTES
        return np.split(lines, run_starts(batch)[1:])


def _ids(parts: list[_Index]) -> tuple[Array, Array]:
    """The lines of a file that show a `call_id`, and those ids."""
    firsts = offsets_of([part.lengths for part in parts])
    lines = [part.lines + first for part, first in zip(parts, firsts, strict=False)]
    return np.concatenate(lines), np.concatenate([part.ids for part in parts])


def _partners(calls: list[_Index], answers: list[_Index]) -> list[Array]:
    """For each chunk of calls, each line's line in the IMPL file, or `ALONE`."""
    (call_lines, golden_ids), (answer_lines, answer_ids) = _ids(calls), _ids(answers)
    pairing, starts = Pairing.by_key(golden_ids, answer_ids), offsets_of([c.lengths for c in calls])
    both = pairing.take((pairing.a != ALONE) & (pairing.b != ALONE))
    partners = np.full(starts[-1], ALONE)
    partners[call_lines[both.a]] = answer_lines[both.b]
    return np.split(partners, starts[1:-1])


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
    indexes: tuple[list[_Index], list[_Index]] = ([], [])

    def index_tasks() -> Iterator[tuple[Any, ...]]:
        for side, chunks in enumerate(pieces):
            for chunk in at_least_one(chunks):
                sides.append(side)
                yield chunk, keep and side == IMPL_LOG

    sizes = [builder.source.size or 0 for builder in (golden, impl)]
    with progress("replaying", sum(sizes) + 2 * sizes[0]) as advance, Workers(executor) as workers:
        for position, index in enumerate(workers.map(_index, index_tasks())):
            indexes[sides[position]].append(index)
            advance(len(index.text))
        readable: KeptText | FileText = KeptText()
        for index in indexes[IMPL_LOG]:
            impl.text = extended(impl.text, index.kept, impl.source)
            readable = extended(readable, index.text, impl.source)
        answers, partners = _ImplFile(indexes[IMPL_LOG], readable), _partners(*indexes)
        golden.guess_policies(indexes[0][0].text, overrides)
        unasked = np.ones(len(answers.lengths) + 1, bool)
        unasked[np.concatenate([*partners, [ALONE]])] = False
        # The lines that no call asks for are still validated.
        batches = answers.batches(np.flatnonzero(unasked))
        handed = [*(np.sort(own[own != ALONE]) for own in partners), *batches]
        texts = [*(part.text for part in indexes[0]), *[KeptText()] * len(batches)]
        partners += [np.zeros(0, np.int64)] * len(batches)
        tasks = (
            (
                text,
                0,
                golden.policies,
                keep,
                answers.text(lines),
                np.where(own == ALONE, ALONE, lines.searchsorted(own)),
            )
            for text, lines, own in zip(texts, handed, partners, strict=True)
        )
        spare: list[Unused] = []
        for result, lines in zip(workers.map(scan, tasks), handed, strict=True):
            calls = result.facts.calls
            answered = calls.answer_offset != ALONE
            found = lines[calls.answer_offset[answered]]
            calls.answer_length[answered] = answers.lengths[found]
            calls.answer_offset[answered] = answers.offsets[found]
            calls.answer_line[answered] = found + 1
            golden.add(result)
            impl.metas += [(int(lines[i]) + 1, meta) for i, meta in result.answer_metas]
            for i, invalid, reason in result.answer_problems:
                impl.problems.append((IMPL_LOG, int(lines[i]) + 1, invalid, reason))
            if not result.line_count:
                spare += [u._replace(line=int(lines[u.line])) for u in result.unused_answers]
            advance(2 * len(result.text))
    if spare:
        _add_spare(golden, impl, sorted(spare), answers, *_ids(indexes[IMPL_LOG]))
    return golden.finish(impl)


def _add_spare(
    golden: LogBuilder,
    impl: LogBuilder,
    spare: list[Unused],
    answers: _ImplFile,
    lines: Array,
    ids: Array,
) -> None:
    """A whole record with no golden call is a call too many. A bare answer is only unasked."""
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
