"""What one export says of each of its parts: how often it failed, and how much was compared.

Only public tables are read, by columns that every export format has. A kind that is not listed
here counts as one part, its result.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from detlab.core.text import count
from detlab.judge.paths import Path, fold
from detlab.store.folder import Export

Key = tuple[str, str]
"""A hook and a folded path. For other kinds, the kind's name and a channel, field or the like."""

RESULT, GUARDS = "result", "guards"
UNPAIRED = "rows", "(unpaired)"
_WHOLE_CALL = ("call", "hook")
_PER_NAME = ("tolerance", "log_tolerance")
_LEAVING_OUT = ("ignore", "mask", "skip", "pattern", "repeats", "from_tick", "from_line")
_LENIENCIES = (*_PER_NAME, *_LEAVING_OUT, "unordered", "any_order", "key")


class Reach(NamedTuple):
    compared: int
    """In how many calls, ticks or rows the part was compared."""
    extent: int = 0
    """How far the run got, where a part can fail late."""


def _with_parents(path: str) -> list[str]:
    # An export holds paths as text. A cut inside a quoted key gives a prefix that nothing has.
    return [*(path[: step.start()] for step in re.finditer(r"(?<=.)[.\[]", path)), path]


def _is_output(path: str) -> bool:
    return _with_parents(path)[0] in ("ret", "side")


