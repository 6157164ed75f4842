"""Small simulations to try `bisect` on."""

from dataclasses import dataclass, replace
from typing import Any, Self


@dataclass
class Adder:
    """Adds up its actions."""

    total: int = 0

    def step(self, action: int) -> None:
        self.total += action

    def hash(self) -> int:
        return self.total

    def fork(self) -> Self:
        return replace(self)

    def export(self) -> dict[str, int]:
        return {"total": self.total}


_SHELL = {"family": "linux", "home": "/home/{user}", "case_sensitive": True, "shell": "posix"}
_TERMINAL = "terminal.v1"
LAB = (
    {
        "schema_version": 1,
        "id": "lab",
        "profiles": [{"id": "p", "name": "P", **_SHELL}],
        "computers": [{"id": "box", "profile": "p", "address": "10.0.0.2", "user": "dev"}],
    },
    {"actor": "dev", "machines": ["box"], "actions": [_TERMINAL], "observations": [_TERMINAL]},
)
"""A definition and an environment for `Computerworld.start`: one machine with a terminal."""


def command(line: str) -> dict[str, Any]:
    return {"family": _TERMINAL, "op": "execute", "machine": "box", "payload": {"command": line}}
