"""What an export keeps of a hash comparison.

- State: `options`, as in the manifest; `runs`, each with `source` (a position in the manifest),
  `channels` and the keys of `_RUN_KEYS`; and `lines`, the quoted source lines.
- Tables: `run<i>` has `tick`, and `digits<j>` for each channel: ASCII hex digits, padded on the
  left to a multiple of 16, with the top bit of the last one set for a minus sign.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from detlab.core.arrays import table_of
from detlab.core.comparison import Stored
from detlab.core.source import Source
from detlab.hashes.channel import Channel
from detlab.hashes.origin import Quote
from detlab.hashes.stream import Stream
from detlab.hashes.ticks import compact

# Each stored key, and the field of Stream that it fills.
_RUN_KEYS = {
    "name": "name",
    "has_header": "headed",
    "cut_off_line": "cut_off_line",
    "left_out_lines": "left_out",
    "skipped_lines": "skipped",
    "first_skipped_line": "first_skipped_line",
    "mostly_skipped": "mostly_skipped",
    "skipped_sha256": "skipped_digest",
    "hash_like_sha256": "hash_like_digest",
    "comments_sha256": "comments_digest",
    "repeats_dropped": "repeats_dropped",
    "dropped_sha256": "dropped_digests",
    "only_rollbacks": "only_rollbacks",
}


def store(
    runs: Sequence[Stream], options: dict[str, Any], quotes: Sequence[Quote], sources: list[Source]
) -> Stored:
    positions = {id(source): i for i, source in enumerate(sources)}
    described = [
        {key: getattr(run, field) for key, field in _RUN_KEYS.items()}
        | {
            "source": positions[id(run.source)],
            "channels": [
                {"name": name, "shortest": channel.shortest, "longest": channel.longest}
                for name, channel in run.channels.items()
            ],
        }
        for run in runs
    ]
    lines = [{"why": q.why, "run": q.run, "line": q.line, "text": q.text} for q in quotes]
    tables = {f"run{i}": _table(run) for i, run in enumerate(runs)}
    return Stored({"options": options, "runs": described, "lines": lines}, tables)


def restore(
    stored: Stored, sources: list[Source]
) -> tuple[list[Stream], dict[str, Any], list[Quote]]:
    state = stored.state
    runs = [
        _stream(stored.tables[f"run{i}"], run, sources[run["source"]])
        for i, run in enumerate(state["runs"])
    ]
    quotes = [Quote(q["why"], q["run"], q["line"], q["text"]) for q in state["lines"]]
    return runs, state["options"], quotes


def _table(run: Stream) -> pa.Table:
    columns = {"tick": run.ticks[:]}
    for position, channel in enumerate(run.channels.values()):
        rows, width = (digits := channel.digits()).shape
        buffers = [None, pa.py_buffer(digits)]
        columns[f"digits{position}"] = pa.Array.from_buffers(pa.binary(width), rows, buffers)
    return table_of(columns)


def _stream(table: pa.Table, run: dict[str, Any], source: Source) -> Stream:
    channels = {}
    for position, channel in enumerate(run["channels"]):
        column = table[f"digits{position}"].combine_chunks()
        digits = np.frombuffer(column.buffers()[1], np.uint8, len(column) * column.type.byte_width)
        channels[channel["name"]] = Channel.from_digits(
            digits.reshape(len(column), -1), channel["shortest"], channel["longest"]
        )
    remarks = {field: run[key] for key, field in _RUN_KEYS.items()}
    return Stream(source, ticks=compact(table["tick"].to_numpy()), channels=channels, **remarks)


def from_format_1(stored: Stored) -> Stored:
    """Format 1 kept no source line, and nothing of skipped lines or dropped rows but a count."""
    runs = [
        {
            "name": (remarks := run["remarks"])["name"],
            "source": run["source"],
            "channels": [
                {"name": name, "shortest": shortest, "longest": longest}
                for name, shortest, longest in run["channels"]
            ],
            "has_header": remarks["headed"],
            "cut_off_line": remarks["cut_off_line"],
            "left_out_lines": 0,
            "skipped_lines": remarks["skipped"],
            "first_skipped_line": remarks["first_skipped_line"],
            "mostly_skipped": False,
            "skipped_sha256": "",
            "hash_like_sha256": "",
            "comments_sha256": "",
            "repeats_dropped": remarks["repeats_dropped"],
            "dropped_sha256": {},
            "only_rollbacks": True,
        }
        for run in stored.state["runs"]
    ]
    options = stored.state["options"] | {"skip": [], "every_tick": False}
    return Stored({"options": options, "runs": runs, "lines": []}, stored.tables)
