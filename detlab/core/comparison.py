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
from detlab.core.summary import MAX_DIFFS, SUMMARY_ROWS, Case, Summary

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
        """The names of the tables. Each is an attribute, and a Parquet file in an export.

        >>> "diffs" in dl.compare_trace(dl.demo_data()).table_names()
        True
        """
        return [name for name in dir(cls) if isinstance(getattr(cls, name, None), table)]

    def arrow(self, name: str) -> pa.Table:
        """The table called `name`, as a pyarrow Table. Polars and DuckDB take it without a copy.

        >>> dl.compare_trace(dl.demo_data()).arrow("diffs").column_names[:4]
        ['log', 'call_id', 'hook', 'path']
        """
        if name not in self._tables:
            if name not in (names := self.table_names()):
                raise UsageError(f"there is no table {name!r}{did_you_mean(name, names)}")
            self._tables[name] = getattr(type(self), name).build(self)
        return self._tables[name]

    @abstractmethod
    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        """The verdict and where to look, with at most `rows` rows in each part.

        This is what printing the result shows.

        >>> dl.compare_trace(dl.demo_data()).summary(rows=2).result
        'DIVERGED'
        """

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
    """What every comparing function gives: a verdict, tables, a plot, an explorer and a report.

    It is true only when it is `ok`, so it can be asserted. Printed, it shows its summary.

    >>> r = dl.compare_trace(dl.demo_data())
    >>> isinstance(r, dl.Comparison), bool(r)
    (True, False)
    """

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
        """The verdict: `OK`, `DIVERGED`, or a word for why it is neither.

        Those are `INCOMPLETE`, `INVALID` and `NOTHING_COMPARED`, and for traces also `KNOWN`
        (against a baseline) and `VALID` (when only validating).

        >>> dl.compare_trace(dl.demo_data()).result
        'DIVERGED'
        """

    @property
    def exit_code(self) -> int:
        """What the command exits with: 0 for a pass, 1 for a divergence, 2 for no verdict.

        >>> dl.compare_trace(dl.demo_data()).exit_code
        1
        """
        return EXIT_CODES[self.result]

    @property
    def ok(self) -> bool:
        """True only when something was compared and all of it agreed.

        >>> run = dl.demo_data() / "original.txt"
        >>> dl.compare_hashes(run, run).ok
        True
        """
        return self.result == "OK"

    def __bool__(self) -> bool:
        # Otherwise `assert compare(...)` would pass on any result.
        return self.ok

    @abstractmethod
    def _details(self, max_diffs: int) -> dict[str, Any]: ...

    def to_dict(self, max_diffs: int = MAX_DIFFS) -> dict[str, Any]:
        """What `--json-out` writes, with at most `max_diffs` of the differences.

        >>> len(dl.compare_trace(dl.demo_data()).to_dict(max_diffs=3)["diffs"])
        3
        """
        verdict = {"kind": self.kind, "result": self.result, "exit_code": self.exit_code}
        return verdict | self._details(max_diffs)

    def cases(self) -> list[Case]:
        """Its parts, for `--junit`."""
        return []

    def plot(self) -> PlotFigure:
        """An overview of where the runs differ, as a matplotlib figure that needs no pyplot.

        >>> dl.compare_trace(dl.demo_data()).plot().savefig("overview.png")
        """
        from detlab.views.plots.figure import new_figure

        figure = new_figure()
        pkgutil.resolve_name(registry()[self.kind].plot)(figure, self)
        return figure

    def explore(self, **options: Any) -> Any:
        """A live explorer, to show as the last line of a notebook cell.

        `options` go to this kind's explorer. For hashes, `trace=` links each tick to its calls.
        The explorer's `selection` is what it shows, as a DataFrame.

        >>> explorer = dl.compare_trace(dl.demo_data()).explore()
        >>> "hook" in explorer.selection.columns
        True
        """
        return pkgutil.resolve_name(registry()[self.kind].explorer)(self, **options)

    def to_parquet(self, folder: PathLike) -> Path:
        """Write each table into `folder` as Parquet, with all that `dl.load` needs.

        An earlier export there is replaced, and other files are left alone. Returns the folder.

        >>> folder = dl.compare_trace(dl.demo_data()).to_parquet("run")
        >>> (folder / "diffs.parquet").exists()
        True
        """
        from detlab.store.export import export

        return export(self, folder)

    def report(self, file: PathLike, *, template: PathLike | None = None) -> Path:
        """Run a report notebook on this comparison, and save it as `file`: `.html` or `.ipynb`.

        `template` is a notebook of your own, with a cell tagged `parameters`. Returns the path.

        >>> dl.compare_trace(dl.demo_data()).report("run.html").name
        'run.html'
        """
        from detlab.views.report import write_report

        return write_report(self, file, template)
