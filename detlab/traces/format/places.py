"""The paths of a call's values, and what lies inside each value."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from detlab.judge.json_text import MAX_DEPTH, TooDeepError, open_level
from detlab.judge.paths import Key, Path, Step
from detlab.traces.format.schema import Json, List, Record, Set

CALL, HOOK, ARGS, RET = (Path([name]) for name in ("call", "hook", "args", "ret"))


def after(region: str) -> Path:
    return Path(["side", region, "after"])


def region_of(path: Path) -> str | None:
    return str(path[1]) if path[0] == "side" else None


def is_input(path: Path) -> bool:
    return path[:1] == ARGS or (path[:1], path[2:3]) == (("side",), ("before",))


def before_of(path: Path) -> Path | None:
    """Where the value at an `after` path stood when the call began."""
    return Path([*path[:2], "before", *path[3:]]) if path[0] == "side" else None


def argument_steps(args: list[Any]) -> list[Step]:
    """Each argument's name, or its index if it has no name of its own."""
    names = [arg.n if isinstance(arg.n, str) else None for arg in args]
    times = Counter(names)
    return [name if name and times[name] == 1 else i for i, name in enumerate(names)]


def children(value: Any) -> Iterable[tuple[Step, Any]]:
    """The members of a container, each by its last step. Nothing for any other value."""
    kind = type(value)
    if kind is Record:
        members: Iterable[tuple[Step, Any]] = value.v.items()
        return members
    if kind is List or kind is Set:
        return enumerate(value.v)
    level = open_level(value.v) if kind is Json else None
    if isinstance(level, dict):
        return ((Key(key), Json(member)) for key, member in level.items())
    return enumerate(map(Json, level)) if isinstance(level, list) else ()


def child_path(path: Path, value: Any, step: Step) -> Path:
    return path.child(step) if type(value) is Json else path.child("v", step)


class PathNode(dict[Step, "PathNode"]):
    """A path whose children are made on first use, so that a walk builds none twice.

    A child's path is this one, then `between`, then the child's key, then `behind`.
    """

    __slots__ = ("behind", "between", "depth", "id", "path", "pool")

    def __init__(
        self,
        path: Path,
        pool: list[Path],
        depth: int = 0,
        between: tuple[str, ...] = ("v",),
        behind: tuple[str, ...] = (),
    ) -> None:
        if depth > MAX_DEPTH:
            raise TooDeepError
        self.path, self.pool, self.depth, self.id = path, pool, depth, len(pool)
        self.between, self.behind = between, behind
        pool.append(path)

    def __missing__(self, key: Step) -> "PathNode":
        path = self.path.child(*self.between, key, *self.behind)
        child = self[key] = PathNode(path, self.pool, self.depth + 1)
        return child
