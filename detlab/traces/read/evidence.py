"""Logs that have been read and paired: all that judging and drill-down need."""

import copy
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from detlab.core.arrays import Array, Pool, grouped
from detlab.core.errors import InputError, UsageError
from detlab.core.source import Source
from detlab.core.text import distinct
from detlab.io.workers import ordered_map
from detlab.judge.pairs import Pairs
from detlab.judge.paths import Path
from detlab.judge.ruling import PairTable
from detlab.judge.tolerance import Overrides, Policies
from detlab.traces.format.decode import decode_valid
from detlab.traces.format.meta import Meta
from detlab.traces.format.schema import Answer, Call
from detlab.traces.read.chunk import scan
from detlab.traces.read.columns import Facts, GatheredFacts, renumbered
from detlab.traces.read.log_text import Excerpt, FileText, KeptText

CHUNK_BYTES = 6 << 20
IMPL_LOG = 1
"""In a replay, the golden log is first and the IMPL file second."""


@dataclass
class Log:
    source: Source
    meta: Meta
    text: KeptText | FileText
    policies: Policies
    """What its calls were paired under."""
    breaks: str | None = None
    """Why the text stops before the end of the file."""
    invalid_hooks: frozenset[str] = frozenset()
    """Those of its invalid records, with "" for any that cannot be told."""


def as_chunk(lines: Sequence[bytes]) -> bytes:
    return b"".join(line if line.endswith(b"\n") else line + b"\n" for line in lines)


