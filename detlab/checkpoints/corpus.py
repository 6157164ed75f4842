"""Compares two goldens, or two folders of them."""

import filecmp
import pathlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from types import MappingProxyType
from typing import Any

import pyarrow as pa

from detlab.checkpoints import stored as schema
from detlab.checkpoints.documents import (
    TRY_DIFF,
    Document,
    diff_rows,
    diffs_json,
    onset_of,
    parsing,
    read_document,
    refuse_hidden_differences,
    sources_of,
)
from detlab.checkpoints.goldens import (
    STATES,
    GoldenDiff,
    PartDiff,
    between,
    compare_goldens,
    scenario_of,
)
from detlab.checkpoints.kinds import JSON_NAME
from detlab.core.comparison import table
from detlab.core.errors import InputError, UsageError, os_errors
from detlab.core.source import PathLike, Source
from detlab.core.summary import (
    SUMMARY_ROWS,
    Case,
    Summary,
    arrow_section,
    list_section,
    unchecked_section,
)
from detlab.core.text import count, listing
from detlab.io.folders import files_under
from detlab.judge.paths import Path

_WHOLE = Path(["(whole file)"])

_Files = dict[str, pathlib.Path]


def _documents(folder: pathlib.Path, files: _Files) -> dict[str, Document]:
    """Goldens by scenario, and other JSON files by name."""
    documents: dict[str, Document] = {}
    for inside in filter(JSON_NAME.fullmatch, files):
        document = read_document(Source.of(files[inside], f"{folder.absolute().name}/{inside}"))
        name = scenario_of(document) or inside
        if (other := documents.setdefault(name, document)) is not document:
            raise InputError(f"{other.source.name} and {document.source.name} are both {name!r}")
    if all(scenario_of(document) is None for document in documents.values()):
        raise InputError(f"{folder} holds no golden{TRY_DIFF}")
    return documents


def _unread(a: _Files, b: _Files) -> Iterator[str]:
    for name in {**a, **b}:
        with os_errors("read", name):
            if not JSON_NAME.fullmatch(name) and not (
                name in a and name in b and filecmp.cmp(a[name], b[name], shallow=False)
            ):
                yield name


def _compare(a: Document | None, b: Document | None, *, golden: bool) -> GoldenDiff:
    if a is None or b is None:
        found = between(a.text if a else None, b.text if b else None, _WHOLE)
        return GoldenDiff([PartDiff(_WHOLE, difference) for difference in found])
    with parsing(a.source, b.source):
        if golden or None not in (scenario_of(a), scenario_of(b)):
            result = compare_goldens(a, b)
        else:
            result = GoldenDiff([PartDiff(_WHOLE, d) for d in between(a.text, b.text, Path())])
    if not result.diffs:
        refuse_hidden_differences(a, b)
    return result


def compare_corpus(a: PathLike, b: PathLike) -> "CorpusComparison":
    """Compare `a` with `b`: two goldens, or two folders of them.

    >>> goldens = dl.demo_data() / "goldens"
    >>> c = dl.compare_corpus(goldens / "original", goldens / "port")
    >>> c.result, c.first_diff_step
    ('DIVERGED', 19)
    """
    paths = [pathlib.Path(side).expanduser() for side in (a, b)]
    unread: list[str] = []
    if all(path.is_dir() for path in paths):
        files = [{f.relative_to(p).as_posix(): f for f in files_under(p)} for p in paths]
        x, y = map(_documents, paths, files)
        unread += _unread(*files)
    elif any(path.is_dir() for path in paths) and all(path.exists() for path in paths):
        raise UsageError("give two goldens or two folders, not one of each")
    else:
        first, second = map(read_document, sources_of(a, b))
        name = scenario_of(first) or first.source.name
        x, y = {name: first}, {name: second}
    found = {n: _compare(x.get(n), y.get(n), golden=not paths[0].is_dir()) for n in {**x, **y}}
    sources = [document.source for document in (*x.values(), *y.values())]
    with parsing(*sources[:2]):
        return CorpusComparison(sources, schema.CorpusState(unread=unread), _tables(found))


