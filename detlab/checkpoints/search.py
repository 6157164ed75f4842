"""Finds the step at which two simulations part, with few hashes."""

import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from detlab.checkpoints import stored as schema
from detlab.checkpoints.bisection import Bisection
from detlab.checkpoints.events import compare_events
from detlab.checkpoints.snapshots import compare_snapshots
from detlab.core.errors import UsageError
from detlab.core.text import clip, count


class Simulation(Protocol):
    """Also needs `fork()`, or `snapshot()` and `restore(saved)`. It may have `events()`."""

    def step(self, action: Any, /) -> object: ...
    def hash(self) -> object: ...
    def export(self) -> Any: ...


_FAILURES = (Exception, SystemExit)


@dataclass(eq=False)
class _Raised:
    """Stands in for the hash of a side that failed, and agrees with nothing."""

    where: str
    error: BaseException

    def __str__(self) -> str:
        return f"raised {type(self.error).__name__} {self.where}: {clip(str(self.error), 200)}"


def _alike(x: Any, y: Any) -> bool:
    """Equal hashes, or the same failure."""
    if isinstance(x, _Raised) and isinstance(y, _Raised):
        return (x.where, type(x.error)) == (y.where, type(y.error))
    return bool(x == y)


def _hash_after(simulation: Simulation, actions: Sequence[Any], start: int, stop: int) -> Any:
    step = start
    try:
        for step in range(start, stop):
            simulation.step(actions[step])
        step = stop
        found = simulation.hash()
    except _FAILURES as error:
        where = f"in step {step}" if step < stop else f"in hash() after {count(stop, 'step')}"
        return _Raised(where, error)
    if found is None:
        raise UsageError("hash() gave None, which would agree with anything")
    # The simulation may go on to change a buffer or a container that it gave.
    if isinstance(found, np.ndarray | memoryview):
        return found.tobytes().hex()
    return found if isinstance(found, Hashable) else copy.deepcopy(found)


class _Side:
    """One simulation, with a checkpoint at the last step known to agree."""

    def __init__(self, name: str, given: Any, actions: Sequence[Any]) -> None:
        is_factory = isinstance(given, type) or (callable(given) and not hasattr(given, "step"))
        self._make: Callable[[], Any] | None = given if is_factory else None
        self.live = given() if is_factory else given
        self.forks = hasattr(self.live, "fork")
        needed = ["step", "hash", "export", *([] if self.forks else ["snapshot", "restore"])]
        if absent := [name for name in needed if not hasattr(self.live, name)]:
            raise UsageError(f"{type(self.live).__name__} lacks {', '.join(absent)}: see dl.bisect")
        self.name, self.actions, self.done = name, actions, 0
        self.start = self.checkpoint = self._save()

    def _save(self) -> tuple[Any, int]:
        return self.live.fork() if self.forks else self.live.snapshot(), self.done

    def keep(self) -> None:
        self.checkpoint = self._save()

    def rewind(self, to: tuple[Any, int] | None = None) -> None:
        saved, self.done = to or self.checkpoint
        if self.forks:
            self.live = saved.fork()
        else:
            self.live.restore(saved)

    def hash_after(self, steps: int) -> Any:
        start, self.done = self.done, steps
        return _hash_after(self.live, self.actions, start, steps)

    def reproduces(self, final: Any) -> bool:
        """Whether a checkpoint, and a fresh instance if there is a factory, end the same way."""
        self.rewind(self.start)
        same = _alike(self.hash_after(end := len(self.actions)), final)
        if same and self._make:
            same = _alike(_hash_after(self._make(), self.actions, 0, end), final)
        return same

    def export_after(self, steps: int) -> Any:
        self.rewind()
        self.hash_after(steps)
        exported = self.live.export()
        return exported.encode("utf-8", "surrogatepass") if isinstance(exported, str) else exported

    def events_of(self, steps: int) -> list[Any]:
        """Those since the checkpoint."""
        self.rewind()
        earlier = len(list(self.live.events())) if steps else 0
        self.hash_after(steps)
        return list(self.live.events())[earlier:]


