"""A comparison of rows, as its explorer walks it."""

import contextlib
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from detlab.core.arrays import Array, Pool, grouped, labels, locate, run_starts, table_of
from detlab.core.drill import Axis, Listing, Series
from detlab.core.summary import Summary
from detlab.core.text import count
from detlab.explain.findings import Finding
from detlab.judge.advice import Advice, smallest_tolerances
from detlab.judge.differences import Difference, Differences, Grouping, Index, Side
from detlab.judge.pairing import ALONE
from detlab.judge.pairs import Pairs
from detlab.judge.types import is_float, is_mixed
from detlab.rows.columns import values_of
from detlab.rows.read.clock import NO_TICK
from detlab.rows.read.forms import WHOLE_ROW
from detlab.rows.result import onset, tables
from detlab.rows.result.comparison import RowComparison
from detlab.rows.result.summary import rows_summary
from detlab.rows.result.typed import measures, unquoted

_MOVED = -1
"""In place of a cell, for a pair that only stands at another place."""
_MOST_POINTS = 600
_ROWS_SEARCHED = 30_000
_SHOWN_COLUMNS = ("change", "field", "a", "b")


def _spread(items: Array, most: int) -> Array:
    return items[np.linspace(0, len(items) - 1, most).astype(int)] if len(items) > most else items


def _number(text: str | None) -> float:
    with contextlib.suppress(TypeError, ValueError):
        return float(str(text))
    return np.nan


def _extremes(pairs: Pairs, measured: dict[str, pa.Array]) -> Array:
    """The few pairs of floats that decide each field's smallest tolerance."""
    floats, found = np.flatnonzero(is_float(pairs.kind)), []
    gaps = [values_of(measured[name]) for name in ("error", "rel_error", "ulps")]
    for places in grouped(pairs.path[floats]).values():
        own = floats[places]
        finite = np.isfinite(gaps[0][own])
        found += own[~finite][:1].tolist()
        if len(own := own[finite]):
            found += [
                own[sizes.argmax()]
                for sizes in (*(g[own] for g in gaps), is_mixed(pairs.kind[own]))
            ]
    return np.unique(np.array(found, np.int64))


