"""One log, read and validated but not judged."""

import copy
from typing import Any

import pyarrow as pa

from detlab.core.comparison import Tabular, table
from detlab.core.summary import SUMMARY_ROWS, Summary, table_section
from detlab.core.text import count
from detlab.traces.read.evidence import Evidence
from detlab.traces.result import tables
from detlab.traces.result.summary import problem_sections
from detlab.traces.result.values_table import values_table


class Trace(Tabular):
    """What `read_trace` gives. Pass it to `compare_trace` or `replay` in place of a path.

    >>> trace = dl.read_trace(dl.demo_data() / "compare.jsonl.gz")
    >>> dl.compare_trace(trace).result
    'DIVERGED'
    """

    _public = ("meta",)

    def __init__(self, evidence: Evidence) -> None:
        super().__init__()
        self.evidence = evidence

    @property
    def meta(self) -> dict[str, Any]:
        """The log's `meta` record; empty if it has no valid one.

        >>> trace = dl.read_trace(dl.demo_data() / "compare.jsonl.gz")
        >>> "Fleet::Raid" in trace.meta["hooks"]
        True
        """
        return copy.deepcopy(self.evidence.logs[0].meta.raw)

    @table
    def calls(self) -> pa.Table:
        """One row for each valid call.

        >>> trace = dl.read_trace(dl.demo_data() / "compare.jsonl.gz")
        >>> len(trace.calls)
        960
        """
        return tables.calls_table(self.evidence, None, slice(None))

    @table
    def values(self) -> pa.Table:
        """One row for each leaf of `args`, `ret`, `side` and `ours`.

        >>> trace = dl.read_trace(dl.demo_data() / "compare.jsonl.gz")
        >>> "args.ships" in set(trace.values.path)
        True
        """
        return values_table(self.evidence)

    @table
    def guard_hits(self) -> pa.Table:
        """One row for each undeclared write that a guard listed.

        >>> trace = dl.read_trace(dl.demo_data() / "compare.jsonl.gz")
        >>> len(trace.guard_hits)
        2
        """
        return tables.guard_hits_table(self.evidence, lambda *_: None)

    @table
    def problems(self) -> pa.Table:
        """Invalid records and warnings.

        >>> trace = dl.read_trace(dl.demo_data() / "compare.jsonl.gz")
        >>> trace.problems.empty
        True
        """
        return tables.problems_table(self.evidence, *tables.all_problems(self.evidence, None))

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        evidence = self.evidence
        problems, reasons = tables.all_problems(evidence, None)
        called = [(evidence.hooks[h], len(calls)) for h, calls in evidence.rows_of_hook.items()]
        headline = (
            f"{evidence.log_names[0]} has {count(len(evidence.facts.calls), 'valid call')} of "
            f"{count(len(called), 'hook')}. Nothing is judged until compare_trace."
        )
        hooks = table_section(
            "Hooks", ["hook", "calls"], called, total=len(called), most=rows, where=".calls"
        )
        sections = [*problem_sections(evidence, problems, reasons, rows), hooks]
        return Summary("INVALID" if problems.invalid.any() else "READ", headline, sections)
