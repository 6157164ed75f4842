"""Compares the fields inside a region of bytes, so that they can be explained like any others."""

from typing import Any

import numpy as np

from detlab.core.arrays import Pool
from detlab.explain.opened import Opened
from detlab.judge.pairs import Pairs
from detlab.judge.paths import Path
from detlab.judge.ruling import FieldDiffs, PairTable, Ruling
from detlab.judge.tolerance import Policy
from detlab.judge.types import NOTE

_MOST_BYTES, _FEWEST_ROWS, _MOST_ROWS = 1 << 19, 24, 1000


def opened_parts(opened: Opened, diffs: FieldDiffs) -> Opened | None:
    """The comparison of the fields in a region's first diffs, or None if it has no layout."""
    table, context = opened.table, opened.context
    if table.pairs.kind[diffs.pairs[0]] != NOTE:
        return None
    rows = diffs.rows[: opened.room(diffs.group, _MOST_BYTES, _FEWEST_ROWS, _MOST_ROWS)]
    own = table.pairs.take(diffs.pairs[table.pairs.row[diffs.pairs] <= rows[-1]])
    paths, flat, pair_rows = Pool[Path](), list[Any](), []
    for row, path, kind, number in zip(own.row, own.path, own.kind, own.orig, strict=True):
        note, path = table.notes[number] if kind == NOTE else None, table.paths[path]
        if not (note and note.type == "bytes" and note.why in ("hash", "exact")):
            return None
        orig, ours = (context.parts(path, text or "") for text in (note.orig, note.ours))
        if not orig or not ours:
            return None
        for (name, code, a), (_, _, b) in zip(orig, ours, strict=True):
            if a != b:
                flat += paths[path.child(name)], code, a, b
                pair_rows.append(row)
    pairs = Pairs.from_flat(flat, np.array(pair_rows, np.int64)).without_identical()
    policy_of = np.zeros(len(pairs), np.int32)
    inner = PairTable(pairs, list(paths), [], table.groups, table.group_of, policy_of)
    last_row = len(table.group_of) if len(rows) == len(diffs.rows) else int(rows[-1])
    return Opened(Ruling(inner, [Policy(ptr="exact")]), context, last_row)
