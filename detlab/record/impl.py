"""Runs reimplementations over a golden trace's inputs, to make the IMPL file of a replay."""

import array
import ast
import ctypes
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from detlab.core.errors import InputError, UsageError, did_you_mean
from detlab.core.source import PathLike
from detlab.io.output import refuse_inputs, write_file
from detlab.judge.json_text import parse_json
from detlab.record import emit
from detlab.record.hook import failure, uncaptured
from detlab.record.values import (
    GRAPH,
    LITERAL_KEYS,
    Classes,
    Encoder,
    Walk,
    named_members,
    subclass_name,
)
from detlab.traces.api import read_trace
from detlab.traces.format.decode import decode_valid
from detlab.traces.format.places import children
from detlab.traces.format.schema import INTEGER_TYPES, Call
from detlab.traces.result.trace import Trace


@dataclass
class Inputs:
    """What a golden call started from, as plain Python values. It holds none of the answers."""

    call_id: int
    args: list[Any]
    named: dict[str, Any]
    side: dict[str, Any]
    """Each region's `before`; None where that is absent or only hashed. Leave the `after` here."""
    hook: str = ""
    tick: int | None = None
    caller: str | None = None


@cache
def _dict_called(name: str | None) -> type:
    """So that a struct keeps its class wherever the port moves it."""
    return dict if name in (None, "dict") else type(str(name), (dict,), {})


def plain(value: Any) -> Any:
    if value is None:
        return None
    if value.t == "bytes":
        return None if value.hex is None else bytearray.fromhex(value.hex)
    if value.t == "struct":
        cls = value.cls and value.cls.removesuffix(LITERAL_KEYS)
        keys = value.v if cls == value.cls else map(ast.literal_eval, value.v)
        return _dict_called(cls)(zip(keys, map(plain, value.v.values()), strict=True))
    if value.t in ("list", "set"):
        return list(map(plain, value.v))
    if value.t in ("f32", "f64"):
        return ctypes.c_float(float(value.v)).value if value.t == "f32" else float(value.v)
    if value.t == "json":
        return parse_json(value.v)
    return int(value.v) if value.t in INTEGER_TYPES else value.v


def _is_known(region: Any) -> bool:
    """Else a None in `Inputs.side` stands for a region that is absent, or only hashed."""
    return region is not None and region.before is not None and region.before.t != "bytes"


class _Replay:
    def __init__(self, trace: Trace, classes: Classes) -> None:
        self._evidence, self._encoder, self._spare = trace.evidence, Encoder(classes), 0

    def lines(self) -> Iterator[bytes]:
        for batch in self._evidence.batches(np.arange(len(self._evidence.facts.calls))):
            yield from self._evidence.call_lines(batch)

    @cached_property
    def _classes_with(self) -> dict[frozenset[str], set[str]]:
        """The classes that have each set of fields, in the golden's outputs."""
        found = defaultdict(set)
        for call in (decode_valid(line, Call) for line in self.lines()):
            values: list[Any] = [call.ret, *(region.after for region in call.side.values())]
            for value in values:  # it grows meanwhile
                if value is not None and value.t == "struct":
                    found[frozenset(value.v)].add(value.cls)
                values += (member for _, member in children(value))
        return found

    def _typed_like(self, model: Any, value: Any) -> str:
        """Plain values take their types from the golden's. Nothing else is taken from it."""
        tag, walk = None if model is None else model.t, Walk(self._encoder.names)
        if tag == "struct" and isinstance(value, dict) and (named := named_members(value, walk)):
            members, cls = named
            # A plain dict may stand for the one class that has its fields.
            bare = cls == "dict" and model.cls not in (None, cls) and not model.cls.endswith("]")
            fields = ((k, self._typed_like(model.v.get(k), v)) for k, v in members.items())
            if model.cls != GRAPH or cls == GRAPH:
                sole = bare and len(self._classes_with[frozenset(members)]) == 1
                return emit.record(fields, None if sole else cls)
        if tag in ("list", "set") and isinstance(value, list | tuple | set | frozenset):
            models = model.v or [None]
            typed = (
                self._typed_like(models[min(i, len(models) - 1)], v) for i, v in enumerate(value)
            )
            return emit.container(tag, typed, subclass_name(value, walk))
        if tag == "bytes" and isinstance(value, array.array):
            return emit.blob(value)
        if tag == "json":
            return f'{{"t":"json","v":{json.dumps(value, allow_nan=False, separators=(",", ":"))}}}'
        return self._encoder.typed(value, tag, self._spare)

    def answer(self, line: bytes, functions: Mapping[str, Callable[[Inputs], Any]]) -> str:
        call = decode_valid(line, Call)
        if call.hook not in functions:
            return ""
        # A log that names no class has no graph, however much it repeats.
        self._spare = 0 if b'"cls"' in line else len(line)
        head = f'{{"call_id":{call.call_id},"hook":{emit.quote(call.hook)}'
        try:
            args = list(map(plain, call.args))
            named = {a.n: v for a, v in zip(call.args, args, strict=True) if isinstance(a.n, str)}
            befores = {name: plain(region.before) for name, region in call.side.items()}
            inputs = Inputs(call.call_id, args, named, befores, call.hook, call.tick, call.caller)
            result = functions[call.hook](inputs)
            void = result is None and (
                call.ret is None or call.ret.t not in ("null", "json", "ptr")
            )
            ret = "null" if void else self._typed_like(call.ret, result)
            models = {name: region.after for name, region in call.side.items()}
            side = ",".join(
                f'{emit.quote(name)}:{{"after":{self._typed_like(models.get(name), value)}}}'
                for name, value in inputs.side.items()
                if value is not None or _is_known(call.side.get(name))
            )
        except (Exception, SystemExit) as error:
            return uncaptured(head, failure("ours raised", error))
        return f'{head},"ret":{ret},"side":{{{side}}}}}\n'


def write_impl(
    golden: PathLike | Trace,
    path: PathLike,
    functions: Mapping[str, Callable[[Inputs], Any]],
    *,
    classes: Classes = None,
) -> Path:
    """Run a port on each call of the log `golden`, and write its answers to `path` for `replay`.

    `functions` maps hook names to ours. Each gets a call with `args`, `named`, `side`, `hook`,
    `call_id`, `tick` and `caller`, changes `side` in place and returns the result. A hook without
    a function gets no answer, and so diverges. `classes` is as for `Recorder`.

    >>> with dl.record.Recorder("golden.jsonl", mode="trace") as log:
    ...     log.hook("abs", abs, coverage=dl.record.complete("pure"))(-3)
    3
    >>> port = {"abs": lambda call: -call.args[0]}
    >>> dl.replay("golden.jsonl", dl.record.write_impl("golden.jsonl", "impl.jsonl", port)).result
    'OK'
    """
    trace = golden if isinstance(golden, Trace) else read_trace(golden)
    evidence, replay = trace.evidence, _Replay(trace, classes)
    refuse_inputs(path, [evidence.logs[0].source.path])
    if evidence.facts.problems.invalid.any():
        raise InputError(trace.arrow("problems")["message"][0].as_py())
    for hook in functions.keys() - set(evidence.hooks):
        raise UsageError(f"the golden log has no hook {hook!r}{did_you_mean(hook, evidence.hooks)}")
    return write_file(path, "".join(replay.answer(line, functions) for line in replay.lines()))
