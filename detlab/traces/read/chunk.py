"""One chunk of a log, from text to facts. This is what a worker runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detlab.core.arrays import Array, contents, numbers, slices, stretches
from detlab.io.files import Chunk
from detlab.judge.tolerance import Policies
from detlab.traces.bulk.follow import scan_in_bulk, worth_trying
from detlab.traces.format.decode import LineReader, line_offsets
from detlab.traces.format.schema import Answer, Call
from detlab.traces.pairing.answers import Answers
from detlab.traces.read.columns import Facts, GatheredFacts
from detlab.traces.read.line_by_line import Scanner
from detlab.traces.read.log_text import KeptText, Stretch, text_of


@dataclass
class Scan:
    """Line numbers count from 0 here, and offsets from the start of the chunk or the answers."""

    facts: Facts
    line_count: int
    text: KeptText
    metas: list[tuple[int, Any]]
    answer_problems: list[tuple[int, bool, str]]
    answer_metas: list[tuple[int, Any]]
    valid_answers: Array


def scan(
    chunk: Chunk | KeptText,
    log: int,
    policies: Policies,
    answers: bytes | Stretch | None,
    keep: bool,
    partners: Array | None = None,
) -> Scan:
    """With `answers`, lines of an IMPL file, this is a replay and they play ours.

    `partners` gives each line its one and only answer, or -1 to leave the search to the scanner.
    """
    calls, answered = _Lines(text_of(chunk)), _Lines(text_of(answers or b""))
    bulk = None
    if worth_trying(len(calls.done), len(calls.text) + len(answered.text)):
        if answers is None:
            bulk = scan_in_bulk(calls.text, calls.offsets, policies, log)
        elif partners is not None:
            bulk = _replay_in_bulk(calls, answered, partners, policies)
    if bulk:
        calls.done[bulk.calls.line] = True
        answered.done[bulk.calls.answer_offset[bulk.calls.answer_offset >= 0]] = True
    reader, lookup = LineReader(calls.rest(), Call), Answers(LineReader(answered.rest(), Answer))
    scanner = Scanner(reader, policies, None if answers is None else lookup)
    scanner.run()
    facts = scanner.facts(log)
    facts.calls.line = calls.in_whole(facts.calls.line)
    facts.calls.answer_offset = answered.in_whole(facts.calls.answer_offset)
    facts.problems.line = calls.in_whole(facts.problems.line)
    if bulk:
        facts = _merged(bulk, facts)
    facts.calls.offset = calls.offsets[facts.calls.line]
    facts.calls.length = np.diff(calls.offsets).astype(np.int32)[facts.calls.line]
    valid = answered.in_whole(np.fromiter(lookup.lines.values(), np.int64))
    text = chunk if isinstance(chunk, KeptText) else KeptText()
    if keep and text is not chunk:
        text = KeptText.pack(calls.text, calls.offsets)
    return Scan(
        facts,
        len(calls.offsets) - 1,
        text,
        calls.renumbered(reader.metas),
        answered.renumbered(lookup.reader.problems),
        answered.renumbered(lookup.reader.metas),
        np.append(valid, np.flatnonzero(answered.done)),
    )


class _Lines:
    def __init__(self, text: bytes) -> None:
        self.text, self.offsets = text, line_offsets(text)
        self.done = np.zeros(len(self.offsets) - 1, bool)
        self.ended = len(self.done) - (not text.endswith(b"\n"))

    def rest(self) -> bytes:
        """The lines that are left to scan one by one."""
        if not self.done.any():
            return self.text
        left = ~self.done
        rest = stretches(self.text, self.offsets[:-1][left], self.offsets[1:][left])
        return contents(rest)[0].tobytes()

    def in_whole(self, lines_of_rest: Array | list[int]) -> Array:
        """-1 stays."""
        return np.append(np.flatnonzero(~self.done), -1).take(lines_of_rest)

    def renumbered(self, found: list[Any]) -> list[Any]:
        lines = self.in_whole([line for line, *_ in found]).tolist()
        return [(line, *what) for line, (_, *what) in zip(lines, found, strict=True)]


def _replay_in_bulk(
    calls: _Lines, answers: _Lines, partners: Array, policies: Policies
) -> Facts | None:
    # A last line without its line end would run into the one that is put after it.
    lines = np.flatnonzero((partners >= 0) & (partners < answers.ended))
    lines = lines[lines < calls.ended]
    if not len(lines):
        return None
    offsets = np.append(calls.offsets, answers.offsets[1:] + len(calls.text))
    in_turns = np.column_stack([lines, partners[lines] + len(partners)]).ravel()
    text, ends = contents(slices(calls.text + answers.text, offsets).take(numbers(in_turns)))
    if facts := scan_in_bulk(text, ends[::2], policies, 0):
        facts.calls.line = lines[facts.calls.line]
        facts.calls.answer_offset = partners[facts.calls.line]
    return facts


def _merged(*parts: Facts) -> Facts:
    gathered = GatheredFacts()
    for part in parts:
        gathered.add(part)
    facts = gathered.whole()
    return facts.of_calls(np.argsort(facts.calls.line, kind="stable"))
