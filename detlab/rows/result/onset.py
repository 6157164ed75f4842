"""The first difference: as data, as a sentence, and among the lines around it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detlab.core.contrast import Marked, contrast
from detlab.core.summary import Section
from detlab.core.text import clip, printable, quoted
from detlab.judge.pairing import ALONE
from detlab.rows.read.clock import NO_TICK
from detlab.rows.read.run import Run
from detlab.rows.result import tables
from detlab.rows.result.typed import NEAR, float_bits, unquoted
from detlab.rows.result.verdict import Verdict

_WIDTH = 110
_ROWS_BEFORE, _ROWS_AFTER, _MOST_HEADINGS, _ROWS_SEARCHED = 3, 2, 6, 1 << 18


def onset_row(verdict: Verdict) -> dict[str, Any] | None:
    """The onset as a row of `diffs`."""
    if verdict.onset is None:
        return None
    row, cell = verdict.onset
    if cell is None:
        found = tables.moved_diff(verdict, row)
    else:
        found = tables.diffs_table(verdict, np.array([cell]))
    first: dict[str, Any] = found.to_pylist()[0]
    return first


def onset_json(verdict: Verdict) -> dict[str, Any] | None:
    if (diff := onset_row(verdict)) is None:
        return None
    evidence = verdict.extent.evidence
    columns = zip(evidence.key, tables.key_names(evidence), strict=True)
    key = {evidence.fields.names[field]: diff[name] for field, name in columns}
    onset = {name: diff[name] for name in ("tick", "line_a", "line_b", "change")}
    onset |= {"key": key or None} | {name: diff[name] for name in ("field", "a", "b")}
    return onset | {name: diff[name] for name in ("file_a", "file_b") if name in diff}


def headline(verdict: Verdict, onset: dict[str, Any]) -> str:
    evidence = verdict.extent.evidence
    line = onset["line_a"] or onset["line_b"]
    place = f"line {line}" if line else "a file"
    if onset["tick"] is not None:
        place = f"tick {onset['tick']}"
    place += "".join(f", {name} {value}" for name, value in (onset["key"] or {}).items())
    if onset["change"] != "changed":
        side, text = ("A", onset["a"]) if onset["change"] == "only_a" else ("B", onset["b"])
        what = f"only {side} has {_lone_row(verdict, side, text, onset)}"
    elif onset["field"] is None:
        what = "a row stands at another place"
    else:
        a, b = _values(onset["a"], onset["b"])
        what = f"{onset['field']} is {a} in A and {b} in B"
    names = evidence.which_is_which
    if len(verdict.real):
        return f"the runs part at {place}: {what}{names}."
    return f"all differences were set aside; the first is at {place}: {what}{names}."


def _values(a: str | None, b: str | None) -> list[str]:
    if a is None or b is None:
        return ["absent" if text is None else quoted(text, 60) for text in (a, b)]
    return list(map(str, contrast(a, b, 60)))


def _lone_row(verdict: Verdict, side: str, text: str, onset: dict[str, Any]) -> str:
    extent = verdict.extent
    if not onset[f"line_{side.lower()}"]:
        return f"the file {onset[f'file_{side.lower()}']}"
    if extent.evidence.are_calls and verdict.onset:
        fields = extent.evidence.fields.codes_of(["hook", "caller"])
        values = extent.values(np.array([verdict.onset[0]]), fields)
        hook, caller = (unquoted(own)[0].as_py() for own in values)
        if hook:
            return f"a call to {hook}{f' from {caller}' if caller else ''}"
    return "this row" if onset["key"] else quoted(text, 100)


def distance(verdict: Verdict, diff: dict[str, Any]) -> Iterator[str]:
    """By how much the first two values differ."""
    if not verdict.onset or verdict.onset[1] is None or diff["field"] is None:
        return
    own = verdict.extent.cells.take(np.array([verdict.onset[1]]))
    sample = verdict.extent.evidence.a.sample
    usual = sample.texts(sample.places(own.pairs.path[0])).drop_null().unique()
    # Two words far apart may be hashes, unless nearly all the field's values look like floats.
    are_floats = len(usual) > 3 and len(float_bits(usual, usual)[0]) >= 0.8 * len(usual)
    _, bits = float_bits(own.a, own.b, np.inf if are_floats else NEAR)
    if len(bits.orig):
        a, b = (side.astype("f4" if bits.single[0] else "f8")[0] for side in (bits.orig, bits.ours))
        apart = f"{bits.gap[0]:.3g} apart, {bits.ulps[0]:,.0f} ULP"
        yield f"As the bits of floats, they are {a!s} and {b!s}: {apart}."
    elif diff["ulps"] is not None and np.isfinite(diff["error"]):
        steps = f", {diff['ulps']:,.0f} ULP" if diff["ulps"] < 1e7 else ""
        amount = f"{diff['error']:.3g} ({diff['rel_error']:.3g} relative{steps})"
        yield f"The two values are {amount} apart."


def shown(run: Run, row: int) -> str:
    if run.origin != "trace":
        return run.lines.shown(row).expandtabs(4)
    words = run.words(np.array([row]))
    if words.forms[0].style != "json":
        return run.lines.shown(row)
    texts = unquoted(words.texts(np.arange(len(words.starts)))).to_pylist()
    values = {
        run.fields.names[f]: text for f, text in zip(words.field.tolist(), texts, strict=True)
    }
    args = [f"{name[5:]}={values.pop(name)}" for name in list(values) if name.startswith("args.")]
    call = f"{values.pop('hook', '')}({', '.join(args)}) -> {values.pop('ret', '...')}"
    for name, link in (("caller", "from"), ("tick", "at tick")):
        if name in values:
            call += f" {link} {values.pop(name)}"
    return " ".join([call, *(f"{name}={text}" for name, text in values.items())])


def _headings(run: Run, row: int) -> list[int]:
    """The rows that enclose this one: its tick's heading, and each that is indented less."""
    if run.layout.style != "text":
        return []
    lines, found = run.lines, []
    above = np.arange(max(row - _ROWS_SEARCHED, 0), row + 1)
    starts, indents = lines.offsets[above], np.zeros(len(above), np.int64)
    moving = np.arange(len(above))
    while len(moving := moving[np.isin(lines.data[starts[moving] + indents[moving]], (9, 32))]):
        indents[moving] += 1
    # Figures that are aligned on the right are no headings.
    if not lines[row].lstrip()[:1].isdigit():
        least = np.minimum.accumulate(indents[::-1])[::-1]
        found = above[:-1][indents[:-1] < least[1:]].tolist()
    if run.clock and (tick := run.ticks(np.array([row]))[0]) != NO_TICK:
        for size in (256, _ROWS_SEARCHED):
            rows = above[-size:]
            own = rows[run.own_ticks(run.words(rows)) == tick]
            if len(own) or run.clock.field is None:
                found += own[-1:].tolist()
                break
    return sorted(set(found) - {row})[-_MOST_HEADINGS:]


