"""The look that all plots share."""

import io
import warnings
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from detlab.views.cells import cell_text

AGREE, DIFFER, UNCHECKED, ACCENT = "#2a7ab0", "#d1401f", "#8c8c8c", "#1a1a1a"
WIDTH_INCHES = 9.0
LABEL_CHARACTERS = 40


class PlotFigure(Figure):
    """Shows in a notebook without pyplot or a magic, and is freed like any other object."""

    def draw(self, renderer: Any) -> None:
        with warnings.catch_warnings():
            # A name in a script that the font lacks shows as boxes; the tables have it whole.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            super().draw(renderer)

    def png(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()

    def description(self) -> str:
        """For a reader who cannot see it: the titles, and what each axes says of itself."""
        texts = [text.get_text() for text in self.texts]
        for axes in self.axes:
            texts += [axes.get_title("left"), str(axes.get_label())]
        return ". ".join(text.rstrip(".") for text in texts if text).replace(r"\$", "$")

    def _repr_png_(self) -> tuple[bytes, dict[str, str]]:
        return self.png(), {"alt": self.description()}


def new_figure(height: float = 3.0) -> PlotFigure:
    return PlotFigure((WIDTH_INCHES, height), dpi=100, facecolor="white", layout="constrained")


def label(text: str, width: int = LABEL_CHARACTERS) -> str:
    """Text from a user's file, in which `$` starts no formula."""
    return cell_text(text, width).replace("$", r"\$")


def plain(axes: Axes, title: str = "") -> Axes:
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(labelsize=9)
    axes.tick_params(axis="y", length=0)
    axes.set_title(label(title, 110), loc="left", fontsize=10, y=1)
    return axes


def nothing_to_draw(figure: Figure, why: str) -> None:
    figure.set_figheight(0.6)
    figure.text(0.01, 0.5, why, va="center", color=UNCHECKED)
