"""What detlab knows about computerworld's snapshots. The engine itself is not needed."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw

from detlab.judge.json_text import open_level
from detlab.judge.paths import Path

_IDENTITY: dict[str, list[tuple[str, ...]]] = {
    "engine": [("kernel", "engine")],
    "modules": [("kernel", "modules"), ("app_modules",), ("interface_modules",)],
    "world": [("kernel", "definition")],
    "seed": [("kernel", "state", "determinism", "seed")],
}

_STREAM_TAG = b"sha256-named-splitmix64-v1"
_INVERSE_GAMMA = pow(0x9E3779B97F4A7C15, -1, 2**64)
# Every state is some number of draws from the start. Past this, it cannot have been drawn.
_MOST_DRAWS = 2**48


class Determinism(msgspec.Struct):
    seed: int
    streams: dict[str, int] = {}
    ids: dict[str, Raw] = {}


class Scheduler(msgspec.Struct):
    next_sequence: Raw = Raw(b"null")
    queue: dict[str, Raw] | list[Raw] = []


class State(msgspec.Struct):
    determinism: Determinism
    clock: dict[str, Raw] = {}
    scheduler: Scheduler = msgspec.field(default_factory=Scheduler)

    def draws(self, stream: str) -> int | None:
        """None if the stream's state does not follow from the seed."""
        seed, streams = self.determinism.seed, self.determinism.streams
        if stream not in streams:
            return 0
        name = stream.encode()
        fields = (seed % 2**64).to_bytes(8, "little") + len(name).to_bytes(8, "little")
        first = int.from_bytes(hashlib.sha256(_STREAM_TAG + fields + name).digest()[:8], "little")
        draws = (streams[stream] - first) * _INVERSE_GAMMA % 2**64
        return draws if draws <= _MOST_DRAWS else None

    def counters(self) -> dict[str, Any]:
        return {
            **{f"ids.{name}": open_level(value) for name, value in self.determinism.ids.items()},
            **{f"clock.{name}": open_level(value) for name, value in self.clock.items()},
            "scheduler.next_sequence": open_level(self.scheduler.next_sequence),
            "queued work": len(self.scheduler.queue),
        }


class _Kernel(msgspec.Struct):
    state: State


class _Snapshot(msgspec.Struct):
    kernel: _Kernel


def engine_state(text: Raw) -> State | None:
    """None for a document that is not one of the engine's snapshots."""
    try:
        return msgspec.json.decode(text, type=_Snapshot).kernel.state
    except (msgspec.DecodeError, UnicodeError):
        return None


def identity_differences(paths: Sequence[Path]) -> list[str]:
    return [
        name
        for name, roots in _IDENTITY.items()
        if any(path[: len(root)] == root for root in roots for path in paths)
    ]


def stream_rows(a: State, b: State) -> list[tuple[Any, ...]]:
    """Each stream with its draws in A and B, those that differ first."""
    x, y, rows = a.determinism.streams, b.determinism.streams, []
    for name in {**x, **y}:
        draws = a.draws(name), b.draws(name)
        differs = x.get(name) != y.get(name) if None in draws else draws[0] != draws[1]
        rows.append((name, *draws, differs))
    return sorted(rows, key=lambda row: not row[-1])


def counter_rows(a: State, b: State) -> list[tuple[Any, ...]]:
    x, y, rows = a.counters(), b.counters(), []
    for name in {**x, **y}:
        values = [None if side.get(name) is None else str(side[name]) for side in (x, y)]
        rows.append((name, *values, values[0] != values[1]))
    return sorted(rows, key=lambda row: not row[-1])
