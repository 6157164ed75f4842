"""Pairs the rows of one window of both runs, from what identifies them and what they hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detlab.core.arrays import Array, Columns
from detlab.judge.align import Matches, align
from detlab.rows.columns import joined_on, lacking, mixed, occurrence
from detlab.rows.read.clock import NO_TICK

_FEW_ROWS = 12


@dataclass
class Marks(Columns):
    """Hashes of each row, from the loosest to the strictest."""

    tick: Array
    shape: Array
    """Its tick and its sort."""
    name: Array
    """Its form, and the fields that name a thing."""
    identity: Array
    """Its tick and name. One extra row does not shift this, as it does counters and draws."""
    content: Array


def pair_window(x: Marks, y: Marks, *, calls: bool) -> Matches:
    """Ascending in `x`. A call pairs only with one to the same hook from the same caller."""
    both = min(len(x), len(y))
    diagonal = np.arange(both), np.arange(both)
    if not both or np.array_equal(x.content, y.content):
        return diagonal
    best = align(x.identity, y.identity)
    if calls:
        best = _filled(best, [(x.name, y.name), (x.shape, y.shape)])
        return _reordered(best, x, y, by_identity=False)
    levels = [(x.identity, y.identity), (x.shape, y.shape)]
    best = _side_by_side(_filled(best, levels[1:]), x, y)
    if (x.content[best[0]] != y.content[best[1]]).any():
        is_ticked = x.tick[-1] != x.tick[0]
        if not is_ticked or len(best[0]) < max(len(x), len(y)):
            exact = _side_by_side(_filled(align(x.content, y.content), levels), x, y)
            best = _cheaper(best, exact, x, y, "content" if is_ticked else "loose content")
    if len(best[0]) < both:
        best = _cheaper(best, diagonal, x, y, "place")
    return _reordered(best, x, y, by_identity=True)


def _filled(matches: Matches, levels: Sequence[tuple[Array, Array]]) -> Matches:
    """Adds, within each gap, the rows that are alike at each level in turn."""
    i, j = matches
    for a, b in levels:
        spare_a, spare_b = lacking(i, len(a)), lacking(j, len(b))
        if not (len(spare_a) and len(spare_b)):
            break
        p, q = joined_on(
            mixed(a[spare_a], np.searchsorted(i, spare_a)),
            mixed(b[spare_b], np.searchsorted(j, spare_b)),
        )
        ascends = q == np.maximum.accumulate(q)
        i, j = (
            np.sort(np.append(i, spare_a[p[ascends]])),
            np.sort(np.append(j, spare_b[q[ascends]])),
        )
    return i, j


def _side_by_side(matches: Matches, x: Marks, y: Marks) -> Matches:
    """Adds the gaps that are as long on both sides: their rows changed into each other."""
    i, j = matches
    is_even = np.diff(i, prepend=-1, append=len(x)) == np.diff(j, prepend=-1, append=len(y))
    a, b = (
        np.sort(np.append(own, spare[is_even[np.searchsorted(own, spare)]]))
        for own, spare in ((i, lacking(i, len(x))), (j, lacking(j, len(y))))
    )
    return a, b


def _cheaper(holder: Matches, rival: Matches, x: Marks, y: Marks, ground: str) -> Matches:
    """Between each two pairs that both pairings have, takes the one that explains more."""
    partner = np.full(len(x), -1)
    partner[holder[0]] = holder[1]
    shared = partner[rival[0]] == rival[1]
    if shared.all() and len(rival[0]) == len(holder[0]):
        return holder
    borders = rival[0][shared]

    def costs(matches: Matches) -> tuple[Array, ...]:
        i, j = matches
        part = np.searchsorted(borders, i, "right")
        weights = np.ones(len(i)), x.identity[i] != y.identity[j], x.content[i] != y.content[j]
        pairs, renamed, changed = (np.bincount(part, w, len(borders) + 1) for w in weights)
        return part, -2 * pairs, renamed, changed

    (own, alone, renamed, changed), (other, *rivals) = costs(holder), costs(rival)
    alone, renamed, changed = np.subtract(rivals, [alone, renamed, changed])
    if ground == "place":
        # Among many rows that have nothing to do with each other, some match by chance.
        is_long = np.bincount(other, minlength=len(alone)) > _FEW_ROWS
        wins = (alone + renamed / np.where(is_long, 2, 1) <= 0) & (alone + changed <= 0)
    else:
        wins = (renamed <= 0) & (alone + changed < 0) & ((alone <= 0) | (ground == "loose content"))
    i, j = (
        np.sort(np.append(kept[~wins[own]], taken[wins[other]]))
        for kept, taken in zip(holder, rival, strict=True)
    )
    return i, j


def _reordered(matches: Matches, x: Marks, y: Marks, *, by_identity: bool) -> Matches:
    """Pairs the rows that stand at another place within their tick."""
    i, j = matches
    unequal, renamed = x.content[i] != y.content[j], x.identity[i] != y.identity[j]
    shuffled = _ticks_with_the_same_rows(x, y)
    loose = renamed | (unequal & np.isin(x.tick[i], shuffled))
    spare_a, spare_b = lacking(i[~loose], len(x)), lacking(j[~loose], len(y))
    if not (len(spare_a) and len(spare_b)):
        return matches
    p, q = joined_on(x.content[spare_a], y.content[spare_b])
    p, q = spare_a[p], spare_b[q]
    if x.tick[-1] == NO_TICK and len(p):
        # Without ticks, a line that recurs may be equal by chance.
        repeated = np.concatenate([own[occurrence(own) > 0] for own in (x.content, y.content)])
        sure = ~np.isin(x.content[p], repeated) | bool(len(shuffled))
        p, q = p[sure], q[sure]
        dissolved = np.isin(i, p) | np.isin(j, q)
    else:
        dissolved = loose & (np.isin(x.tick[i], x.tick[p]) | np.isin(y.tick[j], x.tick[p]))
    i, j = np.append(i[~dissolved], p), np.append(j[~dissolved], q)
    if by_identity and (x.tick[-1] != NO_TICK or len(p)):
        spare_a, spare_b = lacking(i, len(x)), lacking(j, len(y))
        p, q = joined_on(x.identity[spare_a], y.identity[spare_b])
        i, j = np.append(i, spare_a[p]), np.append(j, spare_b[q])
    order = np.argsort(i)
    i, j = i[order], j[order]
    kept = ~out_of_order(j) | (x.tick[i] == y.tick[j])
    return i[kept], j[kept]


def _ticks_with_the_same_rows(x: Marks, y: Marks) -> Array:
    ticks, codes = np.unique(np.append(x.tick, y.tick), return_inverse=True)
    sums = np.zeros(len(ticks), np.uint64)
    np.add.at(sums, codes, np.append(x.content, -y.content))
    found: Array = ticks[sums == 0]
    return found


def out_of_order(partners: Array) -> Array:
    """Flags each pair that crosses another."""
    found: Array = partners < np.maximum.accumulate(partners)
    found |= partners > np.minimum.accumulate(partners[::-1])[::-1]
    return found
