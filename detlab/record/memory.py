"""Buffers: copying a call's arguments for ours, and finding the writes that no region declares."""

import array
import copy
import ctypes
import mmap
import random
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from detlab.core.errors import UsageError
from detlab.record.emit import ByReference, SimpleCType

CTYPES = (ctypes.Structure, ctypes.Union, ctypes.Array, SimpleCType)
_PLAIN_BUFFERS = (bytearray, memoryview, np.ndarray)
_MOST_FRAMES = 50_000
_IMMUTABLE = frozenset({int, float, bool, str, bytes, type(None)})


class Extent(NamedTuple):
    start: int
    stop: int

    def overlaps(self, other: "Extent") -> bool:
        return self.start < other.stop and other.start < self.stop


_Group = tuple[Extent, list[tuple[Extent, Any]]]


def pointee(value: Any) -> Any:
    """What `byref(x)` or `pointer(x)` was made from; any other value is itself."""
    if isinstance(value, ByReference):
        return value._obj
    if isinstance(value, ctypes._Pointer) and isinstance(kept := value._objects, dict):
        return kept.get("1", value)
    return value


def extent(value: Any) -> Extent | None:
    """Where a writable buffer lies in memory. None for anything else."""
    if isinstance(value, CTYPES):
        return Extent(start := ctypes.addressof(value), start + ctypes.sizeof(value))
    if isinstance(value, bytearray | memoryview | array.array | mmap.mmap):
        view = memoryview(value)
        if view.c_contiguous and view.nbytes and not view.readonly:
            return Extent(
                start := ctypes.addressof(ctypes.c_char.from_buffer(view)), start + view.nbytes
            )
        value = np.asarray(view)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return Extent(*np.lib.array_utils.byte_bounds(value))
    return None


def _view_like(model: Any, block: Any, offset: int) -> Any:
    """The same kind of buffer as `model`, whose extent starts `offset` bytes into `block`."""
    if isinstance(model, CTYPES):
        return type(model).from_buffer(block, offset)
    live = np.asarray(model)
    first = live.__array_interface__["data"][0] - np.lib.array_utils.byte_bounds(live)[0]
    view = np.ndarray(live.shape, live.dtype, block, offset + first, live.strides)
    return view if isinstance(model, np.ndarray) else view.data


def _overlapping(values: Iterable[Any]) -> list[_Group]:
    """The buffers among these values, in groups that share memory."""
    # A subclass, such as a masked array, is more than its bytes.
    distinct = {id(v): v for v in values if type(v) in _PLAIN_BUFFERS or isinstance(v, CTYPES)}
    buffers = [(place, value) for value in distinct.values() if (place := extent(value))]
    groups: list[_Group] = []
    for place, value in sorted(buffers, key=lambda item: item[0]):
        if groups and groups[-1][0].overlaps(place):
            whole, members = groups.pop()
            whole = Extent(whole.start, max(whole.stop, place.stop))
            groups.append((whole, [*members, (place, value)]))
        else:
            groups.append((place, [(place, value)]))
    return groups


def _copied_buffers(groups: Iterable[_Group]) -> dict[int, Any]:
    """A memo for `copy.deepcopy`."""
    copies: dict[int, Any] = {}
    for whole, members in groups:
        block = bytearray(ctypes.string_at(whole.start, whole.stop - whole.start))
        for place, value in members:
            owner = isinstance(value, bytearray)
            copies[id(value)] = (
                block if owner else _view_like(value, block, place.start - whole.start)
            )
    return copies


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    if type(value) in _IMMUTABLE:
        return value
    target = pointee(value)
    # A c_void_p is taken for a handle, unless it was cast from memory that Python holds.
    if isinstance(target, ctypes._Pointer) or (type(target) is ctypes.c_void_p and target._objects):
        if target:
            raise UsageError("a bare pointer cannot be copied: pass the struct or array itself")
        return type(target)()
    clone = copy.deepcopy(target, copies)
    if isinstance(value, ByReference):
        address = ctypes.cast(value, ctypes.c_void_p).value or 0
        return ctypes.byref(clone, address - ctypes.addressof(target))
    return clone if target is value else ctypes.pointer(clone)


def private_copy(arguments: Sequence[Any]) -> list[Any]:
    try:
        return _private_copy(arguments)
    except RecursionError:  # deepcopy takes a few frames for each link of a chain of neighbours
        limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _MOST_FRAMES))
    try:
        return _private_copy(arguments)
    finally:
        sys.setrecursionlimit(limit)


def _private_copy(arguments: Sequence[Any]) -> list[Any]:
    """A deep copy in which buffers that overlap still overlap in the same way."""
    targets = [pointee(value) for value in arguments if type(value) not in _IMMUTABLE]
    groups = _overlapping(targets)
    copies = _copied_buffers(groups)
    clones = [_copied(value, copies) for value in arguments]
    # The memo lists all that deepcopy met, which shows the buffers that lie inside objects.
    met = copies.get(id(copies), [])
    shared = [g for g in _overlapping([*targets, *met]) if len(g[1]) > 1] if met else []
    if shared:
        copies = _copied_buffers([*groups, *shared])
        clones = [_copied(value, copies) for value in arguments]
    for value in (*targets, *met):
        # Neither a view nor a generator's own way of copying brings these along.
        if isinstance(value, (random.Random, *CTYPES)) and (
            own := getattr(value, "__dict__", None)
        ):
            vars(copies[id(value)]).update(copy.deepcopy(own, copies))
    return clones


def shares_memory(live: Any, private: Any) -> bool:
    if type(live) in _IMMUTABLE:
        return False
    a, b = extent(live), extent(private)
    # What cannot change is its own copy.
    return a.overlaps(b) if a and b else live is private and copy.copy(live) is not live


def guard_bytes(name: str, buffer: Any) -> bytes:
    try:
        view = memoryview(buffer)
    except (TypeError, ValueError):
        raise UsageError(f"the guard {name!r} is a {type(buffer).__name__}, not a buffer") from None
    if not view.c_contiguous:
        raise UsageError(f"the guard {name!r} is not one contiguous span")
    return view.tobytes()


def undeclared_runs(
    guard: Any, before: bytes, after: bytes, regions: Iterable[Any]
) -> list[Extent]:
    """The runs of changed bytes that no region covers, as offsets in the guard."""
    if before == after:
        return []
    if len(before) != len(after):
        return [Extent(0, max(len(before), len(after)))]
    # What the guard would hold, had only its regions changed.
    expected, whole = bytearray(before), extent(guard) or extent(memoryview(guard))
    for region in regions:
        if whole and (place := extent(region)) and place.overlaps(whole):
            start, stop = place.start - whole.start, place.stop - whole.start
            inside = slice(max(start, 0), stop)
            if isinstance(region, CTYPES) or memoryview(region).c_contiguous:
                expected[inside] = after[inside]
            else:  # a strided view covers only its own elements
                covered = np.zeros(stop - start, bool)
                view = _view_like(np.asarray(region), covered, 0)
                view.view(f"V{view.itemsize}")[...] = b"\1" * view.itemsize
                target, source = (np.frombuffer(b, np.uint8)[inside] for b in (expected, after))
                np.copyto(target, source, where=covered[max(-start, 0) : len(after) - start])
    if expected == after:
        return []
    changed = np.pad(np.frombuffer(expected, np.uint8) != np.frombuffer(after, np.uint8), 1)
    edges = np.flatnonzero(changed[1:] != changed[:-1]).tolist()
    return list(map(Extent, edges[0::2], edges[1::2]))
