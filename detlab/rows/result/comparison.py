"""The result of comparing rows."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from detlab.core.arrays import table_from_rows, table_of, union
from detlab.core.comparison import Comparison, Stored, table
from detlab.core.errors import UsageError
from detlab.core.source import Source
from detlab.core.summary import SUMMARY_ROWS, Case, Summary
from detlab.explain.findings import Finding
from detlab.explain.forms import finding_json, findings_columns, restored_findings, stored_findings
from detlab.judge.tolerance import Overrides, Tolerance
from detlab.rows.options import Options, Texts
from detlab.rows.read.inputs import find_fields
from detlab.rows.result import export_schema, tables
from detlab.rows.result.context import row_findings
from detlab.rows.result.evidence import Evidence
from detlab.rows.result.onset import onset_json
from detlab.rows.result.summary import field_cases, rows_summary
from detlab.rows.result.typed import unquoted
from detlab.rows.result.verdict import STRETCHES_IN_A_SUMMARY, Verdict, first_verdict

_FIRST_FINDINGS = 50
_SAID_ALREADY = ("unknown", "missing", "extra")
_READ_TIME_KEYS = ("ptr", "unordered")


class RowComparison(Comparison):
    """What `compare_rows` gives. It works out only as much as you ask for.

    >>> c = dl.compare_rows({"tick": [1, 2], "hp": [9, 8]}, {"tick": [1, 2], "hp": [9, 7]})
    >>> c.result, c.onset["tick"]
    ('DIVERGED', 2)
    """

    kind = "rows"
    _public: ClassVar = ("onset", "with_tolerance")

    def __init__(self, evidence: Evidence, options: Options) -> None:
        super().__init__([run.source for run in evidence.inputs.runs])
        self.evidence, self.options = evidence, options

    def check_names(self) -> Self:
        runs, overrides = self.evidence.inputs.runs, self.options.overrides
        for name in overrides.ignore:
            find_fields(runs, name, "--ignore")
        for name in overrides.entries.keys() - {"*"}:
            if not (self.evidence.are_calls and name in self._hooks):
                find_fields(runs, name, "tolerance")
        return self

    @cached_property
    def _hooks(self) -> set[str]:
        fields = self.evidence.fields.codes_of(["hook"])
        columns = (run.values(np.arange(len(run)), fields)[0] for run in self.evidence.inputs.runs)
        return {hook for own in columns for hook in unquoted(own.unique()).to_pylist()}

    def with_tolerance(
        self,
        tolerance: Tolerance = None,
        *,
        ftol: float | None = None,
        ftol_kind: str | None = None,
        ignore: Texts = None,
    ) -> "RowComparison":
        """Judge the same pairs of rows again, without reading the inputs.

        `tolerance`, `ftol` and `ftol_kind` are as for `compare_rows`, and replace the earlier
        ones. `ignore` names fields to leave out, besides those that already are.

        >>> c = dl.compare_rows({"x": [1.0, 2.0]}, {"x": [1.0, 2.001]})
        >>> c.ok, c.with_tolerance({"x": {"ftol": 0.01}}).ok
        (False, True)
        """
        earlier = self.options.overrides
        overrides = Overrides(ignore=earlier.ignore).then(
            Overrides.parse(tolerance, ftol, ftol_kind, ignore)
        )
        for name, entry in overrides.entries.items():
            for key in _READ_TIME_KEYS:
                if key in entry and entry[key] != earlier.entries.get(name, {}).get(key):
                    raise UsageError(f"{key!r} applies while traces are read: compare them again")
        return RowComparison(
            self.evidence, replace(self.options, overrides=overrides)
        ).check_names()

    @cached_property
    def first(self) -> Verdict:
        """On as many rows as it takes to know the onset."""
        return first_verdict(self.evidence, self.options)

    def _further(self, stretches: float) -> Verdict:
        if stretches <= len(self.first.extent.stretches) or self.first.extent.is_whole:
            return self.first
        return Verdict(self.evidence.extent(stretches), self.options, self.first)

    @cached_property
    def summarised(self) -> Verdict:
        """On the rows that the summary covers."""
        return self._further(self.first.stretch_of_onset + STRETCHES_IN_A_SUMMARY)

    @cached_property
    def verdict(self) -> Verdict:
        """On all rows."""
        return self._further(math.inf)

    @cached_property
    def result(self) -> str:
        ignored, paths = self.options.overrides.ignore, self.evidence.fields.paths
        runs = [run for run in self.evidence.inputs.runs if len(run) > len(run.files)]
        tokens = (token for run in runs for form in run.sample.forms for token in form.tokens)
        if all(paths[token.field].is_under(ignored) for token in tokens):
            return "NOTHING_COMPARED"
        if self.first.diverged:
            return "DIVERGED"
        failed = self.evidence.inputs.failed_calls
        return (
            "INCOMPLETE" if failed and ("err" not in ignored or self._has_damaged_lines) else "OK"
        )

    @cached_property
    def _has_damaged_lines(self) -> bool:
        """The row of a call has no `call_id`, and a `ret` or some part of one."""
        for run in self.evidence.inputs.runs:
            for rows in run.batches(np.arange(len(run))):
                for form in run.words(rows).forms:
                    roots = {run.fields.paths[token.field][0] for token in form.tokens}
                    if form.style != "json" or "call_id" in roots or "ret" not in roots:
                        return True
        return False

    @property
    def onset(self) -> dict[str, Any] | None:
        """Where the runs part: the earliest difference that was not set aside, or None.

        `change` is `changed`, `only_a` or `only_b`. What does not apply is None.

        >>> dl.compare_rows({"tick": [1, 2], "hp": [9, 8]}, {"tick": [1, 2], "hp": [9, 7]}).onset
        {'tick': 2, 'line_a': 2, 'line_b': 2, 'change': 'changed', 'key': None, 'field': 'hp',
         'a': '8', 'b': '7'}
        """
        return onset_json(self.first)

    def _diffs(self, verdict: Verdict, most: int | None = None) -> pa.Table:
        if verdict.onset and not len(verdict.failed):
            return tables.moved_diff(verdict, verdict.onset[0]).slice(0, most)
        return tables.diffs_table(verdict, verdict.in_time_order(verdict.failed)[:most])

    @table
    def diffs(self) -> pa.Table:
        """One row for each value that differs and each row that has no partner, earliest first.

        >>> c = dl.compare_rows({"x": [1.5, 2.0]}, {"x": [1.5, 2.5]})
        >>> c.diffs[["field", "a", "b", "error"]]
          field    a    b  error
        0     x  2.0  2.5    0.5
        """
        return self._diffs(self.verdict)

    @table
    def rows(self) -> pa.Table:
        """Both inputs side by side: one row for each pair, and for each row without a partner.

        >>> dl.compare_rows({"hp": [9, 8, 7]}, {"hp": [9, 7]}).rows.change.tolist()
        ['same', 'only_a', 'same']
        """
        return tables.rows_table(self.verdict)

    @table
    def ticks(self) -> pa.Table:
        """For each tick, or each line if there are no ticks: how many rows differ, and by how much.

        >>> c = dl.compare_rows({"tick": [1, 2], "hp": [9, 8]}, {"tick": [1, 2], "hp": [9, 7]})
        >>> c.ticks.state.tolist()
        ['agrees', 'differs']
        """
        return tables.ticks_table(self.verdict)

    @table
    def fields(self) -> pa.Table:
        """Each field that is not identical throughout, with where it first differs, earliest first.

        >>> c = dl.compare_rows({"x": [1, 2], "y": [1, 2]}, {"x": [1, 0], "y": [0, 2]})
        >>> c.fields.field.tolist()
        ['y', 'x']
        """
        return tables.fields_table(self.verdict, union(self.verdict.failed, self.verdict.tolerated))

    @table
    def field_names(self) -> pa.Table:
        """Each field that the comparison met in either input, whether it differs or not.

        >>> dl.compare_rows({"x": [1], "y": [1]}, {"x": [1], "y": [2]}).field_names.field.tolist()
        ['x', 'y']
        """
        return tables.field_names_table(self.verdict)

    @table
    def entities(self) -> pa.Table:
        """Each value of the key that differs or that one side lacks, earliest first.

        >>> c = dl.compare_rows({"id": [1, 2], "hp": [9, 8]}, {"id": [1], "hp": [9]}, key="id")
        >>> c.entities[["id", "changed", "only_a"]].values.tolist()
        [[2, 0, 1]]
        """
        return tables.entities_table(self.verdict)

    @table
    def callers(self) -> pa.Table:
        """For call sequences: the calls of each hook and caller on both sides, earliest first.

        >>> log = dl.demo_data() / "compare.jsonl.gz"
        >>> callers = dl.compare_rows(log, log).callers
        >>> bool((callers.calls_a == callers.calls_b).all())
        True
        """
        return tables.callers_table(self.verdict)

    @table
    def set_aside(self) -> pa.Table:
        """The differences that say nothing of when the runs part, with the flags to leave each out.

        >>> a, b = {"hp": [1, 2, 3], "ptr": [4, 5, 6]}, {"hp": [1, 2, 3], "ptr": [7, 8, 9]}
        >>> dl.compare_rows(a, b).set_aside["flags"].tolist()
        [['--ignore', 'ptr']]
        """
        rows = ((own.reason, own.what, own.flags) for own in self.verdict.asides)
        return table_from_rows({"reason": str, "what": str, "flags": list}, rows)

    @cached_property
    def first_findings(self) -> list[Finding]:
        """Of the rows that the summary covers."""
        return row_findings(self.summarised, _FIRST_FINDINGS)

    @cached_property
    def all_findings(self) -> list[Finding]:
        is_all = self.summarised.extent.is_whole and len(self.first_findings) < _FIRST_FINDINGS
        return self.first_findings if is_all else row_findings(self.verdict)

    @table
    def findings(self) -> pa.Table:
        """One row for each field that differs, with its likely cause, the likely origin first.

        >>> dl.compare_rows({"hp": [9, 8]}, {"hp": [9, 7]}).findings.path.tolist()
        ['hp']
        """
        return table_of(findings_columns(self.all_findings))

    @property
    def settings(self) -> dict[str, Any]:
        return self.options.as_json()

    def stored(self) -> Stored:
        findings = {"findings": self.all_findings, "first_findings": self.first_findings}
        state, evidence = export_schema.stored(self.verdict.extent, self.options)
        return Stored(
            state | {name: stored_findings(own) for name, own in findings.items()}, evidence
        )

    @classmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self:
        comparison = cls(*export_schema.restored(stored, sources))
        comparison.all_findings = restored_findings(stored.state["findings"])
        comparison.first_findings = restored_findings(stored.state["first_findings"])
        return comparison

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        findings = self.first_findings if len(self.summarised.real) else []
        findings = [own for own in findings if own.cause not in _SAID_ALREADY or own.condition]
        return rows_summary(self.summarised, self.result, findings, rows)

    def cases(self) -> list[Case]:
        return list(field_cases(self.summarised))

    def _details(self, max_diffs: int) -> dict[str, Any]:
        verdict = self.summarised if len(self.summarised.failed) >= max_diffs else self.verdict
        diffs, evidence = self._diffs(verdict, max_diffs).to_pylist(), self.evidence
        return {
            "onset": self.onset,
            "tick": evidence.clock and evidence.clock.field,
            "key": [evidence.fields.names[field] for field in evidence.key],
            "set_aside": [{"what": own.what, "flags": own.flags} for own in verdict.asides],
            "findings": list(map(finding_json, self.first_findings)),
            "warnings": evidence.inputs.warnings,
            "diffs": [{name: _as_json(value) for name, value in row.items()} for row in diffs],
            "diffs_complete": verdict.extent.is_whole and len(verdict.failed) <= max_diffs,
        }


def _as_json(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
