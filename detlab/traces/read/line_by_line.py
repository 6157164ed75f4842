"""Turns records into facts, one call at a time."""

from typing import Any

import numpy as np

from detlab.core.arrays import Array, Pool
from detlab.judge.json_text import TooDeepError
from detlab.judge.pairing import ALONE
from detlab.judge.pairs import Note, Pairs
from detlab.judge.types import I64_MAX
from detlab.traces.format.decode import LineReader
from detlab.traces.format.places import CALL, HOOK
from detlab.traces.format.schema import NO_TICK, Answer, Call, Guarded, Str
from detlab.traces.format.spelling import note_between
from detlab.traces.pairing.answers import Answers
from detlab.traces.pairing.walk import Walker
from detlab.traces.read.columns import Calls, Facts, Hits, Shape

_ROW = ("call_id", "line", "shape", "ts", "thread", "depth", "tick", "pairs_end")


class Scanner:
    def __init__(self, reader: LineReader[Call], walker: Walker, answers: Answers | None) -> None:
        self.reader = reader
        self.walker = walker
        self.answers = answers
        self.shapes = Pool[tuple[Any, ...]]()
        self.guards = Pool[str]()
        self.flat: list[Any] = []
        self.hits: list[tuple[int, int, int, int, bool]] = []
        self.undeclared: dict[int, int] = {}
        self.used_policy: list[int] = []
        self.answer_lines: list[int] = []

    def run(self) -> None:
        walker, flat, shapes = self.walker, self.flat, self.shapes
        paired, answers, row = walker.flat, self.answers, 0
        for index, call in self.reader.records():
            start, regions, guards, answer_guards = len(paired), None, None, None
            try:
                if answers is not None:
                    _require_ours(call)
                    answer = answers.take(index, call.call_id)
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
            if answers is not None:
                self.answer_lines.append(ALONE if answer is None else answers.partners[index])
                if answer is not None and answer.coverage is not None:
                    answer_guards = answer.coverage.guards
                    self._guard_hits(row, answer.coverage, True)
            if walker.used_policy or walker.stale_snapshots:
                self._take_remarks(row, index)
            returns = call.ret is not None
            shape = (
                call.hook,
                call.mode,
                call.diverged,
                returns,
                regions,
                guards,
                answer_guards,
                call.caller,
            )
            tick = NO_TICK if call.tick is None else call.tick
            depth = -1 if call.depth is None else call.depth
            flat += (
                call.call_id,
                index,
                shapes[shape],
                call.ts,
                call.thread,
                depth,
                tick,
                len(paired),
            )
            row += 1
        if answers is not None:
            answers.read_through(len(answers.reader.lines))

    def _without_outputs(self, index: int, call: Call) -> tuple[str, ...] | None:
        if call.mode != "compare":
            if call.err is not None:
                self.reader.warn(
                    index, f"err: the hook could not capture this call: {call.err:.200}"
                )
            return None
        _require_ours(call)
        self.walker.note(CALL, Note("err", None, None, None, call.err))
        return ()

    def _replay(self, call: Call, answer: Answer | None) -> tuple[str, ...]:
        if answer is None:
            self.walker.note(CALL, Note("missing", None, None, None, "not in the IMPL file"))
        elif call.err is not None or answer.err is not None:
            self.walker.note(CALL, Note("err", None, None, None, call.err or answer.err))
        elif answer.hook is not None and answer.hook != call.hook:
            self.walker.note(HOOK, note_between("exact", Str(call.hook), Str(answer.hook)))
        else:
            if answer.args is not None and answer.args != call.args:
                self.walker.arguments(call, answer.args)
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

    def column(self, name: str) -> Array:
        kind = np.uint64 if name == "call_id" else np.int64
        return np.fromiter(self.flat[_ROW.index(name) :: len(_ROW)], kind)

    def facts(self, log: int) -> Facts:
        calls = Calls.of(**{name: self.column(name) for name in _ROW[:-1]})
        calls.undeclared[list(self.undeclared)] = list(self.undeclared.values())
        calls.used_policy[self.used_policy] = True
        if self.answers is not None:
            # Only the caller knows where the answers stand in their file, so this is the line.
            calls.answer_offset[:] = self.answer_lines
        pair_counts = np.diff(self.column("pairs_end"), prepend=0) // 4
        rows = np.repeat(np.arange(len(calls), dtype=np.int32), pair_counts)
        facts = Facts(
            calls,
            Pairs.from_flat(self.walker.flat, rows).without_identical(),
            [Shape(log, *shape) for shape in self.shapes],
            self.walker.paths,
            self.walker.notes,
            Hits.of(self.hits),
            list(self.guards),
        )
        return facts.with_problems((log, *problem) for problem in self.reader.problems)


def _require_ours(call: Call) -> None:
    if call.mode == "compare" and call.ours is None and call.err is None:
        raise ValueError("ours: a compare record needs either `ours` or `err`")
