"""Flattens a chunk of valid calls: in bulk where lines share a form, and else one by one."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from detlab.core.arrays import Array, Columns, Pool, grouped, offsets_of
from detlab.judge.leaves import LeafColumns
from detlab.judge.paths import Path
from detlab.judge.types import CODE, NOTE, bits_of
from detlab.traces.bulk import plan_cache
from detlab.traces.bulk.batch import Batch
from detlab.traces.bulk.forms import Forms
from detlab.traces.bulk.placeholders import OpenForm, Slot, Unplanned
from detlab.traces.bulk.roles import NUMBER_ROLES, Role
from detlab.traces.format.decode import line_offsets, split_lines
from detlab.traces.format.schema import Enum, Str
from detlab.traces.read.columns import columns_from
from detlab.traces.read.evidence import as_chunk, decode_both
from detlab.traces.read.flatten import FORMS, STORAGE, CallLeaves, Flattener, flatten
from detlab.traces.read.log_text import Excerpt, text_of

_ROLES = NUMBER_ROLES | {CODE["enum"]: Role(Enum, ("v",)), NOTE: Role(Str, ("v",))}


@dataclass
class _SlotLeaves(Columns):
    path: Array
    form: Array
    slot: Array
    has_value: Array


@dataclass
class _Plan:
    slot_count: int
    leaves: _SlotLeaves
    paths: list[Path]


_CACHES = {replay: plan_cache.PlanCache[_Plan]() for replay in (False, True)}


def _plan(form: OpenForm, replay: bool) -> _Plan:
    records = [record for reader in form.readers for _, record in reader.records()]
    if not form.is_whole():
        raise Unplanned
    call, *answer = records
    (flattener := Flattener()).call(call, answer[0] if answer else None if replay else call.ours)
    flat = flattener.flat
    if not all(value is None or isinstance(value, Slot) for value in flat[2::3]):
        raise Unplanned
    rows = [
        (path, own, 0, False) if value is None else (path, own, value.number, True)
        for path, own, value in zip(*[iter(flat)] * 3, strict=True)
    ]
    columns = columns_from(rows, np.int32, np.uint8, np.intp, bool)
    return _Plan(form.slot_count, _SlotLeaves(*columns), flattener.paths)


def _followed(batch: Batch[_Plan], pattern: str) -> CallLeaves:
    paths, texts, tables = Pool[Path](), Pool[str](), []
    for plan in batch.plans:
        own = plan.leaves.take(_matching(plan.paths, pattern)[plan.leaves.path])
        tables.append(replace(own, path=paths.codes(plan.paths)[own.path]))
    rows, found = batch.spread(tables, "slot")
    bits = np.full(len(found), -1).view(np.uint64)
    for form, places in grouped(np.where(found.has_value, found.form, len(FORMS))).items():
        if form == len(FORMS):
            continue
        (name, kind), values = FORMS[form], batch.forms.at(found.slot[places])
        if kind == NOTE:
            examples, codes = values.distinct()
            read = _ROLES[NOTE].read(examples)
            bits[places] = texts.codes(map(str.lower, read) if name == "bytes" else read)[codes]
        else:
            bits[places] = bits_of(_ROLES[kind].read(values), kind)
    columns = LeafColumns(batch.units.astype(np.int32)[rows], found.path, STORAGE[found.form], bits)
    return CallLeaves(columns, list(paths), list(texts), found.form)


def _matching(paths: list[Path], pattern: str) -> Array:
    return np.array([pattern == "*" or path.matches([pattern]) for path in paths], bool)


def flatten_text(chunk: bytes | Excerpt, answers: list[bytes] | None, pattern: str) -> CallLeaves:
    """The leaves of these lines whose path matches. In a replay, `answers` play ours."""
    plan = partial(_CACHES[bool(answers)].plan, make=partial(_plan, replay=bool(answers)))
    text = text_of(chunk)
    lines, offsets = split_lines(text), line_offsets(text)
    if answers:
        units = [
            line + (answer and as_chunk([answer]))
            for line, answer in zip(lines, answers, strict=True)
        ]
        text, offsets = b"".join(units), offsets_of(units)
    left, bulk = np.arange(len(lines)), None
    with suppress(ValueError, OverflowError):  # a value that only its own line can be read with
        if len(lines) >= plan_cache.MIN_REPEATS and (batch := Batch.of(Forms(text, offsets), plan)):
            bulk, left = _followed(batch, pattern), np.delete(left, batch.units)
    rest = flatten(decode_both(lines[i], answers[i] if answers else None) for i in left.tolist())
    chosen = _matching(rest.paths, pattern)[rest.columns.path]
    rest.columns, rest.form = rest.columns.take(chosen), rest.form[chosen]
    rest.columns.row = left[rest.columns.row]
    return rest if bulk is None else _merged(bulk, rest) if len(left) else bulk


def _merged(a: CallLeaves, b: CallLeaves) -> CallLeaves:
    b.columns.path += len(a.paths)
    b.columns.bits[(b.columns.kind == NOTE) & (b.columns.bits.view(np.int64) >= 0)] += len(a.texts)
    columns = LeafColumns.concat([a.columns, b.columns])
    order = np.argsort(columns.row, kind="stable")
    forms = np.append(a.form, b.form)[order]
    return CallLeaves(columns.take(order), a.paths + b.paths, a.texts + b.texts, forms)
