"""The `values` table: every leaf of every call, in long form."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from detlab.core.arrays import Array, numbers, strings, table_of
from detlab.core.errors import InputError
from detlab.io.workers import ordered_map, progress
from detlab.judge.json_text import TooDeepError
from detlab.judge.types import BOOL, NOTE, PTR, is_float, is_integer, is_signed
from detlab.traces.bulk.leaves import flatten_text
from detlab.traces.read.evidence import Evidence
from detlab.traces.read.flatten import FORMS, CallLeaves
from detlab.traces.result.tables import call_ids


def value_batches(
    evidence: Evidence, rows: Array | None = None, path: str = "*"
) -> Iterator[pa.Table]:
    """The table in pieces, with its text columns still dictionary-encoded."""
    rows = np.arange(len(evidence.facts.calls)) if rows is None else rows
    batches, ids = list(evidence.batches(rows)) or [rows], call_ids(evidence)

    def tasks() -> Iterator[tuple[Any, ...]]:
        for batch in batches:
            yield evidence.call_text(batch), evidence.answer_lines(batch), path

    lengths = evidence.facts.calls.length
    with progress("values", int(lengths[rows].sum())) as advance:
        try:
            for leaves, batch in zip(ordered_map(flatten_text, tasks()), batches, strict=True):
                yield _batch(evidence, leaves, batch, ids)
                advance(int(lengths[batch].sum()))
        except (ValueError, RecursionError) as error:
            reason = TooDeepError() if type(error) is RecursionError else error
            raise InputError(f"a value cannot be listed: {reason}") from None


def _coded(pool: list[str], codes: Array, valid: Array | None = None) -> pa.Array:
    return pa.DictionaryArray.from_arrays(numbers(codes.astype(np.int32), valid), strings(pool))


def _batch(evidence: Evidence, leaves: CallLeaves, batch: Array, ids: Array) -> pa.Table:
    found = leaves.columns
    kind, bits, rows = found.kind, found.bits, batch[found.row]
    signed = bits.view(np.int64)
    whole = is_integer(kind) | (kind == PTR)
    return table_of(
        {
            "log": _coded(evidence.log_names, evidence.log_of[rows]),
            "call_id": ids[rows],
            "hook": _coded(evidence.hooks, evidence.hook_of[rows]),
            "path": _coded(list(map(str, leaves.paths)), found.path),
            "type": _coded([name for name, _ in FORMS], leaves.form),
            "int": numbers(signed, whole & (is_signed(kind) | (signed >= 0))),
            "uint": numbers(bits, whole & (~is_signed(kind) | (signed >= 0))),
            "float": numbers(bits.view(np.float64), is_float(kind)),
            "bool": numbers(bits != 0, kind == BOOL),
            "text": _coded(leaves.texts, signed, (kind == NOTE) & (signed >= 0)),
        }
    )


def values_table(evidence: Evidence, rows: Array | None = None, path: str = "*") -> pa.Table:
    def decoded(batch: pa.Table) -> pa.Table:
        plain = [getattr(field.type, "value_type", field.type) for field in batch.schema]
        return batch.cast(pa.schema(zip(batch.column_names, plain, strict=True)))

    return pa.concat_tables(map(decoded, value_batches(evidence, rows, path)))
