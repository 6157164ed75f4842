"""Data frames, arrays and Parquet files, as one JSON object for each row."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import contents, joined, strings
from detlab.core.errors import InputError, UsageError
from detlab.core.source import Source
from detlab.core.text import distinct, storable
from detlab.rows.columns import in_threads
from detlab.rows.read.lines import Lines

_BATCH_ROWS = 1 << 15
_ZEROS_TO_NANOSECONDS = {"s": "000000000", "ms": "000000", "us": "000", "ns": ""}


def is_parquet(source: Source) -> bool:
    if source.path is None or not source.path.is_file():
        return False
    with source.path.open("rb") as stream:
        return stream.read(5) == b"PAR1\x15"


def arrow_table(source: Source, given: Any) -> pa.Table:
    """From a Parquet file, or from pandas, Polars, Arrow, NumPy or plain Python data."""
    if source.path is not None:
        import pyarrow.parquet as pq

        try:
            return _with_range_index(pq.ParquetFile(source.path).read())
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{source.name} cannot be read as Parquet: {error}") from None
    try:
        return _converted(given)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise UsageError(
            f"{source.name} is no path, and cannot be read as a table: {error}"
        ) from None


def _with_range_index(table: pa.Table) -> pa.Table:
    """pandas stores an index that counts evenly, as a tick does, as a note instead of a column."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None:
            values = pa.array(range(index["start"], index["stop"], index["step"]), pa.int64())
            table = table.add_column(0, str(index["name"]), values)
    return table


def has_unnamed_index(given: Any) -> bool:
    """A pandas index of integers without a name, which tends to be only what counted the rows."""
    return (
        hasattr(given, "reset_index")
        and given.index.names == [None]
        and given.index.dtype.kind in "iu"
    )


def is_records(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(
        isinstance(r, dict | list | tuple) for r in given
    )


def record_lines(source: Source, records: Sequence[Any]) -> Lines:
    try:
        return Lines.of([f"{storable(_encode(record))}\n".encode() for record in records])
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{source.name} cannot be read as rows: {error}") from None


def _converted(given: Any) -> pa.Table:
    if hasattr(given, "collect_schema") and hasattr(given, "collect"):
        given = given.collect()
    if hasattr(given, "to_frame"):
        given = given.to_frame()
    if isinstance(given, np.ndarray):
        if given.dtype.names:
            return pa.table({name: _column(given[name]) for name in given.dtype.names})
        if not given.ndim:
            raise TypeError("it is a single value")
        columns = given.swapaxes(0, 1) if given.ndim > 1 else [given]
        return pa.table({f"column{i + 1}": _column(own) for i, own in enumerate(columns)})
    if hasattr(given, "reset_index"):
        given = given.reset_index(drop=has_unnamed_index(given), allow_duplicates=True)
        given.columns = distinct(map(str, given.columns))
        floats = {n: pa.array(given[n].to_numpy()) for n in given if given[n].dtype in ("f4", "f8")}
        return pa.table({name: floats.get(name) or pa.array(given[name]) for name in given})
    return pa.table({"column1": given} if isinstance(given, list | tuple) else given)


def _column(values: Any) -> pa.Array:
    native = values.astype(values.dtype.newbyteorder("="), copy=False)
    return pa.array(native.tolist() if native.ndim > 1 else native)


def _flat(table: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    return zip(distinct(table.column_names), table.columns, strict=True)


def typed_columns(table: pa.Table, kind: pa.DataType) -> frozenset[str]:
    return frozenset(name for name, column in _flat(table) if column.type == kind)


def frame_lines(table: pa.Table, widened: Collection[str] = ()) -> Lines:
    """The `widened` columns are spelled with a double's digits, to meet another frame's doubles."""

    def lines(start: int) -> Lines:
        parts: list[str | pa.Array] = []
        for name, column in _flat(table.slice(start, _BATCH_ROWS)):
            values = column.combine_chunks()
            if name in widened and pa.types.is_floating(values.type):
                values = values.cast(pa.float64())
            parts += [f"{',' if parts else '{'}{json.dumps(name)}:", _as_json(values)]
        return Lines(*contents(joined(*parts, "}\n")), start + 1)

    starts = range(0, len(table) if table.num_columns else 0, _BATCH_ROWS)
    return Lines.concat(in_threads(lines, starts)) if starts else Lines.of([])


def _as_json(values: pa.Array) -> pa.Array:
    kind, types = values.type, pa.types
    if types.is_dictionary(kind):
        texts = _as_json(values.dictionary).take(values.indices)
    elif types.is_duration(kind):
        # The count alone would make one second equal to one millisecond.
        counts = values.cast(pa.large_string())
        scaled = joined(counts, _ZEROS_TO_NANOSECONDS[kind.unit])
        texts = pc.if_else(pc.starts_with(counts, "0"), counts, scaled)
    elif types.is_temporal(kind) and not types.is_interval(kind):
        texts = _as_json(values.cast(pa.large_string()))
    elif (types.is_primitive(kind) and not types.is_interval(kind)) or types.is_decimal(kind):
        texts = values.cast(pa.large_string())
        if types.is_floating(kind):
            texts = pc.if_else(
                pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-")), joined(texts, ".0"), texts
            )
    elif types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        coded = values.cast(pa.large_string()).dictionary_encode()
        texts = _dumped(coded.dictionary).take(coded.indices)
    else:
        texts = _dumped(values)
    return pc.fill_null(texts, strings(["null"])[0])


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return value.hex() if isinstance(value, bytes) else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode


def _dumped(values: pa.Array) -> pa.Array:
    return strings(list(map(_encode, values.to_pylist())))
