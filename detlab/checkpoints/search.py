"""Finds the step at which two simulations part, with few hashes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from detlab.checkpoints.bisection import Bisection
from detlab.checkpoints.events import compare_events
from detlab.checkpoints.snapshots import compare_snapshots
from detlab.core.arrays import table_from_rows
from detlab.core.errors import DetlabError, UsageError
from detlab.core.source import Source
from detlab.core.text import clip


class Simulation(Protocol):
    """Also needs `fork()`, or `snapshot()` and `restore(saved)`. It may have `events()`."""

    def step(self, action: Any, /) -> object: ...
    def hash(self) -> object: ...
    def export(self) -> Any: ...


def _hash_of(simulation: Simulation) -> Any:
    found = simulation.hash()
    return found.tobytes().hex() if isinstance(found, np.ndarray) else found


class _Side:
    """One simulation, with a checkpoint at the last step known to agree."""

    def __init__(self, given: Any, actions: Sequence[Any]) -> None:
        is_factory = isinstance(given, type) or (callable(given) and not hasattr(given, "step"))
        self._make: Callable[[], Any] | None = given if is_factory else None
        self.live = given() if is_factory else given
        self._forks = hasattr(self.live, "fork")
        needed = ["step", "hash", "export", *([] if self._forks else ["snapshot", "restore"])]
        if absent := [name for name in needed if not hasattr(self.live, name)]:
            raise UsageError(f"{type(self.live).__name__} lacks {', '.join(absent)}: see dl.bisect")
        self.actions, self.done = actions, 0
        self.start = self.checkpoint = self._save()

    def _save(self) -> tuple[Any, int]:
        return self.live.fork() if self._forks else self.live.snapshot(), self.done

    def keep(self) -> None:
        self.checkpoint = self._save()

    def rewind(self, to: tuple[Any, int] | None = None) -> None:
        saved, self.done = to or self.checkpoint
        if self._forks:
            self.live = saved.fork()
        else:
            self.live.restore(saved)

    def hash_after(self, steps: int) -> Any:
        for action in self.actions[self.done : steps]:
            self.live.step(action)
        self.done = steps
        return _hash_of(self.live)

    def reproduces(self, final: Any) -> bool:
        """Whether a checkpoint, and a fresh instance if there is a factory, end the same way."""
        self.rewind(self.start)
        same = self.hash_after(len(self.actions)) == final
        if same and self._make:
            fresh = self._make()
            for action in self.actions:
                fresh.step(action)
            same = _hash_of(fresh) == final
        return bool(same)

    def export(self) -> Any:
        exported = self.live.export()
        return exported.encode("utf-8", "surrogatepass") if isinstance(exported, str) else exported

    def events(self) -> list[Any] | None:
        return list(self.live.events()) if hasattr(self.live, "events") else None


def bisect(
    a: Simulation | Callable[[], Simulation],
    b: Simulation | Callable[[], Simulation],
    actions: Iterable[Any],
    actions_b: Iterable[Any] | None = None,
    *,
    full_scan: bool = False,
) -> "Bisection":
    """Find the action after which two simulations' hashes differ.

    Each is a simulation at its start, or a function that makes one. A simulation has
    `step(action)`, `hash()`, `export()` (JSON), and `fork()` or else `snapshot()` and `restore()`.
    With `full_scan`, every step is hashed, which also finds a divergence that heals.
    """
    own = list(actions)
    other = own if actions_b is None else list(actions_b)
    if not own or len(own) != len(other):
        raise UsageError(
            f"both sides need the same number of actions, not {len(own)} and {len(other)}"
        )
    if a is b and hasattr(a, "step") and not isinstance(a, type) and not hasattr(a, "fork"):
        raise UsageError("both sides are one object, which cannot be in two states")
    sides, probes = (_Side(a, own), _Side(b, other)), {}
    for side in sides:
        side.rewind()  # so that a simulation that forks is left as it was given

    def agree(steps: int) -> bool:
        x, y = (side.hash_after(steps) for side in sides)
        if x is None or y is None:
            raise UsageError("hash() gave None, which would agree with anything")
        probes[steps] = x, y, bool(x == y)
        return probes[steps][2]

    agree(0)
    agree(len(own))
    finals = zip("AB", sides, probes[len(own)], strict=False)
    unstable = [name for name, side, final in finals if not side.reproduces(final)]
    parted = None if unstable else _search(sides, agree, probes, full_scan)
    state: dict[str, Any] = {
        "steps": len(own),
        "unstable": unstable,
        "parted": parted,
        "actions": None,
    }
    rows = ((steps, str(x), str(y), same) for steps, (x, y, same) in sorted(probes.items()))
    schema = {"steps_done": np.int64, "a": str, "b": str, "agree": bool}
    result = Bisection([Source("A"), Source("B")], state, {"probes": table_from_rows(schema, rows)})
    if parted is not None:
        for name, compare in _across(sides, parted).items():
            try:
                setattr(result, name, compare())
            except DetlabError as error:  # the step is known all the same
                state.setdefault("left_out", []).append(f"the {name}: {error}")
        if parted:
            result.action, result.action_b = own[parted - 1], other[parted - 1]
            state["actions"] = [clip(repr(x), 400) for x in (result.action, result.action_b)]
    for side in sides:
        side.rewind(side.start)
    return result


def _search(
    sides: Sequence[_Side], agree: Callable[[int], bool], probes: dict[int, Any], full_scan: bool
) -> int | None:
    """After how many steps they first differ. Leaves each checkpoint one step before that."""
    low, high = 0, len(sides[0].actions)
    for side in sides:
        side.rewind()
    if not probes[low][2]:
        return 0
    if full_scan:
        found = next((steps for steps in range(1, high + 1) if not agree(steps)), None)
        for side in sides if found else ():
            side.rewind()
            side.hash_after((found or 1) - 1)
            side.keep()
        return found
    if probes[high][2]:
        return None
    while high - low > 1:
        same = agree(middle := (low + high) // 2)
        low, high = (middle, high) if same else (low, middle)
        for side in sides:
            side.keep() if same else side.rewind()
    return high


def _across(sides: Sequence[_Side], steps: int) -> dict[str, Callable[[], Any]]:
    """How to compare the states just after the parting step, and the events of that step alone."""
    states, events = [], []
    for side in sides:
        side.rewind()
        earlier = len(side.events() or ()) if steps else 0
        side.hash_after(steps)
        states.append(side.export())
        if (log := side.events()) is not None:
            events.append(log[earlier:])
    parts: dict[str, Callable[[], Any]] = {"snapshots": lambda: compare_snapshots(*states)}
    return parts | {"events": lambda: compare_events(*events)} if len(events) == 2 else parts
