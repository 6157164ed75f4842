"""What the user may ask of a comparison of rows, checked."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from detlab.core.errors import UsageError
from detlab.core.text import quoted
from detlab.judge.tolerance import Overrides

Texts = str | Iterable[str] | None


@dataclass(frozen=True)
class Options:
    tick: str | None = None
    key: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    mask: tuple[str, ...] = ()
    from_tick: str | None = None
    from_line: tuple[int, ...] = ()
    any_order: bool = False
    overrides: Overrides = field(default_factory=Overrides)

    def as_json(self) -> dict[str, Any]:
        return {
            "tick": self.tick,
            "key": list(self.key),
            "ignore": list(self.overrides.ignore),
            "skip": list(self.skip),
            "mask": list(self.mask),
            "from_tick": self.from_tick,
            "from_line": list(self.from_line),
            "any_order": self.any_order,
            "tolerance": self.overrides.entries,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Options":
        return cls(
            stored["tick"],
            tuple(stored["key"]),
            tuple(stored["skip"]),
            tuple(stored["mask"]),
            stored["from_tick"],
            tuple(stored["from_line"]),
            stored["any_order"],
            Overrides(stored["tolerance"], tuple(stored["ignore"])),
        )


def regexes(flag: str, given: Texts) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str | re.Pattern) else given or ()
    for text in texts:
        try:
            re.compile(text + "")
        except (re.error, TypeError, OverflowError, RecursionError) as error:
            raise UsageError(f"{flag}: {quoted(str(text))} is no regex: {error}") from None
    return tuple(texts)


def first_lines(given: int | str | Iterable[int] | None) -> tuple[int, ...]:
    """One line number for A and one for B."""
    if given is None:
        return ()
    parts = str(given).split(",") if isinstance(given, int | str) else list(map(str, given))
    if not 0 < len(parts) <= 2 or not all(re.fullmatch(" *[0-9]{1,18} *", part) for part in parts):
        raise UsageError(f"--from-line takes a line of A and one of B, such as 1,40, not {given!r}")
    return int(parts[0]), int(parts[-1])
