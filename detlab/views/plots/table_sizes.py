"""The plot of a kind that has none of its own: the verdict, and the rows in each table."""

from matplotlib.figure import Figure

from detlab.core.comparison import Comparison
from detlab.views.plots.figure import UNCHECKED, plain


def draw(figure: Figure, comparison: Comparison) -> None:
    names = comparison.table_names()
    figure.set_figheight(1 + 0.3 * len(names))
    axes = plain(figure.subplots(), f"{comparison.result}: {comparison.summary(1).headline}")
    bars = axes.barh(names, [len(comparison.arrow(name)) for name in names], color=UNCHECKED)
    axes.bar_label(bars, fmt="{:,.0f}", padding=3)
    axes.set_xlabel("rows")
    axes.invert_yaxis()
