"""Writes a per-tick hash stream."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from detlab.core.errors import UsageError, os_errors
from detlab.core.source import PathLike
from detlab.record.emit import typed


def digest(state: Any) -> str:
    """16 hex digits. An integer is taken as the hash itself, and any other state is hashed."""
    if isinstance(state, int | np.integer):
        if not -(2**63) <= int(state) < 2**64:
            raise UsageError("a hash must fit in 64 bits; pass its bytes to have it hashed")
        return f"{int(state) % 2**64:016x}"
    try:
        view = memoryview(state)
        has_objects = "O" in re.sub(":[^:]*:", "", view.format)  # less its fields' names
        whole = not has_objects and not isinstance(state, np.ma.MaskedArray)
    except (TypeError, ValueError):
        whole = False
    data = view.tobytes() if whole else typed(state).encode()
    return hashlib.blake2b(data, digest_size=8).hexdigest()


class HashWriter:
    """Without `channels`, the stream meets the strict contract of `detlab check`."""

    def __init__(self, path: PathLike, channels: Sequence[str] = ()) -> None:
        if isinstance(channels, str) or not all(re.fullmatch(r"\w+", name) for name in channels):
            raise UsageError("channels must be a list of names made of letters, digits and _")
        self._path, self._width, self._next = Path(path).expanduser(), len(channels) or 1, 0
        with os_errors("write", path):
            self._file = self._path.open("w", encoding="utf-8", newline="\n", buffering=1)
            self._file.write(f"tick {' '.join(channels)}\n" if channels else "")

    def write(self, *states: Any, tick: int | None = None) -> None:
        """One state for each channel. Ticks count up from 0 unless given."""
        tick = self._next if tick is None else tick
        if not isinstance(tick, int | np.integer):
            raise UsageError(f"a tick must be an integer, not {tick!r}")
        if len(states) != self._width or tick < self._next:
            raise UsageError(f"expected {self._width} states, at tick {self._next} or later")
        line = f"{tick:d} {' '.join(map(digest, states))}\n"
        with os_errors("write", self._path):
            self._file.write(line)
        self._next = tick + 1

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
