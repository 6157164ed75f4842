"""The parts of a run report, for its notebook and for your own templates."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from markupsafe import Markup
from matplotlib.figure import Figure

from detlab._version import __version__
from detlab.core.comparison import Comparison
from detlab.core.summary import Section, table_section
from detlab.traces.result.comparison import TraceComparison
from detlab.views.html import STYLE, el, joined, scoped, sections_html, verdict_html
from detlab.views.plots.guards import guard_map

__all__ = ["details", "guards", "not_checked", "provenance", "verdict"]

REPORT_ROWS = 60
_LEAD_ROWS = 8


@dataclass(repr=False)
class Part:
    markup: Markup

    def _repr_html_(self) -> str:
        return str(STYLE + scoped(self.markup))

    def __repr__(self) -> str:
        return "<part of a detlab report>"


def _without_python(sections: Iterable[Section]) -> Markup:
    """The reader of a report cannot look into a table."""
    return sections_html(
        replace(s, where="", lines=[re.sub(r": see \.[\w.]+$", "", line) for line in s.lines])
        for s in sections
    )


def verdict(comparison: Comparison) -> Part:
    """The verdict of the `comparison`, and where to look. A long list folds after its start."""
    summary, parts = comparison.summary(REPORT_ROWS), []
    for section in summary.with_role("lead"):
        first, rest = section.lines[:_LEAD_ROWS], section.lines[_LEAD_ROWS:]
        if not rest:
            parts.append(_without_python([section]))
            continue
        more = el("summary", f"the next {len(rest):,}")
        parts.append(_without_python([Section(section.title, first)]))
        parts.append(el("details", more, _without_python([replace(section, title="", lines=rest)])))
    return Part(joined(verdict_html(summary), parts))


def details(comparison: Comparison) -> Part:
    """The first differences of the `comparison`, and its other tables."""
    return Part(_without_python(comparison.summary(REPORT_ROWS).with_role("diffs", "detail")))


def guards(comparison: Comparison) -> Figure | None:
    """The guard map, if the `comparison` is of a trace whose guards caught something."""
    return guard_map(comparison) if isinstance(comparison, TraceComparison) else None


def not_checked(comparison: Comparison) -> Part:
    """What the `comparison` did not check."""
    return Part(_without_python(comparison.summary(REPORT_ROWS).with_role("unchecked")))


def provenance(comparison: Comparison) -> Part:
    """The version, options and inputs that made the `comparison`."""
    chosen = {name: value for name, value in comparison.settings.items() if value}
    lines = [
        f"detlab {__version__}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        f"{comparison.kind}, with {json.dumps(chosen) if chosen else 'the default options'}",
    ]
    sources = (list(source.describe().values()) for source in comparison.sources)
    header, total = ["input", "bytes", "SHA-256"], len(comparison.sources)
    inputs = table_section(
        "Produced by", header, sources, total=total, most=REPORT_ROWS, where="", lines=lines
    )
    return Part(sections_html([inputs]))