def surroundings(verdict: Verdict) -> Section:
    assert verdict.onset is not None
    extent, (row, _) = verdict.extent, verdict.onset
    (a, b), i, j = extent.evidence.inputs.runs, int(extent.rows.a[row]), int(extent.rows.b[row])
    run, own, side = (a, i, "A") if i != ALONE else (b, j, "B")

    def entry(name: str, run: Run, row: int, cell: Marked | None = None) -> list[Any]:
        line = int(run.lines.numbers(np.array(row)))
        file = run.files[int(run.file_of(np.array(row)))] if run.files else ""
        return [name, f"{file}:{line}" if file else line, cell or Marked([_short(shown(run, row))])]

    first = int(run.file_rows[run.file_of(np.array(own))]) + 1 if run.files else 0
    before = {*_headings(run, own), *range(own - _ROWS_BEFORE, own)}
    grid = [entry("", run, n) for n in sorted(before) if n >= first]
    if run.layout.has_header:
        header = run.layout.separator.expandtabs(4).join(run.layout.columns)
        grid.insert(0, ["", "", Marked([_short(header)])])
    if ALONE not in (i, j):
        x, y = contrast(shown(a, i), shown(b, j), _WIDTH, quote=False)
        grid += [entry("A", a, i, x), entry("B", b, j, y)]
    else:
        grid.append(entry(f"only {side}", run, own, Marked(["", _short(shown(run, own)), ""])))
        grid += [entry("", run, n) for n in range(own + 1, min(own + 1 + _ROWS_AFTER, len(run)))]
    title = f"The first difference, among the lines of {run.name}"
    return Section(title, (), ["", "line", ""], grid, role="lead")


def _short(text: str) -> str:
    return printable(clip(text, _WIDTH))
