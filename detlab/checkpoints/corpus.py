"""Compares two goldens, or two folders of them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from detlab.checkpoints.documents import (
    DIFF_COLUMNS,
    Document,
    diff_rows,
    diffs_json,
    member,
    parsing,
    read_document,
    sources_of,
)
from detlab.checkpoints.finished import Finished
from detlab.checkpoints.goldens import MAIN_SERIES, GoldenDiff, compare_goldens, is_golden
from detlab.checkpoints.snapshots import refuse_hidden_differences
from detlab.core.arrays import table_from_rows
from detlab.core.comparison import SUMMARY_ROWS, table
from detlab.core.errors import InputError, UsageError, os_errors
from detlab.core.source import PathLike, Source
from detlab.core.summary import (
    Case,
    Summary,
    arrow_section,
    list_section,
    unchecked_section,
)
from detlab.core.text import count, listing
from detlab.judge import paths as value_paths
from detlab.judge.json_text import open_level
from detlab.judge.jsondiff import Difference, differences

_JSON_NAME = re.compile(r"([^.].*)\.json(\.(gz|zst|xz|bz2))?", re.IGNORECASE)
_WHOLE = "(whole file)"


def _scenario(document: Document, fallback: str) -> str:
    name = member(document.text, "scenario") if is_golden(document) else None
    return fallback if name is None else str(open_level(name))


def _folder(folder: Path) -> dict[str, Document]:
    """Goldens by scenario, and other JSON files by name."""
    with os_errors("read", folder):
        files = sorted(path for path in folder.rglob("*") if _JSON_NAME.fullmatch(path.name))
    documents: dict[str, Document] = {}
    for path in files:
        inside = path.relative_to(folder).as_posix()
        document = read_document(Source.of(path, f"{folder.absolute().name}/{inside}"))
        with parsing(document.source):
            name = _scenario(document, inside)
        if (other := documents.setdefault(name, document)) is not document:
            raise InputError(f"{other.source.name} and {document.source.name} are both {name!r}")
    if not any(map(is_golden, documents.values())):
        raise InputError(f"{folder} holds no golden")
    return documents


def _compare(a: Document | None, b: Document | None, *, golden: bool) -> GoldenDiff:
    if a is None or b is None:
        sides = a.text if a else None, b.text if b else None
        return GoldenDiff(
            diffs=[
                (
                    _WHOLE,
                    Difference(value_paths.Path([_WHOLE]), "missing" if a else "extra", *sides),
                )
            ]
        )
    with parsing(a.source, b.source):
        if golden or (is_golden(a) and is_golden(b)):
            found = compare_goldens(a, b)
        else:
            found = GoldenDiff(diffs=[(_WHOLE, d) for d in differences(a.text, b.text)])
    if not found.diffs:
        refuse_hidden_differences(a, b)
    return found


def compare_corpus(a: PathLike, b: PathLike) -> "CorpusComparison":
    """Compare two goldens, or two folders of them."""
    paths = [Path(side).expanduser() for side in (a, b)]
    if all(path.is_dir() for path in paths):
        x, y = map(_folder, paths)
    elif any(path.is_dir() for path in paths) and all(path.exists() for path in paths):
        raise UsageError("give two goldens or two folders, not one of each")
    else:
        first, second = map(read_document, sources_of(a, b))
        with parsing(first.source):
            name = _scenario(first, first.source.name)
        x, y = {name: first}, {name: second}
    found = {n: _compare(x.get(n), y.get(n), golden=not paths[0].is_dir()) for n in {**x, **y}}
    sources = [document.source for document in (*x.values(), *y.values())]
    with parsing(*sources[:2]):
        return CorpusComparison(sources, {}, _tables(found))


def _tables(found: dict[str, GoldenDiff]) -> dict[str, pa.Table]:
    scenarios, parts, diffs, steps = [], [], [], []
    for scenario, golden in sorted(found.items(), key=lambda item: not item[1].diffs):
        ends = golden.first_diff_step, golden.last_agreed_step
        scenarios.append((scenario, golden.identity, *ends, len(golden.diffs)))
        by_part = defaultdict(list)
        for part, difference in golden.diffs:
            by_part[part].append(difference)
        for part, own in by_part.items():
            rows = list(diff_rows(own))
            role = (
                "identity"
                if part in golden.identity
                else "series"
                if part in golden.series
                else "pin"
            )
            parts.append((scenario, role, len(own), *rows[0]))
            diffs += [(scenario, *row) for row in rows]
        steps += [
            (scenario, n, *item) for n, series in golden.series.items() for item in series.items()
        ]
    numbers = dict.fromkeys(["first_diff_step", "last_agreed_step", "diffs"], np.int64)
    return {
        "scenarios": table_from_rows({"scenario": str, "identity": list} | numbers, scenarios),
        "parts": table_from_rows(
            {"scenario": str, "role": str, "diffs": np.int64} | DIFF_COLUMNS, parts
        ),
        "diffs": table_from_rows({"scenario": str} | DIFF_COLUMNS, diffs),
        "steps": table_from_rows(
            {"scenario": str, "series": str, "step": np.int64, "state": str}, steps
        ),
    }


def _has_no_step(scenario: dict[str, Any]) -> bool:
    return not scenario["diffs"] and scenario["last_agreed_step"] is None


class CorpusComparison(Finished):
    """What `compare_corpus` gives."""

    kind = "corpus"

    @property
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
        """The identity fields that differ in any scenario."""
        return list(dict.fromkeys(name for row in self._scenarios for name in row["identity"]))

    @property
    def _earliest(self) -> dict[str, Any]:
        parted = [row for row in self._scenarios if row["first_diff_step"] is not None]
        return min(parted, key=lambda row: row["first_diff_step"], default=self._scenarios[0])

    @property
    def first_diff_step(self) -> int | None:
        """The earliest in any scenario."""
        step: int | None = self._earliest["first_diff_step"]
        return step

    @property
    def last_agreed_step(self) -> int | None:
        step: int | None = self._earliest["last_agreed_step"]
        return step

    @table
    def scenarios(self) -> pa.Table:
        """For each scenario: the identity fields that differ, and where it parts."""
        return self._built["scenarios"]

    @table
    def parts(self) -> pa.Table:
        """Each identity field, series and pin that differs, with its first diff."""
        return self._built["parts"]

    @table
    def diffs(self) -> pa.Table:
        """One row for each value that differs, as JSON text."""
        return self._built["diffs"]

    @table
    def steps(self) -> pa.Table:
        """The state of each step of each series."""
        return self._built["steps"]

    def _leads(self) -> Iterator[str]:
        alone = {
            r["scenario"]: r["why"] for r in self._built["parts"].to_pylist() if r["path"] == _WHOLE
        }
        for row in sorted(self._scenarios, key=lambda row: not row["identity"]):
            name, first, agreed = row["scenario"], row["first_diff_step"], row["last_agreed_step"]
            if row["identity"]:
                yield (
                    f"{name}: another {listing(row['identity'])}, so these are not runs of one "
                    "set-up, and the rest need not be a fault of the engine."
                )
            if name in alone:
                yield f"{name} is only in {'A' if alone[name] == 'missing' else 'B'}."
            elif first is not None:
                before = "no step agreed" if agreed is None else f"last agreed at step {agreed}"
                yield f"{name}: first differing step {first}, {before}."
            elif row["diffs"]:
                yield f"{name}: no step that both have differs, but other fields do."

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        scenarios, leads = self._scenarios, list(self._leads())
        differing = sum(row["diffs"] > 0 for row in scenarios)
        parts = [f"another {listing(self.identity)}"] if self.identity else []
        if self.first_diff_step is not None:
            parts.append(f"first difference at step {self.first_diff_step}")
        parts.append(f"{differing:,} of {count(len(scenarios), 'scenario')} differ")
        sampled = defaultdict(list)
        for row in self._built["steps"].to_pylist():
            if row["series"] == MAIN_SERIES[0] and row["state"] != "unchecked":
                sampled[row["scenario"]].append(row["step"])
        unchecked = ["anything that the goldens do not pin, and any file not named .json"]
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
        return [
            Case(row["scenario"], "skipped", "no step's state was compared")
            if _has_no_step(row)
            else Case(
                row["scenario"], "failure" if row["diffs"] else None, count(row["diffs"], "diff")
            )
            for row in self._scenarios
        ]

    def _details(self, max_diffs: int) -> dict[str, Any]:
        diffs = self._built["diffs"]
        return {
            "first_diff_step": self.first_diff_step,
            "last_agreed_step": self.last_agreed_step,
            "identity": self.identity,
            "scenarios": self._scenarios,
            **diffs_json(diffs.slice(0, max_diffs), len(diffs)),
        }