class Tally:
    unit = "comparison"

    def __init__(self, export: Export) -> None:
        self.export, self.manifest = export, export.manifest
        self.failing: Counter[Key] = Counter()
        self.compared: Counter[Key] = Counter()
        self.extent = 0
        self.read()
        self.failing = +self.failing
        verdict = self.manifest.kind, RESULT
        self.compared[verdict] = int(self.manifest.result in ("OK", "DIVERGED"))
        if self.manifest.result == "DIVERGED" and not self.failing:
            self.failing[verdict] = 1

    def read(self) -> None:
        """Fill in `failing`, `compared` and `extent`."""

    def read_for(self, keys: Iterable[Key]) -> None:
        """Read what is too large to read unless one of these parts needs it."""

    def rows(self, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        with pq.ParquetFile(self.export.checked(f"{table}.parquet")) as file:
            found = file.read(list(columns), use_threads=False)
        return zip(*(found[name].to_pylist() for name in columns), strict=True)

    def distinct(self, table: str, *columns: str) -> Counter[tuple[Any, ...]]:
        """How often each combination occurs, in a table that may be too large to hold."""
        totals: Counter[tuple[Any, ...]] = Counter()
        path = self.export.checked(f"{table}.parquet")
        with pq.ParquetFile(path, read_dictionary=columns) as file:
            for batch in file.iter_batches(1 << 20, columns=columns):
                groups = pa.table(batch).group_by(list(columns)).aggregate([([], "count_all")])
                for row in groups.to_pylist():
                    totals[tuple(row[name] for name in columns)] += row["count_all"]
        return totals

    def reach(self, key: Key) -> Reach:
        return Reach(self.compared[key], self.extent)

    def needs(self, key: Key) -> Reach:
        """For a part that fails here, what a later run must reach to show that it agrees."""
        return self.reach(key)

    def hidden(self, key: Key) -> str:
        """Why another failure may hide one of this part, or nothing."""
        diverged = key == (self.manifest.kind, RESULT) and self.manifest.result == "DIVERGED"
        return "the run failed elsewhere" if diverged else ""

    def leniency(self, key: Key) -> dict[str, Any]:
        """The options that could let a difference in this part pass."""
        if key[1] == RESULT:
            return {name: value for name, value in self.manifest.options.items() if value}
        options = {name: self.manifest.options.get(name) for name in _LENIENCIES}
        paths = [Path([text]) for text in _with_parents(key[1])]
        for name in _PER_NAME:
            options[name] = {
                owner: entry
                for owner, entry in (options[name] or {}).items()
                if owner == key[0] or self.bears_on(owner, paths)
            }
        options["ignore"] = [p for p in options["ignore"] or () if self.bears_on(p, paths)]
        return {name: value for name, value in options.items() if value}

    def bears_on(self, pattern: str, paths: list[Path]) -> bool:
        """Whether the pattern may excuse a part. That is assumed unless parts are whole paths."""
        return True


class ByPath(Tally):
    def bears_on(self, pattern: str, paths: list[Path]) -> bool:
        return any(path.matches([fold(pattern)]) for path in paths)


class TraceTally(ByPath):
    unit = "call"

    def read(self) -> None:
        for hook, path, calls in self.rows("findings", "hook", "path", "calls"):
            self.failing[hook, path] += calls
        strict = self.manifest.options.get("strict_coverage")
        claims = self.rows("coverage", "hook", "contradicted")
        bound = {hook for hook, contradicted in claims if contradicted or strict}
        self.calls: Counter[str] = Counter()
        self.stray: Counter[str] = Counter()
        columns = "hook", "compared", "guarded_calls", "undeclared_calls"
        for hook, compared, guarded, undeclared in self.rows("hooks", *columns):
            self.calls[hook] += compared
            self.stray[hook] += undeclared
            self.compared[hook, GUARDS] += guarded
            self.failing[hook, GUARDS] += undeclared * (hook in bound)
        self.unanswered: Counter[str] = Counter()
        for (hook, path), calls in self.failing.items():
            if path in _WHOLE_CALL or _with_parents(path)[0] == "args":
                self.unanswered[hook] += calls
        self.ours: Counter[Key] = Counter()
        self.original: Counter[Key] = Counter()

    def read_for(self, keys: Iterable[Key]) -> None:
        """Find at least how many calls have a value at or under each path."""
        if any(self.calls[hook] and _is_output(path) for hook, path in keys):
            for (hook, path), calls in self.distinct("values", "hook", "path").items():
                side = self.ours if path.startswith("ours.") else self.original
                for place in _with_parents(fold(path).removeprefix("ours.")):
                    side[hook, place] = min(max(side[hook, place], calls), self.calls[hook])

    def _reach_in(self, side: Counter[Key], key: Key) -> Reach:
        hook, path = key
        if path in (GUARDS, RESULT):
            return super().reach(key)
        if not _is_output(path):
            return Reach(self.calls[hook])
        # The fix of a field that only ours has is to go away, while its parent is still compared.
        parent = _with_parents(path)[-2:][0]
        return Reach(side[key], side[hook, parent])

    def reach(self, key: Key) -> Reach:
        return self._reach_in(self.ours, key)

    def needs(self, key: Key) -> Reach:
        return self._reach_in(self.original, key)

    def hidden(self, key: Key) -> str:
        hook, path = key
        if path == GUARDS and self.stray[hook]:
            return "its undeclared writes remain, but no longer fail the run"
        if path not in (*_WHOLE_CALL, GUARDS) and self.unanswered[hook]:
            return f"{count(self.unanswered[hook], 'call')} failed as a whole"
        # Nothing under a value is compared once its type or presence differs.
        for parent in _with_parents(path):
            if self.failing[hook, parent]:
                return f"{parent} differs"
        return super().hidden(key)


class HashTally(Tally):
    unit = "tick"

    def read(self) -> None:
        runs = list(self.rows("runs", "compared_ticks", "last_tick"))
        ticks, self.extent = (
            min(filter(None, column), default=0) for column in zip(*runs, strict=True)
        )
        for channel, diverged in self.rows("channels", "channel", "diverged_ticks"):
            self.failing[self.manifest.kind, channel] = diverged
            self.compared[self.manifest.kind, channel] = ticks


class EventTally(Tally):
    unit = "event"

    def read(self) -> None:
        columns = "by", "value", "a", "changed", "inserted", "deleted"
        for by, value, in_a, *unlike in self.rows("counts", *columns):
            if by == "kind":
                self.failing["events", value] = sum(unlike)
                self.compared["events", value] = in_a
                self.extent += in_a


class SnapshotTally(Tally):
    def read(self) -> None:
        for subtree, diffs in self.rows("subtrees", "subtree", "diffs"):
            self.failing["snapshots", subtree] = diffs
        # Without this table, a subtree that agrees cannot be told from one that is gone.
        self.lists_all = "outline.parquet" in self.manifest.files
        for (subtree,) in self.rows("outline", "subtree") if self.lists_all else ():
            for place in _with_parents(subtree):
                self.compared["snapshots", place] = 1

    def needs(self, key: Key) -> Reach:
        return Reach(1)

    def hidden(self, key: Key) -> str:
        if key[0] == "snapshots" and key[1] != RESULT and not self.lists_all:
            return "the export does not list what agreed"
        above = [path for path in _with_parents(key[1]) if self.failing["snapshots", path]]
        return f"{above[0]} differs" if above else super().hidden(key)


class CorpusTally(Tally):
    def read(self) -> None:
        for scenario, diffs in self.rows("scenarios", "scenario", "diffs"):
            self.failing["corpus", scenario] = diffs
            self.compared["corpus", scenario] = 1


class RowTally(ByPath):
    unit = "row"

    def read(self) -> None:
        paired = 0
        for rows, *alone in self.rows("ticks", "rows", "only_a", "only_b"):
            self.failing[UNPAIRED] += sum(alone)
            paired += rows - sum(alone)
            self.extent += rows > sum(alone)
        self.compared[UNPAIRED] = paired
        for (field,) in self.rows("field_names", "field"):
            self.compared["rows", field] = paired
        for field, diffs in self.rows("fields", "field", "diffs"):
            self.failing["rows", field] = diffs

    def hidden(self, key: Key) -> str:
        alone = self.failing[UNPAIRED]
        return f"{count(alone, 'row')} had no partner" if alone else super().hidden(key)


TALLIES: dict[str, type[Tally]] = {
    "trace": TraceTally,
    "hashes": HashTally,
    "scenarios": HashTally,
    "rows": RowTally,
    "events": EventTally,
    "snapshots": SnapshotTally,
    "corpus": CorpusTally,
}
