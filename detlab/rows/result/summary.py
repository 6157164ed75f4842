"""The summary of a comparison of rows, and its parts for a CI page."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import run_starts
from detlab.core.keywords import for_the_reader
from detlab.core.summary import (
    Case,
    Role,
    Section,
    Summary,
    arrow_section,
    list_section,
    unchecked_section,
    where_to_look,
)
from detlab.core.text import count, listing
from detlab.explain.findings import Finding
from detlab.explain.forms import finding_line
from detlab.judge.pairing import ALONE
from detlab.rows.read.clock import NO_TICK
from detlab.rows.read.forms import WHOLE_ROW
from detlab.rows.read.layout import SEPARATORS
from detlab.rows.read.run import Run
from detlab.rows.result import onset, tables
from detlab.rows.result.verdict import Verdict

_MOST_CASES = 200


def rows_summary(verdict: Verdict, result: str, findings: Sequence[Finding], most: int) -> Summary:
    extent, evidence = verdict.extent, verdict.extent.evidence
    names = evidence.which_is_which
    noun = "call" if evidence.are_calls else "row"
    reading = Section(
        "How the inputs were read",
        [*_reading(verdict), *map(for_the_reader, evidence.inputs.warnings)],
    )
    unchecked = unchecked_section(_not_checked(verdict))
    if result == "NOTHING_COMPARED":
        why = "every field is ignored" if len(extent) else "there is no row to compare"
        return Summary(result, f"{why}{names}.", [reading, unchecked])
    if not (first := onset.onset_json(verdict)):
        agree = (
            f"all {count(len(extent), noun)} agree" if len(extent) > 1 else f"the one {noun} agrees"
        )
        if result == "INCOMPLETE":
            agree = "no difference was found, but some calls were not recorded whole"
        return Summary(result, f"{agree}{names}.", [reading, unchecked])
    lines = (
        finding_line(finding, "call" if evidence.are_calls else "line") for finding in findings
    )
    asides = [f"{pasteable(aside.flags)}  # {aside.what}" for aside in verdict.asides]
    sections = [
        onset.surroundings(verdict),
        where_to_look(
            [*onset.distance(verdict, onset.onset_row(verdict) or {}), *_spread(verdict, noun)]
        ),
        _first_diffs(verdict, first["tick"], most),
        *_spread_tables(verdict, most),
        list_section("Findings", lines, total=len(findings), most=most, where=".findings"),
        list_section(
            "Set aside, each after the flags that leave it out",
            asides,
            total=len(asides),
            most=most,
            where=".set_aside",
        ),
    ]
    return Summary(result, onset.headline(verdict, first), [*sections, reading, unchecked])


def pasteable(flags: Sequence[str]) -> str:
    """Double quotes suit every shell, but not a text with a character that some shell expands."""

    def quote(word: str) -> str:
        if re.fullmatch(r"[\w.:/+-]+|[0-9,]+", word, re.ASCII):
            return word
        return shlex.quote(word) if re.search(r'["$`\\!%]', word) else f'"{word}"'

    return " ".join(map(quote, flags))


def _described(run: Run) -> str:
    layout = run.layout
    if run.origin == "trace":
        return f"a sequence of {count(len(run), 'call')}"
    rows = len(run) - len(run.files)
    if layout.style == "text":
        what = f"a text log of {count(rows, 'line')}"
    elif layout.style == "json":
        what = f"{'a table' if run.origin == 'frame' else 'JSON lines'} with {count(rows, 'row')}"
    else:
        columns = f"{count(len(layout.columns), 'column')} between {SEPARATORS[layout.separator]}"
        columns += ", with decimal commas" * layout.decimal_comma
        what = f"a table with {count(rows, 'row')} and {columns}"
    return f"{what} in {count(len(run.files), 'file')}" if run.files else what


def _reading(verdict: Verdict) -> Iterator[str]:
    evidence, options = verdict.extent.evidence, verdict.options
    a, b = _described(evidence.a), _described(evidence.b)
    yield f"Each is {a}." if a == b else f"A is {a}, and B is {b}."
    if clock := evidence.clock:
        is_given = options.tick or (evidence.are_calls and clock.field == "tick")
        name = (clock.field or "the number in each file's name") + " (a guess)" * (not is_given)
        name += ", and the newest rows come first" * (clock.trend == "falling")
        yield f"The tick is {name}."
    if evidence.key:
        key = listing([evidence.fields.names[field] for field in evidence.key])
        yield f"Rows pair by {'tick and ' * bool(clock)}{key}{' (a guess)' * (not options.key)}."
    elif evidence.are_calls:
        yield "Calls are aligned by hook, arguments and caller, thread by thread."
    else:
        yield "Rows are aligned in order."


def _place(verdict: Verdict, row: int) -> str:
    where = tables.where(verdict.extent, np.array([row]))
    tick, a, b = (where[name][0].as_py() for name in ("tick", "line_a", "line_b"))
    return f"tick {tick}" if tick is not None else f"line {a} of A" if a else f"line {b} of B"


def _spread(verdict: Verdict, noun: str) -> Iterator[str]:
    extent = verdict.extent
    if not len(verdict.real):
        yield "Nothing else differs, so the runs agree if these do not matter."
        return
    rows = verdict.pairs.row[verdict.real]
    rows = rows[run_starts(rows)]
    only_b, only_a = (int((side[rows] == ALONE).sum()) for _, side in extent.sides)
    parts = [f"{count(changed, noun)} changed"] if (changed := len(rows) - only_a - only_b) else []
    parts += [f"{count(n, noun)} only in {side}" for n, side in ((only_a, "A"), (only_b, "B")) if n]
    reach = "In all" if extent.is_whole else f"Up to {_place(verdict, len(extent) - 1)}"
    ticks = np.unique(extent.cell_ticks[verdict.real])
    within = f", in {count(len(ticks), 'tick')}" if ticks[-1] != NO_TICK else ""
    yield f"{reach}: {listing(parts)}{within}."
    if not extent.is_whole:
        yield "This summary stops there. The tables cover the rest: see .ticks"
    elif len(paired := np.flatnonzero(extent.is_paired)):
        yield from _ending(verdict, int(rows[-1]), int(paired[-1]))


def _ending(verdict: Verdict, last_diff: int, last_pair: int) -> Iterator[str]:
    extent, place = verdict.extent, _place(verdict, last_diff)
    if last_pair < len(extent) - 1:
        for name, (_, rows) in zip("AB", extent.sides, strict=True):
            if (rows[last_pair + 1 :] == ALONE).all():
                yield f"{name} ends at {_place(verdict, last_pair)}, and the other goes on."
    elif extent.evidence.inputs.in_order and place != _place(verdict, last_pair):
        yield f"After {place} the runs agree again."


def _section(title: str, table: pa.Table, most: int, where: str, role: Role = "detail") -> Section:
    """Without the columns that say nothing, and with errors to three digits."""
    shown = table.slice(0, most)
    table = table.select(
        [name for name in table.column_names if shown[name].null_count < len(shown)]
    )
    section = arrow_section(title, table, most, where, role=role)
    rounded = [name in ("error", "max_error", "ulps", "max_ulps") for name in section.header]
    rows = [
        [
            _three_digits(cell) if short and cell is not None else cell
            for cell, short in zip(row, rounded, strict=True)
        ]
        for row in section.rows
    ]
    return replace(section, rows=rows)


def _three_digits(number: float) -> float:
    return int(number) if number < 1e15 and number == int(number) else float(f"{number:.3g}")


def _first_diffs(verdict: Verdict, tick: object, most: int) -> Section:
    cells = verdict.in_time_order(verdict.real)
    if tick is not None:
        ticks = verdict.extent.cell_ticks[cells]
        cells = cells[: run_starts(np.append(ticks, NO_TICK))[1]] if len(cells) else cells
    if len(cells) < 2:
        return Section("")
    table = tables.diffs_table(verdict, cells[:most])
    table = table.drop_columns(["tick", "number_a", "number_b", "rel_error", "ulps"])
    table = table.select([name for name in table.column_names if not name.startswith("file_")])
    if len(table["change"].unique()) == 1 and table["change"][0].as_py() == "changed":
        table = table.drop_columns("change")
    if verdict.extent.evidence.a.layout.style == "text":
        rows = verdict.extent.rows.a[verdict.pairs.row[cells[:most]]]
        is_whole = verdict.pairs.path[cells[:most]] == WHOLE_ROW
        lines = tables.line_texts(verdict.extent.evidence.a, np.where(is_whole, ALONE, rows))
        table = table.drop_columns("error").append_column("in", pc.utf8_trim_whitespace(lines))
    title = "The first differences" if tick is None else f"The differences at tick {tick}"
    section = _section(title, table, most, ".diffs", "diffs")
    return replace(section, left_out=f"and {len(cells) - most:,} more" * (len(cells) > most))


def _spread_tables(verdict: Verdict, most: int) -> Iterator[Section]:
    if verdict.extent.evidence.are_calls and len(verdict.real):
        yield _section("Calls by caller", tables.callers_table(verdict), most, ".callers")
    if len(verdict.real) < 2:
        return
    fields = tables.fields_table(verdict, verdict.real)
    hidden = ["tolerated", "max_ulps", "line_b", "file_b"]
    hidden += ["line_a", "file_a"] * bool(verdict.extent.evidence.clock)
    fields = fields.select([name for name in fields.column_names if name not in hidden])
    if len(fields):
        yield _section("Fields, in the order in which they first differ", fields, most, ".fields")
    if len(entities := tables.entities_table(verdict)) > 1:
        quiet = [name for name in tables.CHANGES[1:] if not pc.sum(entities[name]).as_py()]
        entities = entities.select([n for n in entities.column_names if n not in hidden + quiet])
        yield _section(
            "Entities, in the order in which they first differ", entities, most, ".entities"
        )


def _not_checked(verdict: Verdict) -> Iterator[str]:
    extent, evidence, options = verdict.extent, verdict.extent.evidence, verdict.options
    if options.overrides.ignore:
        yield f"ignored on request: {listing(options.overrides.ignore, 40)}"
    if len(verdict.tolerated):
        yield f"{count(len(verdict.tolerated), 'value')} passed only through tolerance"
    if options.key or options.any_order:
        yield "the order of rows" + " within a tick" * bool(evidence.clock and not evidence.key)
    yield from evidence.inputs.left_out
    if failed := evidence.inputs.failed_calls:
        yield f"what was not recorded in {count(failed, 'call')} with an 'err' or a damaged line"
    if evidence.are_calls:
        yield "ts, call_id, mode, the numbers of threads, and pointers unless their policy is exact"
    for start, stretch in zip(extent.starts.tolist(), extent.stretches, strict=False):
        if stretch.given_up:
            yield f"alignment was given up at {_place(verdict, start)}; rows pair by place there"
            break


def field_cases(verdict: Verdict) -> Iterator[Case]:
    for row in tables.fields_table(verdict, verdict.failed).slice(0, _MOST_CASES).to_pylist():
        place = f"line {row['line_a']}" if row["tick"] is None else f"tick {row['tick']}"
        aside = ", set aside" * bool(row["set_aside"])
        yield Case(row["field"], "failure", f"{count(row['diffs'], 'diff')} from {place}{aside}")
