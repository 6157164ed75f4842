"""Finds the tick of the loaded inputs, puts them in time's order, and cuts off their start."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from detlab.core.arrays import ranges, run_starts, strings
from detlab.core.errors import UsageError, did_you_mean
from detlab.core.text import count, quoted
from detlab.rows.options import Options
from detlab.rows.read.clock import NO_TICK, Clock
from detlab.rows.read.forms import Form
from detlab.rows.read.guess import clock_of, guess_clock
from detlab.rows.read.load import Inputs, load_inputs
from detlab.rows.read.run import Run


def open_inputs(given: Sequence[Any], options: Options) -> Inputs:
    inputs = load_inputs(given, options)
    runs = inputs.runs
    clock = _clock(runs, options)
    for run in runs:
        run.clock = clock
    if clock and clock.trend == "falling":
        runs = list(map(_oldest_first, runs))
    starts = _starts(runs, options)
    if any(starts):
        skipped = (f"{count(n, 'row')} of {run.name}" for n, run in zip(starts, runs, strict=True))
        inputs.left_out.append(f"the start, on request: {' and '.join(skipped)}")
        runs = [run.only(np.arange(n, len(run))) for n, run in zip(starts, runs, strict=True)]
    inputs.runs = runs
    inputs.in_order &= clock is None or clock.trend in ("rising", "falling")
    return inputs


def _forms(runs: Sequence[Run]) -> Iterator[Sequence[Form]]:
    """Those of the samples, and then of all rows, a batch at a time."""
    yield [form for run in runs for form in run.sample.forms]
    for run in runs:
        yield from (run.words(batch).forms for batch in run.batches(np.arange(len(run))))


def find_fields(runs: Sequence[Run], name: str, flag: str) -> list[int]:
    """The fields that `name` stands for, wherever in the inputs they first occur."""
    fields = runs[0].fields
    for _ in _forms(runs):
        if codes := [
            code for code, path in enumerate(fields.paths) if code and path.is_under([name])
        ]:
            return codes
    if any(map(len, runs)):
        known = [own for own in fields.names[1:] if not re.fullmatch(r"word\d+|punctuation", own)]
        raise UsageError(f"{flag}: no input has the field {name!r}{did_you_mean(name, known)}")
    return []


def _clock(runs: Sequence[Run], options: Options) -> Clock | None:
    paths, ignored = runs[0].fields.paths, options.overrides.ignore
    if options.tick is None:
        return guess_clock(runs, lambda code: not paths[code].is_under(ignored))
    if options.tick.lower() == "none" or not (codes := find_fields(runs, options.tick, "--tick")):
        return None
    if found := clock_of(runs, codes[0]):
        return found[0]
    # A field so rare that the samples lack it is taken for an integer.
    has_value = (any(codes[0] in form.slots for form in forms) for forms in _forms(runs))
    if next(has_value) or not any(has_value):
        raise UsageError(f"--tick: the values of {options.tick!r} are neither numbers nor times")
    return Clock(str(paths[codes[0]]))


def _oldest_first(run: Run) -> Run:
    """Turns a log round: line by line if each has a tick, and otherwise heading by heading."""
    if run.files or not len(run):
        return run
    rows = np.arange(len(run))
    ticks = run.ticks(rows)
    if run.share_with_own_tick > 0.7:
        starts = np.append(0, rows[ticks != NO_TICK]) if ticks[0] == NO_TICK else rows
    else:
        starts = run_starts(ticks)
    order = np.arange(len(starts))[::-1]
    if ticks[0] == NO_TICK:
        order = np.roll(order, 1)
    return run.only(ranges(starts[order], np.append(starts[1:], len(run))[order]))


def _starts(runs: Sequence[Run], options: Options) -> list[int]:
    """For each run, the first row that the options leave in."""
    starts = [0] * len(runs)
    for index, (run, line) in enumerate(zip(runs, options.from_line, strict=False)):
        if run.files or (np.diff(numbers := run.lines.numbers(np.arange(len(run)))) < 0).any():
            raise UsageError(f"--from-line cannot apply to {run.name}; use --from-tick")
        starts[index] = int(np.searchsorted(numbers, line))
    if options.from_tick is not None:
        if (clock := runs[0].clock) is None:
            raise UsageError("--from-tick needs a tick, and none was found: name it with --tick")
        tick = int(clock.parse(strings([options.from_tick]))[0])
        if clock.spelling == "hex" and options.from_tick.isdecimal():
            tick = int(options.from_tick)
        if tick == NO_TICK:
            raise UsageError(f"--from-tick: {quoted(options.from_tick)} is no value of the tick")
        starts = [max(n, run.first_row_from(tick)) for n, run in zip(starts, runs, strict=True)]
    return starts
