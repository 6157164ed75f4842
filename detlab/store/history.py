"""How each divergence fared over the runs that were exported side by side."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from detlab.core.arrays import Array, labels, numbers, table_from_rows, table_of
from detlab.core.comparison import SUMMARY_ROWS, Tabular, table
from detlab.core.errors import InputError, UsageError, os_errors
from detlab.core.source import PathLike
from detlab.core.summary import (
    Summary,
    arrow_section,
    unchecked_section,
)
from detlab.core.text import count, listing
from detlab.judge.paths import fold
from detlab.store.export import read_parquet
from detlab.store.folder import Export, is_export

if TYPE_CHECKING:
    from detlab.views.plots.figure import PlotFigure

STATUSES = ("new", "still failing", "flaky", "not checked", "fixed")
UNCHECKED = -1

Key = tuple[str, str]


@dataclass
class Run:
    name: str
    export: Export
    failing: dict[Key, int] = field(default_factory=dict)
    compared: dict[str, int] = field(default_factory=Counter)
    regions: dict[str, set[str]] = field(default_factory=dict)
    extras: set[Key] = field(default_factory=set)
    """The fields that only ours had, for which going away is the fix."""

    def columns(self, name: str, *columns: str) -> Any:
        found = read_parquet(self.export.checked(f"{name}.parquet"), list(columns))
        return zip(*(column.to_pylist() for column in found.columns), strict=True)

    def read(self) -> None:
        manifest = self.export.manifest
        if manifest.kind == "trace":
            for hook, path, calls, cause in self.columns(
                "findings", "hook", "path", "calls", "cause"
            ):
                self.failing[hook, path] = calls
                self.extras |= {(hook, path)} if cause == "extra" else set()
            for hook, compared in self.columns("hooks", "hook", "compared"):
                self.compared[hook] += compared
            for hook, regions, returns in self.columns("coverage", "hook", "regions", "returns"):
                self.regions[hook] = {fold(f"side.{name}.after") for name in regions}
                self.regions[hook] |= {"ret"} if returns else set()
        else:
            self.compared[manifest.kind] = int(manifest.result != "NOTHING_COMPARED")
            if manifest.result == "DIVERGED":
                self.failing[manifest.kind, "result"] = 1

    @cached_property
    def fields(self) -> set[Key]:
        """Each path at or under which ours has a value. This reads the largest table."""
        file = self.export.checked("values.parquet")
        leaves = pq.read_table(file, columns=["hook", "path"], read_dictionary=["hook", "path"])
        found = leaves.unify_dictionaries().group_by(["hook", "path"]).aggregate([]).to_pydict()
        ours = {
            (hook, fold(path).removeprefix("ours."))
            for hook, path in zip(found["hook"], found["path"], strict=True)
            if path.startswith("ours.")
        }
        return ours | {(hook, parent) for hook, path in ours for parent in _parents(path)}

    def calls(self, hook: str, path: str) -> int:
        """How many calls diverged there, or UNCHECKED."""
        if (hook, path) in self.failing:
            return self.failing[hook, path]
        # A lost line may be the one that diverged.
        if self.export.manifest.result in ("INVALID", "INCOMPLETE"):
            return UNCHECKED
        reached = self.compared[hook]
        if path not in ("call", "hook"):
            reached -= sum(self.failing.get((hook, whole), 0) for whole in ("call", "hook"))
        if path.startswith("side."):
            reached *= path[: path.find(".after") + len(".after")] in self.regions.get(hook, ())
        elif re.match(r"ret\b", path):
            reached *= "ret" in self.regions.get(hook, ())
        # Nothing under a value is compared once its type or presence differs.
        hidden = max((self.failing.get((hook, parent), 0) for parent in _parents(path)), default=0)
        return 0 if reached > hidden else UNCHECKED


def _parents(path: str) -> Iterator[str]:
    return (path[: dot.start()] for dot in re.finditer(r"[.\[]", path))


def _status(calls: Array) -> str:
    if calls[-1] == UNCHECKED:
        return "not checked"
    failed = calls[calls != UNCHECKED] > 0
    if np.count_nonzero(np.diff(failed.astype(int), prepend=0) == 1) > 1:
        return "flaky"
    if not failed[-1]:
        return "fixed"
    return "new" if failed.sum() == 1 else "still failing"


def _natural(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def history(store: PathLike, *, order: str = "time") -> History:
    """The exports directly under `store`, by the `time` of export or by `name`."""
    if order not in ("time", "name"):
        raise UsageError(f"order must be 'time' or 'name', not {order!r}")
    with os_errors("read", store):
        folders = sorted(Path(store).expanduser().iterdir(), key=lambda path: _natural(path.name))
    runs = [Run(folder.name, Export(folder)) for folder in folders if is_export(folder)]
    if not runs:
        raise InputError(
            f"{store} holds no exports: write each run to a folder of its own under it"
        )
    for run in runs:
        run.read()
    if order == "time":
        runs.sort(key=lambda run: run.export.manifest.created)
    return History(runs)


class History(Tabular):
    """What `history` gives."""

    def __init__(self, runs: list[Run]) -> None:
        super().__init__()
        self._runs = runs
        self.names = [run.name for run in runs]
        keys = dict.fromkeys(key for run in runs for key in run.failing)
        rows = {key: np.array([run.calls(*key) for run in runs]) for key in keys}
        extras = {key for run in runs for key in run.extras}
        for key, calls in rows.items():
            named = key[1] not in ("call", "hook", "result") and key not in extras
            if calls[-1] == 0 and named and key not in runs[-1].fields:
                calls[-1] = UNCHECKED
        self.status = {key: _status(calls) for key, calls in rows.items()}
        self.calls = {
            key: rows[key] for key in sorted(keys, key=lambda k: STATUSES.index(self.status[k]))
        }
        """For each hook and path, the diverging calls in each run."""

    @table
    def runs(self) -> pa.Table:
        """Each run, in order."""
        rows = (
            (run.name, (m := run.export.manifest).kind, m.result, m.created, len(run.failing))
            for run in self._runs
        )
        texts = dict.fromkeys(["run", "kind", "result", "created"], str)
        return table_from_rows(texts | {"failing_paths": np.int64}, rows)

    @table
    def paths(self) -> pa.Table:
        """Each hook and path that ever diverged, with its status in the last run."""

        def row(key: Key, calls: Array) -> tuple[Any, ...]:
            failed = np.flatnonzero(calls > 0)
            seen = self.names[failed[0]], self.names[failed[-1]]
            latest = None if calls[-1] == UNCHECKED else calls[-1]
            return *key, self.status[key], *seen, len(failed), np.sum(calls != UNCHECKED), latest

        texts = dict.fromkeys(["hook", "path", "status", "first_run", "last_run"], str)
        counts = dict.fromkeys(["failing_runs", "checked_runs", "calls"], np.int64)
        return table_from_rows(texts | counts, (row(*item) for item in self.calls.items()))

    @table
    def divergences(self) -> pa.Table:
        """The diverging calls of each hook and path in each run; null where not checked."""
        calls = np.array(list(self.calls.values()), np.int64).reshape(-1)
        key, run = np.divmod(np.arange(len(calls)), len(self.names))
        return table_of(
            {
                "run": labels(self.names, run),
                "hook": labels([hook for hook, _ in self.calls], key),
                "path": labels([path for _, path in self.calls], key),
                "calls": numbers(calls, calls != UNCHECKED),
            }
        )

    @cached_property
    def _tally(self) -> Counter[str]:
        return Counter(self.status.values())

    def summary(self, rows: int = 3 * SUMMARY_ROWS) -> Summary:
        tally = ", ".join(f"{self._tally[s]:,} {s}" for s in STATUSES if self._tally[s])
        last = self._runs[-1]
        headline = (
            f"{count(len(self.names), 'run')}, the last {last.name} "
            f"({last.export.manifest.result}): {tally or 'no diverging call in any'}."
        )
        unsure = ("INVALID", "INCOMPLETE", "NOTHING_COMPARED", "VALID")
        weak = [run.name for run in self._runs if run.export.manifest.result in unsure]
        lines = [f"runs that lost data or compared nothing: {listing(weak)}"] if weak else []
        hooks = {"*", *(hook for hook, _ in self.calls)}
        for option, what in (("tolerance", "--tolerance"), ("log_tolerance", "the log's policy")):
            given = (run.export.manifest.options.get(option) or {} for run in self._runs)
            policies = ({hook: own[hook] for hook in hooks & own.keys()} for own in given)
            steps = zip(self.names[1:], pairwise(policies), strict=True)
            if changed := [name for name, (a, b) in steps if a != b]:
                lines.append(f"whether a fix is real: {what} changed at {listing(changed)}")
        sections = [
            arrow_section("Divergences", self.arrow("paths"), rows, ".paths"),
            unchecked_section(lines, "Not checked by these runs"),
        ]
        return Summary("HISTORY", headline, sections)

    def to_dict(self) -> dict[str, Any]:
        tables = {name: self.arrow(name).to_pylist() for name in ("runs", "paths")}
        return {"result": "HISTORY", "exit_code": 0} | tables

    def plot(self) -> PlotFigure:
        from detlab.views.plots.figure import new_figure
        from detlab.views.plots.history import draw

        draw(figure := new_figure(), self)
        return figure
