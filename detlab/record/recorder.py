"""Wraps an original and its reimplementation as a hook, and logs each call in trace format 1."""

import functools
import inspect
import itertools
import json
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import msgspec

from detlab.core.errors import UsageError, did_you_mean, os_errors
from detlab.core.source import PathLike
from detlab.judge.tolerance import Overrides, Policies
from detlab.record import emit
from detlab.record.memory import guard_bytes, pointee, private_copy, shares_memory, undeclared_runs
from detlab.traces.format.decode import decode_valid
from detlab.traces.format.meta import Claim, Unmodelled
from detlab.traces.format.schema import Call
from detlab.traces.pairing.walk import Walker

MODES = ("trace", "compare", "replace")
MOST_LISTED_WRITES = 16
_LIVE_STATE = "the region {!r} is live state: reach it from an argument, and not through a pointer"

Finder = Callable[..., Mapping[str, Any]]


def complete(why: str) -> Claim:
    """The hook's regions are every word that the original writes."""
    return Claim("complete", why)


def partial(*effects: Unmodelled, why: str = "") -> Claim:
    """The original also does these things, which the hook does not compare."""
    if not effects or not all(isinstance(effect, Unmodelled) for effect in effects):
        raise UsageError("partial() takes one or more record.unmodelled(...)")
    return Claim("partial", why, list(effects))


def unmodelled(what: str, risk: str, why: str = "", mitigation: str = "") -> Unmodelled:
    if risk not in ("low", "medium", "high"):
        raise UsageError(f"risk must be 'low', 'medium' or 'high', not {risk!r}")
    return Unmodelled(what, risk, why, mitigation)  # type: ignore[arg-type]


class _Thread(threading.local):
    depth = 0
    in_ours = False
    """Set while ours runs on its copy. Hooks that it calls then go straight to their own ours."""