def bisect(
    a: Simulation | Callable[[], Simulation],
    b: Simulation | Callable[[], Simulation],
    actions: Iterable[Any],
    actions_b: Iterable[Any] | None = None,
    *,
    full_scan: bool = False,
) -> "Bisection":
    """Find the action after which the hashes of the simulations `a` and `b` differ.

    Each is a simulation at its start, or a function that makes one. A simulation has
    `step(action)`, `hash()`, `export()` (JSON), and `fork()` or else `snapshot()` and `restore()`.
    Both get `actions`, unless B has its own in `actions_b`. With `full_scan`, every step is
    hashed, which also finds a divergence that heals.

    >>> from detlab.checkpoints.example import Adder
    >>> found = dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4])
    >>> found.step, found.action, found.action_b
    (2, 3, 9)
    """
    own = list(actions)
    other = own if actions_b is None else list(actions_b)
    if not own or len(own) != len(other):
        raise UsageError(
            f"both sides need the same number of actions, not {len(own)} and {len(other)}"
        )
    sides, probes = (_Side("A", a, own), _Side("B", b, other)), {}
    if sides[0].live is sides[1].live and not sides[0].forks:
        raise UsageError("both sides are one object, which cannot be in two states")
    for side in sides:
        side.rewind()  # so that a simulation that forks is left as it was given

    def agree(steps: int) -> bool:
        x, y = (side.hash_after(steps) for side in sides)
        probes[steps] = x, y, bool(x == y)
        return probes[steps][2]

    agree(0)
    agree(end := len(own))
    finals = list(zip(sides, probes[end], strict=False))
    unstable = [side.name for side, final in finals if not side.reproduces(final)]
    parted = None if unstable else _search(sides, agree, probes, full_scan)
    parts, left_out = ({}, []) if parted is None else _across(sides, parted, probes[parted])
    if parted is None and not unstable:
        ends, left_out = _across(sides, end, probes[end])
        parts = {name: part for name, part in ends.items() if part.result == "DIVERGED"}
    for side in sides:
        side.rewind(side.start)
    chosen = (own[parted - 1], other[parted - 1]) if parted else None
    state = schema.BisectionState(
        steps=end,
        unstable=unstable,
        parted=parted,
        actions=[clip(repr(action), 400) for action in chosen] if chosen else None,
        raised=[f"{side.name} {final}" for side, final in finals if isinstance(final, _Raised)],
        left_out=left_out,
    )
    rows = ((steps, str(x), str(y), same) for steps, (x, y, same) in sorted(probes.items()))
    return Bisection(state, schema.tables(schema.BISECTION, probes=rows)["probes"], parts, chosen)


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
        if found := next((steps for steps in range(1, high + 1) if not agree(steps)), None):
            for side in sides:
                side.rewind()
                side.hash_after(found - 1)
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


def _across(
    sides: Sequence[_Side], steps: int, probe: Sequence[Any]
) -> tuple[dict[str, Any], list[str]]:
    """The states after the parting step and its events, compared, and why any are left out."""
    failures = [found for found in probe if isinstance(found, _Raised)]
    if failures and (not steps or _alike(*probe[:2])):
        raise failures[0].error  # the runs have not parted: an adapter or an action is wrong
    wanted: dict[str, Any] = {"snapshots": (compare_snapshots, _Side.export_after)}
    if all(hasattr(side.live, "events") for side in sides):
        wanted["events"] = compare_events, _Side.events_of
    parts, left_out = {}, []
    for name, (compare, take) in wanted.items():
        try:
            parts[name] = compare(*(take(side, steps) for side in sides))
        except _FAILURES as error:  # the step is known all the same
            left_out.append(f"the {name}: {clip(str(error), 400)} ({type(error).__name__})")
    return parts, left_out
