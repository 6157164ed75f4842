"""Where the lines of a golden log and an IMPL file are, and which of them belong together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from detlab.core.arrays import Array, numbers, offsets_of, run_starts, slices
from detlab.core.source import Source
from detlab.io.files import Chunk, FileRange
from detlab.io.workers import Workers
from detlab.judge.pairing import ALONE, Pairing
from detlab.traces.format.decode import line_offsets
from detlab.traces.pairing.ids import call_ids
from detlab.traces.read import evidence
from detlab.traces.read.log_text import FileText, KeptText, Stretch, extended, text_of, to_keep

_FIRST_LINES = 2000


@dataclass
class Part:
    text: KeptText | FileRange
    """A range of a file stays one, since reading it again is quicker than unpacking it."""
    kept: KeptText | FileRange
    lengths: Array


def measure(chunk: Chunk | KeptText, keep: bool) -> Part:
    data = text_of(chunk)
    offsets = line_offsets(data)
    kept = to_keep(chunk, data, offsets, keep)
    return Part(chunk if isinstance(chunk, FileRange) else kept, kept, np.diff(offsets))


def _ids_in(chunk: Chunk | KeptText, lengths: Array) -> tuple[Array, Array]:
    return call_ids(text_of(chunk), np.append(0, np.cumsum(lengths)))


class LineIndex:
    def __init__(self, source: Source, parts: Sequence[Part], workers: Workers) -> None:
        self.parts, self._workers = parts, workers
        self.lengths = np.concatenate([part.lengths for part in parts])
        self.offsets = np.append(0, np.cumsum(self.lengths))
        self.first_lines = offsets_of([part.lengths for part in parts])
        self._text: KeptText | FileText = KeptText()
        for part in parts:
            self._text = extended(self._text, part.text, source)
        self._whole: Any = None

    def first_ids(self) -> tuple[Array, Array]:
        """As `ids`, of a few lines."""
        lengths = self.parts[0].lengths[:_FIRST_LINES]
        return _ids_in(text_of(self.parts[0].text)[: lengths.sum()], lengths)

    @cached_property
    def ids(self) -> tuple[Array, Array]:
        """The lines that show a `call_id`, and those ids. The lines are validated later."""
        tasks = ((part.text, part.lengths) for part in self.parts)
        lines, ids = zip(*self._workers.map(_ids_in, tasks), strict=True)
        return np.concatenate(list(map(np.add, lines, self.first_lines))), np.concatenate(ids)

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


def partners_by_id(calls: LineIndex, answers: LineIndex) -> list[Array]:
    """For each part of `calls`, each line's line in `answers`, or `ALONE`."""
    (call_lines, golden_ids), (answer_lines, answer_ids) = calls.ids, answers.ids
    pairing = Pairing.by_key(golden_ids, answer_ids)
    both = pairing.take((pairing.a != ALONE) & (pairing.b != ALONE))
    partners = np.full(len(calls.lengths), ALONE)
    partners[call_lines[both.a]] = answer_lines[both.b]
    return np.split(partners, calls.first_lines[1:-1])


def partners_by_order(calls: LineIndex, answers: LineIndex) -> list[Array]:
    """A guess at `partners_by_id` that reads only the first ids. Empty if those refute it."""
    shift = len(calls.lengths) - len(answers.lengths)  # one of them may have no meta line
    (call_lines, golden_ids), (answer_lines, answer_ids) = calls.first_ids(), answers.first_ids()
    both = slice(min(len(golden_ids), len(answer_ids)))
    agree = (golden_ids[both] == answer_ids[both]) & (
        call_lines[both] - shift == answer_lines[both]
    )
    if not len(agree) or not agree.all():
        return []
    partners = np.arange(len(calls.lengths)) - shift
    return np.split(np.where(partners < 0, ALONE, partners), calls.first_lines[1:-1])
