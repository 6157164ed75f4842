"""Finds the `call_id` of each line, ahead of validating it."""

from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter

import msgspec
import numpy as np
import pyarrow.compute as pc

from detlab.core.arrays import Array, contents, slices, stretches
from detlab.judge.json_text import REFUSALS
from detlab.judge.types import U64_MAX
from detlab.traces.format.decode import split_lines
from detlab.traces.format.diagnose import InvalidRecord, parse_record

_KEY = '"call_id"'
_KEY_AND_ID_BYTES = 32


class _Identity(msgspec.Struct, gc=False):
    call_id: int


_decode_one = msgspec.json.Decoder(_Identity).decode
_decode_many = msgspec.json.Decoder(list[_Identity]).decode


def call_ids(data: bytes, offsets: Array) -> tuple[Array, Array]:
    """The lines that show one, and their ids. Of two in one line, either may be given."""
    with suppress(ValueError, IndexError, OverflowError, RecursionError):
        heads = _decode_many(_heads(data, offsets))
        if len(heads) == len(offsets) - 1:
            return np.arange(len(heads)), np.fromiter(map(attrgetter("call_id"), heads), np.uint64)
    ids = np.fromiter(_one_by_one(data), object, len(offsets) - 1)
    found = np.flatnonzero((ids >= 0) & (ids <= U64_MAX))
    return found, ids[found].astype(np.uint64)


def _heads(data: bytes, offsets: Array) -> bytes:
    """Each line closed right after its id. That is JSON only if the key is the record's own."""
    keys = np.from_dlpack(pc.find_substring(slices(data, offsets), _KEY)) + offsets[:-1]
    text = np.frombuffer(data, np.uint8)
    after = np.lib.stride_tricks.sliding_window_view(text, _KEY_AND_ID_BYTES)[keys] == ord(",")
    stops = keys + after.argmax(axis=1) + 2
    if (keys < offsets[:-1]).any() or (stops > offsets[1:]).any():
        raise ValueError("a line has no id, or ends with it")
    heads, ends = contents(stretches(data, offsets[:-1], stops))
    heads[ends[1:] - 2], heads[ends[1:] - 1] = b"},"
    return b"".join([b"[", heads[:-1].data, b"]"])


def _one_by_one(data: bytes) -> Iterator[int]:
    """-1 for a line without one."""
    for line in split_lines(data):
        try:
            yield _decode_one(line).call_id
        except REFUSALS:
            found = None
            with suppress(InvalidRecord):
                found = parse_record(line).get("call_id")
            yield found if type(found) is int else -1
