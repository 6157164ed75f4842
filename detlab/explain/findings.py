"""One finding for each group and field that diverged: its cause, and on which inputs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from detlab.core.arrays import Array, locate, run_starts
from detlab.core.text import clip, count
from detlab.explain.causes import CAUSES
from detlab.explain.chance import NEARLY_ALL, SIGNIFICANCE, log_choose
from detlab.explain.conditions import Condition, Inputs
from detlab.explain.context import Context
from detlab.explain.sample import MOST_DIFFS, OpenedRows, Sample, lottery
from detlab.judge.pairs import Note
from detlab.judge.ruling import WHYS, FieldDiffs, Ruling
from detlab.judge.types import NOTE

_STRUCTURAL = ("type", "len", "missing", "extra", "err")
_ORIGINS_FIRST = ("err", "rng_draws", "stale", "missing", "extra", "len", "type")
_SAMPLE_BYTES = 6 << 20
_SAMPLE_SHARE = 0.01
_MOST_CALLS, _FEWEST_CALLS = 3000, 48


@dataclass(frozen=True)
class Finding:
    group: str
    path: str
    rows: int
    first_id: int
    cause: str
    detail: str
    condition: Condition | None
    first_pair: int
    """The first diff, as a position in the table of pairs."""


def find(ruling: Ruling, context: Context, most: int | None = None) -> list[Finding]:
    """The likely origin comes first: the earliest row, and in it state before results.

    With `most`, only enough is worked out to give that many.
    """
    by_group, fields, table = defaultdict(list), ruling.by_field, ruling.table
    for diffs in fields:
        by_group[diffs.group].append(diffs)
    size = int(context.sizes().sum(dtype=np.int64))
    budget = max(_SAMPLE_BYTES, _SAMPLE_SHARE * size) / max(len(by_group), 1)
    last_row = fields[most - 1].rows[0] if most and most < len(fields) else math.inf
    wanted = [own for own in by_group.values() if own[0].rows[0] <= last_row]
    with np.errstate(all="ignore"):
        found = [f for own in wanted for f in _of_group(ruling, context, own, budget, last_row)]

    def rank(finding: Finding) -> tuple[int, ...]:
        order = (*_ORIGINS_FIRST, finding.cause).index(finding.cause)
        path = table.paths[table.pairs.path[finding.first_pair]]
        follower = finding.cause == "unknown", context.is_result(path)
        return int(table.pairs.row[finding.first_pair]), order, *follower, finding.first_pair

    return sorted(found, key=rank)[:most]


def _of_group(
    ruling: Ruling, context: Context, fields: list[FieldDiffs], budget: float, last_row: float
) -> Iterator[Finding]:
    table, noun, peers = ruling.table, context.noun, context.peers(fields[0].group)
    room = int(np.clip(budget / max(context.sizes()[peers].mean(), 1), _FEWEST_CALLS, _MOST_CALLS))
    if len(peers) <= room:
        anyone, chosen = peers, [diffs.rows for diffs in fields]
    else:
        each = int(np.clip(room // len(fields), _FEWEST_CALLS // 2, min(MOST_DIFFS, room // 2)))
        chosen = [lottery(diffs.rows, each) for diffs in fields]
        partial = [diffs.rows for diffs in fields if len(diffs.rows) < len(peers)]
        # Where nearly all diverge, the few that agree must be looked for.
        clean = lottery(peers[~ruling.diverged[peers]], room // 4)
        anyone = np.union1d(lottery(peers, room // 2), clean) if partial else peers[:0]
    opened = OpenedRows(context, np.unique(np.concatenate([anyone, *chosen])))
    inputs = Inputs(opened) if len(anyone) else None
    for diffs, rows in zip(fields, chosen, strict=True):
        if diffs.rows[0] > last_row:
            return
        cause, detail = _cause(ruling, diffs, _diffs_in(table.pairs.row, diffs, rows), opened)
        agreeing = anyone[~locate(diffs.rows, anyone)[1]]
        condition = inputs.separate(rows, agreeing) if inputs else None
        if condition:
            detail += f"; {condition} holds in {condition.evidence}"
        first = int(context.ids(diffs.rows[:1])[0])
        if _never_recovers(diffs.rows, peers):
            detail += f"; it diverges in every {noun} from {noun} {first} on"
        if len(rows) < len(diffs.rows) or (condition and len(peers) > room):
            detail += f" (from a sample of {count(len(opened.rows), noun)})"
        group, start = table.groups[diffs.group], int(diffs.pairs[0])
        yield Finding(group, diffs.field, len(diffs.rows), first, cause, detail, condition, start)


def _diffs_in(pair_rows: Array, diffs: FieldDiffs, rows: Array) -> Array:
    """The diffs in these calls, thinned so that one long list does not outvote the other calls."""
    own = diffs.pairs
    if len(rows) < len(diffs.rows):
        own = own[locate(rows, pair_rows[own])[1]]
    if len(own) > MOST_DIFFS:
        firsts = lottery(own[run_starts(pair_rows[own])], MOST_DIFFS)
        own = np.union1d(firsts, lottery(own, MOST_DIFFS - len(firsts)))
    return own


def _never_recovers(rows: Array, peers: Array) -> bool:
    if len(rows) == len(peers) or len(rows) < 3 or rows[0] != peers[-len(rows)]:
        return False
    return log_choose(len(peers), len(rows)) > -math.log(SIGNIFICANCE)


def _whys(ruling: Ruling, chosen: Array) -> list[str]:
    return [WHYS[code] for code in ruling.why_codes(chosen).tolist()]


def _cause(ruling: Ruling, diffs: FieldDiffs, chosen: Array, opened: OpenedRows) -> tuple[str, str]:
    table = ruling.table
    pairs = table.pairs.take(chosen)
    usual = ~np.isin(_whys(ruling, chosen), _STRUCTURAL)
    usual &= pairs.kind == np.bincount(pairs.kind).argmax()
    # The reasons are known without opening a call, so they need not rest on a small sample.
    every = _diffs_in(table.pairs.row, diffs, diffs.rows)
    pairs, whys = table.pairs.take(every), _whys(ruling, every)
    structural = np.isin(whys, _STRUCTURAL)
    if min(usual.mean(), 1 - structural.mean()) >= NEARLY_ALL:
        sample = Sample(ruling, diffs, chosen[usual], opened)
        for name, test in CAUSES:
            if detail := test(sample):
                return name, detail
        if Counter(whys).most_common(1)[0][0] != "hash":
            return "unknown", _unexplained(sample)
    elif structural.sum() < NEARLY_ALL * len(pairs):
        mixed = ", ".join(f"{times:,} {why}" for why, times in Counter(whys).most_common())
        return "unknown", f"the diffs are of several kinds: {mixed}"
    why = Counter(whys).most_common(1)[0][0]
    first = whys.index(why)
    if pairs.kind[first] != NOTE:
        return why, "an integer stands against a float"
    note = table.notes[pairs.orig[first]]
    return why, _structure(note, opened.context.describe(table.paths[pairs.path[first]], note))


def _structure(note: Note, detail: str | None) -> str:
    wording = {
        "missing": "ours lacks it" if note.ours is None else "the original lacks it",
        "extra": "only ours has it",
        "len": f"the lengths differ, as in {detail or f'{note.orig} against {note.ours}'}",
        "type": f"the types differ: {detail or f'{note.orig} against {note.ours}'}",
        "err": f"the call failed with: {detail}",
        "hash": f"the bytes differ{f', as in: {detail}' if detail else ''}",
    }
    return clip(wording[note.why], 240)


def _unexplained(s: Sample) -> str:
    if len(s) >= 3 and len(set(s.ours)) == 1:
        return f"ours is always {clip(str(s.ours[0]), 60)}"
    if len(s) < 10:
        return f"no pattern stands out from chance in {count(len(s), 'value')}"
    return f"no known pattern explains nearly all of {count(len(s), 'value')}"
