"""One call as HTML: its arguments, and before, original and ours as a tree."""

from collections import defaultdict
from collections.abc import Iterator
from html import escape
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from detlab.core.arrays import Array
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
from detlab.views.cells import cell_text, from_the_difference
from detlab.views.html import text

_MOST_ROWS = 500
_MOST_AGREEING = 40
_MOST_PAIRS = 2000
_MOST_DEPTH = 40
_OPEN_MEMBERS = 12
_CELL_CHARACTERS = 160
_HEX_ROW = 16
_MOST_HEX_ROWS = 32


def callers(evidence: Evidence, row: int) -> list[int]:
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
        return (
            f"{value.n} bytes" if value.hex is not None else f"{value.n} bytes, {value.sha256[:12]}"
        )
    name = f" ({value.name})" if type(value) is Enum and value.name else ""
    return f'"{value.v}"' if value.t in ("str", "wstr") else show(value) + name


def _hex_diff(before: Any, orig: Any, ours: Any) -> str:
    sides = {"before": before, "original": orig, "ours": ours}
    data = {
        n: bytes.fromhex(v.hex) for n, v in sides.items() if type(v) is Bytes and v.hex is not None
    }
    a, b = data.get("original", b""), data.get("ours", data.get("original", b""))
    starts = range(0, max(map(len, data.values()), default=0), _HEX_ROW)
    chosen = [at for at in starts if a == b or a[at : at + _HEX_ROW] != b[at : at + _HEX_ROW]]
    lines = []
    for at in chosen[:_MOST_HEX_ROWS]:
        for name, own in data.items():
            cells = (
                f"<mark>{byte:02x}</mark>"
                if name != "before" and a[i : i + 1] != b[i : i + 1]
                else f"{byte:02x}"
                for i, byte in enumerate(own[at : at + _HEX_ROW], at)
            )
            lines.append(f"{at:04x} {name:<9}{' '.join(cells)}")
    if len(starts) > len(chosen[:_MOST_HEX_ROWS]):
        lines.append(f"... {len(starts) - len(chosen[:_MOST_HEX_ROWS])} more rows")
    return f"<pre>{chr(10).join(lines)}</pre>" if lines else ""


class Member(NamedTuple):
    name: str
    before: Any
    orig: Any
    ours: Any


class _Tree:
    def __init__(self, r: TraceComparison, row: int, focus: str | None) -> None:
        facts, self.room = r.evidence.facts, _MOST_ROWS
        self.unordered = r.verdicts.policies[facts.calls.shape[row]].unordered
        start, stop = (int(facts.pairs.row.searchsorted(row, side)) for side in ("left", "right"))
        places = np.arange(start, stop)
        names, field_of = r.verdicts.table.field_texts, r.verdicts.table.fields[1]
        wanted = field_of[facts.pairs.path[places]] == (
            names.index(focus) if focus in names else -1
        )
        places = places[np.lexsort((~wanted, ~r.verdicts.failed[places]))[:_MOST_PAIRS]]
        self.remarks: dict[Path, tuple[bool, str]] = {}
        self.partners: dict[Path, str | None] = {}
        """Ours, as the pairing of a set chose it."""
        self.extras: dict[Path, list[Step]] = defaultdict(list)
        """The fields that only ours has, under each struct."""
        ulps = facts.pairs.floats(places).ulps
        rows = r.diffs_of(places).to_pylist()
        for diff, place, steps in zip(rows, places.tolist(), ulps.tolist(), strict=True):
            failed, kind = bool(r.verdicts.failed[place]), facts.pairs.kind[place]
            remark = ": ".join(
                filter(None, [diff["why"] * (diff["why"] not in ("exact", "ftol")), diff["detail"]])
            )
            if is_float(kind) and np.isfinite(steps) and diff["why"] != "type":
                remark = f"{steps:,.0f} ULP apart" + ("" if failed else ", within tolerance")
            elif kind == PTR and not failed:
                remark = "pointers differ; the policy ignores that"
            path = facts.paths[facts.pairs.path[place]]
            self.remarks[path], self.partners[path] = (failed, remark), diff["ours"]
            if diff["why"] == "extra":
                self.extras[Path(path[:-2])] += path[-1:] * (diff["type"] != "json")
        self.failing = [path for path, (failed, _) in self.remarks.items() if failed]
        self.holders = {parent for path in self.failing for parent in path.parents()}

    def members(
        self, members: dict[Path, Member], depth: int, paired: bool = False
    ) -> Iterator[str]:
        """By path. Long lists keep the rows that differ."""
        agreeing = hidden = 0
        for path, (name, *values) in members.items():
            differs = self.remarks.get(path, (False,))[0] or path in self.holders
            agreeing += not differs
            if self.room <= (-_MOST_ROWS if differs else 0) or (
                not differs and agreeing > _MOST_AGREEING
            ):
                hidden += 1
            else:
                yield self._node(path, name, values, depth, paired)
        if hidden:
            yield f'<div class="dl-faint">{"&nbsp;" * 2 * depth}... {hidden:,} more not shown</div>'

    def _node(self, path: Path, name: str, values: list[Any], depth: int, paired: bool) -> str:
        self.room -= 1
        failed, remark = self.remarks.get(path, (False, ""))
        texts = list(map(_shown, values))
        before, orig, ours = values
        if paired:  # position means nothing in a set, so ours is the partner that was chosen
            texts[0] = ""
        if ours is None:
            texts[2] = self.partners.get(path, texts[1] * paired) or ""
        is_set = type(orig) is Set or (type(orig) is List and path.matches(self.unordered))
        # Under a diff of type, length or presence, ours cannot be told from the original.
        inside_set = not failed and (paired or (is_set and ours is not None))
        if failed:
            texts[1:] = from_the_difference(texts[1:], _CELL_CHARACTERS)
        cells = "".join(f"<span>{escape(cell_text(t, _CELL_CHARACTERS))}</span>" for t in texts)
        note = f'<span class="dl-remark">{text(remark)}</span>' if remark else ""
        mark = "\N{NOT EQUAL TO} " * failed
        present = orig or ours or before
        place = f'title="{present.t if present else ""}" style="padding-left:{depth * 12}px"'
        content = f"<span {place}>{mark}{text(name)}</span>{cells}{note}"
        style = "dl-row dl-differs" if failed else "dl-row"
        levels = [
            {} if depth > _MOST_DEPTH else dict(children(v))
            for v in (before, orig, None if inside_set else ours)
        ]
        steps = {**levels[1], **levels[2]} or levels[0]
        steps |= dict.fromkeys(self.extras.get(path, ()))
        members = {
            child_path(path, present, step): Member(
                str(Path([step])), *(v.get(step) for v in levels)
            )
            for step in steps
        }
        body = "".join(self.members(members, depth + 1, inside_set)) + _hex_diff(*values)
        if not body:
            return f'<div class="{style}">{content}</div>'
        small = not depth and not self.failing and len(steps) < _OPEN_MEMBERS
        opened = " open" * (failed or small or path in self.holders)
        return f'<details{opened}><summary class="{style}">{content}</summary>{body}</details>'