class RowDifferences(Differences):
    takes_tolerance = True
    # These outlast a change of tolerance.
    _cells: Array
    """Each candidate's cell."""
    _ticks: Array | None
    """The tick at each position, where a tick is not its own position."""
    _extremes: Array
    _findings: list[Finding]

    def __init__(self, c: RowComparison, earlier: "RowDifferences | None" = None) -> None:
        super().__init__(c)
        self._c, self._verdict, self._extent = c, c.verdict, c.verdict.extent
        self.noun = "call" if c.evidence.are_calls else "row"
        layouts = [run.layout for run in c.evidence.inputs.runs]
        if all(layout.has_header for layout in layouts):
            self.headers = [own.separator.expandtabs(4).join(own.columns) for own in layouts]
        if earlier:
            self.index, self._cells, self._ticks = earlier.index, earlier._cells, earlier._ticks
            self._extremes, self._findings = earlier._extremes, earlier._findings
        else:
            self._make_index()
            self._findings = c.first_findings if len(c.summarised.real) else []
        flags = np.zeros((2, len(self._verdict.pairs) + 1), bool)
        flags[0, self._verdict.failed] = flags[1, self._verdict.real] = True
        flags[0, _MOVED] = self._verdict.order_counts
        self.failed, self.real = flags[0][self._cells], flags[1][self._cells]

    def _positions(self) -> tuple[Array, Axis]:
        """Whole ticks stand for themselves. Times and fractions stand at their rank."""
        clock, places = self._c.evidence.clock, tables.positions(self._extent)
        self._ticks = None
        if not clock:
            return places, Axis("line")
        if clock.spelling in ("real", "time"):
            ticks = self._ticks = np.unique(places[run_starts(places)])
            names = Axis("tick", lambda rank: str(clock.shown(ticks[rank]) or "start"))
            return ticks.searchsorted(places), names
        if not (early := places == NO_TICK).any():
            return places, Axis("tick")
        start = int(places[~early].min()) - 1 if not early.all() else 0
        return np.where(early, start, places), Axis(
            "tick", lambda t: str(t) * (t > start) or "start"
        )

    def _make_index(self) -> None:
        extent, pairs, evidence = self._extent, self._verdict.pairs, self._c.evidence
        places, axis = self._positions()
        cells = self._verdict.in_time_order(np.arange(len(pairs)))
        rows, fields = pairs.row[cells], pairs.path[cells]
        measured = measures(pairs, extent.cells.a, extent.cells.b)
        error = measured["error"].to_numpy(False)[cells]
        self._extremes = _extremes(pairs, measured)
        names = [*evidence.fields.names, "(order of rows)"]
        names[WHOLE_ROW] = f"({self.noun} on one side)"
        if len(moved := np.flatnonzero(extent.moved)):
            extra: tuple[Any, ...] = (_MOVED, moved, len(names) - 1, np.nan)
            cells, rows, fields, error = (
                np.append(own, np.broadcast_to(more, moved.shape))
                for own, more in zip((cells, rows, fields, error), extra, strict=True)
            )
            order = np.argsort(places[rows], kind="stable")
            cells, rows, fields, error = cells[order], rows[order], fields[order], error[order]
        starts = run_starts(rows)
        sizes, groupings, entity = np.diff(starts, append=len(rows)), {}, None
        if evidence.are_calls:
            pool = Pool[str]()
            codes = pool.codes(self._callers(rows[starts]))
            groupings["caller"] = Grouping(list(pool), np.repeat(codes, sizes))
        groupings["field"] = Grouping(names, fields)
        if evidence.key:
            coded = pa.array(extent.entities(rows[starts])).dictionary_encode()
            entity = np.repeat(values_of(coded.indices), sizes)
        self._cells = cells
        self.index = Index(axis, places, extent.is_paired, rows, groupings, error, entity)

    def _texts(self, rows: Array, fields: list[int]) -> list[tuple[str | None, ...]]:
        columns = (unquoted(own).to_pylist() for own in self._extent.values(rows, fields))
        return list(zip(*columns, strict=True))

    def _callers(self, rows: Array) -> list[str]:
        found = self._texts(rows, self._c.evidence.fields.codes_of(["hook", "caller"]))
        return [" from ".join(filter(None, own)) for own in found]

    def keys(self, rows: Array) -> list[str]:
        names, key = tables.key_names(self._c.evidence), self._c.evidence.key
        found = self._texts(rows, key)
        return [", ".join(f"{n} {v}" for n, v in zip(names, own, strict=True)) for own in found]

    def like(self, rows: Array, model: int) -> Array:
        both = np.append(rows, model)
        if self._c.evidence.key:
            sorts = self._extent.entities(both)
        else:
            sorts = values_of(self._extent.sorts(both).dictionary_encode("encode").indices)
        found: Array = rows[sorts[:-1] == sorts[-1]]
        return found

    def position_of(self, tick: Any) -> int | None:
        clock, every = self._c.evidence.clock, self.index.every
        if clock and (self._ticks is not None or not isinstance(tick, int)):
            tick = clock.parse(pa.array([str(tick).encode()], pa.large_binary()))[0]
        elif not str(tick).isdecimal() and not isinstance(tick, int):
            return None
        known = every if self._ticks is None else self._ticks
        place = int(known.searchsorted(int(tick)))
        return int(every[place]) if place < len(known) and known[place] == int(tick) else None

    def sides(self, row: int) -> tuple[Side | None, Side | None]:
        found: list[Side | None] = []
        for run, side in self._extent.sides:
            if (own := int(side[row])) == ALONE:
                found.append(None)
                continue
            file = f"{run.files[int(run.file_of(np.array(own)))]}:" if run.files else ""
            found.append(Side(f"{file}{run.lines.numbers(np.array(own))}", onset.shown(run, own)))
        return found[0], found[1]

    def in_row(self, diffs: Array) -> list[Difference]:
        cells, pairs, found = self._cells[diffs], self._verdict.pairs, []
        cells = cells[cells != _MOVED]
        for cell, diff in zip(
            cells, tables.diffs_table(self._verdict, cells).to_pylist(), strict=True
        ):
            if diff["field"] is None:
                continue
            remarks = [f"{diff['error']:.3g} apart"] if diff["error"] is not None else []
            if diff["ulps"] is not None and diff["ulps"] < 1e7:
                remarks.append(f"{diff['ulps']:,.0f} ULP")
            remarks += ["set aside"] * bool(diff["set_aside"])
            least, _ = smallest_tolerances(pairs, np.array([cell])[is_float(pairs.kind[[cell]])])
            offer = next(({"ftol": ftol, "ftol_kind": kind} for kind, ftol in least.items()), None)
            found.append(Difference(diff["field"], diff["a"], diff["b"], ", ".join(remarks), offer))
        return found

    def table(self, diffs: Array) -> pa.Table:
        cells = self._cells[diffs]
        found = tables.diffs_table(self._verdict, cells[cells != _MOVED])
        if not len(moved := self.index.row[diffs[cells == _MOVED]]):
            return found
        change = {"change": labels(["moved"], np.zeros(len(moved), int))}
        parts = [found, table_of(tables.where(self._extent, moved) | change)]
        order = np.argsort(np.argsort(cells == _MOVED, kind="stable"))
        return pa.concat_tables(parts, promote_options="default").take(order)

    def listing(self, title: str, diffs: Array) -> Listing:
        index, keys = self.index, ["key"] * bool(self._c.evidence.key)

        def cells(items: Array) -> list[list[Any]]:
            rows, named = [], self.keys(index.row[items]) if keys else []
            found = self.table(items).select(["line_a", "line_b", *_SHOWN_COLUMNS]).to_pylist()
            for place, (item, diff) in enumerate(zip(items, found, strict=True)):
                where = [index.axis.name_of(int(index.position[item])), *named[place : place + 1]]
                if diff["field"] is not None:
                    rows.append([*where, diff["field"], diff["a"], diff["b"]])
                else:
                    lines = (diff[name] and f"line {diff[name]}" for name in ("line_a", "line_b"))
                    what = {"only_a": "(only in A)", "only_b": "(only in B)"}
                    rows.append([*where, what.get(diff["change"], "(moved)"), *lines])
            return rows

        header = [index.axis.unit, *keys, "field", "A", "B"]
        empty = f"No {self.noun} differs here."
        return Listing(title, header, diffs, cells, {}, self.real.__getitem__, empty)

    @cached_property
    def _fields(self) -> dict[str, Array]:
        grouping = self.index.groupings["field"]
        return {grouping.names[code]: own for code, own in grouping.members.items()}

    def series(self, row: int, field: str) -> Series | None:
        index, extent, own = self.index, self._extent, self._fields[field]
        if not len(own := own[self.failed[own]]):
            return None
        if index.entity is not None:
            (model,) = own[index.row[own] == row][:1].tolist() or own[:1].tolist()
            own, row = own[index.entity[own] == index.entity[model]], int(index.row[model])
        failing, sampled = np.sort(index.row[own]), len(own) > _MOST_POINTS
        own = _spread(own, _MOST_POINTS)
        own = own[np.isin(index.row[own], self.like(index.row[own], row))]
        diffs = self.table(own)
        a, b = (diffs[f"number_{side}"].to_numpy() for side in "ab")
        if np.isnan(a).all() and np.isnan(b).all():
            return None
        if index.entity is None:
            others = np.arange(min(len(extent), 8 * _MOST_POINTS))
            others = others * len(extent) // len(others)
            sampled |= len(others) < len(extent)
        else:
            ticks = _spread(index.every, max(_ROWS_SEARCHED * len(index.every) // len(extent), 2))
            ticks = _spread(ticks, _MOST_POINTS)
            others = np.concatenate([index.rows_at(t)[:_ROWS_SEARCHED] for t in ticks.tolist()])
            sampled |= len(ticks) < len(index.every)
        others = self.like(others[extent.is_paired[others] & ~locate(failing, others)[1]], row)
        # The bits of a float are no decimal number, and are drawn only where they differ.
        first = int(np.isfinite(a).argmax())
        others = others[: len(others) * (_number(diffs["a"][first].as_py()) == a[first])]
        texts = self._texts(others, [self._c.evidence.fields.named(field)])
        same = [_number(text) for (text,) in texts]
        title = field + "".join(f" of {key}" for key in self.keys(np.array([row])))
        places = np.append(index.row_position[others], index.position[own])
        differs = np.arange(len(places)) >= len(others)
        return Series(
            title + " (a sample)" * sampled, places, np.append(same, a), np.append(same, b), differs
        )

    def ignoring(self, field: str) -> Self:
        entries = self._c.options.overrides.entries
        return type(self)(self._c.with_tolerance(entries, ignore=[field]), self)

    def with_tolerance(self, tolerance: Any) -> Self:
        return type(self)(self._c.with_tolerance(tolerance), self)

    def advice(self, field: str) -> Advice:
        ruling, pairs = self._verdict.ruling, self._verdict.pairs
        floats = self._extremes[~ruling.ignored[self._extremes]]
        cells: Array | slice = slice(None)
        if field != "*":
            floats = floats[pairs.path[floats] == self._c.evidence.fields.named(field)]
            cells = self._cells[self._fields[field]]
        values = count(int(np.count_nonzero(ruling.failed[cells])), "differing value")
        effect = f"{'all fields have' if field == '*' else field + ' has'} {values}"
        used = np.flatnonzero(np.bincount(ruling.table.policy_of[cells]))
        policies = list(dict.fromkeys(ruling.policies[own] for own in used.tolist()))
        return Advice(policies, effect, *smallest_tolerances(pairs, floats))

    def verdict(self, rows: int) -> Summary:
        return rows_summary(self._c.summarised, self._c.result, [], rows)

    def finding(self, row: int, field: str) -> str:
        sort = self._extent.sorts(np.array([row]))[0].as_py()
        found = [f for f in self._findings if f.path == field and f.group in (sort, "", "row")]
        if not found:
            return ""
        cause = found[0].cause.replace("unknown", "cause unknown")
        return f"{cause}. {found[0].detail}"
