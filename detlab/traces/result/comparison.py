"""The result of comparing traces."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec
import numpy as np
import pyarrow as pa

from detlab.core.arrays import Array, frame
from detlab.core.comparison import Comparison, Stored, table
from detlab.core.errors import UsageError, did_you_mean
from detlab.core.source import Source
from detlab.core.summary import SUMMARY_ROWS, Case, Summary
from detlab.explain.findings import Finder, Finding
from detlab.explain.forms import finding_json
from detlab.explain.opened import Opened
from detlab.judge.tolerance import POLICY_KEYS, Overrides, Policy, Tolerance
from detlab.traces.format.places import RET, after
from detlab.traces.read.columns import Problems
from detlab.traces.read.evidence import Evidence
from detlab.traces.result import export_schema, tables
from detlab.traces.result.baseline import News, news
from detlab.traces.result.context import CallContext
from detlab.traces.result.coverage import HookCoverage, hook_coverage, span_text, unstated_hooks
from detlab.traces.result.field_names import describe
from detlab.traces.result.options import Options
from detlab.traces.result.summary import hook_cases, trace_summary
from detlab.traces.result.values_table import value_batches, values_table
from detlab.traces.result.verdicts import Verdicts

if TYPE_CHECKING:
    import pandas as pd

CALL_STATES = ("not compared", "no output to compare", "agrees", "undeclared write", "diverged")
AGREES = CALL_STATES.index("agrees")
"""The states before it were not checked, and those after it fail the run."""
_MAX_PROBLEMS = 10_000


class TraceComparison(Comparison):
    """What `compare_trace` and `replay` give.

    >>> dl.compare_trace(dl.demo_data())
    DIVERGED: 85 of 960 compared calls diverged...
    """

    _public = ("onset", "totals", "values_at", "with_tolerance")

    kind = "trace"
    migrations: ClassVar = {1: export_schema.from_format_1}

    def __init__(self, evidence: Evidence, options: Options) -> None:
        super().__init__([log.source for log in evidence.logs])
        options.overrides.check_names(evidence.hooks, "no log has the hook")
        self.options = options
        self.evidence = evidence.under(options.overrides)
        self.verdicts = Verdicts(self.evidence)
        self._finder: Finder | None = None

    def with_tolerance(
        self,
        tolerance: Tolerance = None,
        *,
        ftol: float | None = None,
        ftol_kind: str | None = None,
    ) -> TraceComparison:
        """Judge again, without the files, under the logs' policy and a new `tolerance`.

        `ftol` and `ftol_kind` set the float tolerance of every hook. Together they replace any
        earlier tolerance. Ignored paths stay ignored.

        >>> r = dl.compare_trace(dl.demo_data())
        >>> r.with_tolerance({"*": {"ptr": "exact"}}).result
        'DIVERGED'
        """
        overrides = Overrides.parse(tolerance, ftol, ftol_kind, self.options.overrides.ignore)
        return TraceComparison(
            self.evidence,
            replace(self.options, overrides=overrides, shim_under_any_tolerance=False),
        )

    @cached_property
    def hook_coverage(self) -> dict[str, HookCoverage]:
        return hook_coverage(self.verdicts)

    @cached_property
    def unstated(self) -> list[str]:
        return unstated_hooks(self.verdicts, self.hook_coverage)

    @cached_property
    def contradicted(self) -> list[str]:
        return [hook for hook, coverage in self.hook_coverage.items() if coverage.contradicted]

    @cached_property
    def news(self) -> News | None:
        known, strict = self.options.baseline, self.options.strict_coverage
        return news(known, self.verdicts, self.hook_coverage, strict=strict) if known else None

    @cached_property
    def all_problems(self) -> tuple[Problems, list[str]]:
        always = self.options.shim_under_any_tolerance
        return tables.all_problems(self.evidence, self.verdicts, under_any_tolerance=always)

    @property
    def context(self) -> CallContext:
        return CallContext(self.evidence, self.options.layout)

    def _find(self, most: int | None) -> list[Finding]:
        """Goes on from the work of earlier calls, unless one of them was interrupted."""
        finder, self._finder = self._finder or Finder(Opened(self.verdicts, self.context)), None
        found = finder.first(most)
        self._finder = finder
        return found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_finder": None}

    @cached_property
    def all_findings(self) -> list[Finding]:
        return self._find(None)

    def first_findings(self, most: int) -> list[Finding]:
        """With thousands of findings, a summary should not wait for them all."""
        return self.all_findings[:most] if "all_findings" in vars(self) else self._find(most)

    @property
    def onset(self) -> dict[str, Any] | None:
        """The first diff, in the form that every result of `dl.compare` has, or None.

        >>> dl.compare_trace(dl.demo_data()).onset["key"]
        {'call_id': 134}
        """
        first = self.verdicts.failed_pairs[:1]
        return tables.onset(self.evidence, first, self.diffs_of(first)) if len(first) else None

    @property
    def fails_strict_coverage(self) -> bool:
        loose = self.verdicts.total.undeclared_writes or self.unstated
        return self.options.strict_coverage and bool(loose)

    @cached_property
    def result(self) -> str:
        if self.evidence.facts.problems.invalid.any():
            return "INVALID"
        total = self.verdicts.total
        failing = total.diverged or self.contradicted or self.fails_strict_coverage
        if self.news.lines if self.news else failing:
            return "DIVERGED"
        if self.news and self.news.lost:
            return "INCOMPLETE"
        if not total.compared or self.all_ignored:
            return "VALID" if self.options.validate else "NOTHING_COMPARED"
        return "KNOWN" if failing else "OK"

    @cached_property
    def _has_output(self) -> list[bool]:
        """For each shape, whether it has an output that the user has not left out."""
        ignore, shapes = self.options.overrides.ignore, self.evidence.facts.shapes
        if not ignore:
            return [s.returns or bool(s.regions) for s in shapes]
        outputs = ([*[RET] * s.returns, *map(after, s.regions or ())] for s in shapes)
        return [any(not path.is_under(ignore) for path in paths) for paths in outputs]

    @cached_property
    def hooks_with_output(self) -> set[str]:
        shapes = zip(self.evidence.facts.shapes, self._has_output, strict=True)
        return {shape.hook for shape, has in shapes if has and shape.regions is not None}

    @property
    def all_ignored(self) -> bool:
        return bool(self.options.overrides.ignore) and not self.hooks_with_output

    @cached_property
    def call_states(self) -> Array:
        """For each call, its position in `CALL_STATES`."""
        evidence, contradicted = self.evidence, set(self.contradicted)
        shapes, strict = evidence.facts.shapes, self.options.strict_coverage
        known = [
            0 if s.regions is None else AGREES if has else 1
            for s, has in zip(shapes, self._has_output, strict=True)
        ]
        states = evidence.per_call(known, np.int8)
        must_not_write = evidence.per_call([strict or s.hook in contradicted for s in shapes], bool)
        states[must_not_write & (evidence.facts.calls.undeclared > 0)] = AGREES + 1
        states[self.verdicts.diverged] = AGREES + 2
        return states

    @property
    def invalid_records(self) -> int:
        problems = self.evidence.facts.problems
        return int((problems.invalid & (problems.line > 0)).sum())

    @property
    def totals(self) -> dict[str, int]:
        """The counts of calls, divergences, invalid records and guard hits over all logs.

        >>> dl.compare_trace(dl.demo_data()).totals["diverged"]
        85
        """
        problems, _ = self.all_problems
        return asdict(self.verdicts.total) | {
            "invalid": self.invalid_records,
            "warnings": int((~problems.invalid).sum()),
            "coverage_unstated": len(self.unstated),
            "coverage_contradicted": len(self.contradicted),
        }

    @table
    def hooks(self) -> pa.Table:
        """Counts for each hook of each log.

        >>> int(dl.compare_trace(dl.demo_data()).hooks.diverged.sum())
        85
        """
        return tables.hooks_table(self.verdicts, self.hook_coverage)

    @table
    def calls(self) -> pa.Table:
        """One row for each valid call. `diverged` is null where it was not compared.

        >>> int(dl.compare_trace(dl.demo_data()).calls.diverged.sum())
        85
        """
        return tables.calls_table(self.evidence, self.verdicts, slice(None))

    @table
    def diffs(self) -> pa.Table:
        """One row for each value that differs.

        >>> r = dl.compare_trace(dl.demo_data())
        >>> r.diffs[r.diffs.hook == "Fleet::Raid"].path.unique().tolist()
        ['side.rng.after']
        """
        return self.diffs_of(self.verdicts.failed_pairs)

    def diffs_of(self, pairs: np.ndarray) -> pa.Table:
        return tables.diffs_table(self.verdicts, pairs, partial(describe, self.options.layout))

    @table
    def findings(self) -> pa.Table:
        """One row for each hook and folded path, the likely origin first.

        >>> dl.compare_trace(dl.demo_data()).findings.cause[0]
        'rng_draws'
        """
        return tables.findings_table(self.evidence, self.all_findings)

    @table
    def guard_hits(self) -> pa.Table:
        """One row for each undeclared write that a guard listed.

        >>> dl.compare_trace(dl.demo_data()).guard_hits.writer.tolist()
        ['original', 'original']
        """
        return tables.guard_hits_table(self.evidence, self.options.layout.name_span)

    @table
    def coverage(self) -> pa.Table:
        """For each hook: its claim, the regions compared, and what its guards caught.

        >>> dl.compare_trace(dl.demo_data()).coverage.contradicted.any()
        False
        """
        return tables.coverage_table(self.hook_coverage)

    @table
    def unmodelled(self) -> pa.Table:
        """What each hook admits to not modelling.

        >>> list(dl.compare_trace(dl.demo_data()).unmodelled)
        ['hook', 'risk', 'what', 'why', 'mitigation']
        """
        return tables.unmodelled_table(self.hook_coverage)

    @table
    def problems(self) -> pa.Table:
        """Invalid records and warnings.

        >>> dl.compare_trace(dl.demo_data()).problems.empty
        True
        """
        return tables.problems_table(self.evidence, *self.all_problems)

    @table
    def values(self) -> pa.Table:
        """One row for each leaf of `args`, `ret`, `side` and `ours`.

        >>> values = dl.compare_trace(dl.demo_data()).values
        >>> values[values.path == "args.ships"].type.unique().tolist()
        ['i32']
        """
        return values_table(self.evidence)

    def values_at(self, path: str = "*", *, hook: str | None = None) -> pd.DataFrame:
        """The rows of `values` for one `path` or `hook`, without building the rest.

        In `path`, `*` stands for any text.

        >>> r = dl.compare_trace(dl.demo_data())
        >>> r.values_at("*.rng.after", hook="Fleet::Raid").path.unique().tolist()
        ['side.rng.after', 'ours.side.rng.after']
        """
        rows = None
        if hook is not None:
            if hook not in self.evidence.hooks:
                raise UsageError(f"no hook {hook!r}{did_you_mean(hook, self.evidence.hooks)}")
            rows = np.flatnonzero(self.evidence.hook_of == self.evidence.hooks.index(hook))
        return frame(values_table(self.evidence, rows, path))

    def table_pieces(self, name: str) -> Iterable[pa.Table]:
        return value_batches(self.evidence) if name == "values" else super().table_pieces(name)

    @property
    def settings(self) -> dict[str, Any]:
        options = self.options
        return {
            "replay": self.evidence.replay,
            "tolerance": options.overrides.entries,
            "ignore": list(options.overrides.ignore),
            "log_tolerance": {
                hook: {
                    key: value
                    for key, value in msgspec.to_builtins(policy, order="sorted").items()
                    if key in POLICY_KEYS
                }
                for log in self.evidence.judged_logs
                for hook, policy in log.meta.policies.items()
                if policy != Policy()
            },
            "strict_coverage": options.strict_coverage,
            "validate": options.validate,
            "layout": {
                name: options.layout.types[i].name for name, i in options.layout.bindings.items()
            },
            "baseline": options.baseline and options.baseline.name,
        }

    def stored(self) -> Stored:
        return export_schema.stored(self.evidence, self.options, self.all_findings)

    @classmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self:
        evidence, options, findings = export_schema.restored(stored, sources)
        comparison = cls(evidence, options)
        comparison.all_findings = findings
        return comparison

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        return trace_summary(self, rows)

    def cases(self) -> list[Case]:
        return list(hook_cases(self))

    def _details(self, max_diffs: int) -> dict[str, Any]:
        chosen = self.verdicts.failed_pairs[:max_diffs]
        texts = self.diffs_of(chosen)
        typed = tables.typed_sides(self.evidence, chosen, texts)
        problems, reasons = self.all_problems
        listed = tables.problems_table(self.evidence, problems.take(slice(_MAX_PROBLEMS)), reasons)
        return {
            "onset": self.onset,
            "logs": self.evidence.log_names,
            "meta": [log.meta.about for log in self.evidence.logs],
            "tolerance": self.options.overrides.entries,
            "ignored": list(self.options.overrides.ignore),
            "totals": self.totals,
            "hooks": {
                hook: asdict(counts) | {"coverage": _coverage_json(self.hook_coverage[hook])}
                for hook, counts in self.verdicts.by_hook.items()
            },
            "coverage_unstated": self.unstated,
            "coverage_contradicted": self.contradicted,
            "findings": list(map(finding_json, self.all_findings)),
            "new": self.news.lines if self.news else None,
            "no_longer_compared": self.news.lost if self.news else None,
            "diffs": [row | sides for row, sides in zip(texts.to_pylist(), typed, strict=True)],
            "diffs_left_out": len(self.verdicts.failed_pairs) - len(chosen),
            "problems": listed.drop_columns("reason").to_pylist(),
            "problems_left_out": len(problems) - len(listed),
        }


def _coverage_json(coverage: HookCoverage) -> dict[str, Any]:
    return {
        "state": coverage.state,
        "why": coverage.why,
        "contradicted": coverage.contradicted,
        "watched": bool(coverage.guards),
        "regions": list(coverage.regions),
        "guards": list(coverage.guards),
        "hit": [span_text(*span) for span in coverage.hit],
        "only_original": [span_text(*span) for span in coverage.only_original],
        "unlisted_writes": coverage.unlisted_writes,
        "unmodelled": msgspec.to_builtins(coverage.unmodelled),
    }
