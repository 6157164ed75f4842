"""The computerworld engine behind the protocol of `dl.bisect`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from detlab.core.errors import UsageError


@dataclass
class Computerworld:
    """A world and one of its sessions. A step takes one action, or a list of them."""

    world: Any
    session: str

    @classmethod
    def start(
        cls, definition: Mapping[str, Any], environment: Mapping[str, Any], seed: int = 0
    ) -> "Computerworld":
        try:
            import computerworld
        except ImportError:
            raise UsageError("this needs detlab's 'computerworld' extra to be installed") from None
        world = computerworld.World(definition, seed)
        return cls(world, world.environment(environment).id)

    def step(self, action: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Any:
        batch = [action] if isinstance(action, Mapping) else list(action)
        return self.world.session(self.session).step(batch)

    def hash(self) -> str:
        return str(self.world.state_hash())

    def fork(self) -> "Computerworld":
        return Computerworld(self.world.fork(self.world.snapshot()), self.session)

    def export(self) -> str:
        return str(self.world.export_snapshot())

    def events(self) -> list[Any]:
        return list(self.world.trajectory())
