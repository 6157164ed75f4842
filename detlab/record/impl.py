"""Runs reimplementations over a golden trace's inputs, to make the IMPL file of a replay."""

import ctypes
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from detlab.core.errors import InputError, UsageError, did_you_mean
from detlab.core.source import PathLike
from detlab.io.output import refuse_inputs, write_file
from detlab.judge.json_text import parse_json
from detlab.record import emit
from detlab.traces.api import read_trace
from detlab.traces.format.decode import decode_valid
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


def plain(value: Any) -> Any:
    if value is None:
        return None
    if value.t == "bytes":
        return None if value.hex is None else bytearray.fromhex(value.hex)
    if value.t == "struct":
        return {name: plain(member) for name, member in value.v.items()}
    if value.t in ("list", "set"):
        return list(map(plain, value.v))
    if value.t in ("f32", "f64"):
        return ctypes.c_float(float(value.v)).value if value.t == "f32" else float(value.v)
    if value.t == "json":
        return parse_json(value.v)
    return int(value.v) if value.t in INTEGER_TYPES else value.v


def typed_like(model: Any, value: Any) -> str:
    """Plain values take their types from the golden's. Nothing else is taken from it."""
    tag = None if model is None else model.t
    if tag == "struct" and isinstance(value, dict):
        return emit.record((k, typed_like(model.v.get(k), v)) for k, v in value.items())
    if tag in ("list", "set") and isinstance(value, list | tuple | set | frozenset):
        models = model.v or [None]
        members = (typed_like(models[min(i, len(models) - 1)], v) for i, v in enumerate(value))
        return emit.container(tag, members)
    if tag == "json":
        return f'{{"t":"json","v":{json.dumps(value, allow_nan=False, separators=(",", ":"))}}}'
    return emit.typed_as(tag, value)


def _answer(call: Call, function: Callable[[Inputs], Any]) -> str:
    args = list(map(plain, call.args))
    named = {arg.n: v for arg, v in zip(call.args, args, strict=True) if isinstance(arg.n, str)}
    inputs = Inputs(call.call_id, args, named, {n: plain(r.before) for n, r in call.side.items()})
    head = f'{{"call_id":{call.call_id},"hook":{emit.quote(call.hook)}'
    try:
        result = function(inputs)
        void = result is None and (call.ret is None or call.ret.t not in ("null", "json", "ptr"))
        ret = "null" if void else typed_like(call.ret, result)
        models = {name: region.after for name, region in call.side.items()}
        side = ",".join(
            f'{emit.quote(name)}:{{"after":{typed_like(models.get(name), value)}}}'
            for name, value in inputs.side.items()
            if value is not None
        )
    except Exception as error:
        err = emit.quote(f"ours raised: {type(error).__name__}: {error}"[:1000])
        return f'{head},"ret":null,"side":{{}},"err":{err}}}\n'
    return f'{head},"ret":{ret},"side":{{{side}}}}}\n'


def write_impl(
    golden: PathLike | Trace, path: PathLike, functions: Mapping[str, Callable[[Inputs], Any]]
) -> Path:
    """`functions` maps hook names to ours. A hook without one gets no answer, and so diverges."""
    trace = golden if isinstance(golden, Trace) else read_trace(golden)
    evidence = trace.evidence
    refuse_inputs(path, [evidence.logs[0].source.path])
    if evidence.facts.problems.invalid.any():
        raise InputError(trace.arrow("problems")["message"][0].as_py())
    for hook in functions.keys() - set(evidence.hooks):
        raise UsageError(f"the golden log has no hook {hook!r}{did_you_mean(hook, evidence.hooks)}")

    def answers() -> Iterator[str]:
        for batch in evidence.batches(np.arange(len(evidence.facts.calls))):
            for call in (decode_valid(line, Call) for line in evidence.call_lines(batch)):
                if call.hook in functions:
                    yield _answer(call, functions[call.hook])

    return write_file(path, "".join(answers()))
