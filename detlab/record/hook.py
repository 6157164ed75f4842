"""One hooked call: the snapshots, the two sides, and the record."""

import inspect
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MethodType, ModuleType
from typing import Any, NamedTuple

from detlab.core.errors import UsageError
from detlab.judge.tolerance import Policies
from detlab.record import emit
from detlab.record.memory import (
    Extent,
    guard_bytes,
    pointee,
    private_copy,
    shares_memory,
    undeclared_runs,
)
from detlab.record.values import Encoder
from detlab.traces.format.decode import decode_valid
from detlab.traces.format.schema import Call
from detlab.traces.pairing.walk import Walker

MOST_LISTED_WRITES = 16
_LIVE_STATE = "the {} {!r} is live state: reach it from an argument, and not through a pointer"

Finder = Callable[..., Mapping[str, Any]]


class _Thread(threading.local):
    depth = 0
    in_ours = False
    """Set while ours runs on its copy. Hooks that it calls then go straight to their own ours."""


@dataclass
class Shared:
    """What the hooks of one log have in common."""

    write: Callable[[str], None]
    encoder: Encoder
    ids: Iterator[int] = field(default_factory=itertools.count)
    thread: _Thread = field(default_factory=_Thread)
    epoch: int = field(default_factory=time.perf_counter_ns)


class _Arguments(NamedTuple):
    args: Sequence[Any]
    kwargs: dict[str, Any]

    def find(self, finder: Finder | None) -> dict[str, Any]:
        """Asked anew each time, because a region may be a plain number or may have been rebound."""
        if finder is None:
            return {}
        given = finder(*self.args, **self.kwargs)
        found = {str(name): pointee(value) for name, value in given.items()}
        if len(found) < len(given):
            raise UsageError("two regions or guards have the same name")
        return found


class _Ours(NamedTuple):
    arguments: _Arguments
    ret: str = "null"
    afters: Mapping[str, str] = {}
    err: str | None = None


