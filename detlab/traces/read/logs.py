"""Reads logs chunk by chunk, and applies the rules that need a whole log."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any

import numpy as np

from detlab.core.source import Source
from detlab.core.text import BARE_CR, ends_lines_with_cr
from detlab.io.files import Chunk, CutOffError, chunks
from detlab.io.heap import fewer_collections
from detlab.io.workers import ordered_map, progress
from detlab.judge.tolerance import Overrides, Policies
from detlab.traces.format.decode import REPEATED_ID, unknown_key
from detlab.traces.format.detect import trace_role
from detlab.traces.format.diagnose import InvalidRecord, parse_record
from detlab.traces.format.meta import Meta, parse_meta
from detlab.traces.read import evidence
from detlab.traces.read.chunk import Scan, scan
from detlab.traces.read.columns import GatheredFacts
from detlab.traces.read.evidence import IMPL_LOG, Evidence, Log
from detlab.traces.read.log_text import FileText, KeptText, extended, text_of

Problem = tuple[int, int, bool, str]


class LogBuilder:
    """Gathers one log's scans in order."""

    def __init__(self, source: Source, log: int = 0) -> None:
        self.source, self.log = source, log
        self.text: KeptText | FileText = KeptText()
        self.invalid_hooks: set[str] = set()
        self.policies = Policies()
        self.facts = GatheredFacts()
        self.metas: list[tuple[int, Any]] = []
        self.problems: list[Problem] = []
        self.breaks: str | None = None
        self._lines, self._from_file = 0, False

    def chunks(self) -> Iterator[Chunk]:
        self._from_file = True
        try:
            yield from chunks(self.source, evidence.CHUNK_BYTES)
        except CutOffError as error:
            reason = str(error).removeprefix(f"{self.source.name} is ")
            self.breaks = f"the file is {reason}"

    def guess_policies(self, first: Chunk | KeptText, overrides: Overrides) -> None:
        """Pair under the first line's `meta`. One that stands further down is made good later."""
        line, meta = next(filter(None, map(bytes.strip, io.BytesIO(text_of(first)))), b""), Meta()
        with suppress(InvalidRecord, KeyError):
            meta = parse_meta(parse_record(line)["meta"]) if b'"meta"' in line[:64] else meta
        self.policies = overrides.over(meta.policies)

    def add(self, result: Scan) -> None:
        facts, first_line = result.facts, self._lines + 1
        facts.calls.line += first_line
        facts.calls.offset += len(self.text)
        facts.problems.line += first_line
        self.metas += [(first_line + index, meta) for index, meta in result.metas]
        self.facts.add(facts)
        self.invalid_hooks |= result.invalid_hooks
        self.text = extended(self.text, result.text, self.source)
        self._lines += result.line_count

    def finish_log(self) -> Log:
        meta = Meta()
        for position, (line, raw) in enumerate(sorted(self.metas, key=lambda found: found[0])):
            try:
                if position:
                    raise InvalidRecord("meta: a second meta record; are two logs joined here?")
                meta = parse_meta(raw)
                self.problems += [
                    (self.log, line, False, unknown_key(k)) for k in meta.unknown_keys
                ]
            except InvalidRecord as error:
                self.problems.append((self.log, line, True, str(error)))
        if self._from_file and self.source.changed():
            self.breaks = "the file changed while it was read, so not all of it was checked"
        if self.breaks:
            self.problems.append((self.log, 0, True, self.breaks))
        return Log(
            self.source, meta, self.text, self.policies, self.breaks, frozenset(self.invalid_hooks)
        )

    def finish(self, impl: "LogBuilder | None" = None) -> Evidence:
        logs = [builder.finish_log() for builder in (self, impl) if builder]
        facts = self.facts.whole()
        repeats = _repeated(facts.calls.call_id)
        self.problems += [(0, int(facts.calls.line[row]), True, REPEATED_ID) for row in repeats]
        if not facts.calls.line.any():
            self.problems.append((0, 0, True, _why_no_call(self.text, len(facts.problems))))
        if repeats:
            answers = filter(None, facts.calls.answer_line[repeats].tolist())
            self.problems += [(IMPL_LOG, line, True, REPEATED_ID) for line in answers]
            hooks = {facts.shapes[shape].hook for shape in facts.calls.shape[repeats].tolist()}
            logs[0].invalid_hooks |= hooks
            facts = facts.of_calls(np.delete(np.arange(len(facts.calls)), repeats))
        facts = facts.with_problems(self.problems + (impl.problems if impl else []))
        return Evidence(logs, facts, impl is not None)


def _why_no_call(text: KeptText | FileText, bad_lines: int) -> str:
    head = text_of(text.stretch(0, min(len(text), 1 << 16))) if bad_lines and len(text) else b""
    hint = _what_it_is(head) if head else None
    return "the log has no valid call record" + (f": {hint}" if hint else "")


def _what_it_is(head: bytes) -> str | None:
    if b"\0" in head[:512]:
        return "it is binary, or UTF-16 with no byte order mark"
    if ends_lines_with_cr(head):
        return BARE_CR
    if b'"call_id"' in head and re.match(rb"\s*(\[|\{\s*\n)", head):
        return "it is a JSON array or indented JSON, and a log has one record on each line"
    if trace_role(head) == "impl":
        return "it looks like an IMPL file: try --replay GOLDEN IMPL"
    return None if b'"call_id"' in head else "it is no trace; detlab diff A B compares any two runs"


def _repeated(ids: np.ndarray) -> list[int]:
    if (ids[1:] > ids[:-1]).all():
        return []
    order = np.argsort(ids, kind="stable")
    return sorted(order[1:][ids[order[1:]] == ids[order[:-1]]].tolist())


def at_least_one(pieces: Iterable[Any]) -> Iterator[Any]:
    remaining = iter(pieces)
    return itertools.chain([next(remaining, b"")], remaining)


@fewer_collections()
def read_logs(
    sources: Sequence[Source], overrides: Overrides, executor: Executor | None, keep: bool = True
) -> list[Evidence]:
    builders = [LogBuilder(source) for source in sources]
    owners: list[LogBuilder] = []

    def tasks() -> Iterator[tuple[Any, ...]]:
        for builder in builders:
            for position, chunk in enumerate(at_least_one(builder.chunks())):
                if not position:
                    builder.guess_policies(chunk, overrides)
                owners.append(builder)
                yield chunk, 0, builder.policies, keep

    with progress("reading", sum(source.size or 0 for source in sources)) as advance:
        for position, result in enumerate(ordered_map(scan, tasks(), executor)):
            owners[position].add(result)
            advance(len(result.text))
    return [builder.finish() for builder in builders]
