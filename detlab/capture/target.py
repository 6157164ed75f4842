"""The process that is captured, and the agent that Frida runs in it."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from typing import Any

from detlab.capture.plan import Plan
from detlab.capture.request import Place
from detlab.capture.ring import Ring
from detlab.core.errors import DetlabError, UsageError, did_you_mean
from detlab.core.text import listing

_ARCHITECTURES = {"ia32": "32", "x64": "64"}
_DETACH_SECONDS = 5


def _frida() -> Any:
    try:
        import frida
    except ImportError:
        raise UsageError("capturing needs Frida: pip install 'detlab[capture]'") from None
    return frida


def _source(name: str) -> str:
    return (files("detlab.capture") / name).read_text("utf-8")


def _program(name: str) -> str:
    found = os.path.abspath(name) if os.path.isfile(name) else shutil.which(name)
    if found is None:
        raise UsageError(f"cannot start {name}: there is no such file, here or on the PATH")
    return found


class Target:
    """A command is started suspended, and is ended if it outlasts `stack`."""

    def __init__(self, command: Sequence[str], attach: int | str | None, stack: ExitStack) -> None:
        self._frida, self._started = _frida(), attach is None
        self._name = command[0] if attach is None else str(attach)
        self.ended = threading.Event()
        self._found: dict[Place, dict[str, Any]] = {}
        self._reported: dict[int, dict[str, Any]] = {}
        with self._errors("start" if self._started else "attach to"):
            self._device = self._frida.get_local_device()
            if attach is None:
                argv, cwd = list(command), os.getcwd()
                self._pid = self._device.spawn(_program(argv[0]), argv, dict(os.environ), cwd=cwd)
            elif self._name.isdecimal():
                self._pid = int(attach)
            else:
                self._pid = self._device.get_process_by_name(self._name).pid
            if self._pid in (0, os.getpid()):
                raise UsageError("--attach takes another process than this one")
            self._session: Any = None
            stack.callback(self.stop)
            self._session = self._device.attach(self._pid)
            self._session.on("detached", lambda *_: self.ended.set())
            script = self._session.create_script(_source("agent.js"), "detlab")
            script.on("message", self._message)
            script.load()
            self._script, self._agent = script, script.exports_sync
            about = self._agent.about()
        if about["arch"] not in _ARCHITECTURES:
            raise UsageError(f"{self._name} is {about['arch']} code, and only x86 can be captured")
        self.abi = "win" if about["platform"] == "windows" else "linux"
        self.abi += _ARCHITECTURES[about["arch"]]
        self.path: str = about["path"]

    @contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Frida's errors have no common base.
            if "frida" not in type(error).__module__:
                raise
            cause = str(error).partition("\n")[0]
            if "loader crashed" in cause:
                cause = "Frida cannot enter it, as happens when a program is linked statically"
            raise DetlabError(f"cannot {action} {self._name}: {cause}") from None

    def _message(self, message: dict[str, Any], _: Any) -> None:
        if message["type"] == "send":
            self._reported[message["payload"]["use"]] = message["payload"]

    def find(self, place: Place) -> dict[str, Any]:
        """Its `size`, and whether it is `code`. Neither, if its module is yet to be loaded."""
        if place not in self._found:
            with self._errors("read the symbols of"):
                self._found[place] = self._agent.find(place.for_agent())
        self._check(place, self._found[place])
        return self._found[place]

    def _check(self, place: Place, found: dict[str, Any] | None) -> None:
        if found and found.get("problem") not in (None, "not loaded"):
            raise UsageError(self._problem(place, found))

    def _problem(self, place: Place, found: dict[str, Any]) -> str:
        names, owner = found.get("names", []), place.module or os.path.basename(self.path)
        match found["problem"]:
            case "missing":
                close = did_you_mean(place.name, names)
                advice = "; if it is stripped, or in a library that is loaded later, write its "
                advice += f"place after the declaration: '@ {owner}+0x1234' or '@ game.dll!name'"
                return f"{owner} has no symbol {place.name!r}{close if 'mean' in close else advice}"
            case "ambiguous":
                return f"{place} names several symbols: place it with @ at one of {listing(names)}"
            case "refused":
                cause = names[0].partition(";")[0]
                return f"{place} cannot be hooked, and may be too short to hold a jump: {cause}"
        return f"{place} " + {
            "not loaded": "was never found, since its module was not loaded",
            "outside": "lies outside its module: give an offset from its base, not an address",
            "unreadable": "cannot be read",
            "not code": "is not code, so it cannot be hooked",
        }.get(found["problem"], "")

    def hook(self, plan: Plan, ring: Ring) -> None:
        self._uses = plan.uses
        uses = [use._asdict() | {"place": use.place.for_agent()} for use in plan.uses]
        steps = {"uses": uses, "tick": plan.tick_at, "hashed": plan.hashed_at}
        with self._errors("hook"):
            found = self._agent.start(_source("agent.c"), ring.for_agent, steps, bytes(plan.block))
        for position, (use, problem) in enumerate(zip(plan.uses, found, strict=True)):
            self._check(use.place, problem)
            self._reported.setdefault(position, problem or {})

    def resume(self) -> None:
        if self._started:
            with self._errors("start"):
                self._device.resume(self._pid)

    def late_problems(self) -> list[str]:
        """With places in modules that were not loaded at the start."""
        found = [(self._uses[i].place, report) for i, report in sorted(self._reported.items())]
        return list(dict.fromkeys(self._problem(*own) for own in found if "problem" in own[1]))

    def stop(self) -> None:
        """End a command and its children. A process that was attached to goes on, unhooked."""
        if self.ended.is_set():
            return
        with suppress(DetlabError, OSError), self._errors("stop"):
            if not self._started:
                # Frida waits here until each hooked call has returned, which some never do.
                leaving = threading.Thread(target=self._detach, daemon=True)
                leaving.start()
                leaving.join(_DETACH_SECONDS)
            elif sys.platform != "win32" and os.getpgid(self._pid) == self._pid:
                os.killpg(self._pid, signal.SIGKILL)
            else:
                self._device.kill(self._pid)
            if self._started and self._session:
                self.ended.wait(_DETACH_SECONDS)
        self.ended.set()

    def _detach(self) -> None:
        with suppress(DetlabError), self._errors("leave"):
            if self._session:
                self._session.detach()