class Recorder:
    """One log. Declare every hook before the first call, since `meta` is the first line."""

    def __init__(self, path: PathLike, *, mode: str = "compare", build: str = "") -> None:
        self._mode, self._path = _checked_mode(mode), Path(path).expanduser()
        started = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        self._hooks: dict[str, Any] = {}
        self._meta: dict[str, Any] | None = {"format": 1, "build": build, "started": started}
        self._meta |= {"inline_max": emit.INLINE_MAX, "hooks": self._hooks}
        with os_errors("write", path):
            self._file = self._path.open("wb")
        self._lock, self._ids = threading.RLock(), itertools.count()
        self._thread, self._epoch = _Thread(), time.perf_counter_ns()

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
        """A function to call in the original's place.

        `regions` and `guards` take the call's arguments, and give names to the state to compare
        and to the buffers to watch. `returns` is the result's type, as `"f32"` or a ctypes type.
        `policy` is any of `ftol`, `ftol_kind`, `ptr` and `unordered`.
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
        if tag not in (tags := [None, *emit.RANGES, "f32", "f64", "bool", "str", "wstr"]):
            raise UsageError(
                f"returns: unknown type {tag!r}{did_you_mean(str(tag), map(str, tags[1:]))}"
            )
        overrides = Overrides.parse({name: policy})
        self._hooks[name] = overrides.entries[name] | {"coverage": msgspec.to_builtins(coverage)}
        names = _parameter_names(original) or _parameter_names(ours)
        tags = [emit.tag_of(ctype) for ctype in getattr(original, "argtypes", None) or ()]
        hook = _Hook(
            self,
            name,
            mode,
            original,
            ours,
            regions,
            guards,
            tag,
            names,
            tags,
            overrides.over({}),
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


def _parameter_names(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def _failure(what: str, error: BaseException) -> str:
    return f"{what}: {type(error).__name__}: {error}"[:1000]


def _found(finder: Finder | None, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {str(k): pointee(v) for k, v in finder(*args, **kwargs).items()} if finder else {}


def _typed(regions: Mapping[str, Any]) -> dict[str, str]:
    return {name: emit.typed(value) for name, value in regions.items()}


@dataclass
class _Hook:
    recorder: Recorder
    name: str
    mode: str
    original: Any
    ours: Any
    regions: Finder | None
    guards: Finder | None
    returns: str | None
    argument_names: list[str]
    argument_tags: list[str | None]
    policies: Policies

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        recorder, thread = self.recorder, self.recorder._thread
        if thread.in_ours:
            return (self.ours or self.original)(*args, **kwargs)
        head = (
            f'{{"ts":{(time.perf_counter_ns() - recorder._epoch) // 1000},'
            f'"hook":{emit.quote(self.name)},"mode":"{self.mode}","call_id":{next(recorder._ids)},'
            f'"thread":{threading.get_native_id()},"depth":{thread.depth},'
            f'"args":[{self._arguments(args, kwargs)}]'
        )
        try:
            finish = self._prepare(head, args, kwargs)
        except Exception as error:
            finish, fault = None, _failure("the snapshot failed", error)
        thread.depth += 1
        try:
            result = (self.ours if self.mode == "replace" else self.original)(*args, **kwargs)
        except BaseException as error:
            who = "ours" if self.mode == "replace" else "the original"
            recorder._write(_uncaptured(head, _failure(f"{who} raised", error)))
            raise
        finally:
            thread.depth -= 1
        try:
            line = finish(result) if finish else _uncaptured(head, fault)
        except Exception as error:
            line = _uncaptured(head, _failure("the capture failed", error))
        recorder._write(line)
        return result

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        tags, names = (
            itertools.chain(s, itertools.repeat(None))
            for s in (self.argument_tags, self.argument_names)
        )
        texts = list(map(emit.typed_argument, tags, names, args))
        return ",".join(texts + [emit.typed_argument(None, *item) for item in kwargs.items()])

    def _result(self, value: Any) -> str:
        return (
            "null"
            if value is None and self.returns != "ptr"
            else emit.typed_as(self.returns, value)
        )

    def _prepare(
        self, head: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Callable[[Any], str]:
        """Take the snapshots. Gives the function that makes the record from the live result."""
        regions, guards = _found(self.regions, args, kwargs), _found(self.guards, args, kwargs)
        befores = _typed(regions)
        watched = {name: guard_bytes(name, buffer) for name, buffer in guards.items()}
        if self.mode == "compare":
            copies = private_copy([*args, *kwargs.values()])
            our_args, our_kwargs = (
                copies[: len(args)],
                dict(zip(kwargs, copies[len(args) :], strict=True)),
            )
            for name, region in _found(self.regions, our_args, our_kwargs).items():
                if shares_memory(regions.get(name), region):
                    raise UsageError(_LIVE_STATE.format(name))

        def finish(result: Any) -> str:
            # Found again, because a region may be a plain number or may have been rebound.
            live = _found(self.regions, args, kwargs)
            ret, afters = self._result(result), _typed(live)
            side = ",".join(
                f'{emit.quote(name)}:{{"before":{befores.get(name, "null")},"after":{after}}}'
                for name, after in afters.items()
            )
            line, tail = f'{head},"ret":{ret},"side":{{{side}}}', _coverage(guards, watched, live)
            if self.mode != "compare":
                return f"{line}{tail}}}\n"
            # Had the original's writes reached ours' copy, an empty port would agree with it.
            written = {
                name: befores.get(name) for name in afters if afters[name] != befores.get(name)
            }
            self._require_unchanged(written, our_args, our_kwargs)
            try:
                our_ret, our_afters = self._run_ours(our_args, our_kwargs)
            except (Exception, SystemExit) as error:
                err = emit.quote(_failure("ours raised", error))
                return f'{line},"diverged":true,"diff":[]{tail},"err":{err}}}\n'
            if our_afters != afters:
                self._require_unchanged(afters, args, kwargs)
            side = ",".join(f'{emit.quote(n)}:{{"after":{text}}}' for n, text in our_afters.items())
            line += f',"ours":{{"ret":{our_ret},"side":{{{side}}}}}'
            diverged = (ret, afters) != (our_ret, our_afters) and self._diverges(line + "}")
            return f'{line},"diverged":{"true" if diverged else "false"},"diff":[]{tail}}}\n'

        return finish

    def _require_unchanged(
        self, known: Mapping[str, str | None], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        """One side's regions must still be as `known` once the other side has run."""
        regions = _found(self.regions, args, kwargs) if known else {}
        for name, text in known.items():
            if (emit.typed(regions[name]) if name in regions else None) != text:
                raise UsageError(_LIVE_STATE.format(name))

    def _run_ours(self, args: list[Any], kwargs: dict[str, Any]) -> tuple[str, dict[str, str]]:
        self.recorder._thread.in_ours = True
        try:
            return self._result(self.ours(*args, **kwargs)), _typed(
                _found(self.regions, args, kwargs)
            )
        finally:
            self.recorder._thread.in_ours = False

    def _diverges(self, line: str) -> bool:
        call, walker = decode_valid(line.encode(), Call), Walker(self.policies)
        walker.outputs(call, call.ours)
        return walker.any_failure()


def _uncaptured(head: str, err: str) -> str:
    return f'{head},"ret":null,"side":{{}},"err":{emit.quote(err)}}}\n'


def _coverage(guards: dict[str, Any], befores: dict[str, bytes], regions: dict[str, Any]) -> str:
    if not guards:
        return ""
    runs = [
        (name, run)
        for name, buffer in guards.items()
        for run in undeclared_runs(
            buffer, befores[name], guard_bytes(name, buffer), regions.values()
        )
    ]
    listed = ",".join(
        f'{{"region":{emit.quote(name)},"off":{start},"len":{stop - start}}}'
        for name, (start, stop) in runs[:MOST_LISTED_WRITES]
    )
    names = ",".join(map(emit.quote, guards))
    return f',"coverage":{{"guards":[{names}],"undeclared":[{listed}],"n":{len(runs)}}}'