def _context(r: TraceComparison, row: int, call: Call, ours: Any, tree: _Tree) -> Iterator[str]:
    evidence, calls = r.evidence, r.evidence.facts.calls
    place = f"{evidence.log_names[evidence.log_of[row]]} line {calls.line[row]}"
    yield f"{place}, {call.mode} mode, thread {call.thread}"
    if chain := callers(evidence, row):
        names = (f"{evidence.hooks[evidence.hook_of[c]]} (call {calls.call_id[c]})" for c in chain)
        yield f"called from {' > '.join(names)}"
    for path in tree.remarks.keys() & {CALL, HOOK}:
        yield f"{path}: {tree.remarks[path][1] or tree.partners[path]}"
    for whose, record in (("", call), ("ours: ", ours)):
        for hit in islice(getattr(getattr(record, "coverage", None), "undeclared", ()), 16):
            spelled = spell(r.options.layout, hit.region, hit.off, hit.off + hit.len)
            yield f"{whose}undeclared write at {spelled}"


def _outputs(orig: Any, ours: Any) -> dict[Path, Member]:
    """Either side may be None."""
    ret = Member("ret", None, orig and orig.ret, ours and ours.ret)
    outputs = {RET: ret} if ret.orig or ret.ours else {}
    sides: list[dict[str, Any]] = [side.side if side else {} for side in (orig, ours)]
    for name, region in (sides[1] | sides[0]).items():
        afters = (side[name].after if name in side else None for side in sides)
        outputs[after(name)] = Member(name, region.before, *afters)
    return outputs


def call_html(r: TraceComparison, row: int, focus: str | None = None) -> str:
    """In a call with very many diffs, those at the folded path `focus` are sure to show."""
    call, ours = r.evidence.record(row)
    compared, tree = bool(r.evidence.compared[row]), _Tree(r, row, focus)
    state = CALL_STATES[r.call_states[row]]
    sides = (call, ours) if compared else (None, call) if call.mode == "replace" else (call, None)
    results = "".join(tree.members(_outputs(*sides), 0))
    tree.room = _MOST_ROWS
    paths = map(ARGS.child, argument_steps(call.args))
    arguments = {
        p: Member(str(p), arg, None, None) for p, arg in zip(paths, call.args, strict=True)
    }
    heading = f"Call {call.call_id} of {call.hook}: {state}"
    head = "".join(f"<span>{name}</span>" for name in ("", "before", "original", "ours"))
    lines = (f'<div class="dl-faint">{text(x)}</div>' for x in _context(r, row, call, ours, tree))
    return (
        f'<div class="dl-title" style="margin-top:0">{text(heading)}</div>{"".join(lines)}'
        f'<div class="dl-tree"><div class="dl-row dl-head">{head}</div>'
        f"{''.join(tree.members(arguments, 0))}{results}</div>"
    )
