"""Puts a run's rows in the order of their ticks, and settles ticks that are repeated."""

import hashlib
from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from detlab.core.arrays import Array, contents, joined, run_starts
from detlab.core.errors import InputError
from detlab.hashes.block import DIFF_WOULD_TAKE_IT
from detlab.hashes.channel import Channel
from detlab.hashes.stream import Stream
from detlab.hashes.ticks import ascend

_DEEPEST_ROLLBACK_TO_THE_START = 16


def in_tick_order(stream: Stream, repeats: str, place: Callable[[int], str]) -> Stream:
    """Changes the stream in place. `place` names a row for the user."""
    if ascend(stream.ticks):
        return stream
    ticks = stream.ticks[:]
    order: Array = np.argsort(ticks, kind="stable")
    kept = order[np.append(run_starts(ticks[order])[1:], len(ticks)) - 1]
    replaced = np.flatnonzero(ticks[order[1:]] == ticks[order[:-1]])
    if len(replaced):
        rollback = _is_rollback(ticks, ticks[kept])
        if repeats != "last":
            first = replaced[order[replaced + 1].argmin()]
            earlier, later = int(order[first]), int(order[first + 1])
            advice = (
                "If this is a rollback, --repeats last keeps each tick's last value"
                if rollback
                else f"The file has several rows a tick, or several games; {DIFF_WOULD_TAKE_IT}"
            )
            raise InputError(
                f"{stream.name} {place(later)}: tick {ticks[later]} is repeated from "
                f"{place(earlier)}. {advice}"
            )
        dropped = order[replaced]
        stream.repeats_dropped += len(dropped)
        stream.only_rollbacks &= rollback
        stream.dropped_digests = {
            name.casefold(): _digest(ticks[dropped], channel.take(dropped))
            for name, channel in stream.channels.items()
        }
    stream.ticks = ticks[kept]
    stream.channels = {name: channel.take(kept) for name, channel in stream.channels.items()}
    if stream.origin:
        stream.origin.order = kept
    return stream


def _is_rollback(ticks: Array, distinct: Array) -> bool:
    """Ticks mostly rise and sometimes go back, but not all the way, as for a second game."""
    steps = np.diff(ticks)
    restarts = ticks[:-1][ticks[1:] == distinct[0]]
    depth = distinct.searchsorted(restarts.max(initial=0))
    return bool(
        2 * np.count_nonzero(steps > 0) > len(steps)
        and (steps < 0).any()
        and 10 * len(distinct) >= len(ticks)
        and depth < min(_DEEPEST_ROLLBACK_TO_THE_START, len(distinct) // 2)
    )


def _digest(ticks: Array, channel: Channel) -> str:
    values = pc.replace_substring_regex(channel.text(), "^(-?)0*", r"\1")
    return hashlib.sha256(ticks.tobytes() + contents(joined(values, ","))[0].tobytes()).hexdigest()
