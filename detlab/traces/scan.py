"""One chunk of a log, from text to facts. This is what a worker runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detlab.arrays import Array
from detlab.files import Chunk
from detlab.jsondiff import TooDeepError
from detlab.traces.answers import Answers
from detlab.traces.decode import LineReader
from detlab.traces.facts import Calls, Facts, Hits, Pool, Problems, Shape, columns_from
from detlab.traces.kept import KeptText, Stretch, text_of
from detlab.traces.pairs import Note, Pairs
from detlab.traces.policy import Policies
from detlab.traces.schema import I64_MAX, Answer, Call, Guarded, Str
from detlab.traces.walk import Walker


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
) -> Scan:
    """With `answers`, lines of an IMPL file, this is a replay and they play ours."""
    scanner = _Scanner(text_of(chunk), policies, None if answers is None else text_of(answers))
    scanner.run()
    reader, answered = scanner.reader, scanner.answers.reader
    valid = np.fromiter(scanner.answers.lines.values(), np.int64)
    text = chunk if isinstance(chunk, KeptText) else KeptText()
    if keep and text is not chunk:
        text = KeptText.pack(reader.data, reader.offsets)
    facts = scanner.facts(log)
    return Scan(
        facts,
        len(reader.lines),
        text,
        reader.metas,
        answered.problems,
        answered.metas,
        valid,
    )


class _Scanner:
    def __init__(self, data: bytes, policies: Policies, answers: bytes | None) -> None:
        self.reader = LineReader(data, Call)
        self.walker = Walker(policies)
        self.replaying = answers is not None
        self.answers = Answers(answers or b"")
        self.shapes = Pool[tuple[Any, ...]]()
        self.guards = Pool[str]()
        self.flat: list[Any] = []
        self.hits: list[tuple[int, int, int, int, bool]] = []
        self.undeclared: dict[int, int] = {}
        self.used_policy: list[int] = []
        self.answer_lines: list[int] = []

    def run(self) -> None:
        walker, flat, shapes, replaying = self.walker, self.flat, self.shapes, self.replaying
        paired, answers, row = walker.flat, self.answers, 0
        for index, call in self.reader.records():
            start, regions, guards, answer_guards = len(paired), None, None, None
            try:
                if replaying:
                    _require_ours(call)
                    answer = answers.take(call.call_id)
                    regions = self._replay(call, answer)
                elif call.mode == "compare" and call.err is None and call.ours is not None:
                    regions = walker.outputs(call, call.ours)
                else:
                    regions = self._without_outputs(index, call)
            except (ValueError, RecursionError) as error:
                self.reader.refuse(
                    index, TooDeepError() if type(error) is RecursionError else error
                )
                del paired[start:], walker.stale_snapshots[:]
                continue
            if (block := call.coverage) is not None:
                guards = block.guards
                if block.n:
                    self._guard_hits(row, block, False)
            if replaying:
                self.answer_lines.append(answers.lines.get(call.call_id, -1))
                if answer is not None and answer.coverage is not None:
                    answer_guards = answer.coverage.guards
                    self._guard_hits(row, answer.coverage, True)
            if walker.used_policy or walker.stale_snapshots:
                self._take_remarks(row, index)
            returns = call.ret is not None
            shape = call.hook, call.mode, call.diverged, returns, regions, guards, answer_guards
            depth = -1 if call.depth is None else call.depth
            flat += (call.call_id, index, shapes[shape], call.ts, call.thread, depth, len(paired))
            row += 1
        answers.take(None)

    def _without_outputs(self, index: int, call: Call) -> tuple[str, ...] | None:
        if call.mode != "compare":
            if call.err is not None:
                self.reader.warn(
                    index, f"err: the hook could not capture this call: {call.err:.200}"
                )
            return None
        _require_ours(call)
        self.walker.note("call", Note("err", None, None, None, call.err))
        return ()

    def _replay(self, call: Call, answer: Answer | None) -> tuple[str, ...]:
        if answer is None:
            self.walker.note("call", Note("missing", None, None, None, "not in the IMPL file"))
        elif call.err is not None or answer.err is not None:
            self.walker.note("call", Note("err", None, None, None, call.err or answer.err))
        elif answer.hook is not None and answer.hook != call.hook:
            self.walker.note("hook", Note.between("exact", Str(call.hook), Str(answer.hook)))
        else:
            return self.walker.outputs(call, answer)
        return ()

    def _guard_hits(self, row: int, block: Guarded, answer: bool) -> None:
        self.undeclared[row] = min(self.undeclared.get(row, 0) + block.n, I64_MAX)
        self.hits += [(row, self.guards[h.region], h.off, h.len, answer) for h in block.undeclared]

    def _take_remarks(self, row: int, index: int) -> None:
        if self.walker.used_policy:
            self.used_policy.append(row)
        for name in self.walker.stale_snapshots:
            self.reader.warn(index, f"side.{name}.before: ours started from another snapshot")
        self.walker.used_policy, self.walker.stale_snapshots = False, []

    def facts(self, log: int) -> Facts:
        count = len(self.flat) // 7

        def column(position: int, kind: type = np.int64) -> Array:
            return np.fromiter(self.flat[position::7], kind, count)

        undeclared, used_policy = np.zeros(count, np.int64), np.zeros(count, bool)
        undeclared[list(self.undeclared)] = list(self.undeclared.values())
        used_policy[self.used_policy] = True
        line = column(1)
        answer_line = (
            np.array(self.answer_lines, np.int64) if self.replaying else np.full(count, -1)
        )
        calls = Calls(
            shape=column(2, np.int32),
            line=line,
            call_id=column(0, np.uint64),
            ts=column(3),
            thread=column(4),
            depth=column(5, np.int32),
            undeclared=undeclared,
            used_policy=used_policy,
            offset=self.reader.offsets[line],
            length=np.diff(self.reader.offsets).astype(np.int32)[line],
            # Only the caller knows where the answers stand in their file, so this is the line.
            answer_offset=answer_line,
            answer_length=np.zeros(count, np.int32),
        )
        rows = np.repeat(np.arange(count, dtype=np.int32), np.diff(column(6), prepend=0) // 4)
        facts = Facts(
            calls,
            Pairs.from_flat(self.walker.flat, rows),
            Hits(*columns_from(self.hits, np.int64, np.int32, np.int64, np.int64, bool)),
            Problems(*columns_from([], np.int32, np.int64, bool, np.int32)),
            [Shape(log, *shape) for shape in self.shapes],
            self.walker.paths,
            self.walker.notes,
            list(self.guards),
            [],
        )
        return facts.with_problems((log, *problem) for problem in self.reader.problems)


def _require_ours(call: Call) -> None:
    if call.mode == "compare" and call.ours is None and call.err is None:
        raise ValueError("ours: a compare record needs either `ours` or `err`")
