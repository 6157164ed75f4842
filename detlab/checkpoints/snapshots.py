"""Compares two JSON documents, and reads the random streams of the engine's snapshots."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from types import MappingProxyType
from typing import Any

import pyarrow as pa
from msgspec import Raw
from msgspec.structs import replace

from detlab.checkpoints import stored as schema
from detlab.checkpoints.documents import (
    ROOT,
    diff_rows,
    diffs_json,
    leaf_paths,
    onset_of,
    parsing,
    read_document,
    refuse_hidden_differences,
    sources_of,
    which_is_which,
)
from detlab.checkpoints.engine import counter_rows, engine_state, identity_differences, stream_rows
from detlab.core.arrays import table_from_rows
from detlab.core.comparison import Stored, table
from detlab.core.summary import (
    SUMMARY_ROWS,
    Summary,
    arrow_section,
    diffs_section,
    list_section,
    unchecked_section,
)
from detlab.core.text import count, listing
from detlab.judge.json_text import open_level
from detlab.judge.jsondiff import Judged, differences, weighed
from detlab.judge.paths import Key, Path, Step, listed_patterns
from detlab.judge.tolerance import Overrides, Tolerance

_SUBTREE_KEYS = 3


def compare_snapshots(
    a: Any,
    b: Any,
    *,
    ignore: str | Sequence[str] = (),
    unordered: str | Sequence[str] = (),
    tolerance: Tolerance = None,
    ftol: float | None = None,
    ftol_kind: str | None = None,
) -> "SnapshotComparison":
    """Compare the JSON documents `a` and `b`, each a path or the data itself.

    `ignore` names paths to leave out, and `unordered` arrays whose order does not count. In a
    path, `[*]` is any index and `*` any text. Floats may differ by `ftol`, which `ftol_kind`
    measures: `"abs"`, `"rel"`, `"ulp"` or `"numeric"`. `tolerance` sets those two by path, as
    `{"units[*].x": {"ftol": 0.01}}`, in a dict or a JSON file.

    >>> a, b = {"x": 1.0, "saved": "Monday"}, {"x": 1.001, "saved": "Friday"}
    >>> dl.compare_snapshots(a, b).diffs.path.tolist()
    ['x', 'saved']
    >>> dl.compare_snapshots(a, b, ignore="saved", ftol=0.01).result
    'OK'
    """
    overrides = Overrides.parse(tolerance, ftol, ftol_kind, ignore)
    named = (path for entry in overrides.entries.values() for path in entry.get("unordered", ()))
    sets = list(dict.fromkeys([*listed_patterns(unordered), *named]))
    sources = sources_of(a, b)
    first, second = map(read_document, sources, (a, b))
    with parsing(*sources):
        _check_paths(overrides, first.text, second.text)
        failing, tolerated, ignored = _judged(first.text, second.text, overrides, sets)
        rows = list(diff_rows(failing))
        x, y = engine_state(first.text), engine_state(second.text)
        streams, counters = (stream_rows(x, y), counter_rows(x, y)) if x and y else ([], [])
        compared = bool(rows) or next(leaf_paths(first.text, overrides.ignore), None) is not None
    if not rows:
        refuse_hidden_differences(first, second)
    paths = [difference.path for difference in failing]
    name_of = cache(lambda steps: str(Path(steps)) or ROOT)
    subtrees = [name_of(_subtree(path)) for path in paths]
    examples = dict(zip(reversed(subtrees), reversed(rows), strict=True))
    built = schema.tables(
        schema.SNAPSHOTS,
        diffs=((*row, subtree) for row, subtree in zip(rows, subtrees, strict=True)),
        subtrees=((name, total, examples[name][0]) for name, total in Counter(subtrees).items()),
        rng=streams,
        counters=counters,
    )
    given = {"ignore": list(overrides.ignore), "unordered": sets, "tolerance": overrides.entries}
    state = schema.SnapshotState(
        identity=identity_differences(paths) if x and y else [],
        engine=bool(x and y),
        settings={name: value for name, value in given.items() if value},
        compared=compared,
        ignored=ignored,
        tolerated=tolerated,
    )
    comparison = SnapshotComparison(sources, state, built)
    comparison.text_of_a = first.text
    return comparison


def _check_paths(overrides: Overrides, *texts: Raw) -> None:
    """A misspelt path would leave its values under the looser tolerance of `*`."""
    wanted, seen = overrides.entries.keys() - {"*"}, set()
    for path in (path for text in texts for path in leaf_paths(text)) if wanted else ():
        seen.add(path.folded())
        if not (wanted := {name for name in wanted if not path.is_under([name])}):
            return
    known = [*sorted(map(str, seen)), *overrides.entries.keys() - wanted]
    overrides.check_names(known, "neither snapshot has the path")


def _judged(a: Raw, b: Raw, overrides: Overrides, unordered: list[str]) -> Judged:
    """A difference falls under the longest pattern of the tolerance that its path lies in."""
    policies = overrides.over({})
    pairing = replace(policies.default, unordered=frozenset(unordered))
    found = [] if a == b else list(differences(a, b, policy=pairing))
    names = sorted(overrides.entries.keys() - {"*"}, key=lambda name: (-len(name), name))
    if not names:
        return weighed(found, pairing)
    groups = defaultdict(list)
    for d in found:
        groups[next((name for name in names if d.path.is_under([name])), "*")].append(d)
    parts = [weighed(own, policies[name]) for name, own in groups.items()]
    order = {d.path: position for position, d in enumerate(found)}
    failing = sorted((d for part in parts for d in part.failing), key=lambda d: order[d.path])
    return Judged(failing, sum(p.tolerated for p in parts), sum(p.ignored for p in parts))


def _subtree(path: Path) -> tuple[Step, ...]:
    """The first keys, and an index that follows them."""
    for position, step in enumerate(path[: _SUBTREE_KEYS + 1]):
        if type(step) is int:
            return *path[:position], ...
    return path[:_SUBTREE_KEYS]


def _outline(text: Raw, above: tuple[Step, ...] = ()) -> Iterator[tuple[Step, ...]]:
    """What `_subtree` gives for the values in a document, each once."""
    deepest = len(above) == _SUBTREE_KEYS
    level = None if deepest and memoryview(text)[0] != ord("[") else open_level(text)
    if level and isinstance(level, dict):
        for key, value in level.items():
            yield from _outline(value, (*above, Key(key)))
    else:
        yield (*above, ...) if level and isinstance(level, list) else above


class SnapshotComparison(schema.Finished):
    """What `compare_snapshots` gives.

    >>> dl.compare_snapshots({"hp": 9}, {"hp": 8}).result
    'DIVERGED'
    """

    kind = "snapshots"
    migrations = MappingProxyType({1: schema.snapshots_from_1})
    _public = ("identity", "onset")
    _state: schema.SnapshotState
    text_of_a: Raw | None = None
    """Kept for `outline`, which is too slow to build unasked. An export has that table instead."""

    @property
    def result(self) -> str:
        if len(self._built["diffs"]):
            return "DIVERGED"
        return "OK" if self._state["compared"] else "NOTHING_COMPARED"

    @property
    def settings(self) -> dict[str, Any]:
        return self._state["settings"]

    @property
    def identity(self) -> list[str]:
        """Which of engine, modules, world and seed differ, in two of computerworld's snapshots.

        >>> a, b = ({"kernel": {"state": {"determinism": {"seed": n}}}} for n in (7, 8))
        >>> dl.compare_snapshots(a, b).identity
        ['seed']
        """
        return list(self._state["identity"])

    @property
    def onset(self) -> dict[str, Any] | None:
        """The first difference, as `detlab diff` reports it, or None if there is none.

        >>> dl.compare_snapshots({"hp": 9}, {"hp": 8}).onset["field"]
        'hp'
        """
        return next(map(onset_of, self._built["diffs"].slice(0, 1).to_pylist()), None)

    @table
    def diffs(self) -> pa.Table:
        """One row for each value that differs, as JSON text.

        >>> dl.compare_snapshots({"hp": [9]}, {"hp": [8]}).diffs
            path    why orig ours subtree
        0  hp[0]  exact    9    8   hp[*]
        """
        return self._built["diffs"]

    @table
    def subtrees(self) -> pa.Table:
        """The diffs counted by the first three keys of their path.

        >>> dl.compare_snapshots({"hp": [9, 9]}, {"hp": [8, 7]}).subtrees
          subtree  diffs first_path
        0   hp[*]      2      hp[0]
        """
        return self._built["subtrees"]

    @table
    def outline(self) -> pa.Table:
        """Every subtree of A, so that a history can tell one that agrees from one that is gone.

        >>> dl.compare_snapshots({"hp": [9], "turn": 1}, {}).outline.subtree.tolist()
        ['hp[*]', 'turn']
        """
        if self.text_of_a is None:
            return self._built["outline"]
        with parsing(self.sources[0]):
            names = [(str(Path(steps)) or ROOT,) for steps in _outline(self.text_of_a)]
        return table_from_rows(schema.OUTLINE, names)

    def stored(self) -> Stored:
        return Stored(dict(self._state), self._built | {"outline": self.arrow("outline")})

    @table
    def rng(self) -> pa.Table:
        """The draws of each named random stream, in two of computerworld's snapshots.

        >>> list(dl.compare_snapshots({"hp": 9}, {"hp": 8}).rng)
        ['stream', 'draws_a', 'draws_b', 'differs']
        """
        return self._built["rng"]

    @table
    def counters(self) -> pa.Table:
        """The ID counters, clock and queued work, in two of computerworld's snapshots.

        >>> states = ({"determinism": {"seed": 7, "ids": {"file": n}}} for n in (3, 4))
        >>> a, b = ({"kernel": {"state": state}} for state in states)
        >>> dl.compare_snapshots(a, b).counters.iloc[0].tolist()
        ['ids.file', '3', '4', True]
        """
        return self._built["counters"]

    def leads(self) -> list[str]:
        lines = []
        if self.identity:
            lines.append(
                f"The {listing(self.identity)} differ{'s' * (len(self.identity) == 1)}, so these "
                "are not runs of one set-up, and the rest need not be a fault of the engine."
            )
        for row in self._built["rng"].to_pylist():
            if row["differs"]:
                a, b = (
                    "a state that does not follow from the seed" if n is None else count(n, "draw")
                    for n in (row["draws_a"], row["draws_b"])
                )
                lines.append(f"The random stream {row['stream']} has {a} in A and {b} in B.")
        return lines

    def _not_checked(self) -> Iterator[str]:
        state, given = self._state, self.settings
        if "ignore" in given:
            hidden = count(state["ignored"], "difference")
            yield f"ignored on request, with {hidden}: {listing(given['ignore'], 40)}"
        if "unordered" in given:
            yield f"on request, the order of elements in: {listing(given['unordered'], 40)}"
        if "tolerance" in given:
            passed = count(state["tolerated"], "value")
            yield f"{passed} passed only through the tolerance {json.dumps(given['tolerance'])}"
        yield "the order of keys, and any state that the snapshots leave out"
        if not state["engine"]:
            yield "identity and random streams: these are not two engine snapshots"

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        built, (a, b) = self._built, (source.name for source in self.sources)
        if total := len(built["diffs"]):
            subtrees = count(len(built["subtrees"]), "subtree")
            start = f"another {listing(self.identity)}; " if self.identity else ""
            headline = (
                f"{start}{count(total, 'difference')} in {subtrees}{which_is_which(*self.sources)}."
            )
        elif not self._state["compared"]:
            headline = (
                f"{a} and {b} hold no value{' that is not ignored' * ('ignore' in self.settings)}."
            )
        elif self.settings:
            headline = f"{a} and {b} agree, apart from what the options leave out."
        else:
            headline = f"{a} and {b} hold the same values."
        leads = self.leads()
        sections = [
            list_section("Where to look", leads, total=len(leads), most=rows, where=".rng"),
            arrow_section("Random streams", built["rng"], rows, ".rng"),
            arrow_section("Counters, clock and queue", built["counters"], rows, ".counters"),
            arrow_section("Subtrees that differ", built["subtrees"], rows, ".subtrees"),
            diffs_section(built["diffs"].drop_columns("subtree"), rows),
            unchecked_section(self._not_checked()),
        ]
        return Summary(self.result, headline, list(filter(None, sections)))

    def _details(self, max_diffs: int) -> dict[str, Any]:
        diffs, streams = self._built["diffs"], self._built["rng"].to_pylist()
        return {
            "onset": self.onset,
            "identity": self.identity,
            "ignored": self._state["ignored"],
            "tolerated": self._state["tolerated"],
            "rng": {row["stream"]: [row["draws_a"], row["draws_b"]] for row in streams},
            "counters": self._built["counters"].to_pylist(),
            **diffs_json(diffs.drop_columns("subtree"), max_diffs),
        }
