"""Wraps an original and its reimplementation as a hook, and logs each call in trace format 1."""

import functools
import json
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import msgspec

from detlab.core.errors import UsageError, did_you_mean, os_errors
from detlab.core.source import PathLike
from detlab.judge.tolerance import Overrides
from detlab.record import emit
from detlab.record.hook import Finder, Hook, Shared
from detlab.record.values import Classes, Encoder
from detlab.traces.format.meta import Claim, Unmodelled

MODES = ("trace", "compare", "replace")


def complete(why: str) -> Claim:
    """Claim that a hook's regions are every word that the original writes, and say `why`.

    >>> dl.record.complete("a pure function").state
    'complete'
    """
    return Claim("complete", why)


def partial(*effects: Unmodelled, why: str = "") -> Claim:
    """Admit that the original also has `effects` that the hook does not compare, and say `why`.

    >>> dl.record.partial(dl.record.unmodelled("plays a sound", "low")).state
    'partial'
    """
    if not effects or not all(isinstance(effect, Unmodelled) for effect in effects):
        raise UsageError("partial() takes one or more record.unmodelled(...)")
    return Claim("partial", why, list(effects))


def unmodelled(what: str, risk: str, why: str = "", mitigation: str = "") -> Unmodelled:
    """One effect for `partial`: `what` it is, and its `risk` of "low", "medium" or "high".

    `why` says what keeps it from being compared, and `mitigation` what checks it instead.

    >>> dl.record.unmodelled("posts an event", "high", mitigation="guard:player").risk
    'high'
    """
    if risk not in ("low", "medium", "high"):
        raise UsageError(f"risk must be 'low', 'medium' or 'high', not {risk!r}")
    return Unmodelled(what, risk, why, mitigation)  # type: ignore[arg-type]


class Recorder:
    """Writes a trace to `path`. Declare every hook before the first call of any.

    In the `mode` "compare" both sides run, in "trace" only the original, and in "replace" only
    ours. `build` is a label for reports. `classes` maps a class of the port, or its name, to the
    original's that it stands for, as in `{port.Hit: "Attack"}`.

    >>> with dl.record.Recorder("run.jsonl") as log:
    ...     half = log.hook(
    ...         "half", lambda n: int(n / 2), lambda n: n // 2, coverage=dl.record.complete("pure")
    ...     )
    ...     half(3), half(-3)
    (1, -1)
    >>> dl.compare_trace("run.jsonl").diffs[["call_id", "orig", "ours"]].values.tolist()
    [[1, '-1', '-2']]
    """

    def __init__(
        self, path: PathLike, *, mode: str = "compare", build: str = "", classes: Classes = None
    ) -> None:
        self._shared, self._lock = Shared(self._write, Encoder(classes)), threading.RLock()
        self._mode, self._path = _checked_mode(mode), Path(path).expanduser()
        started = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        self._hooks: dict[str, Any] = {}
        self._meta: dict[str, Any] | None = {"format": 1, "started": started}
        self._meta |= {"build": build} if build else {}
        self._meta |= {"inline_max": emit.INLINE_MAX, "hooks": self._hooks}
        with os_errors("write", path):
            self._file = self._path.open("wb")

    def hook(
        self,
        name: str,
        original: Callable[..., Any] | None,
        ours: Callable[..., Any] | None = None,
        *,
        coverage: Claim,
        regions: Finder | None = None,
        guards: Finder | None = None,
        mode: str | None = None,
        returns: Any = None,
        **policy: Any,
    ) -> Callable[..., Any]:
        """A function to call in place of `original`, which logs each call under `name`.

        `ours` is the port, and `coverage` is `record.complete(...)` or `record.partial(...)`.
        `regions` and `guards` take the call's arguments, and give names to the state to compare
        and to the buffers to watch. `mode` overrides the recorder's. `returns` is the result's
        type, as `"f32"` or a ctypes type. `policy` is any of `ftol`, `ftol_kind`, `ptr` and
        `unordered`.

        >>> with dl.record.Recorder("run.jsonl") as log:
        ...     sort = log.hook(
        ...         "sort",
        ...         list.sort,
        ...         list.reverse,
        ...         coverage=dl.record.complete("it changes only the list"),
        ...         regions=lambda cards: {"cards": cards},
        ...     )
        ...     sort([2, 3, 1])
        >>> dl.compare_trace("run.jsonl").diffs.path.tolist()
        ['side.cards.after.v[1]', 'side.cards.after.v[2]']
        """
        mode = _checked_mode(mode or self._mode)
        if not isinstance(coverage, Claim) or coverage.state == "unstated":
            raise UsageError(f"{name} needs coverage=record.complete(...) or record.partial(...)")
        if name in self._hooks or self._meta is None:
            raise UsageError(f"{name}: declare each hook once, and before the first call of any")
        if (ours is None and mode != "trace") or (original is None and mode != "replace"):
            raise UsageError(f"{name}: {mode} mode needs {'ours' if original else 'the original'}")
        returns = returns or getattr(original, "restype", None)
        tag = returns if isinstance(returns, str) else emit.tag_of(returns)
        if tag not in (tags := [None, *emit.RANGES, "f32", "f64", "str", "wstr"]):
            raise UsageError(
                f"returns: unknown type {tag!r}{did_you_mean(str(tag), map(str, tags[1:]))}"
            )
        overrides = Overrides.parse({name: policy})
        self._hooks[name] = overrides.entries[name] | {"coverage": msgspec.to_builtins(coverage)}
        complete, policies = coverage.state == "complete", overrides.over({})
        hook = Hook(
            self._shared, name, mode, original, ours, regions, guards, tag, complete, policies
        )

        @functools.wraps(ours or original)  # type: ignore[arg-type]
        def hooked(*args: Any, **kwargs: Any) -> Any:
            return hook.call(args, kwargs)

        return hooked

    def _write(self, line: str) -> None:
        with self._lock:
            if self._file.closed:
                raise UsageError(f"the recorder of {self._path.name} is closed")
            if self._meta is not None:
                line = json.dumps({"meta": self._meta}, separators=(",", ":")) + "\n" + line
                self._meta = None
            with os_errors("write", self._path):
                self._file.write(line.encode())
                self._file.flush()  # a crash must leave whole lines

    def close(self) -> None:
        """Close the log, as the end of a `with` block does. Each call is already on disk.

        >>> dl.record.Recorder("run.jsonl").close()
        """
        with self._lock:
            if not self._file.closed:
                self._write("")
                self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _checked_mode(mode: str) -> str:
    if mode not in MODES:
        raise UsageError(f"unknown mode {mode!r}{did_you_mean(str(mode), MODES)}")
    return mode
