"""`compare_rows` and `read_rows`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from detlab.core.arrays import frame, labels, table_of
from detlab.core.errors import InputError
from detlab.core.text import distinct
from detlab.judge.paths import listed_patterns
from detlab.judge.tolerance import Overrides, Tolerance
from detlab.rows.options import Options, Texts, first_lines, regexes
from detlab.rows.read.clock import Clock
from detlab.rows.read.inputs import open_inputs
from detlab.rows.result.comparison import RowComparison
from detlab.rows.result.evidence import Evidence
from detlab.rows.result.tables import line_texts
from detlab.rows.result.typed import typed

if TYPE_CHECKING:
    import pandas as pd

_MOST_CELLS = 1 << 29


def compare_rows(
    a: Any,
    b: Any,
    tick: str | None = None,
    key: Texts = None,
    ignore: Texts = (),
    tolerance: Tolerance = None,
    *,
    ftol: float | None = None,
    ftol_kind: str | None = None,
    skip: Texts = (),
    mask: Texts = (),
    from_tick: float | str | None = None,
    from_line: int | str | Iterable[int] | None = None,
    any_order: bool = False,
) -> RowComparison:
    """Find where two tables, text logs or call sequences part.

    `a` and `b` are each a file, a folder of files, or a table: pandas, Polars, Arrow, NumPy, a
    dict of columns or a list of dicts. `tick` names the field that counts time ("none" if there is
    none), and `key` the fields that tell the entities of a tick apart. Both are guessed unless
    given. With `key`, or with `any_order`, the order of rows is no difference.

    `ignore` leaves out fields, `skip` the lines that a regex finds, and `mask` the text that a
    regex finds. `from_tick` leaves out all before that tick, and `from_line` all before a line of
    A and a line of B. `tolerance` is as for traces, with fields in place of hooks:
    `{"x": {"ftol": 4, "ftol_kind": "ulp"}}`. `ftol` and `ftol_kind` set it for every field.

    >>> a = {"tick": [0, 0, 1, 1], "id": [1, 2, 1, 2], "x": [0.5, 2.0, 0.75, 2.5]}
    >>> b = {"tick": [0, 0, 1, 1], "id": [1, 2, 1, 2], "x": [0.5, 2.0, 0.75, 2.75]}
    >>> onset = dl.compare_rows(a, b).onset
    >>> onset["tick"], onset["key"], onset["field"]
    (1, {'id': 2}, 'x')
    """
    options = Options(
        None if tick is None else str(tick),
        listed_patterns(key),
        regexes("--skip", skip),
        regexes("--mask", mask),
        None if from_tick is None else str(from_tick),
        first_lines(from_line),
        bool(any_order),
        Overrides.parse(tolerance, ftol, ftol_kind, ignore),
    )
    inputs = open_inputs([a, b], options)
    return RowComparison(Evidence.pair(inputs, options), options).check_names()


def read_rows(
    path: Any, tick: str | None = None, *, skip: Texts = (), mask: Texts = ()
) -> pd.DataFrame:
    """One table, text log or trace as `compare_rows` reads it: line, tick, and a column per field.

    `path` is a file, a folder or a table. `tick`, `skip` and `mask` are as for `compare_rows`.
    A text log also has the column `text`, and a folder the column `file`.

    >>> _ = open("run.log", "w").write("frame 7\\nunit=1 hp=90\\nunit=2 hp=85\\n")
    >>> dl.read_rows("run.log")[["line", "tick", "hp"]]
       line  tick    hp
    0     1     7  <NA>
    1     2     7    90
    2     3     7    85
    """
    options = Options(tick, skip=regexes("--skip", skip), mask=regexes("--mask", mask))
    (run,) = open_inputs([path], options).runs
    rows = np.flatnonzero(run.lines.numbers(np.arange(len(run))))
    forms = [form for batch in run.batches(rows) for form in run.words(batch).forms]
    fields = run.fields.codes_of(run.layout.columns)
    fields = list(dict.fromkeys([*fields, *(f for form in forms for f in form.slots.tolist())]))
    if len(fields) * len(rows) > max(_MOST_CELLS, len(run.lines.data)):
        raise InputError(f"{run.name} has {len(fields):,} fields: too many for a column each")
    columns = {
        "line": run.lines.numbers(rows),
        "tick": (run.clock or Clock(None)).column(run.ticks(rows)),
    }
    if run.files:
        columns["file"] = labels(run.files, run.file_of(rows))
    if run.layout.style == "text":
        columns["text"] = line_texts(run, rows)
    if run.clock and run.clock.field == "tick":
        fields.remove(run.fields.named("tick"))
    names = distinct((run.fields.names[field] for field in fields), columns)
    values: list[pa.Array] = run.values(rows, fields)
    is_json = run.layout.style == "json"
    columns |= {name: typed(own, is_json=is_json) for name, own in zip(names, values, strict=True)}
    return frame(table_of(columns))