@dataclass
class Evidence:
    logs: list[Log]
    facts: Facts
    replay: bool = False

    @classmethod
    def of_all(cls, parts: Sequence["Evidence"]) -> "Evidence":
        if len(parts) == 1:
            return parts[0]
        if any(part.replay for part in parts):
            raise UsageError("the export of a replay cannot be compared along with other logs")
        logs: list[Log] = []
        renamed = GatheredFacts()
        for part in parts:
            problems = replace(part.facts.problems, log=part.facts.problems.log + len(logs))
            shapes = [shape._replace(log=shape.log + len(logs)) for shape in part.facts.shapes]
            renamed.add(replace(part.facts, shapes=shapes, problems=problems))
            logs += part.logs
        return cls(logs, renamed.whole())

    @cached_property
    def log_names(self) -> list[str]:
        return distinct(log.source.name for log in self.logs)

    @property
    def judged_logs(self) -> list[Log]:
        return self.logs[:IMPL_LOG] if self.replay else self.logs

    @property
    def judged_log_names(self) -> list[str]:
        return self.log_names[: len(self.judged_logs)]

    @cached_property
    def hooks(self) -> list[str]:
        """Every hook that has a call, then those that only a `meta` names."""
        named = (hook for log in self.judged_logs for hook in log.meta.claims)
        return list(dict.fromkeys([*(shape.hook for shape in self.facts.shapes), *named]))

    def per_call(self, per_shape: Sequence[Any], kind: type) -> Array:
        column: Array = np.array(per_shape, kind)[self.facts.calls.shape]
        return column

    @cached_property
    def log_of(self) -> Array:
        return self.per_call([shape.log for shape in self.facts.shapes], np.int32)

    @cached_property
    def hook_of(self) -> Array:
        """Each call's position in `hooks`."""
        position = {hook: i for i, hook in enumerate(self.hooks)}
        return self.per_call([position[shape.hook] for shape in self.facts.shapes], np.int32)

    @cached_property
    def compared(self) -> Array:
        return self.per_call([shape.regions is not None for shape in self.facts.shapes], bool)

    @cached_property
    def rows_of_hook(self) -> dict[int, Array]:
        return grouped(self.hook_of)

    def compared_rows(self, hook: int) -> Array:
        rows = self.rows_of_hook[hook]
        compared: Array = rows[self.compared[rows]]
        return compared

    @cached_property
    def pair_table(self) -> PairTable:
        """Each shape has a policy of its own."""
        facts, shape_of = self.facts, self.facts.calls.shape[self.facts.pairs.row]
        return PairTable(facts.pairs, facts.paths, facts.notes, self.hooks, self.hook_of, shape_of)

    def call_lines(self, rows: Array) -> list[bytes]:
        calls, lines = self.facts.calls, [b""] * len(rows)
        for log, places in grouped(self.log_of[rows]).items():
            found = self.logs[log].text.lines(
                calls.offset[rows[places]], calls.length[rows[places]]
            )
            for place, line in zip(places.tolist(), found, strict=True):
                lines[place] = line or self._stand_in(int(rows[place]))
        return lines

    def call_text(self, batch: Array) -> bytes | Excerpt:
        """The lines of one of `batches`, in the form that is cheapest to send to a worker."""
        starts, lengths = self.facts.calls.offset[batch], self.facts.calls.length[batch]
        stops = starts + lengths
        if not len(batch) or not lengths.all() or stops[-1] - starts[0] > 2 * lengths.sum():
            return as_chunk(self.call_lines(batch))
        stretch = self.logs[self.log_of[batch[0]]].text.stretch(int(starts[0]), int(stops[-1]))
        return Excerpt(stretch, starts - starts[0], stops - starts[0])

    def _stand_in(self, row: int) -> bytes:
        """A record with no values, for a call that only the IMPL file has."""
        shape = self.facts.shapes[self.facts.calls.shape[row]]
        identity = {"hook": shape.hook, "call_id": int(self.facts.calls.call_id[row])}
        empty = {"ts": 0, "thread": 0, "mode": "trace", "args": [], "ret": None, "side": {}}
        return json.dumps(identity | empty).encode()

    def answer_lines(self, rows: Array) -> list[bytes] | None:
        """None outside a replay. A call with no answer has an empty line."""
        calls = self.facts.calls
        if not self.replay:
            return None
        return self.logs[IMPL_LOG].text.lines(calls.answer_offset[rows], calls.answer_length[rows])

    def record(self, row: int) -> tuple[Call, Any]:
        """A call, and its outputs on our side or None."""
        lines, answers = self.call_lines(rows := np.array([row])), self.answer_lines(rows)
        return decode_both(lines[0], None if answers is None else answers[0])

    def batches(self, rows: Array) -> Iterator[Array]:
        """The ascending `rows`, in pieces that each stay within one log and about one chunk."""
        for places in grouped(self.log_of[rows]).values():
            piece = np.cumsum(self.facts.calls.length[rows[places]], dtype=np.int64) // CHUNK_BYTES
            yield from np.split(rows[places], np.flatnonzero(np.diff(piece)) + 1)

    def under(self, overrides: Overrides) -> "Evidence":
        """The evidence for another tolerance. Only calls whose pairing depends on it are reread."""
        wanted = [overrides.over(log.meta.policies) for log in self.logs]
        stale = self._paired_differently(wanted)
        logs = [replace(log, policies=p) for log, p in zip(self.logs, wanted, strict=True)]
        if len(stale):
            return Evidence(logs, self._pair_again(stale, wanted), self.replay)
        again = copy.copy(self)  # with what is cached, none of which depends on the policy
        again.logs = logs
        return again

    def _paired_differently(self, wanted: list[Policies]) -> Array:
        facts = self.facts
        changes = [(self.logs[s.log].policies[s.hook], wanted[s.log][s.hook]) for s in facts.shapes]
        stale = facts.calls.used_policy & self.per_call([a != b for a, b in changes], bool)
        if lists := frozenset(p for a, b in changes for p in b.unordered - a.unordered):
            inside = np.array([path.is_under(lists) for path in facts.paths], bool)
            touched = np.zeros(len(stale), bool)
            touched[facts.pairs.row[inside[facts.pairs.path]]] = True
            stale |= touched & self.per_call([a.unordered != b.unordered for a, b in changes], bool)
        return np.flatnonzero(stale)

    def _pair_again(self, rows: Array, wanted: list[Policies]) -> Facts:
        facts, batches = self.facts, list(self.batches(rows))

        def tasks() -> Iterator[tuple[Any, ...]]:
            for batch in batches:
                answers, log = self.answer_lines(batch), int(self.log_of[batch[0]])
                answered = () if answers is None else (as_chunk(answers), np.arange(len(batch)))
                yield as_chunk(self.call_lines(batch)), log, wanted[log], False, *answered

        paths = Pool[Path]()
        notes: list[Any] = []
        kept = replace(facts, pairs=facts.pairs.take(~np.isin(facts.pairs.row, rows)))
        parts = [renumbered(kept, paths, notes, kept.pairs.row)]
        used_policy = facts.calls.used_policy.copy()
        for result, batch in zip(ordered_map(scan, tasks()), batches, strict=True):
            fresh = result.facts
            if len(fresh.calls) < len(batch):
                first = int(np.argmax(fresh.problems.invalid))
                row, reason = batch[fresh.problems.line[first]], fresh.problems.reason[first]
                where = f"{self.log_names[self.log_of[row]]} line {facts.calls.line[row]}"
                raise InputError(f"{where}: {fresh.reasons[reason]}")
            parts.append(renumbered(fresh, paths, notes, batch[fresh.pairs.row]))
            used_policy[batch] = fresh.calls.used_policy
        pairs = Pairs.concat(parts)
        pairs = pairs.take(np.argsort(pairs.row, kind="stable"))
        calls = replace(facts.calls, used_policy=used_policy)
        return replace(facts, calls=calls, pairs=pairs, paths=list(paths), notes=notes)


def decode_both(line: bytes, answer: bytes | None) -> tuple[Call, Any]:
    """`answer` is None outside a replay, and empty for a call that the IMPL file lacks."""
    call = decode_valid(line, Call)
    if answer is None:
        return call, call.ours
    return call, decode_valid(answer, Answer) if answer else None
