"""A comparison of event logs, as the explorer of rows walks it."""

import json
from typing import Any, Self

import numpy as np
import pyarrow as pa

from detlab.checkpoints.events import CHANGED, EventComparison
from detlab.core.arrays import Array
from detlab.core.contrast import why_text
from detlab.core.drill import Axis, Listing, Series
from detlab.core.text import storable
from detlab.judge.differences import Difference, Differences, Grouping, Index, Side
from detlab.judge.json_text import parse_json
from detlab.judge.pairing import ALONE
from detlab.judge.paths import Key, Path

_MOST_POINTS = 500


def _number_at(value: Any, field: str, path: Path = Path()) -> float:  # noqa: B008
    """NaN if there is none at that path."""
    if str(path) == field:
        return float(value) if type(value) in (int, float) and abs(value) < 1e300 else np.nan
    members = value.items() if isinstance(value, dict) else ()
    steps = enumerate(value) if isinstance(value, list) else ((Key(k), v) for k, v in members)
    for step, member in steps:
        inner = path.child(step)
        if field.startswith(str(inner)) and not np.isnan(found := _number_at(member, field, inner)):
            return found
    return np.nan


class EventDifferences(Differences):
    """A difference is an event. Its fields are compared only when it is looked at."""

    noun = "event"

    def __init__(self, e: EventComparison) -> None:
        super().__init__(e)
        self._e, events = e, e.arrow("events")
        kinds = events["kind"].combine_chunks().dictionary_encode()
        self._kind = kinds.indices.to_numpy()
        # Ticks are microseconds with long pauses, so each stands at its rank.
        self._ticks, places = np.unique(events["tick"].to_numpy(), return_inverse=True)
        rows = e.differing[np.argsort(places[e.differing], kind="stable")]
        axis = Axis("tick", lambda rank: str(self._ticks[rank]))
        groupings = {"kind": Grouping(kinds.dictionary.to_pylist(), self._kind[rows])}
        self.index = Index(axis, places, e.state <= CHANGED, rows, groupings)
        self.failed = self.real = np.ones(len(rows), bool)

    def position_of(self, tick: Any) -> int | None:
        found = np.flatnonzero(self._ticks == (int(tick) if str(tick).isdecimal() else -1))
        return int(found[0]) if len(found) else None

    def _events(self, row: int) -> list[Any]:
        logs = (self._e.a, self._e.row_a), (self._e.b, self._e.row_b)
        return [
            None if own[row] == ALONE else parse_json(log.lines(own[[row]])[0]) for log, own in logs
        ]

    def sides(self, row: int) -> tuple[Side | None, Side | None]:
        def side(event: dict[str, Any]) -> Side:
            sequence, kind = event.pop("sequence"), event.pop("kind")
            event = {"data": event.pop("data", None)} | event
            fields = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in event.items())
            return Side(str(sequence), storable(" ".join([kind, *fields])))

        a, b = (event and side(event) for event in self._events(row))
        return a, b

    def in_row(self, diffs: Array) -> list[Difference]:
        rows = self.index.row[diffs]
        found = self._e.diffs_at(rows[self._e.state[rows] == CHANGED]).to_pylist()
        return [
            Difference(d["path"], d["orig"], d["ours"], why_text(d) * (d["why"] != "exact"))
            for d in found
        ]

    def table(self, diffs: Array) -> pa.Table:
        return self._e.diffs_at(self.index.row[diffs])

    def listing(self, title: str, diffs: Array) -> Listing:
        header = ["tick", "kind", "state", "sequence_a", "sequence_b"]

        def cells(items: Array) -> list[list[Any]]:
            found = self._e.arrow("events").select(header).take(self.index.row[items])
            return [list(event.values()) for event in found.to_pylist()]

        return Listing(title, header, diffs, cells, {}, np.ones_like, "No event differs here.")

    def like(self, rows: Array, model: int) -> Array:
        found: Array = rows[self._kind[rows] == self._kind[model]]
        return found

    def series(self, row: int, field: str) -> Series | None:
        every = self.like(np.flatnonzero(self.index.is_paired), row)
        rows = np.union1d(every[:: len(every) // _MOST_POINTS + 1], [row])
        a, b = np.array([[_number_at(e, field) for e in self._events(r)] for r in rows]).T
        if np.isnan(a).all():
            return None
        # Floats cannot tell wide integers apart, so the comparison says which differ.
        differs = np.zeros(len(rows), bool)
        for place in np.flatnonzero(self._e.state[rows]):
            paths = self._e.diffs_at(rows[[place]])["path"].to_pylist()
            differs[place] = field in paths or np.isnan(a[place]) != np.isnan(b[place])
        kind = self.index.groupings["kind"].names[self._kind[row]]
        title = f"{field} of {kind}" + " (a sample)" * (len(rows) < len(every))
        return Series(title, self.index.row_position[rows], a, b, differs)

    def ignoring(self, field: str) -> Self:
        return type(self)(self._e.with_ignored([field]))
