"""Takes a run from a DataFrame, under the rules for files."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import contents, joined
from detlab.core.errors import InputError, UsageError
from detlab.core.source import Source
from detlab.hashes.block import parse_cells
from detlab.hashes.dialect import pick_channels
from detlab.hashes.gather import Gathered
from detlab.hashes.options import ReadOptions
from detlab.hashes.repeats import in_tick_order
from detlab.hashes.stream import Stream

_ROWS_AT_ONCE = 1 << 16


def stream_from_frame(data: Any, default_name: str, options: ReadOptions) -> Stream:
    import pandas as pd

    if not isinstance(data, pd.DataFrame):
        raise UsageError(f"expected a path or a DataFrame, not {type(data).__name__}")
    remarks = {"name": default_name} | data.attrs.get("detlab", {})
    name = remarks["name"]
    if str(data.index.name).casefold() == "tick" and "tick" not in data.columns:
        data = data.reset_index()
    labels = list(map(str, data.columns))
    ticks = [i for i, label in enumerate(labels) if label.casefold() == "tick"]
    if not ticks or len(labels) < 2:
        raise InputError(f"{name} needs a 'tick' column and a channel, but has {labels}")
    is_index = "Unnamed: 0" in labels and pd.api.types.is_numeric_dtype(data["Unnamed: 0"])
    others = [i for i in range(len(labels)) if i != ticks[0]]
    others = [i for i in others if not (is_index and labels[i] == "Unnamed: 0")]
    picked = [others[i] for i in pick_channels([labels[i] for i in others], options.channels, name)]
    try:
        columns = [pa.array(data.iloc[:, i]) for i in (ticks[0], *picked)]
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise InputError(f"{name}: a column is not all text or all integers: {error}") from None
    columns = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in columns]
    table = pa.Table.from_arrays(columns, ["tick", *(labels[i] for i in picked)])
    return _stream_from_table(table, Source(name), remarks, options)


def _stream_from_table(
    table: pa.Table, source: Source, remarks: dict[str, Any], options: ReadOptions
) -> Stream:
    """From a table whose first column is the tick."""
    name, names = remarks["name"], tuple(table.column_names[1:])
    if not len(table):
        raise InputError(f"{name} has no ticks: it is empty")
    for label, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count:
            row = pc.index(column.is_null(), True).as_py()
            raise InputError(f"{name} row {row}: {label} is missing; drop such rows to leave a gap")
        if label != "tick" and pa.types.is_floating(column.type):
            raise InputError(
                f"{name}: {label} holds floats, which lose digits; read hashes as text"
            )
    base = 10 if pa.types.is_integer(table.column(0).type) else options.base
    gathered = Gathered(len(names), 0, 0)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        block = parse_cells(_as_lines(table.slice(start, _ROWS_AT_ONCE), name), names, base)
        if block.fault:
            raise InputError(f"{name} row {start + block.fault[0]}: {block.fault[1]}")
        gathered.add(block)
    ticks, channels = gathered.ticks, dict(zip(names, gathered.channels, strict=True))
    for channel, column in zip(gathered.channels, table.columns[1:], strict=True):
        channel.integers = pa.types.is_integer(column.type)
    stream = replace(Stream(source, name, ticks, channels), **remarks)
    return in_tick_order(stream, options.repeats, "row {}".format)


def _as_lines(table: pa.Table, name: str) -> bytes:
    parts = [part for column in table.columns for part in (column.combine_chunks(), ",")]
    try:
        lines = joined(*parts[:-1], "\n")
    except pa.ArrowException as error:
        raise InputError(f"{name}: a column cannot be read as text: {error}") from None
    text = contents(lines)[0].tobytes()
    if text.count(b"\n") != len(table):
        raise InputError(f"{name}: a cell holds a line break")
    return text
