"""Data frames, arrays and Parquet files, as one JSON object for each row."""

import json
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import contents, joined, strings
from detlab.core.errors import InputError, UsageError
from detlab.core.source import Source
from detlab.core.text import distinct
from detlab.rows.columns import in_threads
from detlab.rows.read.lines import Lines

_BATCH_ROWS = 1 << 15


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
            return pq.ParquetFile(source.path).read()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{source.name} cannot be read as Parquet: {error}") from None
    try:
        return _converted(given)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"{source.name} is neither a path nor a table: {error}") from None


def _converted(given: Any) -> pa.Table:
    if hasattr(given, "collect_schema") and hasattr(given, "collect"):
        given = given.collect()
    if hasattr(given, "to_frame"):
        given = given.to_frame()
    if isinstance(given, np.ndarray):
        if given.dtype.names:
            return pa.table({name: _column(given[name]) for name in given.dtype.names})
        columns = given.reshape(len(given), -1).T
        return pa.table({f"column{i + 1}": _column(own) for i, own in enumerate(columns)})
    if hasattr(given, "reset_index"):
        # An index without a name only counts the rows, unless it holds something else.
        counts = given.index.names == [None] and given.index.dtype.kind in "iu"
        given = given.reset_index(drop=counts, allow_duplicates=True)
        given.columns = distinct(map(str, given.columns))
        floats = {n: pa.array(given[n].to_numpy()) for n in given if given[n].dtype in ("f4", "f8")}
        return pa.table({name: floats.get(name) or pa.array(given[name]) for name in given})
    if isinstance(given, list):
        return pa.Table.from_struct_array(pa.array(given))
    return pa.table(given)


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
        return _as_json(values.dictionary_decode())
    if types.is_temporal(kind) and not types.is_interval(kind):
        return _as_json(values.cast(pa.large_string()))
    if (types.is_primitive(kind) and not types.is_interval(kind)) or types.is_decimal(kind):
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


def _dumped(values: pa.Array) -> pa.Array:
    def plain(value: Any) -> str:
        return value.hex() if isinstance(value, bytes) else str(value)

    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=plain).encode
    return strings(list(map(encode, values.to_pylist())))
