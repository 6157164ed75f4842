"""Tunes the allocator and the collector for parsing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 200_000


def keep_freed_memory() -> None:
    """Stops glibc from returning each chunk's buffers to the system, to fault them in again.

    It sets its thresholds by the largest block freed so far. This one is never touched.
    """
    bytes(24 << 20)


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Parsing makes many objects and few cycles, so the collector would mostly waste time."""
    before = gc.get_threshold()[0]
    if raised := 0 < before < _OBJECTS_PER_COLLECTION:
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        if raised:
            gc.set_threshold(before)
