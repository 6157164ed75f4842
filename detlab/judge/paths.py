"""Diff paths."""

import re

from detlab.judge.jsondiff import MAX_DEPTH, TooDeepError

_INDEX = re.compile(r"\[[0-9]+\]")


def fold(path: str) -> str:
    """The path with each index as `[*]`."""
    return _INDEX.sub("[*]", path)


class PathNode(dict[str | int, "PathNode"]):
    """A path whose children are made on first use, so that a walk builds no strings."""

    __slots__ = ("depth", "id", "pool", "text")

    def __init__(self, text: str, pool: list[str], depth: int = 0) -> None:
        if depth > MAX_DEPTH:
            raise TooDeepError
        self.text, self.pool, self.depth, self.id = text, pool, depth, len(pool)
        pool.append(text)

    def _child(self, key: str | int) -> str:
        return f"{self.text}.v[{key}]" if isinstance(key, int) else f"{self.text}.v.{key}"

    def __missing__(self, key: str | int) -> "PathNode":
        child = self[key] = PathNode(self._child(key), self.pool, self.depth + 1)
        return child


class SideNode(PathNode):
    __slots__ = ()

    def _child(self, key: str | int) -> str:
        return f"side.{key}.after"
