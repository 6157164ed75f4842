"""One chunk of a log, from text to facts. This is what a worker runs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from detlab.core.arrays import Array, contents, numbers, slices, stretches
from detlab.core.errors import InputError
from detlab.io.files import Chunk, FileRange
from detlab.judge.pairing import ALONE
from detlab.judge.tolerance import Policies
from detlab.traces.bulk.follow import scan_in_bulk, worth_trying
from detlab.traces.format.decode import LineReader, hook_named_in, line_offsets
from detlab.traces.format.schema import Answer, Call
from detlab.traces.pairing.answers import Answers
from detlab.traces.pairing.walk import Walker
from detlab.traces.read.columns import Facts, GatheredFacts
from detlab.traces.read.line_by_line import Scanner
from detlab.traces.read.log_text import KeptText, Stretch, text_of, to_keep


class Unused(NamedTuple):
    """A valid answer that no valid call took."""

    line: int
    hook: str | None
    mode: str | None


@dataclass
class Scan:
    """Line numbers count from 0 here, and offsets from the start of the chunk or the answers."""

    facts: Facts
    line_count: int
    text: KeptText | FileRange
    metas: list[tuple[int, Any]]
    invalid_hooks: set[str]
    answer_problems: list[tuple[int, bool, str]]
    answer_metas: list[tuple[int, Any]]
    unused_answers: list[Unused]


def scan(
    chunk: Chunk | KeptText,
    log: int,
    policies: Policies,
    keep: bool,
    answers: Chunk | Stretch = b"",
    partners: Array | None = None,
) -> Scan:
    """With `partners`, which gives each line its line of `answers` or `ALONE`, those play ours."""
    calls, answered = _Lines(text_of(chunk)), _Lines(text_of(answers))
    if partners is not None and len(partners) != len(calls.done):
        raise InputError("the golden log was written again while it was being read")
    bulk = None
    if worth_trying(len(calls.done), len(calls.text) + len(answered.text)):
        if partners is None:
            bulk = scan_in_bulk(calls.text, calls.offsets, policies, log)
        else:
            bulk = _replay_in_bulk(calls, answered, partners, policies)
    if bulk:
        calls.done[bulk.calls.line] = True
        answered.done[bulk.calls.answer_offset[bulk.calls.answer_offset != ALONE]] = True
    reader = LineReader(calls.rest(), Call)
    left = [] if partners is None else answered.in_rest(partners[~calls.done]).tolist()
    lookup = Answers(LineReader(answered.rest(), Answer), left)
    scanner = Scanner(reader, Walker(policies), None if partners is None else lookup)
    scanner.run()
    facts = scanner.facts(log)
    facts.calls.line = calls.in_whole(facts.calls.line)
    facts.calls.answer_offset = answered.in_whole(facts.calls.answer_offset)
    facts.problems.line = calls.in_whole(facts.problems.line)
    if bulk:
        facts = _merged(bulk, facts)
    facts.calls.offset = calls.offsets[facts.calls.line]
    facts.calls.length = np.diff(calls.offsets).astype(np.int32)[facts.calls.line]
    unused = [(line, answer.hook, answer.mode) for line, answer in lookup.unused.items()]
    return Scan(
        facts,
        len(calls.offsets) - 1,
        to_keep(chunk, calls.text, calls.offsets, keep),
        calls.renumbered(reader.metas),
        {hook_named_in(reader.lines[line]) for line, invalid, _ in reader.problems if invalid},
        answered.renumbered(lookup.reader.problems),
        answered.renumbered(lookup.reader.metas),
        list(map(Unused._make, answered.renumbered(unused))),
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
        """Lines of `rest` as lines of the whole text. `ALONE` is left as it is."""
        return np.append(np.flatnonzero(~self.done), ALONE).take(lines_of_rest)

    def in_rest(self, lines: Array) -> Array:
        """The reverse of `in_whole`."""
        return np.append(np.cumsum(~self.done) - 1, ALONE).take(lines)

    def renumbered(self, found: list[Any]) -> list[Any]:
        lines = self.in_whole([line for line, *_ in found]).tolist()
        return [(line, *what) for line, (_, *what) in zip(lines, found, strict=True)]


def _replay_in_bulk(
    calls: _Lines, answers: _Lines, partners: Array, policies: Policies
) -> Facts | None:
    # A last line without its line end would run into the one that is put after it.
    answered = (partners >= 0) & (partners < answers.ended)
    answered[calls.ended :] = False
    if not len(lines := np.flatnonzero(answered)):
        return None
    own = slices(answers.text, answers.offsets).take(numbers(partners, answered))
    both, separator = (slices(calls.text, calls.offsets), own), slices(b"", np.zeros(2))[0]
    # A call with no answer gives a null, which has no text.
    text, ends = contents(pc.binary_join_element_wise(*both, separator))
    if facts := scan_in_bulk(text, np.append(ends[lines], len(text)), policies, 0):
        facts.calls.line = lines[facts.calls.line]
        facts.calls.answer_offset = partners[facts.calls.line]
    return facts


def _merged(bulk: Facts, rest: Facts) -> Facts:
    facts = bulk
    if len(rest.calls) or len(rest.problems):
        gathered = GatheredFacts()
        gathered.add(bulk)
        gathered.add(rest)
        facts = gathered.whole()
    return facts.of_calls(np.argsort(facts.calls.line, kind="stable"))
