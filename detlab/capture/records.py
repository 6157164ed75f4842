"""The agent's raw records, as the lines of a trace and of a hash stream."""

import hashlib
import json
import re
import struct
from collections import Counter
from collections.abc import Callable
from functools import partial

from detlab.capture.plan import HookPlan, Mode, Plan, Taken
from detlab.capture.values import Encoder, encoder, spelled_text, tag_of
from detlab.layouts.layout import Layout

_HEAD, _SPAN = struct.Struct("<Ii4I3Q"), struct.Struct("<QI4x")
_CALLER, _HASHES, _EXIT, _FAULT = -1, -2, -3, -4
_UNREADABLE = 0xFFFFFFFF
_NULL = '{"t":"null","v":null}'
_MOST_LISTED_WRITES = 16

Span = tuple[int, bytes | None, int]
"""An address, the bytes there if they could be read, and where the record goes on."""


def _span(data: bytes, at: int) -> Span:
    address, size = _SPAN.unpack_from(data, at)
    at += _SPAN.size
    return (
        (address, None, at) if size == _UNREADABLE else (address, data[at : at + size], at + size)
    )


class _Call:
    """Spells the part of a record from `args` on."""

    def __init__(self, plan: HookPlan, layout: Layout) -> None:
        self.name = plan.hook.function.name
        self.quoted = json.dumps(self.name)
        self.unreadable: Counter[str] = Counter()
        self._layout = layout
        self._args = [self._value(taken, named=True) for taken in plan.args]
        self._result = plan.result and self._value(plan.result._replace(name="the result"), False)
        self._regions = [
            (t.name, json.dumps(t.name), encoder(layout, t.type)) for t in plan.regions
        ]
        self._guards = [(taken.name, json.dumps(taken.name)) for taken in plan.guards]
        self._faults: list[str] = []

    def _fault(self, name: str, address: int) -> None:
        self.unreadable[name] += 1
        self._faults.append(f"{name} points to 0x{address:x}, which cannot be read")

    def _value(self, taken: Taken, named: bool) -> Callable[[bytes, int], tuple[str, int]]:
        mode, size = taken.reads[0].mode, taken.type.size
        encode: Encoder = partial(spelled_text, unit=size)
        if mode != Mode.TEXT:
            encode = encoder(self._layout, taken.type)
        named &= tag_of(self._layout, taken.type) != "bytes"  # there, n is the length
        end = f',"n":{json.dumps(taken.name)}}}' if named else "}"
        if mode == Mode.COPY:
            return lambda data, at: (encode(data[at : at + size])[:-1] + end, at + size)

        def followed(data: bytes, at: int) -> tuple[str, int]:
            address, raw, at = _span(data, at)
            if raw is None:
                self._fault(taken.name, address)
                return f'{{"t":"ptr","v":"0x{address:08x}"{end}', at
            return (encode(raw) if address else _NULL)[:-1] + end, at

        return followed

    def spell(self, data: bytes, at: int) -> str:
        args, side, covered, ret = [], [], [], "null"
        for read in self._args:
            text, at = read(data, at)
            args.append(text)
        for name, key, encode in self._regions:
            start, before, at = _span(data, at)
            address, after, at = _span(data, at)
            if before is None or after is None:
                self._fault(name, start if before is None else address)
            elif before or after:
                first = encode(before) if before else _NULL
                last = first if after == before else encode(after) if after else _NULL
                side.append(f'{key}:{{"before":{first},"after":{last}}}')
                covered.append((start, start + len(before)))
        tail = ""
        if self._guards:
            tail, at = self._coverage(data, at, covered)
        if self._result:
            ret = self._result(data, at)[0]
        if self._faults:
            tail += f',"err":{json.dumps("; ".join(self._faults))}'
            self._faults.clear()
        return f'"args":[{",".join(args)}],"ret":{ret},"side":{{{",".join(side)}}}{tail}}}\n'

    def _coverage(self, data: bytes, at: int, covered: list[tuple[int, int]]) -> tuple[str, int]:
        watched, runs = [], []
        for name, key in self._guards:
            address, before, at = _span(data, at)
            _, after, at = _span(data, at)
            if before is None or after is None:
                self._fault(name, address)
            elif address:
                watched.append(key)
                spans = [(start - address, stop - address) for start, stop in covered]
                runs += [(key, *run) for run in _changed(before, after, spans)] if before else []
        if not watched:
            return "", at
        listed = ",".join(
            f'{{"region":{key},"off":{start},"len":{stop - start}}}'
            for key, start, stop in runs[:_MOST_LISTED_WRITES]
        )
        guards = f'"guards":[{",".join(watched)}]'
        return f',"coverage":{{{guards},"undeclared":[{listed}],"n":{len(runs)}}}', at


