"""The result of a bisection."""

from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from detlab.checkpoints.events import EventComparison
from detlab.checkpoints.finished import Finished
from detlab.checkpoints.snapshots import SnapshotComparison
from detlab.core.comparison import SUMMARY_ROWS, Comparison, Stored, table
from detlab.core.source import Source
from detlab.core.summary import (
    Summary,
    arrow_section,
    unchecked_section,
    where_to_look,
)
from detlab.core.text import count, listing


class Bisection(Finished):
    """What `bisect` gives."""

    kind = "bisection"

    action: Any = None
    """A's action at `step`. In a loaded export, its `repr`."""
    action_b: Any = None
    snapshots: SnapshotComparison | None = None
    """The two states just after `step`."""
    events: EventComparison | None = None
    """The events of `step` alone."""

    @property
    def step(self) -> int | None:
        """The position of the action that parts them; None if no action does."""
        parted: int | None = self._state["parted"]
        return parted - 1 if parted else None

    @property
    def unstable(self) -> list[str]:
        """The sides that do not reproduce themselves."""
        return list(self._state["unstable"])

    @property
    def steps(self) -> int:
        return int(self._state["steps"])

    @property
    def unprobed(self) -> int:
        return self.steps + 1 - len(self._built["probes"])

    @property
    def result(self) -> str:
        if self.unstable or self._state["parted"] is not None:
            return "DIVERGED"
        return "INCOMPLETE" if self.unprobed else "OK"

    @table
    def probes(self) -> pa.Table:
        """The hashes that were taken."""
        return self._built["probes"]

    def _parts(self) -> dict[str, Comparison]:
        parts = {"snapshots": self.snapshots, "events": self.events}
        return {name: part for name, part in parts.items() if part is not None}

    def stored(self) -> Stored:
        state, tables = dict(self._state), dict(self._built)
        for name, part in self._parts().items():
            state[name], own = part.stored()
            tables |= {f"{name}_{key}": found for key, found in own.items()}
        return Stored(state, tables)

    @classmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self:
        result = super().restore(stored, sources)
        result.action, result.action_b = stored.state["actions"] or (None, None)
        kinds: dict[str, type[Comparison]] = {
            "snapshots": SnapshotComparison,
            "events": EventComparison,
        }
        for name in kinds.keys() & stored.state.keys():
            own = {
                k.removeprefix(f"{name}_"): v
                for k, v in stored.tables.items()
                if k.startswith(name)
            }
            setattr(result, name, kinds[name].restore(Stored(stored.state[name], own), sources))
        return result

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
        return f"the runs agree after each of {count(self.steps, 'step')}."

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        leads = []
        if actions := self._state["actions"]:
            whose = (
                {"The": actions[0]}
                if actions[0] == actions[1]
                else {"A's": actions[0], "B's": actions[1]}
            )
            leads += [f"{who} action: {action}" for who, action in whose.items()]
        sections = []
        for name, part in self._parts().items():
            own = part.summary(rows)
            leads.append(f"In the {name}: {own.headline}")
            sections += [
                replace(s, title=f"First diffs in the {name}", where=f".{name}.diffs")
                for s in own.with_role("diffs")
            ]
        if self.snapshots is not None:
            leads += self.snapshots.leads()[:rows]
        unchecked = [*self._state.get("left_out", ()), "any state that the hash leaves out"]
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
        parts = {name: part.to_dict(max_diffs) for name, part in self._parts().items()}
        return figures | {"actions": self._state["actions"]} | parts
