"""The table of pairs that every comparison makes, and the ruling on it under some policies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from detlab.core.arrays import Array, Pool, grouped, run_starts
from detlab.judge.judge import Judge
from detlab.judge.pairs import Note, Pairs
from detlab.judge.paths import Path
from detlab.judge.tolerance import Policy
from detlab.judge.types import NOTE, is_float, is_mixed

WHYS = ("exact", "ftol", "type", "len", "missing", "extra", "hash", "err")


@dataclass
class PairTable:
    """All that judging needs. Nothing in it, or cached on it, depends on a tolerance."""

    pairs: Pairs
    paths: Sequence[Path]
    notes: Sequence[Note]
    groups: Sequence[str]
    """The names of the sets of like rows, such as a trace's hooks."""
    group_of: Array
    """For each row, its position in `groups`."""
    policy_of: Array
    """For each pair, its position among the policies that a `Ruling` is given."""

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.pairs, self.policy_of)

    @cached_property
    def path_texts(self) -> list[str]:
        return list(map(str, self.paths))

    @cached_property
    def fields(self) -> tuple[list[Path], Array]:
        """The paths with their indices folded, and each path's position among those."""
        pool = Pool[Path]()
        codes = pool.codes(path.folded() for path in self.paths)
        return list(pool), codes

    @cached_property
    def field_texts(self) -> list[str]:
        return list(map(str, self.fields[0]))


@dataclass
class FieldDiffs:
    """The diffs of one group at one path, with indices folded."""

    group: int
    path: Path
    field: str
    """The path as text."""
    pairs: Array
    """Positions in the table of pairs, ascending."""
    rows: Array
    """The distinct rows."""


class Ruling:
    """Which pairs are diffs. To judge again, make another from the same table."""

    def __init__(self, table: PairTable, policies: Sequence[Policy]) -> None:
        self.table, self.policies = table, policies
        self.failed = table.judge.failures(policies)
        self.ignored = self._ignored()
        """A flag for each pair that the user left out by its path."""
        self.failed[self.ignored] = False
        self.failed_pairs = np.flatnonzero(self.failed)
        self.diverged = np.zeros(len(table.group_of), bool)
        self.diverged[table.pairs.row[self.failed_pairs]] = True

    def _ignored(self) -> Array:
        table, ignored = self.table, np.zeros(len(self.failed), bool)
        for patterns in {policy.ignore for policy in self.policies if policy.ignore}:
            paths = np.array([path.is_under(patterns) for path in table.paths], bool)
            own = np.array([policy.ignore == patterns for policy in self.policies])
            ignored |= paths[table.pairs.path] & own[table.policy_of]
        return ignored

    @cached_property
    def tolerated(self) -> Array:
        """For each row, the values that passed only through tolerance."""
        rows, counts = self.table.pairs.row, np.zeros(len(self.diverged), np.int32)
        passed = (self.table.judge.real & ~(self.failed | self.ignored)).view(np.int8)
        if passed.any():
            starts = run_starts(rows)
            counts[rows[starts]] = np.add.reduceat(passed, starts, dtype=np.int32)
        return counts

    @cached_property
    def ignored_pointers(self) -> int:
        excused = len(self.failed) - len(self.failed_pairs) - np.count_nonzero(self.ignored)
        return int(excused - self.tolerated.sum())

    @cached_property
    def _why_of_floats(self) -> Array:
        """For each policy: why two floats differ, and why an integer and a float do."""
        return np.array(
            [
                (p.ftol > 0, p.ftol > 0 if p.ftol_kind == "numeric" else WHYS.index("type"))
                for p in self.policies
            ],
            np.int8,
        )

    def why_codes(self, chosen: Array) -> Array:
        """Each chosen pair's position in `WHYS`."""
        table, kind = self.table, self.table.pairs.kind[chosen]
        codes, real, noted = np.zeros(len(kind), np.int8), is_float(kind), kind == NOTE
        if real.any():
            mixed = is_mixed(kind[real]).view(np.int8)
            codes[real] = self._why_of_floats[table.policy_of[chosen[real]], mixed]
        if noted.any():
            notes = table.pairs.orig[chosen[noted]].tolist()
            codes[noted] = [WHYS.index(table.notes[i].why) for i in notes]
        return codes

    @cached_property
    def by_field(self) -> list[FieldDiffs]:
        """In the order of each one's first diff."""
        return self._grouped(self.failed_pairs, [])

    def group_like(self, earlier: "Ruling") -> None:
        """Take over `by_field` for the groups on which an earlier ruling was the same."""
        table, rows = self.table, self.table.pairs.row
        if earlier.table is table and "by_field" in vars(earlier):
            changed = np.zeros(len(table.groups), bool)
            changed[table.group_of[rows[self.failed != earlier.failed]]] = True
            pairs = np.flatnonzero(changed[table.group_of][rows] & self.failed)
            same = [diffs for diffs in earlier.by_field if not changed[diffs.group]]
            self.by_field = self._grouped(pairs, same)

    def _grouped(self, failed: Array, found: list[FieldDiffs]) -> list[FieldDiffs]:
        table, (paths, field_of) = self.table, self.table.fields
        rows, fields = table.pairs.row[failed], field_of[table.pairs.path[failed]]
        keys = table.group_of[rows].astype(np.int64) * len(paths) + fields
        for key, places in grouped(keys).items():
            (group, field), own = divmod(key, len(paths)), rows[places]
            names = paths[field], table.field_texts[field]
            found.append(FieldDiffs(group, *names, failed[places], own[run_starts(own)]))
        return sorted(found, key=lambda diffs: diffs.pairs[0])
