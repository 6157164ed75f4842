"""The parts of a run report, for its notebook and for your own templates."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from matplotlib.figure import Figure

from detlab._version import __version__
from detlab.core.comparison import Comparison
from detlab.core.summary import NOT_CHECKED, Section, Summary, table_section
from detlab.traces.result.comparison import TraceComparison
from detlab.views.html import STYLE, scoped, sections_html, verdict_html
from detlab.views.plots.guards import guard_map

__all__ = ["details", "guards", "not_checked", "provenance", "verdict"]

REPORT_ROWS = 60
_LEAD_ROWS = 6


@dataclass(repr=False)
class Part:
    markup: str

    def _repr_html_(self) -> str:
        return STYLE + scoped(self.markup)

    def __repr__(self) -> str:
        return "<part of a detlab report>"


def _leads(summary: Summary) -> list[Section]:
    return [s for s in summary.sections[:2] if s.lines and s.title != NOT_CHECKED]


def verdict(comparison: Comparison) -> Part:
    """The verdict and where to look."""
    summary = comparison.summary(_LEAD_ROWS)
    return Part(verdict_html(summary) + sections_html(_leads(summary)))


def details(comparison: Comparison) -> Part:
    """The rest of the summary, at more length."""
    shown = _leads(comparison.summary(_LEAD_ROWS))
    sections = comparison.summary(REPORT_ROWS).sections
    return Part(sections_html(s for s in sections if s not in shown and s.title != NOT_CHECKED))


def guards(comparison: Comparison) -> Figure | None:
    """The guard map of a trace whose guards caught something."""
    return guard_map(comparison) if isinstance(comparison, TraceComparison) else None


def not_checked(comparison: Comparison) -> Part:
    sections = comparison.summary(REPORT_ROWS).sections
    return Part(sections_html(s for s in sections if s.title == NOT_CHECKED))


def provenance(comparison: Comparison) -> Part:
    """What produced it all."""
    chosen = {name: value for name, value in comparison.settings.items() if value}
    lines = [
        f"detlab {__version__}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        f"{comparison.kind}, with {json.dumps(chosen) if chosen else 'the default options'}",
    ]
    if isinstance(comparison, TraceComparison):
        for log in comparison.evidence.logs[:REPORT_ROWS]:
            if about := [f"{k} {v}" for k, v in log.meta.raw.items() if k != "hooks"]:
                lines.append(f"{log.source.name}: {', '.join(about)}")
    sources = (list(source.describe().values()) for source in comparison.sources)
    inputs: Section = table_section(
        "Produced by",
        ["input", "bytes", "SHA-256"],
        sources,
        total=len(comparison.sources),
        most=REPORT_ROWS,
        where="an export's detlab.json",
        lines=lines,
    )
    return Part(sections_html([inputs]))
