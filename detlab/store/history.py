"""How each divergence fared over the runs that were exported side by side."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from detlab.core.arrays import table_from_rows
from detlab.core.comparison import Tabular, table
from detlab.core.errors import DetlabError, InputError, UsageError, os_errors
from detlab.core.source import PathLike
from detlab.core.summary import SUMMARY_ROWS, Summary, arrow_section, list_section
from detlab.core.text import count, listing
from detlab.store.folder import Export, is_export
from detlab.store.tallies import TALLIES, Key, Reach, Tally

if TYPE_CHECKING:
    from detlab.views.plots.figure import PlotFigure

STATUSES = ("new", "still failing", "flaky", "not checked", "fixed")
_LOST_DATA = ("INVALID", "INCOMPLETE")


class Run:
    """One folder of the store. One that cannot be read stays in its place, and checks nothing."""

    def __init__(self, folder: Path) -> None:
        self.name, self.kind, self.result, self.damage = folder.name, "", "", ""
        self.created = datetime.fromtimestamp(folder.lstat().st_mtime, UTC).isoformat()
        self.tally: Tally | None = None
        with self.reading():
            manifest = (export := Export(folder)).manifest
            self.kind, self.result, self.created = manifest.kind, manifest.result, manifest.created
            self.tally = TALLIES.get(manifest.kind, Tally)(export)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except DetlabError as error:
            self.result, self.damage, self.tally = "UNREADABLE", str(error), None


class Mark(NamedTuple):
    """One part in one run."""

    calls: int | None
    """How many failed, or None if the run does not show whether it agrees."""
    why: str | None = None


class Trail:
    """One part over the runs. It agrees only where as much was checked as where it failed."""

    def __init__(self, key: Key) -> None:
        self.key = key
        self.marks: dict[str, Mark] = {}
        self._needs: Reach | None = None
        self._leniency: dict[str, Any] = {}

    def follow(self, run: Run) -> None:
        if run.tally is None:
            self.marks[run.name] = Mark(None, "the export cannot be read")
        elif calls := run.tally.failing[self.key]:
            needs = run.tally.needs(self.key)
            self._needs = Reach(*map(max, needs, self._needs or needs))
            self._leniency = run.tally.leniency(self.key)
            self.marks[run.name] = Mark(calls)
        else:
            why = self._doubt(run.tally)
            self.marks[run.name] = Mark(None, why) if why else Mark(0)

    def _doubt(self, tally: Tally) -> str:
        if tally.manifest.result in _LOST_DATA:
            return "the run lost data"
        if why := tally.hidden(self.key):
            return why
        reach, needs = tally.reach(self.key), self._needs or Reach(1)
        if not any(reach) or (needs.compared and not reach.compared):
            return "not reached"
        if reach.compared < needs.compared:
            return (
                f"compared in {count(reach.compared, tally.unit)}, failed among {needs.compared:,}"
            )
        if reach.extent < needs.extent:
            return "the run is shorter than one that failed"
        now, then = tally.leniency(self.key), self._leniency
        changed = sorted(name for name in {*now, *then} if now.get(name) != then.get(name))
        return f"{listing(changed)} changed since it failed" if changed and self._needs else ""

    @property
    def status(self) -> str:
        calls = [mark.calls for mark in self.marks.values()]
        if calls[-1] is None:
            return "not checked"
        failed = np.array([n > 0 for n in calls if n is not None], int)
        if np.count_nonzero(np.diff(failed, prepend=0) == 1) > 1:
            return "flaky"
        if not failed[-1]:
            return "fixed"
        return "new" if failed.sum() == 1 else "still failing"


def _natural(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def _trails(runs: Sequence[Run]) -> list[Trail]:
    keys = dict.fromkeys(key for run in runs if run.tally for key in run.tally.failing)
    for run in runs:
        with run.reading():
            if run.tally:
                run.tally.read_for(keys)
    trails = list(map(Trail, keys))
    for trail in trails:
        for run in runs:
            trail.follow(run)
    failed = (trail for trail in trails if any(mark.calls for mark in trail.marks.values()))
    return sorted(failed, key=lambda trail: STATUSES.index(trail.status))


def history(store: PathLike, *, order: str = "time") -> History:
    """Follow each divergence over the exports that lie directly under the folder `store`.

    `order` is `"time"`, for the time of export, or `"name"`, which puts `run-9` before `run-10`.

    >>> _ = dl.compare_trace(dl.demo_data()).to_parquet("store/monday")
    >>> dl.history("store").paths.status.unique().tolist()
    ['new']
    """
    if order not in ("time", "name"):
        raise UsageError(f"order must be 'time' or 'name', not {order!r}")
    with os_errors("read", store):
        folders = sorted(Path(store).expanduser().iterdir(), key=lambda path: _natural(path.name))
        # A broken link may have been a run, unless it is an editor's hidden lock.
        broken = {f for f in folders if not os.path.exists(f) and not f.name.startswith(".")}
        runs = [Run(folder) for folder in folders if is_export(folder) or folder in broken]
    if not runs:
        raise InputError(
            f"{store} holds no exports: write each run to a folder of its own under it"
        )
    if order == "time":
        runs.sort(key=lambda run: run.created)
    return History(runs)


class History(Tabular):
    """What `history` gives: each part that ever diverged, over the stored runs.

    >>> _ = dl.compare_trace(dl.demo_data()).to_parquet("store/monday")
    >>> dl.history("store")
    HISTORY: 1 run, the last monday (DIVERGED): ... new.
    ...
    """

    _public = ("plot", "to_dict")

    def __init__(self, runs: list[Run]) -> None:
        super().__init__()
        self._runs, self._trails = runs, _trails(runs)

    @table
    def runs(self) -> pa.Table:
        """Each run, in order. The result of a damaged or newer export is `UNREADABLE`.

        >>> _ = dl.compare_trace(dl.demo_data()).to_parquet("store/monday")
        >>> dl.history("store").runs[["run", "kind", "result"]].values.tolist()
        [['monday', 'trace', 'DIVERGED']]
        """
        rows = (
            (r.name, r.kind or None, r.result, r.created, r.tally and len(r.tally.failing))
            for r in self._runs
        )
        texts = dict.fromkeys(["run", "kind", "result", "created"], str)
        return table_from_rows(texts | {"failing_paths": np.int64}, rows)

    @table
    def paths(self) -> pa.Table:
        """Each hook and path that ever diverged, with its status in the last run.

        >>> _ = dl.compare_trace(dl.demo_data()).to_parquet("store/monday")
        >>> dl.history("store").paths.query("path == 'side.rng.after'").first_run.tolist()
        ['monday']
        """

        def row(trail: Trail) -> tuple[Any, ...]:
            failed = [name for name, mark in trail.marks.items() if mark.calls]
            checked = sum(mark.calls is not None for mark in trail.marks.values())
            last = trail.marks[self._runs[-1].name]
            return *trail.key, trail.status, failed[0], failed[-1], len(failed), checked, *last

        texts = dict.fromkeys(["hook", "path", "status", "first_run", "last_run"], str)
        counts = dict.fromkeys(["failing_runs", "checked_runs", "calls"], np.int64)
        return table_from_rows(texts | counts | {"why": str}, map(row, self._trails))

    @table
    def divergences(self) -> pa.Table:
        """The diverging calls of each hook and path in each run, or null and why it is not known.

        >>> _ = dl.compare_trace(dl.demo_data()).to_parquet("store/monday")
        >>> dl.history("store").divergences.query("path == 'side.rng.after'").calls.tolist()
        [59]
        """
        rows = ((run, *t.key, *mark) for t in self._trails for run, mark in t.marks.items())
        schema = {"run": str, "hook": str, "path": str, "calls": np.int64, "why": str}
        return table_from_rows(schema, rows)

    def summary(self, rows: int = 3 * SUMMARY_ROWS) -> Summary:
        statuses = Counter(trail.status for trail in self._trails)
        tally = ", ".join(f"{total:,} {status}" for status, total in statuses.items())
        weak = [run for run in self._runs if run.result not in ("OK", "DIVERGED", "KNOWN")]
        nothing = f"no divergence, but {len(weak):,} checked little or nothing"
        last = self._runs[-1]
        headline = (
            f"{count(len(self._runs), 'run')}, the last {last.name} ({last.result}): "
            f"{tally or (nothing if weak else 'no divergence in any')}."
        )
        paths = self.arrow("paths")
        unsure = [
            *(run.damage or f"{run.name} is {run.result}" for run in weak),
            *(f"{p['hook']} {p['path']}: {p['why']}" for p in paths.to_pylist() if p["why"]),
        ]
        sections = [
            arrow_section("Divergences", paths.drop_columns("why"), rows, ".paths"),
            list_section(
                "Not checked by these runs", unsure, total=len(unsure), most=rows, role="unchecked"
            ),
        ]
        return Summary("HISTORY", headline, sections)

    def to_dict(self) -> dict[str, Any]:
        """What `detlab history --json-out` writes: the tables `runs` and `paths`.

        >>> _ = dl.compare_trace(dl.demo_data()).to_parquet("store/monday")
        >>> dl.history("store").to_dict()["runs"][0]["run"]
        'monday'
        """
        tables = {name: self.arrow(name).to_pylist() for name in ("runs", "paths")}
        return {"result": "HISTORY", "exit_code": 0} | tables

    def plot(self) -> PlotFigure:
        """A lane for each hook and path, over the runs.

        >>> _ = dl.compare_trace(dl.demo_data()).to_parquet("store/monday")
        >>> dl.history("store").plot().savefig("history.png")
        """
        from detlab.views.plots.figure import new_figure
        from detlab.views.plots.history import draw

        draw(figure := new_figure(), self)
        return figure
