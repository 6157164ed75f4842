"""Pairs rows by their tick and key, in any order."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from detlab.core.arrays import Array
from detlab.core.errors import InputError
from detlab.core.text import quoted
from detlab.judge.pairing import ALONE, Pairing
from detlab.rows.columns import in_threads, joined_on, lacking, mixed, values_of
from detlab.rows.options import Options
from detlab.rows.pairing.stretch import Stretch
from detlab.rows.read.clock import NO_TICK
from detlab.rows.read.run import BATCH_BYTES, Run


def keyed_stretches(a: Run, b: Run, key: Sequence[int], options: Options) -> list[Stretch]:
    """A key that the user gave must not repeat within a tick."""
    partner, strict = _identical(a, b), bool(options.key)
    every = np.arange(len(a), dtype=np.int32)
    if strict or options.any_order:
        keys, has_key, has_tick = _keys(a, every, key)
        # An equal line that takes its tick from above may stand in another tick.
        partner[~has_tick] = ALONE
    if strict:
        keyed = slice(None) if has_key.all() else has_key
        _refuse_repeats(a, every[keyed], keys[keyed])
    same = partner != ALONE
    rows_a, rows_b = np.flatnonzero(~same), lacking(partner[same], len(b))
    keys_a = keys[rows_a] if strict else _keys(a, rows_a, key)[0]
    keys_b, keyed_b, _ = _keys(b, rows_b, key)
    i, j = joined_on(keys_a, keys_b)
    # A's keys are unique, so a key that B repeats leaves a row of B without a partner.
    if strict and len(j) < len(rows_b):
        rows = np.append(partner[same & has_key], rows_b[keyed_b])
        _refuse_repeats(b, rows, np.append(keys[same & has_key], keys_b[keyed_b]))
    partner[rows_a[i]] = rows_b[j]
    if len(j) == len(rows_b):
        pairing = Pairing(every, partner)
    else:
        paired = np.flatnonzero(partner != ALONE)
        pairing = Pairing.of((paired, partner[paired]), len(a), len(b))
        same = np.append(same, False)[pairing.a]
    # Each stretch has about as many rows to split.
    work, size = np.flatnonzero(~same), max(a, b, key=len).lines.rows_in(BATCH_BYTES)
    bounds = [0, *work[size::size].tolist(), len(pairing)]
    return [
        Stretch(a, b, pairing.take(slice(*own)), same[slice(*own)])
        for own in pairwise(bounds)
        if len(pairing)
    ]


def _identical(a: Run, b: Run) -> Array:
    """For each row of A, a row of B nearby that has the same bytes, and so the same key."""
    partner, size = np.full(len(a), ALONE, np.int32), a.lines.rows_in(BATCH_BYTES)

    def pair(start: int) -> None:
        x, y = (run.lines.texts.slice(start, size) for run in (a, b))
        both = min(len(x), len(y))
        same = np.flatnonzero(values_of(pc.equal(x.slice(0, both), y.slice(0, both))))
        if 2 * len(same) > both:
            partner[start + same] = start + same
            return
        found = pc.index_in(y, value_set=x)
        j = np.flatnonzero(values_of(found.is_valid()))[::-1]
        partner[start + values_of(found)[j].astype(np.int64)] = start + j

    has_ticks = a.clock is None or a.share_with_own_tick > 0.9
    if a.layout == b.layout and a.layout.style != "text" and has_ticks:
        in_threads(pair, range(0, min(len(a), len(b)), size))
    return partner


def _keys(run: Run, rows: Array, key: Sequence[int]) -> tuple[Array, Array, Array]:
    """For each row: a hash of its tick and key, whether it has the key, and its own tick."""

    keys, (has_key, has_tick) = np.empty(len(rows), np.uint64), np.zeros((2, len(rows)), bool)
    size = run.lines.rows_in(2 * BATCH_BYTES)

    def fill(start: int) -> None:
        part = slice(start, start + size)
        words = run.words_with(batch := rows[part].astype(np.intp), key)
        found = words.of_forms([form.shape for form in words.forms])
        for places in map(words.places, key):
            has_key[part] |= (own := places >= 0)
            found = mixed(found, words.hashes(places) * own if own.any() else own)
        ticks = run.read_ticks(batch, words)
        keys[part], has_tick[part] = found ^ mixed(ticks), (ticks != NO_TICK) | (run.clock is None)

    in_threads(fill, range(0, len(rows), size))
    # The others take their tick from above, which is known only now.
    keys[~has_tick] ^= mixed(np.array([NO_TICK])) ^ mixed(run.ticks(rows[~has_tick]))
    return keys, has_key, has_tick


def _refuse_repeats(run: Run, rows: Array, keys: Array) -> None:
    ordered = np.sort(keys)
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        among = np.flatnonzero(np.isin(keys, repeated))
        twins = np.sort(rows[keys == keys[among[rows[among].argmin()]]])[:2]
        first, second = run.lines.numbers(twins).tolist()
        raise InputError(
            f"{run.name} line {second} repeats the {'tick and ' * bool(run.clock)}key of line "
            f"{first}: {quoted(run.lines[int(twins[1])])}; give --key more columns, or leave it out"
        )
