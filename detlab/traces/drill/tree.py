"""One call as the lines of a tree: its arguments, and before, original and ours."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from detlab.core.arrays import Array
from detlab.core.contrast import why_text
from detlab.judge.paths import Path, Step
from detlab.judge.types import PTR, is_float
from detlab.traces.format.places import (
    ARGS,
    CALL,
    HOOK,
    RET,
    after,
    argument_steps,
    child_path,
    children,
)
from detlab.traces.format.schema import Bytes, Call, Enum, List, Set
from detlab.traces.format.spelling import show
from detlab.traces.read.evidence import Evidence
from detlab.traces.result.comparison import CALL_STATES, TraceComparison
from detlab.traces.result.field_names import spell

_MOST_LINES = 300
_MOST_AGREEING = 40
_MOST_PAIRS = 2000
_MOST_DEPTH = 40
_OPEN_MEMBERS = 12
_HEX_ROW = 8
_MOST_HEX_ROWS = 32


class Line(NamedTuple):
    depth: int
    name: str
    before: str = ""
    orig: str = ""
    ours: str = ""
    differs: bool = False
    remark: str = ""
    type: str = ""
    path: str = ""
    opened: bool | None = None
    """None if there is nothing inside."""


class Member(NamedTuple):
    name: str
    before: Any
    orig: Any
    ours: Any


def _callers(evidence: Evidence, row: int) -> list[int]:
    """The rows of the calls that this one is inside, outermost first."""
    calls, chain = evidence.facts.calls, []
    if calls.depth[row] <= 0:
        return []
    alongside = (calls.thread == calls.thread[row]) & (evidence.log_of == evidence.log_of[row])
    earlier: Array = np.flatnonzero(alongside & (calls.call_id < calls.call_id[row]))
    while len(
        earlier := earlier[(calls.depth[earlier] < calls.depth[row]) & (calls.depth[earlier] >= 0)]
    ):
        row = int(earlier[calls.call_id[earlier].argmax()])
        chain.append(row)
        earlier = earlier[calls.call_id[earlier] < calls.call_id[row]]
        if len(chain) == _MOST_DEPTH:
            break
    return chain[::-1]


def _shown(value: Any) -> str:
    if value is None:
        return ""
    if type(value) is Bytes:
        return f"{value.n} bytes" + f", {value.sha256[:12]}" * (value.hex is None)
    name = f" ({value.name})" if type(value) is Enum and value.name else ""
    return f'"{value.v}"' if value.t in ("str", "wstr") else show(value) + name


def _hex_lines(depth: int, values: list[Any]) -> Iterator[Line]:
    """Where two sides differ, only the rows that do."""
    data = [bytes.fromhex(v.hex or "") if type(v) is Bytes else b"" for v in values]
    both = all(data[1:]) and data[1] != data[2]
    starts = range(0, max(map(len, data)), _HEX_ROW)
    rows = ((at, [own[at : at + _HEX_ROW].hex(" ") for own in data]) for at in starts)
    shown = list(
        islice((row for row in rows if not both or row[1][1] != row[1][2]), _MOST_HEX_ROWS)
    )
    for at, (before, orig, ours) in shown:
        yield Line(depth, f"+0x{at:x}", before, orig, ours, both)
    if len(starts) > len(shown):
        yield Line(depth, f"... {len(starts) - len(shown):,} more rows")


def _outputs(orig: Any, ours: Any) -> dict[Path, Member]:
    """Either side may be None."""
    ret = Member("ret", None, orig and orig.ret, ours and ours.ret)
    outputs = {RET: ret} if ret.orig or ret.ours else {}
    sides: list[dict[str, Any]] = [side.side if side else {} for side in (orig, ours)]
    for name, region in (sides[1] | sides[0]).items():
        afters = (side[name].after if name in side else None for side in sides)
        outputs[after(name)] = Member(name, region.before, *afters)
    return outputs


def _arguments(call: Call, answered: list[Any] | None) -> dict[Path, Member]:
    """They stand under `before`, unless a replay's answer has its own to be compared."""
    paths = map(ARGS.child, argument_steps(call.args))
    ours = iter(answered or ())
    return {
        path: Member(str(path), *((None, arg, next(ours, None)) if answered else (arg, None, None)))
        for path, arg in zip(paths, call.args, strict=True)
    }


