"""The comparison of several runs of named builds."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
import pyarrow as pa

from detlab.core.arrays import table_from_rows
from detlab.core.comparison import table
from detlab.core.summary import SUMMARY_ROWS, Summary, arrow_section
from detlab.core.text import distinct, listing
from detlab.hashes.comparison import HashComparison
from detlab.hashes.verdict import earliest


class ScenarioComparison(HashComparison):
    """What `run_scenarios` gives: a hash comparison that knows which runs are of one build.

    >>> import sys
    >>> dl.run_scenarios({"debug": [sys.executable, "-c", "print('0 9f3a')"]})
    OK: 2 runs agree on 1 compared tick. ...
    """

    kind = "scenarios"
    _public = ("unstable",)

    @cached_property
    def _runs(self) -> dict[str, list[int]]:
        runs: dict[str, list[int]] = {}
        for run, build in enumerate(self.options["builds"]):
            runs.setdefault(build, []).append(run)
        return runs

    def _parting(self, x: str, y: str) -> int | None:
        pairs = product(self._runs[x], self._runs[y])
        return earliest(self.verdict.parting(a, b) for a, b in pairs if a != b)

    @property
    def unstable(self) -> list[str]:
        """The builds that differ from themselves.

        >>> import sys
        >>> racy = [sys.executable, "-c", "import os; print(0, os.urandom(8).hex())"]
        >>> dl.run_scenarios({"racy": racy}).unstable
        ['racy']
        """
        return [build for build in self._runs if self._parting(build, build) is not None]

    @table
    def matrix(self) -> pa.Table:
        """The first differing tick of each two builds; on the diagonal, of a build with itself.

        >>> import sys
        >>> builds = {name: [sys.executable, "-c", f"print('0 9f3{name}')"] for name in "ab"}
        >>> dl.run_scenarios(builds).matrix
          build     a     b
        0     a  <NA>     0
        1     b     0  <NA>
        """
        rows = ((a, *(self._parting(a, b) for b in self._runs)) for a in self._runs)
        columns = dict.fromkeys(distinct(self._runs, ["build"]), np.int64)
        return table_from_rows({"build": str} | columns, rows)

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        summary, runs, unstable = super().summary(rows), self._runs, self.unstable
        steady = [build for build in runs if build not in unstable]
        lines = [
            f"{build} differs from itself at {self.unit} "
            f"{self._parting(build, build)}: it is not deterministic."
            for build in unstable[:rows]
        ]
        lines += [
            f"The builds {a} and {b} differ from each other at {self.unit} {tick}."
            for a, b in combinations(steady, 2)
            if (tick := self._parting(a, b)) is not None
        ][:rows]
        *sections, unchecked = summary.sections
        if len(runs) == len(self.names):
            once = "whether a build differs from itself: each ran once"
            unchecked = replace(unchecked, lines=[once, *unchecked.lines])
        elif steady:
            lines.append(f"No difference from itself: {listing(steady, rows)}.")
        matrix = arrow_section(
            f"First differing {self.unit}, build by build",
            self.arrow("matrix"),
            rows,
            ".matrix",
            lines,
            role="lead",
        )
        return replace(summary, sections=[matrix, *sections, unchecked])

    def _details(self, max_diffs: int) -> dict[str, Any]:
        builds = {"unstable": self.unstable, "matrix": self.arrow("matrix").to_pylist()}
        return super()._details(max_diffs) | builds
