"""Paths to values, with their one printer and their one matcher."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from types import EllipsisType

_INDEX = re.compile(r"\[[0-9]+\]")
_PLAIN_KEY = re.compile(r"[^.\[\]]+")
_SOME_INDICES = r"(?:\[(?:[0-9]+|\*)\])*"
_WILDCARDS = {"[*]": r"\[(?:[0-9]+|\*)\]", "*": ".*", ".": _SOME_INDICES + r"\."}


class Key(str):
    """A key of JSON data. Unlike a name, it is quoted where it could pass for several steps."""

    __slots__ = ()


Step = str | int | EllipsisType
"""A name, a `Key`, an index, or `...` for any index."""


def fold(name: str) -> str:
    """A name such as `node[3]`, with each index as `[*]`."""
    return _INDEX.sub("[*]", name) if "[" in name else name


def _printed(step: Step) -> str:
    if not isinstance(step, str):
        return "[*]" if step is ... else f"[{step}]"
    if type(step) is Key and not _PLAIN_KEY.fullmatch(step):
        return f"[{json.dumps(step, ensure_ascii=False)}]"
    return f".{step}"


class Path(tuple[Step, ...]):
    """The steps from a row to one of its values, such as `Path(["ret", "v", 0])`."""

    __slots__ = ()

    def __str__(self) -> str:
        return "".join(map(_printed, self)).removeprefix(".")

    def child(self, *steps: Step) -> "Path":
        return Path((*self, *steps))

    def parents(self) -> Iterator["Path"]:
        return (Path(self[:size]) for size in range(1, len(self)))

    def folded(self) -> "Path":
        """With any index in place of each one."""
        return Path(
            ... if type(step) is int else fold(step) if type(step) is str else step for step in self
        )

    def matches(self, patterns: Iterable[str]) -> bool:
        """In a pattern, `[*]` is any index and `*` any text. Inner indices may be left out."""
        return bool(patterns) and _matches(str(self), frozenset(patterns), False)

    def is_under(self, patterns: Iterable[str]) -> bool:
        """Whether this path matches, or lies inside a value whose path does."""
        texts = accumulate(map(_printed, self), initial="") if patterns else ()
        return any(_matches(text.removeprefix("."), frozenset(patterns), True) for text in texts)


@lru_cache(maxsize=64)
def _regex(patterns: frozenset[str], tail: str) -> re.Pattern[str]:
    def translated(pattern: str) -> str:
        parts = re.split(r"(\[\*\]|\*|\.)", pattern)
        return "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)

    return re.compile(f"(?:{'|'.join(map(translated, patterns))}){tail}", re.DOTALL)


@lru_cache(maxsize=1 << 14)
def _matches(text: str, patterns: frozenset[str], with_any_indices: bool) -> bool:
    return bool(_regex(patterns, _SOME_INDICES * with_any_indices).fullmatch(text))


def listed_patterns(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """The patterns of an option, which takes one, several, or several joined by commas."""
    texts = [given] if isinstance(given, str) else given or ()
    parts = (part for text in texts for part in re.findall(r'(?:\["(?:\\.|[^"])*"\]|[^,])+', text))
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


def stored_path(path: Path) -> list[str | int | list[str] | None]:
    """As JSON, where a key stands in a list of its own."""
    return [[str(s)] if type(s) is Key else None if s is ... else s for s in path]


def restored_path(steps: Iterable[str | int | list[str] | None]) -> Path:
    return Path(Key(s[0]) if isinstance(s, list) else ... if s is None else s for s in steps)
