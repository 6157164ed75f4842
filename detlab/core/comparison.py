"""The base of every comparison: verdict, tables, display, export and report."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar, overload

from detlab.core.arrays import frame
from detlab.core.errors import UsageError, did_you_mean
from detlab.core.kind import registry
from detlab.core.source import PathLike, Source
from detlab.core.summary import Case, Summary

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from detlab.views.plots.figure import PlotFigure

EXIT_CODES = {
    "OK": 0,
    "VALID": 0,
    "KNOWN": 0,
    "DIVERGED": 1,
    "INCOMPLETE": 2,
    "INVALID": 2,
    "NOTHING_COMPARED": 2,
}
MAX_DIFFS = 10_000
SUMMARY_ROWS = 8

Owner = TypeVar("Owner", bound="Tabular")


class table(Generic[Owner]):
    """Marks a method that builds an Arrow table. Read as an attribute, it is a DataFrame."""

    def __init__(self, build: Callable[[Owner], pa.Table]) -> None:
        self.build = build
        self.__doc__ = build.__doc__

    @overload
    def __get__(self, owner: None, kind: type) -> Self: ...
    @overload
    def __get__(self, owner: Owner, kind: type) -> pd.DataFrame: ...
    def __get__(self, owner: Owner | None, kind: type) -> Self | pd.DataFrame:
        # A new frame each time, over the same memory: a user's edits cannot reach the verdict.
        return self if owner is None else frame(owner.arrow(self.build.__name__))


class Tabular(ABC):
    """Something with named tables and a summary."""

    _public: ClassVar[Sequence[str]] = ("arrow", "summary", "table_names")
    """The members that a class offers to users, besides its tables and those of its bases."""

    def __init__(self) -> None:
        self._tables: dict[str, pa.Table] = {}

    @classmethod
    def public_names(cls) -> list[str]:
        listed = (name for base in cls.__mro__ for name in vars(base).get("_public", ()))
        return sorted({*listed, *cls.table_names()})

    def __dir__(self) -> list[str]:
        return self.public_names()

    @classmethod
    def table_names(cls) -> list[str]:
        return [name for name in dir(cls) if isinstance(getattr(cls, name, None), table)]

    def arrow(self, name: str) -> pa.Table:
        """One of the tables, as a pyarrow Table."""
        if name not in self._tables:
            if name not in (names := self.table_names()):
                raise UsageError(f"there is no table {name!r}{did_you_mean(name, names)}")
            self._tables[name] = getattr(type(self), name).build(self)
        return self._tables[name]

    @abstractmethod
    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        """The verdict and where to look, with at most `rows` rows in each part."""

    def __repr__(self) -> str:
        from detlab.views.terminal import render_text

        return render_text(self.summary())

    def _repr_html_(self) -> str:
        from detlab.views.html import render_html

        return render_html(self.summary())


class Stored(NamedTuple):
    """What an export keeps, besides the public tables, so that the comparison can be rebuilt."""

    state: dict[str, Any]
    tables: dict[str, pa.Table]


class Comparison(Tabular):
    _public: ClassVar[Sequence[str]] = (
        "exit_code",
        "explore",
        "ok",
        "plot",
        "report",
        "result",
        "to_dict",
        "to_parquet",
    )

    kind: ClassVar[str]
    migrations: ClassVar[Mapping[int, Callable[[Stored], Stored]]] = {}
    """For an export format, the step to the next one, where this kind's stored form changed."""

    def __init__(self, sources: Sequence[Source]) -> None:
        super().__init__()
        self.sources = list(sources)
        self.exported_to: Path | None = None
        """The folder that this was loaded from."""

    @property
    def settings(self) -> dict[str, Any]:
        """The options that it was made with, as JSON."""
        return {}

    @abstractmethod
    def stored(self) -> Stored: ...

    @classmethod
    @abstractmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self: ...

    def table_pieces(self, name: str) -> Iterable[pa.Table]:
        """A table for writing, in pieces if it may be too large to hold."""
        return [self.arrow(name)]

    @property
    @abstractmethod
    def result(self) -> str:
        """The verdict: a key of `EXIT_CODES`."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.result]

    @property
    def ok(self) -> bool:
        """True only when something was compared and all of it agreed."""
        return self.result == "OK"

    def __bool__(self) -> bool:
        # Otherwise `assert compare(...)` would pass on any result.
        return self.ok

    @abstractmethod
    def _details(self, max_diffs: int) -> dict[str, Any]: ...

    def to_dict(self, max_diffs: int = MAX_DIFFS) -> dict[str, Any]:
        """What `--json-out` writes."""
        verdict = {"kind": self.kind, "result": self.result, "exit_code": self.exit_code}
        return verdict | self._details(max_diffs)

    def cases(self) -> list[Case]:
        """Its parts, for `--junit`."""
        return []

    def plot(self) -> PlotFigure:
        from detlab.views.plots.figure import new_figure

        figure = new_figure()
        pkgutil.resolve_name(registry()[self.kind].plot)(figure, self)
        return figure

    def explore(self, **options: Any) -> Any:
        """A live explorer for a notebook."""
        return pkgutil.resolve_name(registry()[self.kind].explorer)(self, **options)

    def to_parquet(self, folder: PathLike) -> Path:
        """Export every table, with all that `dl.load` needs."""
        from detlab.store.export import export

        return export(self, folder)

    def report(self, file: PathLike, *, template: PathLike | None = None) -> Path:
        """Run a report notebook on this comparison, and save it as `.html` or `.ipynb`."""
        from detlab.views.report import write_report

        return write_report(self, file, template)
