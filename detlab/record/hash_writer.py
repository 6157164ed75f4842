"""Writes a per-tick hash stream."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from detlab.core.errors import UsageError, os_errors
from detlab.core.source import PathLike
from detlab.record.memory import pointee
from detlab.record.values import Classes, Encoder

_PLAIN_CLASS = re.compile(',"cls":"(?:dict|list|set|str)"')
_ENCODER = Encoder()


def digest(state: Any, encoder: Encoder = _ENCODER) -> str:
    """16 hex digits. An integer is taken as the hash itself, and any other state is hashed."""
    state = pointee(state)
    # With attributes, as an enum member or a masked array has, it is more than its number or bytes.
    bare = not getattr(state, "__dict__", None)
    if bare and isinstance(state, int | np.integer) and not isinstance(state, np.timedelta64):
        if not -(2**63) <= int(state) < 2**64:
            raise UsageError("a hash must fit in 64 bits; pass its bytes to have it hashed")
        return f"{int(state) % 2**64:016x}"
    try:
        view = memoryview(state)
        # Less its fields' names, the format shows objects and C strings, which lie elsewhere.
        refers = re.search("[Oz]|Z(?![fdg])", re.sub(":[^:]*:", "", view.format))
        whole = bare and not refers
    except (TypeError, ValueError):
        whole = False
    # In a hash, plain data needs no class to differ from the values that have one.
    data = view.tobytes() if whole else _PLAIN_CLASS.sub("", encoder.typed(state)).encode()
    return hashlib.blake2b(data, digest_size=8).hexdigest()


class HashWriter:
    """Writes a hash stream to `path`, one line for each tick.

    `channels` names the parts of the state that are hashed apart. Without it, the stream meets
    the strict contract of `detlab check`. `classes` is as for `Recorder`.

    >>> for name, hp in (("a.txt", 9), ("b.txt", 8)):
    ...     with dl.record.HashWriter(name, ["rng", "units"]) as hashes:
    ...         hashes.write(b"seed", [{"hp": 10}])
    ...         hashes.write(b"seed", [{"hp": hp}])
    >>> dl.compare_hashes("a.txt", "b.txt").first_diff_tick
    1
    """

    def __init__(
        self, path: PathLike, channels: Sequence[str] = (), *, classes: Classes = None
    ) -> None:
        self._encoder = Encoder(classes)
        if isinstance(channels, str) or not all(re.fullmatch(r"\w+", name) for name in channels):
            raise UsageError("channels must be a list of names made of letters, digits and _")
        self._path, self._width, self._next = Path(path).expanduser(), len(channels) or 1, 0
        with os_errors("write", path):
            self._file = self._path.open("w", encoding="utf-8", newline="\n", buffering=1)
            self._file.write(f"tick {' '.join(channels)}\n" if channels else "")

    def write(self, *states: Any, tick: int | None = None) -> None:
        """Add a line, with one of `states` for each channel.

        An integer is taken as the hash itself. Ticks count up from 0 unless `tick` is given.

        >>> with dl.record.HashWriter("run.txt") as hashes:
        ...     hashes.write(0xBEEF, tick=60)
        >>> dl.read_hashes("run.txt").values.tolist()
        [[60, '000000000000beef']]
        """
        tick = self._next if tick is None else tick
        if not isinstance(tick, int | np.integer):
            raise UsageError(f"a tick must be an integer, not {tick!r}")
        if len(states) != self._width or tick < self._next:
            raise UsageError(f"expected {self._width} states, at tick {self._next} or later")
        line = f"{tick:d} {' '.join(digest(state, self._encoder) for state in states)}\n"
        with os_errors("write", self._path):
            self._file.write(line)
        self._next = tick + 1

    def close(self) -> None:
        """Close the file, as the end of a `with` block does.

        >>> dl.record.HashWriter("run.txt").close()
        """
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
