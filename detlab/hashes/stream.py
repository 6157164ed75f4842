"""One run's hashes in memory."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from detlab.core.source import Source
from detlab.hashes.channel import Channel
from detlab.hashes.origin import Origin
from detlab.hashes.ticks import Ticks, is_consecutive

_CONTENT = ("source", "ticks", "channels", "origin")


@dataclass
class Stream:
    source: Source
    name: str
    ticks: Ticks
    """Ascending, with no repeats."""
    channels: dict[str, Channel]
    origin: Origin | None = None
    """The file's lines, until the comparison has quoted them."""
    headed: bool = True
    cut_off_line: int | None = None
    left_out: int = 0
    """How many lines the user left out with --skip or --pattern."""
    skipped: int = 0
    """How many other lines are not data."""
    first_skipped_line: int | None = None
    mostly_skipped: bool = False
    """Whether skipped lines with a digit outnumber the rows."""
    skipped_digest: str = ""
    hash_like_digest: str = ""
    """Of only the skipped lines that may hold a hash."""
    comments_digest: str = ""
    """Empty where there is no comment."""
    repeats_dropped: int = 0
    dropped_digests: dict[str, str] = field(default_factory=dict)
    """Of each channel's dropped rows."""
    only_rollbacks: bool = True
    """Whether a rollback explains every dropped row."""

    def remarks(self) -> dict[str, Any]:
        """What reading noticed, which the hashes alone do not show."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in _CONTENT}

    @cached_property
    def _spacing(self) -> tuple[int, int]:
        if is_consecutive(self.ticks):
            return 1, 0
        gaps, times = np.unique(np.diff(self.ticks[:]), return_counts=True)
        stride = gaps[times.argmax()]
        return int(stride), int(times[gaps > stride].sum())

    @property
    def stride(self) -> int:
        return self._spacing[0]

    @property
    def gaps(self) -> int:
        """How often two ticks are more than a stride apart."""
        return self._spacing[1]

    @property
    def next_tick(self) -> int:
        return int(self.ticks[-1]) + self.stride
