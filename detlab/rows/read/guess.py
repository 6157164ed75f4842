"""Guesses the tick, the key, and the fields that name a thing. None of it decides a verdict."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from detlab.core.arrays import Array, run_starts
from detlab.rows.columns import matching, mixed
from detlab.rows.read.clock import NO_TICK, SPELLINGS, Clock, Trend, bare
from detlab.rows.read.forms import Form, is_stamp
from detlab.rows.read.run import Run
from detlab.rows.read.words import Words

_TICK = re.compile(
    "(?:game|sim|logic|sync|net|time)?(?:tick|tic|frame|turn|step|iteration|iter|round|generation)"
    "(?:s|num|no|id|count)?"
)
_LESSER_TICK = re.compile(
    "(?:game|sim)?time|t|f|cyc(?:les?)?|epoch|gen|day|year|[pd]ts|ts|timestamp|update|date"
)
_FILLER = {"game", "sim", "current", "cur", "num", "number", "no", "id", "index", "idx", "count"}
_IDENTIFIER = re.compile(
    "(?:u|uu|gu|e|p|t|obj|net)?id|name|key|handle|index|idx|slot|unit|entity|ent|body|actor|agent"
    "|object|obj|player|particle|atom|node|thread|caller|callsite|hook|pc|addr|address"
)
_DECIMAL = r'"?[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?"?|(?i:-?nan|-?inf|null|true|false)|"?"?'
_REGISTER = re.compile(r"[A-HLPSXY]|[A-Za-z][0-9]{1,2}|[ER]?[A-D]X|SP|HL|BC|DE")
_UNIX_TIME = 1e9
_COUNTDOWN = re.compile(r"left|remain|until|timer|s$|^.$|(?<!game)(?<!sim) time$")
# A counter that restarts may be an inner one, such as the step within an epoch.
_DEMERITS = {"rising": 0, "wavering": 0.75, "falling": 2.25, "restarting": 3.5, "random": 7}
_FILE_NAMES, _CONSTANT, _UNNAMED = 3, 5, 8
_MOST_FIELDS, _MOST_KEY_ROWS = 200, 1 << 17

Wanted = Callable[[int], bool]
"""Whether the user left a field in."""


def name_words(name: str) -> list[str]:
    """`Game Turn`, `gameTurn` and `game_turn[0]` are all `game` and `turn`."""
    return [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _fields_of(words: Words) -> list[int]:
    """From left to right, and from top to bottom."""
    return list(dict.fromkeys(code for form in words.forms for code in form.slots.tolist()))


def _texts(words: Words, field: int, head: str | None = None, rows: int | None = None) -> pa.Array:
    places = words.places(field, head)[:rows]
    return words.texts(places[places >= 0])


def _rank_as_tick(name: str) -> int:
    """0 for `frame`, 1 for `minFrame`, 2 for `time`, and 3 for a name that says nothing."""
    words = name_words(name) if not re.search(r"\[[1-9]", name) else []
    if not any(map(_TICK.fullmatch, words)):
        return 2 if any(map(_LESSER_TICK.fullmatch, words)) else 3
    return int(sum(word not in _FILLER for word in words) > 1)


def _is_identifier(name: str) -> bool:
    return any(map(_IDENTIFIER.fullmatch, name_words(name)[-1:]))


def clock_of(runs: Sequence[Run], field: int, head: str | None = None) -> tuple[Clock, bool] | None:
    """How this field would serve as the tick, and whether it ever changes."""
    own = [texts for run in runs if len(texts := _texts(run.sample, field, head))]
    if not own:
        return None
    every = bare(pa.concat_arrays(own))
    shares = {spelling: matching(every, regex).mean() for spelling, regex in SPELLINGS.items()}
    spelling = max(shares, key=shares.__getitem__)
    if shares[spelling] < 0.7:
        return None
    example = every[0].as_py() if spelling == "time" else ""
    clock = Clock(runs[0].fields.names[field], spelling, head, example)
    series = [ticks[ticks != NO_TICK] for ticks in map(clock.parse, own)]
    return replace(clock, trend=_trend(series)), any(len(np.unique(own)) > 1 for own in series)


def _trend(series: Sequence[Array]) -> Trend:
    rises = sum(np.count_nonzero(ticks[1:] > ticks[:-1]) for ticks in series)
    lows = [ticks[1:][ticks[1:] < ticks[:-1]] for ticks in series]
    if not (falls := sum(map(len, lows))):
        return "rising"
    if not rises and all(map(len, lows)):
        return "falling"
    if rises < 2 * falls:
        return "random"
    restarts = sum(np.count_nonzero(low <= own[:1]) for low, own in zip(lows, series, strict=True))
    return "restarting" if 2 * restarts >= falls else "wavering"


def _series(run: Run, clock: Clock, rows: int | None = None) -> Array:
    ticks = clock.parse(_texts(run.sample, run.fields.named(clock.field or ""), clock.head, rows))
    found: Array = ticks[ticks != NO_TICK]
    return found


def _is_shared(a: Array, b: Array) -> bool:
    a, b = np.unique(a), np.unique(b)
    return 2 * len(np.intersect1d(a, b, assume_unique=True)) >= min(len(a), len(b))


def _counts_evenly(run: Run, clock: Clock, is_first: bool) -> bool:
    """Positions, registers and addresses rise too, so only integers are taken freely."""
    ticks = np.unique(_series(run, clock, run.head_rows))
    gaps = np.diff(ticks.view(float) if clock.spelling == "real" else ticks)
    if len(gaps) < 2 or 2 * np.isclose(
        gaps, stride := np.sort(gaps)[len(gaps) // 2], 0.05, 0
    ).sum() <= len(gaps):
        return False
    is_counter = bool(stride == 1 and ticks[0] > 0xFF)
    return {"int": True, "real": is_first, "hex": is_counter}.get(clock.spelling, False)


def _leading(form: Form, names: Sequence[str]) -> list[int]:
    return [field for field in form.slots.tolist() if not is_stamp(names[field])][:2]


def _may_be_wall_clock(clock: Clock, ticks: Array) -> bool:
    return clock.spelling == "time" or (len(ticks) > 0 and clock.shown(int(ticks[0])) > _UNIX_TIME)


def _start_alike(a: Array, b: Array) -> bool:
    """Two clients that run at once share their seconds, but not the rows on which those change."""
    rows = min(int(run_starts(a)[:4][-1]) + 1, len(b))
    return np.array_equal(a[:rows], b[:rows])


def _merit(runs: Sequence[Run], rank: int, clock: Clock, varies: bool, place: int) -> float | None:
    """The lowest wins. None for a field that is no tick."""
    if clock.trend == "falling" and _COUNTDOWN.search(" ".join(name_words(clock.field or ""))):
        return None
    if rank < 2:
        if clock.trend == "random" and runs[0].layout.style == "text":
            return None
        return rank / 2 + (_DEMERITS[clock.trend] if varies else _CONSTANT)
    first, last = (_series(run, clock, run.head_rows) for run in (runs[0], runs[-1]))
    if (
        not varies
        or clock.trend == "random"
        or not (clock.trend == "falling" or _is_shared(first, last))
    ):
        return None
    if _may_be_wall_clock(clock, first) and not _start_alike(first, last):
        return None
    if rank == 2 and (clock.spelling != "hex" or len(clock.field or "") > 1):
        return 2 + min(_DEMERITS[clock.trend], 2.5)
    return (
        _UNNAMED if clock.trend == "rising" and _counts_evenly(runs[0], clock, not place) else None
    )


def _candidates(runs: Sequence[Run], wanted: Wanted, named: bool) -> Iterator[tuple[float, Clock]]:
    sample, names = runs[0].sample, runs[0].fields.names
    leading = {field for form in sample.forms for field in _leading(form, names)}
    for place, field in enumerate(_fields_of(sample)):
        if ((rank := _rank_as_tick(names[field])) < 3) != named:
            continue
        if not named:
            is_early = place <= 16 and (runs[0].layout.style != "text" or field in leading)
            is_thing = _is_identifier(names[field]) or _REGISTER.fullmatch(names[field])
            if not is_early or is_thing or runs[0].origin == "trace":
                continue
        if not wanted(field) or (is_stamp(names[field]) and runs[0].layout.style == "text"):
            continue
        # A label may mean something else in a few lines, such as `stopped at frame 900`.
        lines = Counter[str]()
        if rank < 2:
            for form, times in zip(sample.forms, np.bincount(sample.form).tolist(), strict=False):
                lines[form.head] += times * (field in form.slots)
        heads = [head for head, times in lines.items() if lines.total() / 2 < times < lines.total()]
        for head in (None, *heads):
            found = clock_of(runs, field, head)
            if found and (merit := _merit(runs, rank, *found, place)) is not None:
                yield merit, found[0]


def guess_clock(runs: Sequence[Run], wanted: Wanted) -> Clock | None:
    """First by its name, then by how it behaves, and then the leftmost."""
    runs = sorted(filter(len, runs), key=lambda run: -run.head_rows)
    if not runs:
        return None
    found = list(_candidates(runs, wanted, True)) or list(_candidates(runs, wanted, False))
    if all(run.file_numbers for run in runs):
        found.append((_FILE_NAMES if len(runs[0].files) > 1 else _UNNAMED - 0.1, Clock(None)))
    return min(found, key=lambda candidate: candidate[0])[1] if found else None


def _first_ticks(run: Run) -> tuple[Words, Array]:
    """Enough rows to hold a few ticks, however many entities each has."""
    size = run.head_rows
    while True:
        rows = np.arange(min(size, len(run)))
        ticks = run.ticks(rows, words := run.words(rows))
        if 3 <= len(np.unique(ticks)) <= len(rows) // 2 or size >= min(len(run), _MOST_KEY_ROWS):
            return words, ticks
        size *= 4


def _acts_as_key(words: Words, ticks: Array, fields: Sequence[int], named: bool) -> bool:
    """Its values recur from tick to tick, and never within one."""
    places = [words.places(field) for field in fields]
    lines = np.flatnonzero(np.min(places, axis=0) >= 0)
    if not len(lines):
        return False
    values, ticks = mixed(*(words.hashes(own[lines]) for own in places)), ticks[lines]
    forms = words.of_forms([form.identity for form in words.forms])[lines]
    if len(np.unique(mixed(values, ticks, forms))) < len(lines):
        return False
    entities, moments = len(np.unique(values)), len(np.unique(ticks))
    if moments == len(lines) or entities == len(lines):
        return False
    return named or (moments > 1 and len(lines) >= 0.7 * entities * moments)


def guess_key(runs: Sequence[Run], wanted: Wanted) -> list[int]:
    clock, names = runs[0].clock, runs[0].fields.names
    if clock is None or runs[0].layout.style == "text" or not all(map(len, runs)):
        return []
    sample = runs[0].sample
    fields = [
        field
        for field in _fields_of(sample)[:40]
        if wanted(field) and names[field] != clock.field
        if (sample.places(field) >= 0).mean() > 0.9
        if not matching(_texts(sample, field), r"[-+]?[0-9]*\.[0-9]*[1-9].*").any()
    ]
    fields.sort(key=lambda field: not _is_identifier(names[field]))
    firsts = list(map(_first_ticks, runs))
    named = [field for field in fields if _is_identifier(names[field])]
    pairs = [pair for pair in combinations(fields[:4], 2) if pair[0] in named]
    for key in [*([f] for f in named), *pairs, *([f] for f in fields[len(named) : 8])]:
        if all(_acts_as_key(*first, key, key[0] in named) for first in firsts):
            return sorted(key, key=_fields_of(sample).index)
    return []


def sort_fields(runs: Sequence[Run], wanted: Wanted) -> tuple[list[int], list[int]]:
    """The fields that name a thing, such as a caller, and those that the runs never share."""
    heads = [run.words(np.arange(run.head_rows)) for run in runs]
    ticks = runs[0].ticks(np.arange(runs[0].head_rows), heads[0])
    naming, unshared = [], []
    fields = dict.fromkeys(field for words in heads for field in _fields_of(words)[:_MOST_FIELDS])
    for field in filter(wanted, fields):
        name, places = runs[0].fields.names[field], [words.places(field) for words in heads]
        a, b = (words.hashes(own[own >= 0]) for words, own in zip(heads, places, strict=True))
        is_usual = min(len(a), len(b)) >= 3 or 2 * max(len(a), len(b)) > len(ticks)
        if is_stamp(name) or (is_usual and not np.isin(a, b).any()):
            unshared.append(field)
        elif (
            len(a)
            and len(b)
            and _is_shared(a, b)
            and _names_things(heads[0], ticks, field, name, a)
        ):
            naming.append(field)
    return naming, unshared


def _names_things(words: Words, ticks: Array, field: int, name: str, values: Array) -> bool:
    if _is_identifier(name):
        return True
    if len(np.unique(values)) > 0.6 * len(values):
        return False
    texts = _texts(words, field)
    if not matching(texts, f"{_DECIMAL}|(?:0x)?[0-9a-fA-F]{{1,4}}").all():
        return True
    return bool(matching(texts, "[0-9]+").all()) and _acts_as_key(words, ticks, [field], False)
