"""The result of a bisection."""

from collections.abc import Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Self

import pyarrow as pa

from detlab.checkpoints import stored as schema
from detlab.checkpoints.events import EventComparison
from detlab.checkpoints.snapshots import SnapshotComparison
from detlab.core.comparison import Comparison, Stored, table
from detlab.core.source import Source
from detlab.core.summary import (
    SUMMARY_ROWS,
    Summary,
    arrow_section,
    unchecked_section,
    where_to_look,
)
from detlab.core.text import count, listing

_PARTS: dict[str, type[Comparison]] = {"snapshots": SnapshotComparison, "events": EventComparison}


class Bisection(schema.Finished):
    """What `bisect` gives.

    >>> from detlab.checkpoints.example import Adder
    >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).result
    'DIVERGED'
    """

    kind = "bisection"
    migrations = MappingProxyType({1: schema.bisection_from_1})
    _public = (*_PARTS, "action", "action_b", "step", "steps", "unprobed", "unstable")
    _state: schema.BisectionState

    def __init__(
        self,
        state: schema.BisectionState,
        probes: pa.Table,
        parts: dict[str, Any],
        actions: Sequence[Any] | None,
    ) -> None:
        super().__init__([Source("A"), Source("B")], state, {"probes": probes})
        self._parts, self._actions = parts, actions or (None, None)

    @property
    def step(self) -> int | None:
        """The position of the action that parts the runs, from 0. None if no action does.

        >>> from detlab.checkpoints.example import Adder
        >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).step
        2
        """
        return parted - 1 if (parted := self._state["parted"]) else None

    @property
    def action(self) -> Any:
        """A's action at `step`. A loaded export has its `repr`.

        >>> from detlab.checkpoints.example import Adder
        >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).action
        3
        """
        return self._actions[0]

    @property
    def action_b(self) -> Any:
        """B's action at `step`. A loaded export has its `repr`.

        >>> from detlab.checkpoints.example import Adder
        >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).action_b
        9
        """
        return self._actions[1]

    @property
    def snapshots(self) -> SnapshotComparison | None:
        """The two states just after `step`, compared. None if one could not be exported.

        Where no hash differs, these are the final states if they differ all the same.

        >>> from detlab.checkpoints.example import Adder
        >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).snapshots.diffs.path[0]
        'total'
        """
        return self._parts.get("snapshots")

    @property
    def events(self) -> EventComparison | None:
        """The events of `step` alone, compared. None unless both sides gave theirs.

        >>> from detlab.checkpoints.example import Adder
        >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).events is None
        True
        """
        return self._parts.get("events")

    @property
    def unstable(self) -> list[str]:
        """The sides, of A and B, that do not reproduce themselves.

        >>> from detlab.checkpoints.example import Adder
        >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).unstable
        []
        """
        return list(self._state["unstable"])

    @property
    def steps(self) -> int:
        """How many actions each side was given.

        >>> from detlab.checkpoints.example import Adder
        >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).steps
        4
        """
        return self._state["steps"]

    @property
    def unprobed(self) -> int:
        """How many states, the first among them, were never hashed.

        >>> from detlab.checkpoints.example import Adder
        >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).unprobed
        1
        """
        return self.steps + 1 - len(self._built["probes"])

    @property
    def result(self) -> str:
        if self.unstable or self._state["parted"] is not None:
            return "DIVERGED"
        return "INCOMPLETE" if self.unprobed or self._parts else "OK"

    @table
    def probes(self) -> pa.Table:
        """The hashes that were taken.

        >>> from detlab.checkpoints.example import Adder
        >>> dl.bisect(Adder, Adder, [1, 2, 3, 4], [1, 2, 9, 4]).probes.agree.tolist()
        [True, True, False, False]
        """
        return self._built["probes"]

    def stored(self) -> Stored:
        whole = super().stored()
        for name, part in self._parts.items():
            whole = schema.with_part(whole, name, part.stored())
        return whole

    @classmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self:
        parts = {
            name: kind.restore(schema.part_of(stored, name), sources)
            for name, kind in _PARTS.items()
            if name in stored.state
        }
        state: Any = stored.state
        return cls(state, stored.tables["probes"], parts, state["actions"])

    def _headline(self) -> str:
        if self.unstable:
            return (
                f"{listing(self.unstable)} gave another hash on a second run of the same actions. "
                "Bisection needs each side to reproduce itself, also from a checkpoint."
            )
        if self.step is not None:
            return f"the runs part at step {self.step} (counted from 0) of {self.steps:,}."
        if self._state["parted"] == 0:
            return "the runs differ before any action."
        if self.unprobed:
            return f"only the start and the end of {self.steps:,} steps were seen to agree."
        agreed = f"the hashes agree after each of {count(self.steps, 'step')}"
        unseen = f", but the {' and '.join(self._parts)} differ: the hash leaves that out"
        return f"{agreed}{unseen * bool(self._parts)}."

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        leads = list(self._state["raised"])
        if actions := self._state["actions"]:
            a, b = actions
            leads += [f"The action: {a}"] if a == b else [f"A's action: {a}", f"B's action: {b}"]
        sections = []
        for name, part in self._parts.items():
            own = part.summary(rows)
            leads.append(f"In the {name}: {own.headline}")
            sections += [
                replace(s, title=f"First diffs in the {name}", where=f".{name}.diffs")
                for s in own.with_role("diffs")
            ]
        if self.snapshots is not None:
            leads += self.snapshots.leads()[:rows]
        unchecked = [*self._state["left_out"], "any state that the hash leaves out"]
        if self.unprobed:
            unchecked.insert(
                0,
                f"{self.unprobed:,} of {self.steps + 1:,} states were not hashed. A divergence "
                "that heals can hide among them: full_scan=True hashes every step until the first.",
            )
        sections.append(arrow_section("Probes", self._built["probes"], 3 * rows, ".probes"))
        sections = [where_to_look(leads), *sections, unchecked_section(unchecked)]
        return Summary(self.result, self._headline(), list(filter(None, sections)))

    def _details(self, max_diffs: int) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("step", "steps", "unstable", "unprobed")}
        parts = {name: part.to_dict(max_diffs) for name, part in self._parts.items()}
        return (
            figures | {"actions": self._state["actions"], "raised": self._state["raised"]} | parts
        )
