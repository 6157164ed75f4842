"""What an export keeps of a comparison of rows: every line, its partner, and the unequal values."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from detlab.core.arrays import contents, offsets_of, table_of
from detlab.core.comparison import Stored
from detlab.core.source import Source
from detlab.judge.pairing import Pairing
from detlab.judge.pairs import Pairs
from detlab.judge.paths import restored_path, stored_path
from detlab.judge.types import CODE, TYPES
from detlab.rows.columns import values_of
from detlab.rows.options import Options
from detlab.rows.pairing.stretch import Cells, Stretch
from detlab.rows.read.clock import Clock
from detlab.rows.read.forms import Fields
from detlab.rows.read.layout import Layout
from detlab.rows.read.lines import Lines
from detlab.rows.read.load import Inputs
from detlab.rows.read.run import Run
from detlab.rows.result.evidence import Evidence, Extent

_LAYOUT = (
    "style",
    "separator",
    "columns",
    "has_header",
    "decimal_comma",
    "headings",
    "vocabulary",
    "side_words",
    "plain_keys",
)
_INPUTS = ("left_out", "warnings", "in_order", "failed_calls")
_CLOCK = ("field", "spelling", "head", "example", "trend")
_CELLS = {"row": "row", "field": "path", "type": "kind", "bits_a": "orig", "bits_b": "ours"}


def stored(extent: Extent, options: Options) -> Stored:
    evidence, cells = extent.evidence, extent.cells
    inputs, clock = evidence.inputs, evidence.clock
    tables = {
        "pairs": table_of({"a": extent.rows.a, "b": extent.rows.b}),
        "cells": table_of(
            {name: getattr(cells.pairs, own) for name, own in _CELLS.items()}
            | {"a": cells.a, "b": cells.b}
        ),
    }
    for side, run in zip("ab", inputs.runs, strict=True):
        rows = np.arange(len(run))
        columns = {"line": run.lines.numbers(rows), "tick": run.ticks(rows)}
        tables[f"lines_{side}"] = table_of(columns | {"text": run.lines.texts})
    state = {
        "options": options.as_json(),
        "runs": [
            {
                "origin": run.origin,
                "layout": {name: getattr(run.layout, name) for name in _LAYOUT},
                "files": list(run.files),
                "singles": sorted(run.singles),
            }
            for run in inputs.runs
        ],
        "clock": clock and {name: getattr(clock, name) for name in _CLOCK},
        "fields": list(map(stored_path, evidence.fields.paths)),
        "types": [kind.name for kind in TYPES],
        "key": evidence.key,
        "inputs": {name: getattr(inputs, name) for name in _INPUTS},
        "stretches": [
            {
                "rows": len(own),
                "identical": own.identical is True,
                "given_up": own.given_up,
                "agreed": sorted(own.found[1]),
            }
            for own in extent.stretches
        ],
    }
    return Stored(state, tables)


def _column(table: pa.Table, name: str) -> pa.Array:
    chunks = table[name].chunks or [pa.nulls(0, table[name].type)]
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)  # which always copies


def _run(
    state: dict[str, Any], table: pa.Table, source: Source, fields: Fields, clock: Clock | None
) -> Run:
    texts = _column(table, "text")
    numbers, ticks = (values_of(_column(table, name)) for name in ("line", "tick"))
    lines = Lines(*contents(texts), numbers) if len(texts) else Lines.of([])
    layout = msgspec.convert(state["layout"], Layout)
    run = Run(
        source,
        state["origin"],
        lines,
        layout,
        fields,
        clock,
        state["files"],
        frozenset(state["singles"]),
    )
    run.remember(ticks)
    return run


def restored(found: Stored, sources: list[Source]) -> tuple[Evidence, Options]:
    state, tables = found
    fields = Fields(list(map(restored_path, state["fields"])))
    clock = state["clock"] and Clock(**state["clock"])
    a, b = (
        _run(own, tables[f"lines_{side}"], source, fields, clock)
        for own, side, source in zip(state["runs"], "ab", sources, strict=True)
    )
    rows = Pairing(*(values_of(_column(tables["pairs"], side)) for side in "ab"))
    pairs = Pairs(
        **{own: values_of(_column(tables["cells"], name)) for name, own in _CELLS.items()}
    )
    pairs.kind = np.array([CODE[name] for name in state["types"]], np.uint8)[pairs.kind]
    every = Cells(pairs, *(_column(tables["cells"], side) for side in "ab"))
    starts = offsets_of([range(own["rows"]) for own in state["stretches"]])
    first_cells, stretches = np.searchsorted(pairs.row, starts), []
    for i, own in enumerate(state["stretches"]):
        part = slice(*starts[i : i + 2])
        stretches.append(
            stretch := Stretch(a, b, rows.take(part), own["identical"], own["given_up"])
        )
        cells = every.part(*first_cells[i : i + 2])
        cells.pairs.row = cells.pairs.row - starts[i]
        stretch.found = cells, set(own["agreed"])
    inputs = Inputs([a, b], **state["inputs"])
    return Evidence(inputs, state["key"], stretches), Options.from_json(state["options"])
