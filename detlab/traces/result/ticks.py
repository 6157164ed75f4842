"""Gives each call a tick, so that a trace can be opened at a hash comparison's tick."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec
import numpy as np

from detlab.core.arrays import Array, grouped
from detlab.core.errors import UsageError, did_you_mean
from detlab.io.workers import ordered_map
from detlab.judge.json_text import REFUSALS
from detlab.judge.types import is_integer
from detlab.traces.format.decode import decode_valid, split_lines
from detlab.traces.format.schema import NO_TICK, Call, Value
from detlab.traces.read.evidence import Evidence
from detlab.traces.read.flatten import flatten
from detlab.traces.read.log_text import Excerpt, text_of


class _Arguments(msgspec.Struct, gc=False):
    args: list[Value]
    ret = None
    side: ClassVar[dict[str, Any]] = {}


_decode_arguments = msgspec.json.Decoder(_Arguments).decode


def _arguments(line: bytes) -> _Arguments:
    try:
        found: _Arguments = _decode_arguments(line)
    except REFUSALS:
        found = _Arguments(decode_valid(line, Call).args)
    return found


def _ticks_in(text: bytes | Excerpt, path: str) -> tuple[Array, list[str]]:
    calls = list(map(_arguments, split_lines(text_of(text))))
    if position := re.fullmatch(r"args\[(\d+)\](.*)", path):  # also of an argument with a name
        index, path = int(position[1]), f"args[0]{position[2]}"
        for call in calls:
            call.args = [arg for arg in call.args[index : index + 1] if arg.t != "bytes"]
            for arg in call.args:
                arg.n = None
    leaves, ticks = flatten((call, None) for call in calls), np.full(len(calls), NO_TICK)
    found, paths = leaves.columns, list(map(str, leaves.paths))
    if path in paths:
        found = found.take((found.path == paths.index(path)) & is_integer(found.kind))
        ticks[found.row] = found.bits.view(np.int64)
    return ticks, paths


def has_ticks(evidence: Evidence) -> bool:
    return bool((evidence.facts.calls.tick != NO_TICK).any())


def call_ticks(evidence: Evidence, where: str | None, first_tick: int = 0) -> Array:
    """`where` is an argument's path, or a hook whose nth call starts tick `first_tick` + n.

    With None, it is the key `tick` of the calls.
    A call that shows no tick has that of the latest call to start before it.
    """
    ids = evidence.facts.calls.call_id
    if where in evidence.hooks:
        marks = evidence.hook_of == evidence.hooks.index(where)
        ticks = np.full(len(ids), NO_TICK)
    else:
        ticks = (
            evidence.facts.calls.tick.copy() if where is None else _from_argument(evidence, where)
        )
        marks = ticks != NO_TICK
    for rows in grouped(evidence.log_of).values():
        order = rows[np.argsort(ids[rows], kind="stable")]
        latest = np.cumsum(marks[order]) - 1
        own = ticks[order[marks[order]]]
        if where in evidence.hooks:
            own = first_tick + np.arange(len(own))
        ticks[order] = np.append(own, NO_TICK)[latest]
    return ticks


def _from_argument(evidence: Evidence, path: str) -> Array:
    def tasks() -> Iterator[tuple[Any, ...]]:
        for batch in evidence.batches(np.arange(len(evidence.facts.calls))):
            yield evidence.call_text(batch), path

    results = list(ordered_map(_ticks_in, tasks()))
    if not any((ticks != NO_TICK).any() for ticks, _ in results):
        known = dict.fromkeys(
            [
                *(p for _, paths in results for p in paths if p.startswith("args") and p != "args"),
                *evidence.hooks,
            ]
        )
        raise UsageError(f"tick: no hook or integer argument {path!r}{did_you_mean(path, known)}")
    return np.concatenate([ticks for ticks, _ in results])