class CallTree:
    def __init__(self, r: TraceComparison, row: int, focus: str | None = None) -> None:
        """In a call with very many diffs, those at the folded path `focus` are sure to show."""
        self._r, self._row = r, row
        self._unordered = r.verdicts.policies[r.evidence.facts.calls.shape[row]].unordered
        self._remarks: dict[Path, tuple[bool, str]] = {}
        self._partners: dict[Path, str | None] = {}
        """Ours, as the pairing of a set chose it."""
        self._extras: dict[Path, list[Step]] = defaultdict(list)
        """The fields that only ours has, under each struct."""
        self._read_pairs(focus)
        failing = (path for path, (failed, _) in self._remarks.items() if failed)
        self._holders = {parent for path in failing for parent in path.parents()}
        call, ours = r.evidence.record(row)
        self.title = f"Call {call.call_id} of {call.hook}: {CALL_STATES[r.call_states[row]]}"
        self.context = list(self._context(call, ours))
        alone = (None, call) if call.mode == "replace" else (call, None)
        outputs = _outputs(*((call, ours) if r.evidence.compared[row] else alone))
        self._parts = _arguments(call, getattr(ours, "args", None)), outputs

    def _read_pairs(self, focus: str | None) -> None:
        verdicts, table = self._r.verdicts, self._r.verdicts.table
        row = table.pairs.row.dtype.type(self._row)
        places = np.arange(*(table.pairs.row.searchsorted(row, end) for end in ("left", "right")))
        names = table.field_texts
        wanted = table.fields[1][table.pairs.path[places]] == (
            names.index(focus) if focus in names else -1
        )
        places = places[np.lexsort((~wanted, ~verdicts.failed[places]))[:_MOST_PAIRS]]
        ulps, rows = table.pairs.floats(places).ulps, self._r.diffs_of(places).to_pylist()
        for diff, place, steps in zip(rows, places.tolist(), ulps.tolist(), strict=True):
            failed, kind = bool(verdicts.failed[place]), table.pairs.kind[place]
            why = diff["why"] * (diff["why"] not in ("exact", "ftol"))
            remark = (
                why_text(diff) if why == "type" else ": ".join(filter(None, [why, diff["detail"]]))
            )
            if verdicts.ignored[place]:
                remark = "differs, and is ignored on request"
            elif is_float(kind) and np.isfinite(steps) and why != "type":
                remark = f"{steps:,.0f} ULP apart" + ("" if failed else ", within tolerance")
            elif kind == PTR and not failed:
                remark = "pointers differ; the policy ignores that"
            path = table.paths[table.pairs.path[place]]
            self._remarks[path], self._partners[path] = (failed, remark), diff["ours"]
            if diff["why"] == "extra":
                self._extras[Path(path[:-2])] += path[-1:] * (diff["type"] != "json")

    def _context(self, call: Call, ours: Any) -> Iterator[str]:
        evidence, calls, row = self._r.evidence, self._r.evidence.facts.calls, self._row
        if calls.line[row]:
            place = f"{evidence.log_names[evidence.log_of[row]]} line {calls.line[row]}"
            caller = f", from {call.caller}" if call.caller else ""
            yield f"{place}, {call.mode} mode, thread {call.thread}{caller}"
        if chain := _callers(evidence, row):
            names = (
                f"{evidence.hooks[evidence.hook_of[c]]} (call {calls.call_id[c]})" for c in chain
            )
            yield f"called from {' > '.join(names)}"
        for path in sorted(self._remarks.keys() & {CALL, HOOK, ARGS}):
            yield f"{path}: {self._remarks[path][1] or self._partners[path]}"
        for whose, record in (("", call), ("ours: ", ours)):
            for hit in islice(getattr(getattr(record, "coverage", None), "undeclared", ()), 16):
                spelled = spell(self._r.options.layout, hit.region, hit.off, hit.off + hit.len)
                yield f"{whose}undeclared write at {spelled}"

    def lines(self, toggled: Collection[str] = ()) -> list[Line]:
        """It is open at its differences. `toggled` has the paths that the user opened or shut."""
        lines: list[Line] = []
        self._toggled = toggled
        for part in self._parts:
            self._room = _MOST_LINES
            lines += self._members(part, 0)
        return lines

    def _members(
        self, members: dict[Path, Member], depth: int, paired: bool = False
    ) -> Iterator[Line]:
        """Long lists keep the rows that differ."""
        agreeing = hidden = 0
        for path, (name, *values) in members.items():
            differs = self._remarks.get(path, (False,))[0] or path in self._holders
            agreeing += not differs
            if self._room <= -_MOST_LINES * differs or (not differs and agreeing > _MOST_AGREEING):
                hidden += 1
            else:
                yield from self._node(path, name, values, depth, paired)
        if hidden:
            yield Line(depth, f"... {hidden:,} more")

    def _node(
        self, path: Path, name: str, values: list[Any], depth: int, paired: bool
    ) -> Iterator[Line]:
        self._room -= 1
        failed, remark = self._remarks.get(path, (False, ""))
        before, orig, ours = values
        texts = list(map(_shown, values))
        if paired:  # position means nothing in a set, so ours is the partner that was chosen
            texts[0] = ""
        if ours is None:
            texts[2] = self._partners.get(path, texts[1] * paired) or ""
            quoted = paired and texts[2] != texts[1] and orig and orig.t in ("str", "wstr")
            texts[2] = f'"{texts[2]}"' if quoted and not remark else texts[2]
        is_set = type(orig) is Set or (type(orig) is List and path.matches(self._unordered))
        # Under a diff of type, length or presence, ours cannot be told from the original.
        inside_set = not failed and (paired or (is_set and ours is not None))
        present = orig or ours or before
        levels = [
            {} if depth > _MOST_DEPTH else dict(children(v))
            for v in (before, orig, None if inside_set else ours)
        ]
        steps = {**levels[1], **levels[2]} or levels[0]
        steps |= dict.fromkeys(self._extras.get(path, ()))
        opened = None
        if steps or any(type(value) is Bytes and value.hex for value in values):
            small = not depth and not self._holders and len(steps) < _OPEN_MEMBERS
            small &= not any(failed for failed, _ in self._remarks.values())
            opened = (failed or small or path in self._holders) != (str(path) in self._toggled)
        kind = present.t if present else ""
        yield Line(
            depth, name, texts[0], texts[1], texts[2], failed, remark, kind, str(path), opened
        )
        if opened:
            members = {
                child_path(path, present, step): Member(
                    str(Path([step])), *(level.get(step) for level in levels)
                )
                for step in steps
            }
            yield from self._members(members, depth + 1, inside_set)
            yield from _hex_lines(depth + 1, values)