@dataclass
class Hook:
    shared: Shared
    name: str
    mode: str
    original: Any
    ours: Any
    regions: Finder | None
    guards: Finder | None
    returns: str | None
    complete: bool
    policies: Policies

    def __post_init__(self) -> None:
        self._names = _parameter_names(self.original) or _parameter_names(self.ours)
        self._tags = [emit.tag_of(t) for t in getattr(self.original, "argtypes", None) or ()]
        self._owner = _common_owner(self.original, self.ours) if self.mode == "compare" else None

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        shared, thread = self.shared, self.shared.thread
        if thread.in_ours:
            return (self.ours or self.original)(*args, **kwargs)
        head = (
            f'{{"ts":{(time.perf_counter_ns() - shared.epoch) // 1000},'
            f'"hook":{emit.quote(self.name)},"mode":"{self.mode}","call_id":{next(shared.ids)},'
            f'"thread":{threading.get_native_id()},"depth":{thread.depth},'
            f'"args":[{self._arguments(args, kwargs)}]'
        )
        try:
            finish = self._prepare(head, _Arguments(args, kwargs))
        except Exception as error:
            finish, fault = None, failure("the snapshot failed", error)
        thread.depth += 1
        try:
            result = (self.ours if self.mode == "replace" else self.original)(*args, **kwargs)
        except BaseException as error:
            who = "ours" if self.mode == "replace" else "the original"
            shared.write(uncaptured(head, failure(f"{who} raised", error)))
            raise
        finally:
            thread.depth -= 1
        try:
            line = finish(result) if finish else uncaptured(head, fault)
        except Exception as error:
            line = uncaptured(head, failure("the capture failed", error))
        shared.write(line)
        return result

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        tags, names = (
            itertools.chain(s, itertools.repeat(None)) for s in (self._tags, self._names)
        )
        encode = self.shared.encoder.argument
        return ",".join(
            [*map(encode, tags, names, args), *(encode(None, *i) for i in kwargs.items())]
        )

    def _result(self, value: Any) -> str:
        void = value is None and self.returns != "ptr"
        return "null" if void else self.shared.encoder.typed(value, self.returns)

    def _typed(self, regions: Mapping[str, Any]) -> dict[str, str]:
        return {name: self.shared.encoder.typed(value) for name, value in regions.items()}

    def _watched(self, side: _Arguments) -> dict[str, bytes]:
        return {name: guard_bytes(name, buffer) for name, buffer in side.find(self.guards).items()}

    def _undeclared(
        self, side: _Arguments, watched: dict[str, bytes], regions: Mapping[str, Any]
    ) -> list[tuple[str, Extent]]:
        guards = side.find(self.guards)
        return [
            (name, run)
            for name, before in watched.items()
            for run in undeclared_runs(
                guards[name], before, guard_bytes(name, guards[name]), regions.values()
            )
        ]

    def _prepare(self, head: str, live: _Arguments) -> Callable[[Any], str]:
        """Do all that comes before the live call. Gives what makes the record from its result."""
        regions = live.find(self.regions)
        befores, watched = self._typed(regions), self._watched(live)
        ours = self._run_ours(live, regions, befores, watched) if self.mode == "compare" else None

        def finish(result: Any) -> str:
            regions = live.find(self.regions)
            ret, afters = self._result(result), self._typed(regions)
            side = ",".join(
                f'{emit.quote(name)}:{{"before":{befores.get(name, "null")},"after":{after}}}'
                for name, after in afters.items()
            )
            line = f'{head},"ret":{ret},"side":{{{side}}}'
            tail = _coverage(watched, self._undeclared(live, watched, regions)) if watched else ""
            if ours is None:
                return f"{line}{tail}}}\n"
            if ours.err:
                return f'{line},"diverged":true,"diff":[]{tail},"err":{emit.quote(ours.err)}}}\n'
            self._require_apart(ours.arguments, ours.afters, afters)
            side = ",".join(
                f'{emit.quote(n)}:{{"after":{text}}}' for n, text in ours.afters.items()
            )
            line += f',"ours":{{"ret":{ours.ret},"side":{{{side}}}}}'
            diverged = (ret, afters) != (ours.ret, ours.afters) and self._diverges(line + "}")
            return f'{line},"diverged":{"true" if diverged else "false"},"diff":[]{tail}}}\n'

        return finish

    def _run_ours(
        self,
        live: _Arguments,
        regions: dict[str, Any],
        befores: dict[str, str],
        watched: dict[str, bytes],
    ) -> _Ours:
        """Ours goes first, so that it cannot pass off what the original leaves as its own."""
        *copies, owner = private_copy([*live.args, *live.kwargs.values(), self._owner])
        named = zip(live.kwargs, copies[len(live.args) :], strict=True)
        own = _Arguments(copies[: len(live.args)], dict(named))
        for name, region in own.find(self.regions).items():
            if shares_memory(regions.get(name), region):
                raise UsageError(_LIVE_STATE.format("region", name))
        guarded = self._watched(own) if self.complete else {}
        self.shared.thread.in_ours = True
        try:
            function = self.ours if owner is None else _bound(self.ours, owner)
            ret = self._result(function(*own.args, **own.kwargs))
            afters = self._typed(found := own.find(self.regions))
        except (Exception, SystemExit) as error:
            return _Ours(own, err=failure("ours raised", error))
        finally:
            self.shared.thread.in_ours = False
        self._require_apart(live, befores, afters)
        for name, _ in self._watched(live).items() - watched.items() if watched else ():
            raise UsageError(_LIVE_STATE.format("guard", name))
        for name, run in self._undeclared(own, guarded, found) if guarded else ():
            span = f"{name}+0x{run.start:x}:{run.stop - run.start}"
            return _Ours(own, err=f"ours wrote {span}, outside regions that are claimed complete")
        return _Ours(own, ret, afters)

    def _require_apart(
        self, side: _Arguments, known: Mapping[str, str], other: Mapping[str, str]
    ) -> None:
        """Where the other side's regions now differ, this side's must still be as `known`."""
        names = [name for name, text in other.items() if known.get(name) != text]
        regions = side.find(self.regions) if names else {}
        for name, text in self._typed({n: regions[n] for n in names if n in regions}).items():
            if text != known.get(name):
                raise UsageError(_LIVE_STATE.format("region", name))

    def _diverges(self, line: str) -> bool:
        call, walker = decode_valid(line.encode(), Call), Walker(self.policies)
        walker.outputs(call, call.ours)
        return walker.any_failure()


def _common_owner(original: Any, ours: Any) -> Any:
    """The object that both are methods of, if ours can have a copy of it."""
    owner = getattr(ours, "__self__", None)
    if owner is not getattr(original, "__self__", None) or isinstance(owner, type | ModuleType):
        return None
    try:
        private_copy([owner])
    except Exception:
        return None
    return owner


def _bound(method: Any, owner: Any) -> Any:
    if inspect.ismethod(method):
        return MethodType(method.__func__, owner)
    return getattr(owner, method.__name__)


def _parameter_names(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def failure(what: str, error: BaseException) -> str:
    return f"{what}: {type(error).__name__}: {error}"[:1000]


def uncaptured(head: str, err: str) -> str:
    return f'{head},"ret":null,"side":{{}},"err":{emit.quote(err)}}}\n'


def _coverage(guards: Mapping[str, bytes], runs: list[tuple[str, Extent]]) -> str:
    listed = ",".join(
        f'{{"region":{emit.quote(name)},"off":{start},"len":{stop - start}}}'
        for name, (start, stop) in runs[:MOST_LISTED_WRITES]
    )
    names = ",".join(map(emit.quote, guards))
    return f',"coverage":{{"guards":[{names}],"undeclared":[{listed}],"n":{len(runs)}}}'
