"""The entry point for capturing."""

import json
import os
import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, Unpack

from detlab._version import __version__
from detlab.capture.plan import MAX_REGION_BYTES, Plan
from detlab.capture.records import Decoder
from detlab.capture.request import Hook, requested
from detlab.capture.ring import Ring
from detlab.capture.target import Target
from detlab.core.errors import UsageError, did_you_mean, os_errors
from detlab.core.source import PathLike, Source
from detlab.core.text import clip, count, distinct, printable
from detlab.io.output import refuse_inputs
from detlab.layouts.options import HeaderOptions

Texts = str | Sequence[str]

_ENDING_WIDTH = 200
_INTERRUPTED = "was interrupted"
_VANISHED = "ended without exiting: it was killed, ran out of stack, or became another program"
_PARTIAL = {
    "state": "partial",
    "why": "it was captured with no claim",
    "unmodelled": [{"what": "any write outside its regions", "risk": "medium"}],
}


@dataclass(frozen=True, repr=False)
class Capture:
    """What `capture_trace` did. It also stands for the log's path."""

    output: Path | None
    hashes: Path | None
    calls: dict[str, int]
    ticks: int
    ended: str
    notes: list[str]
    exit_code: int

    def __fspath__(self) -> str:
        return str(self.output or self.hashes)

    def __repr__(self) -> str:
        lines = [f"The target {self.ended}."]
        if self.output:
            lines.append(f"{self.output}: {count(sum(self.calls.values()), 'call')}")
            lines += [f"  {name}: {calls:,}" for name, calls in self.calls.items()]
        if self.hashes:
            lines.append(f"{self.hashes}: {count(self.ticks, 'tick')}")
        return "\n".join(map(printable, [*lines, *(f"warning: {note}" for note in self.notes)]))


def capture_trace(
    command: PathLike | Sequence[PathLike] = (),
    output: PathLike | None = None,
    *,
    hook: Texts = (),
    tick: Texts = (),
    region: Texts = (),
    guard: Texts = (),
    header: PathLike | None = None,
    config: PathLike | None = None,
    complete: Texts = (),
    hashes: PathLike | None = None,
    attach: int | str | None = None,
    timeout: float | None = None,
    **options: Unpack[HeaderOptions],
) -> Capture:
    """Run a native program, and write the calls of its functions as a trace.

    - `command`: the program and its arguments. Or `attach`: the id or name of a running process.
    - `output`: the trace to write. `hashes`: a hash stream to write, of the global regions.
    - `hook`: C prototypes. `complete`: the names of those whose regions are all that they write.
    - `tick`: the variable that holds the tick, a function that is called once a tick, or both.
    - `region`: C declarations of variables to record before and after each call.
    - `guard`: declarations of variables to watch for writes that no region covers.
    - `header`: the C or C++ header that defines their types. `**options` say how to read it:
      `include`, `define`, `language`, `pack` and `enum_size`.
    - `config`: a TOML file that holds these, for when they are many.
    - `timeout`: the seconds after which to stop. An interrupt stops it too, and keeps the log.

    The result has `calls` by hook, how the target `ended`, `notes` on what could not be captured,
    and the command's `exit_code`.

    >>> dl.capture_trace("./game", "a.jsonl", hook="int roll(int sides)")  # doctest: +SKIP
    The target exited with code 0.
    a.jsonl: 22 calls
      roll: 22
    >>> dl.capture_trace("./game", "a.jsonl", hook="int roll(int sides) @ 0x401000")
    Traceback (most recent call last):
    detlab.core.errors.UsageError: ... give its offset in the module
    """
    for name in options.keys() - (known := HeaderOptions.__annotations__.keys()):
        raise UsageError(f"unknown option {name!r}{did_you_mean(name, known)}")
    given = {"hook": hook, "tick": tick, "region": region, "guard": guard, "header": header}
    request = requested(config, {**given, "complete": complete, **options})
    words = list(map(str, [command] if isinstance(command, str | os.PathLike) else command))
    if bool(words) == (attach is not None):
        raise UsageError("give a command to start, or --attach and a running process")
    if not (output or hashes) or (output and not request.hooks):
        raise UsageError("give --hook and -o for a trace, or --region and --hashes for hashes")
    if timeout is not None and not timeout > 0:
        raise UsageError("--timeout must be more than 0 seconds")
    paths = [Path(path).expanduser() if path else None for path in (output, hashes)]
    if paths[0] and paths[1] and paths[0].resolve() == paths[1].resolve():
        raise UsageError("-o and --hashes must be two files")
    with ExitStack() as stack:
        ring = Ring(len(request.hooks), stack)
        target = Target(words, attach, stack)
        stack.callback(ring.close)
        plan = Plan(request, target.abi, target.find, hashing=bool(hashes))
        decoder = Decoder(plan)
        for path in filter(None, paths):
            refuse_inputs(path, [target.path, request.header, config, *words])
        meta = _meta(plan, target, words)
        with ring.findable:
            target.hook(plan, ring)
        log, stream = (_opened(path, stack) for path in paths)
        _write(log, _meta_line(meta, "is not known to have ended"))
        _write(stream, f"tick {' '.join(_channels(plan))}\n")
        stopped = _run(target, ring, decoder, log, stream, timeout)
        ended, crashed = _ending(decoder, stopped)
        if log and log.seekable():
            log.seek(0)
            _write(log, _meta_line(meta, ended))
        failures = [*target.late_problems(), *_unreadable(decoder)]
        unfinished = [
            f"{count(left, 'call')} of {own.name} had not returned, and so cannot be logged"
            for i, own in enumerate(decoder.hooks)
            if (left := ring.entered(i) - decoder.calls[i])
        ]
        if unfinished and (decoder.fault or "").startswith("abort"):
            unfinished.append("a C++ exception aborts the target if it leaves a hooked function")
    calls = {own.name: number for own, number in zip(decoder.hooks, decoder.calls, strict=True)}
    empty = (output and not any(decoder.calls)) or (hashes and not decoder.ticks)
    code = 130 if stopped == _INTERRUPTED else int(bool(crashed or failures or empty))
    notes = failures + unfinished + plan.notes
    return Capture(paths[0], paths[1], calls, decoder.ticks, ended, notes, code)