def _tables(found: dict[str, GoldenDiff]) -> dict[str, pa.Table]:
    scenarios, parts, diffs, steps = [], [], [], []
    for scenario, golden in sorted(found.items(), key=lambda item: not item[1].diffs):
        figures = *golden.steps(), len(golden.diffs), golden.first_state_step
        scenarios.append((scenario, identity := golden.identity, *figures))
        by_part = defaultdict(list)
        for part, difference, step in golden.diffs:
            by_part[part].append((*next(diff_rows([difference])), step))
        for part, rows in by_part.items():
            role = "identity" if str(part) in identity else "pin"
            parts.append(
                (scenario, "series" if part in golden.series else role, len(rows), *rows[0])
            )
            diffs += [(scenario, *row) for row in rows]
        for part, states in golden.series.items():
            steps += [(scenario, str(part), *item) for item in states.items()]
    return schema.tables(schema.CORPUS, scenarios=scenarios, parts=parts, diffs=diffs, steps=steps)


def _has_no_step(scenario: dict[str, Any]) -> bool:
    return not scenario["diffs"] and scenario["last_agreed_step"] is None


def _case(row: dict[str, Any]) -> Case:
    if _has_no_step(row):
        return Case(row["scenario"], "skipped", "no step's state was compared")
    return Case(row["scenario"], "failure" if row["diffs"] else None, count(row["diffs"], "diff"))


