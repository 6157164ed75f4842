"""The options that a trace is judged under."""

from dataclasses import dataclass, field

from detlab.judge.tolerance import Overrides
from detlab.layouts.layout import Layout
from detlab.traces.result.baseline import Baseline


@dataclass(frozen=True)
class Options:
    overrides: Overrides = field(default_factory=Overrides)
    strict_coverage: bool = False
    validate: bool = False
    layout: Layout = field(default_factory=Layout)
    baseline: Baseline | None = None
    unread_folders: tuple[str, ...] = ()
    shim_under_any_tolerance: bool = False
    """Keeps the warnings that an export of format 1 has in its table of problems."""