def _opened(path: Path | None, stack: ExitStack) -> IO[bytes] | None:
    if path is None:
        return None
    if path.suffix in (".gz", ".zst", ".xz", ".bz2"):
        raise UsageError(f"{path.name} would not be compressed: write it plain, then compress it")
    with os_errors("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        return stack.enter_context(path.open("wb", buffering=0))


def _write(file: IO[bytes] | None, text: str) -> None:
    data = memoryview(text.encode())
    while file and data:
        with os_errors("write", file.name):
            data = data[file.write(data) :]


def _channels(plan: Plan) -> list[str]:
    names = (re.sub(r"\W+", "_", taken.name) for taken in plan.hashed)
    return [re.sub(r"\W+", "_", name) for name in distinct(names, ["tick"])]


def _claim(hook: Hook) -> dict[str, Any]:
    if hook.complete is None:
        return _PARTIAL
    return {"state": "complete", "why": hook.complete, "unmodelled": []}


def _meta(plan: Plan, target: Target, command: list[str]) -> dict[str, Any]:
    hooks = plan.request.hooks
    executable = Source.of(target.path).describe() if os.path.isfile(target.path) else {}
    declared = {
        own.hook.function.name: {
            "prototype": own.hook.function.declaration.text,
            "regions": {
                taken.name: {"declaration": taken.text, "size": taken.type.size}
                | {"address": (place := taken.reads[0].place) and target.find(place).get("address")}
                for taken in own.regions
            },
        }
        for own in plan.hooks
    }
    return {
        "format": 1,
        "build": os.path.basename(target.path),
        "exe_sha256": executable.get("sha256"),
        "started": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "inline_max": MAX_REGION_BYTES,
        "hooks": {hook.function.name: hook.policy | {"coverage": _claim(hook)} for hook in hooks},
        "capture": {"detlab": __version__, "abi": plan.abi, "command": command, "hooks": declared},
    }


def _meta_line(meta: dict[str, Any], ended: str) -> str:
    """Of one length whatever the ending, so that it can be written again once that is known."""
    ending = clip(re.sub(r'[^ -~]|["\\]', "?", ended), _ENDING_WIDTH)
    line = json.dumps({"meta": meta | {"ended": ending}}, separators=(",", ":"))
    return f"{line}{' ' * (_ENDING_WIDTH - len(ending))}\n"


def _run(
    target: Target,
    ring: Ring,
    decoder: Decoder,
    log: IO[bytes] | None,
    stream: IO[bytes] | None,
    timeout: float | None,
) -> str | None:
    """Until the target ends. Gives why it was stopped, if it did not end by itself."""
    over, stopped = threading.Event(), None

    def drain() -> None:
        while True:
            last, data = over.is_set(), ring.take()
            for file, text in zip((log, stream), decoder.feed(data), strict=True):
                _write(file, text)
            if not data and last:
                return
            if not data:
                over.wait(0.002)

    # In a thread of its own, where an interrupt cannot strike between taking and writing.
    with ThreadPoolExecutor(1) as pool:
        draining, deadline = pool.submit(drain), time.monotonic() + (timeout or float("inf"))
        try:
            target.resume()
            while not target.ended.wait(0.1) and not draining.done() and not stopped:
                if time.monotonic() > deadline:
                    stopped = f"was stopped after {timeout:g} s"
        except KeyboardInterrupt:
            stopped = _INTERRUPTED
        finally:
            try:
                if draining.done():
                    ring.close()
                target.stop()
            finally:
                ring.close()
                over.set()
        draining.result()
    return stopped


def _ending(decoder: Decoder, stopped: str | None) -> tuple[str, bool]:
    """How the target ended, and whether that was a crash."""
    if stopped:
        return stopped, False
    if decoder.exit_code is None:
        return f"crashed: {decoder.fault}" if decoder.fault else _VANISHED, True
    code = decoder.exit_code if os.name == "nt" else decoder.exit_code % 256
    # A program may handle a fault and go on, or report it and give up.
    crashed = bool(decoder.fault and code)
    return f"exited with code {code}" + f", after a fault: {decoder.fault}" * crashed, crashed


def _unreadable(decoder: Decoder) -> list[str]:
    notes = [
        f"{hook.name}: {name} pointed to memory that cannot be read in {count(calls, 'call')}, "
        "so check its declaration"
        for hook in decoder.hooks
        for name, calls in hook.unreadable.items()
    ]
    if decoder.unreadable_ticks:
        notes.append(f"a region could not be read in {count(decoder.unreadable_ticks, 'tick')}")
    return notes