class CorpusComparison(schema.Finished):
    """What `compare_corpus` gives.

    >>> dl.compare_corpus(goldens := dl.demo_data() / "goldens/port", goldens).result
    'OK'
    """

    kind = "corpus"
    migrations = MappingProxyType({1: schema.corpus_from_1})
    _public = ("onset", "unread", "first_diff_step", "last_agreed_step", "identity")
    _state: schema.CorpusState

    @cached_property
    def _scenarios(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self._built["scenarios"].to_pylist()
        return rows

    @property
    def result(self) -> str:
        if len(self._built["diffs"]):
            return "DIVERGED"
        stepped = any(row["last_agreed_step"] is not None for row in self._scenarios)
        return "OK" if stepped else "NOTHING_COMPARED"

    @property
    def identity(self) -> list[str]:
        """The identity fields that differ in any scenario.

        >>> goldens = dl.demo_data() / "goldens"
        >>> dl.compare_corpus(goldens / "original", goldens / "port").identity
        []
        """
        return list(dict.fromkeys(name for row in self._scenarios for name in row["identity"]))

    @property
    def _earliest(self) -> dict[str, Any]:
        parted = [row for row in self._scenarios if row["first_diff_step"] is not None]
        return min(parted, key=lambda row: row["first_diff_step"], default=self._scenarios[0])

    @property
    def first_diff_step(self) -> int | None:
        """The earliest of any scenario. A branch counts where the main run agrees.

        >>> goldens = dl.demo_data() / "goldens"
        >>> dl.compare_corpus(goldens / "original", goldens / "port").first_diff_step
        19
        """
        step: int | None = self._earliest["first_diff_step"]
        return step

    @property
    def last_agreed_step(self) -> int | None:
        """The last sampled step before `first_diff_step`.

        >>> goldens = dl.demo_data() / "goldens"
        >>> dl.compare_corpus(goldens / "original", goldens / "port").last_agreed_step
        9
        """
        step: int | None = self._earliest["last_agreed_step"]
        return step

    @property
    def unread(self) -> list[str]:
        """The files that are not JSON, and that the two folders do not both have alike.

        >>> dl.compare_corpus(goldens := dl.demo_data() / "goldens/port", goldens).unread
        []
        """
        return list(self._state["unread"])

    def _first_diff(self, scenario: dict[str, Any]) -> dict[str, Any]:
        """The one at its first differing step, or else its first."""
        own = self._diffs_of[scenario["scenario"]]
        return next((d for d in own if d["step"] == scenario["first_diff_step"]), own[0])

    @cached_property
    def _diffs_of(self) -> dict[str, list[dict[str, Any]]]:
        found = defaultdict(list)
        for row in self._built["diffs"].to_pylist():
            found[row["scenario"]].append(row)
        return found

    @property
    def onset(self) -> dict[str, Any] | None:
        """The earliest difference, as `detlab diff` reports it, with its step as the tick.

        >>> goldens = dl.demo_data() / "goldens"
        >>> dl.compare_corpus(goldens / "original", goldens / "port").onset["field"]
        'step_state_hashes[1].hash'
        """
        if not (row := self._earliest)["diffs"]:
            return None
        place = {"tick": row["first_diff_step"], "key": {"scenario": row["scenario"]}}
        return onset_of(self._first_diff(row), **place)

    @table
    def scenarios(self) -> pa.Table:
        """For each scenario: the identity fields that differ, and where it parts.

        >>> goldens = dl.demo_data() / "goldens"
        >>> dl.compare_corpus(goldens / "original", goldens / "port").scenarios.scenario[0]
        'colony'
        """
        return self._built["scenarios"]

    @table
    def parts(self) -> pa.Table:
        """Each identity field, series and pin that differs, with its first diff.

        >>> goldens = dl.demo_data() / "goldens"
        >>> dl.compare_corpus(goldens / "original", goldens / "port").parts.role[0]
        'series'
        """
        return self._built["parts"]

    @table
    def diffs(self) -> pa.Table:
        """One row for each value that differs, as JSON text.

        >>> goldens = dl.demo_data() / "goldens"
        >>> dl.compare_corpus(goldens / "original", goldens / "port").diffs.step[0]
        19
        """
        return self._built["diffs"]

    @table
    def steps(self) -> pa.Table:
        """The state of each step of each series.

        >>> goldens = dl.demo_data() / "goldens"
        >>> dl.compare_corpus(goldens / "original", goldens / "port").steps.state[0]
        'agree'
        """
        return self._built["steps"]

    def _leads(self) -> Iterator[str]:
        for row in sorted(self._scenarios, key=lambda row: not row["identity"]):
            name, first, agreed = row["scenario"], row["first_diff_step"], row["last_agreed_step"]
            if row["identity"]:
                yield (
                    f"{name}: another {listing(row['identity'])}, so these are not runs of one "
                    "set-up, and the rest need not be a fault of the engine."
                )
            if not row["diffs"]:
                continue
            diff, state = self._first_diff(row), row["first_state_step"]
            if diff["path"] == str(_WHOLE):
                yield f"{name} is only in {'A' if diff['why'] == 'missing' else 'B'}."
            elif first is None:
                yield f"{name}: no step that both have differs, but {diff['path']} does."
            else:
                place = f", in {diff['path']}" * (diff["step"] is not None)
                before = f"last agreed at step {agreed}"
                if agreed is None:
                    before = "no step agreed before it"
                yield f"{name}: first differing step {first}{place}; {before}."
                if place and state != first:
                    where = "never differs" if state is None else f"first differs at step {state}"
                    yield f"{name}: the main run's state hash {where}."

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        scenarios, leads = self._scenarios, list(self._leads())
        differing = sum(row["diffs"] > 0 for row in scenarios)
        parts = [f"another {listing(self.identity)}"] if self.identity else []
        if self.first_diff_step is not None:
            parts.append(f"first difference at step {self.first_diff_step}")
        if (state := self._earliest["first_state_step"]) not in (None, self.first_diff_step):
            parts.append(f"the state hash differs from step {state}")
        parts.append(f"{differing:,} of {count(len(scenarios), 'scenario')} differ")
        if self.unread:
            parts.append(f"not checked: {count(len(self.unread), 'other differing file')}")
        sampled = defaultdict(list)
        for row in self._built["steps"].to_pylist():
            if row["series"] == str(STATES) and row["state"] != "unchecked":
                sampled[row["scenario"]].append(row["step"])
        unchecked = ["anything that the goldens do not pin"]
        if self.unread:
            unchecked.insert(0, f"files that are not JSON, and differ: {listing(self.unread, 40)}")
        if between := sum(steps[-1] - steps[0] + 1 - len(steps) for steps in sampled.values()):
            unchecked.insert(0, f"the state at {count(between, 'step')} between samples")
        if stepless := [row["scenario"] for row in scenarios if _has_no_step(row)]:
            unchecked.insert(0, f"no step's state was compared in: {listing(stepless)}")
        sections = [
            list_section("Where to look", leads, total=len(leads), most=rows, where=".scenarios"),
            arrow_section("Series and pins that differ", self._built["parts"], 4 * rows, ".parts"),
            unchecked_section(unchecked),
        ]
        return Summary(self.result, f"{'; '.join(parts)}.", list(filter(None, sections)))

    def cases(self) -> list[Case]:
        unread = (Case(name, "skipped", "differs, but is not JSON") for name in self.unread)
        return [*map(_case, self._scenarios), *unread]

    def _details(self, max_diffs: int) -> dict[str, Any]:
        diffs = self._built["diffs"]
        figures = {name: getattr(self, name) for name in self._public}
        return figures | {"scenarios": self._scenarios} | diffs_json(diffs, max_diffs)