def _changed(before: bytes, after: bytes, covered: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The runs of bytes that differ, outside the covered spans."""
    size = len(before)
    moved = bytearray((int.from_bytes(before) ^ int.from_bytes(after)).to_bytes(size))
    for start, stop in covered:
        start, stop = max(start, 0), min(stop, size)
        if start < stop:
            moved[start:stop] = bytes(stop - start)
    return [found.span() for found in re.finditer(rb"[^\0]+", moved)]


class Decoder:
    def __init__(self, plan: Plan) -> None:
        self.hooks = [_Call(own, plan.layout) for own in plan.hooks]
        self.calls = [0] * len(self.hooks)
        self.ticks = 0
        self.unreadable_ticks = 0
        self.exit_code: int | None = None
        self.fault: str | None = None
        self._hashed = [encoder(plan.layout, t.type, addresses=False) for t in plan.hashed]
        signed = plan.tick and plan.tick.kind == "signed"
        self._sign = 1 << (8 * plan.tick.size - 1) if plan.tick and signed else 0
        self._callers: dict[int, str] = {}
        self._pending = b""

    def feed(self, more: bytes) -> tuple[str, str]:
        """The lines of the trace and of the hash stream that these bytes complete."""
        data, at, lines, hashes = self._pending + more, 0, [], []
        unpack, sign, callers, counts = _HEAD.unpack_from, self._sign, self._callers, self.calls
        while at + _HEAD.size <= len(data):
            size, kind, number, thread, depth, ticked, time, caller, tick = unpack(data, at)
            if at + size > len(data):
                break
            body, at, tick = at + _HEAD.size, at + size, (tick ^ sign) - sign
            if kind >= 0:
                hook, when = self.hooks[kind], f'"tick":{tick},' if ticked else ""
                counts[kind] += 1
                lines.append(
                    f'{{"ts":{time},"hook":{hook.quoted},"mode":"trace","call_id":{number},'
                    f'"thread":{thread},"depth":{depth},{when}"caller":{callers[caller]},'
                    f"{hook.spell(data, body)}"
                )
            elif kind == _HASHES:
                hashes.append(f"{tick} {self._hashes(data, body)}\n")
            elif kind == _CALLER:
                callers[caller] = json.dumps(data[body:at].decode(errors="replace"))
            elif kind == _EXIT:
                self.exit_code = caller % 2**32
            elif kind == _FAULT:
                self.fault = data[body:at].decode(errors="replace")
        self._pending = data[at:]
        return "".join(lines), "".join(hashes)

    def _hashes(self, data: bytes, at: int) -> str:
        """Of the values, so that padding and addresses play no part."""
        cells = []
        for encode in self._hashed:
            _, raw, at = _span(data, at)
            text = encode(raw) if raw else _NULL
            digest = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
            # No hash, so that two runs cannot agree on what neither could read.
            cells.append("unreadable" if raw is None else digest)
        self.ticks += 1
        self.unreadable_ticks += "unreadable" in cells
        return " ".join(cells)
