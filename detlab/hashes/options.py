"""The options that say what is read of a run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from detlab.core.errors import UsageError
from detlab.hashes.pattern import Pattern, Regex, compile_pattern, compiled


@dataclass(frozen=True)
class ReadOptions:
    pattern: Pattern | None = None
    base: int = 10
    repeats: str = "error"
    channels: tuple[str, ...] | None = None
    skip: tuple[re.Pattern[str], ...] = ()

    @classmethod
    def parse(
        cls,
        pattern: Regex | None,
        tick_base: int,
        repeats: str | None,
        channels: str | Sequence[str] | None,
        skip: Regex | Sequence[Regex] | None,
    ) -> ReadOptions:
        if tick_base not in (10, 16):
            raise UsageError(f"--tick-base must be 10 or 16, not {tick_base!r}")
        if repeats not in (None, "error", "last"):
            raise UsageError(f"--repeats must be 'error' or 'last', not {repeats!r}")
        wanted = None
        if channels is not None:
            listed = channels.split(",") if isinstance(channels, str) else channels
            wanted = tuple(dict.fromkeys(name.strip() for name in map(str, listed) if name.strip()))
            if not wanted:
                raise UsageError("--channels names no channel")
        picker = None if pattern is None else compile_pattern(pattern, wanted, tick_base)
        every: Any = skip if isinstance(skip, list | tuple) else [] if skip is None else [skip]
        skipped = tuple(compiled(expression, "--skip") for expression in every)
        return cls(picker, tick_base, repeats or "error", wanted, skipped)

    def as_json(self) -> dict[str, Any]:
        return {
            "pattern": self.pattern and self.pattern.regex.pattern,
            "tick_base": self.base,
            "repeats": self.repeats,
            "channels": self.channels and list(self.channels),
            "skip": [regex.pattern for regex in self.skip],
        }
