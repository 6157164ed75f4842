"""The cause of one field's diffs, with the sentences that say so."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from detlab.core.arrays import Array, offsets_of, run_starts
from detlab.core.text import clip, count, quoted
from detlab.explain.causes import CAUSES, Claim
from detlab.explain.causes.misplaced import order
from detlab.explain.causes.precision import FEW_ULPS, within_ulps
from detlab.explain.chance import NEARLY_ALL
from detlab.explain.opened import Opened, lottery
from detlab.explain.sample import MOST_DIFFS, Field, Sample
from detlab.judge.ruling import WHYS, FieldDiffs
from detlab.judge.types import NOTE, is_float

_FIRST_STRUCTURAL, _HASH = WHYS.index("type"), WHYS.index("hash")
_ONSETS = (12, 5)
"""How many of the first values are tested when no cause fits the whole run."""


class Diagnosis(NamedTuple):
    cause: str
    detail: str
    at_onset: bool = False


def diagnose(opened: Opened, diffs: FieldDiffs, *, thorough: bool) -> Diagnosis:
    """Without `thorough`, the costly tests and those at the onset are left out."""
    pairs = opened.table.pairs
    chosen = _thinned(diffs.pairs, pairs.row)
    whys, kinds = opened.ruling.why_codes(chosen), pairs.kind[chosen]
    kind, why = (int(np.bincount(codes).argmax()) for codes in (kinds, whys))
    structural = (whys >= _FIRST_STRUCTURAL) & (whys != _HASH)
    usual = (kinds == kind) & ~structural
    field = Field(opened, diffs, kind, thorough=thorough)
    if np.count_nonzero(usual) >= NEARLY_ALL * len(chosen):
        sample = field.sample(chosen[usual])
        if found := _tested(sample):
            return found
        if why != _HASH:
            return Diagnosis("unknown", _unexplained(sample))
    elif np.count_nonzero(structural) < NEARLY_ALL * len(chosen):
        mixed = ", ".join(f"{n:,} {WHYS[why]}" for why, n in Counter(whys.tolist()).most_common())
        return Diagnosis("unknown", f"The diffs are of several kinds: {mixed}.")
    elif opened.context.carries_state and (found := _one_sided(field, chosen)):
        return found
    return _structure(opened, int(chosen[np.argmax(whys == why)]), why)


def _thinned(own: Array, pair_rows: Array) -> Array:
    """Some of the diffs, chosen so that one long list does not outvote the other rows."""
    if len(own) <= MOST_DIFFS:
        return own
    starts = run_starts(rows := pair_rows[own])
    firsts = own[starts[rows[starts].searchsorted(lottery(rows[starts], MOST_DIFFS))]]
    return np.union1d(firsts, lottery(own, MOST_DIFFS - len(firsts)))


def _tested(sample: Sample) -> Diagnosis | None:
    field, own = sample.field, sample.field.diffs.pairs
    causes = [cause for cause in CAUSES if field.thorough or not cause.costly]
    short = len(own) <= _ONSETS[0]
    for cause in causes:
        claim = len(sample) >= cause.fewest and (cause.whole_run or short) and cause.test(sample)
        # A miss among a few rows may stand for many in the rest, so look at more.
        if claim and field.thorough and claim.hits < claim.tested < len(sample):
            claim = cause.test(replace(sample, field=field.widened()))
        if claim:
            return Diagnosis(cause.name, _sentences(claim))
    # Where a fault feeds on itself, only its first values show what it is.
    for size in _ONSETS[: field.thorough * (1 + field.context.carries_state)]:
        kinds = field.table.pairs.kind[own[:size]]
        if len(own) > size and (kinds == field.kind).all():
            first = field.sample(own[:size])
            for cause in causes:
                if cause.onset and (claim := cause.test(first)):
                    return Diagnosis(cause.name, _sentences(claim, size), at_onset=True)
    return None


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _sentences(claim: Claim, first: int = 0) -> str:
    """What is wrong, then the evidence. It may be about the `first` so many values only."""
    tested, all_fit = count(claim.tested, "value"), claim.hits == claim.tested
    if first:
        evidence = (
            f"Near the onset, this fits {'nearly all of ' * (not all_fit)}the first {first} values."
        )
    elif claim.tested == 1:
        evidence = "This rests on one value."
    else:
        evidence = f"This fits {'all' if all_fit else f'{claim.hits:,} of'} {tested} tested."
    return " ".join(
        filter(None, [_capital(claim.what), evidence if claim.hits else "", claim.advice])
    )


def _structure(opened: Opened, pair: int, why: int) -> Diagnosis:
    table = opened.table
    if table.pairs.kind[pair] != NOTE:
        return Diagnosis(WHYS[why], "An integer stands against a float.")
    note = table.notes[table.pairs.orig[pair]]
    detail = opened.context.describe(table.paths[table.pairs.path[pair]], note)
    example = detail or f"{note.orig} against {note.ours}"
    orig, ours = opened.context.sides
    wording = {
        "missing": f"{ours if note.ours is None else orig} lacks it",
        "extra": f"Only {ours} has it",
        "len": f"The lengths differ, as in {example}",
        "type": f"The types differ: {example}",
        "err": f"The call failed with: {detail}",
        "hash": f"The bytes differ{f', as in: {detail}' if detail else ''}",
    }
    return Diagnosis(note.why, _capital(clip(wording[note.why], 240)) + ".")


def _one_sided(field: Field, chosen: Array) -> Diagnosis | None:
    """For rows or fields that only one of two runs has, whichever that is."""
    s = field.sample(np.union1d(field.diffs.pairs[:1], chosen))
    if not s.hits(lambda orig, ours: orig is None or ours is None):
        return None
    if claim := order(s):
        return Diagnosis("order", _sentences(claim))
    side, text = (s.sides.ours, s.ours[0]) if s.orig[0] is None else (s.sides.orig, s.orig[0])
    both = "Each side has some that the other lacks. " * (None in s.orig and None in s.ours)
    detail = (
        f"{both}Only {side} has {'the first' if len(s) > 1 else 'it'}: {quoted(str(text), 120)}."
    )
    return Diagnosis("extra" if s.orig[0] is None else "missing", detail)


def _unexplained(s: Sample) -> str:
    constant = [
        f"{name} is always {clip(s.field.context.spelled(s.paths[0], side[0]), 60)}"
        for name, side in zip(s.sides, (s.orig, s.ours), strict=True)
        if len(s) >= 3 and len(set(side)) == 1
    ]
    if constant:
        return f"Where they differ, {' and '.join(constant)}."
    if not s.field.thorough:
        return "With so many findings, only the quick tests were run, and none fits."
    if len(s) < 10:
        return f"No pattern stands out from chance in {count(len(s), 'value')}."
    return f"No known pattern fits the {len(s):,} values tested."


def diagnose_in_bulk(
    opened: Opened, fields: Sequence[FieldDiffs], limit: int
) -> Iterator[Diagnosis]:
    """Only what takes no test of each field: for those that come after the first `limit`."""
    own = [diffs.pairs for diffs in fields]
    chosen, starts, pairs = np.concatenate(own), offsets_of(own)[:-1], opened.table.pairs
    whys = opened.ruling.why_codes(chosen)
    alike = np.minimum.reduceat(whys, starts) == np.maximum.reduceat(whys, starts)
    ulps = np.where(is_float(pairs.kind[chosen]), pairs.floats(chosen).ulps, np.inf)
    columns = np.where(alike, whys[starts], 0), np.maximum.reduceat(ulps, starts), chosen[starts]
    untested = Diagnosis("unknown", f"Only the first {limit:,} findings are tested for a cause.")
    for size, why, worst, first in zip(map(len, own), *(c.tolist() for c in columns), strict=True):
        if why >= _FIRST_STRUCTURAL:
            yield _structure(opened, first, why)
        elif worst <= FEW_ULPS:
            yield Diagnosis(
                "precision", _sentences(within_ulps(max(int(worst), 1), size, size, advise=False))
            )
        else:
            yield untested
