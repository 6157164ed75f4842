"""The computerworld engine behind the protocol of `dl.bisect`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from detlab.core.errors import UsageError


@dataclass
class Computerworld:
    """A `world` of that engine and the id of one `session`, as a simulation for `bisect`.

    >>> from detlab.checkpoints import example
    >>> game = dl.Computerworld.start(*example.LAB)
    >>> dl.Computerworld(game.world, game.session).hash() == game.hash()
    True
    """

    world: Any
    session: str

    @classmethod
    def start(
        cls, definition: Mapping[str, Any], environment: Mapping[str, Any], seed: int = 0
    ) -> "Computerworld":
        """Build the world of a `definition` and a `seed`, and open an `environment` in it.

        >>> from detlab.checkpoints import example
        >>> dl.Computerworld.start(*example.LAB, seed=7).session
        'session-0'
        """
        try:
            import computerworld
        except ImportError:
            raise UsageError("this needs detlab's 'computerworld' extra to be installed") from None
        world = computerworld.World(definition, seed)
        return cls(world, world.environment(environment).id)

    def step(self, action: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Any:
        """Take one `action`, or a list of them, and give the engine's result.

        >>> from detlab.checkpoints import example
        >>> game = dl.Computerworld.start(*example.LAB)
        >>> game.step(example.command("true"))["outcomes"][0]["success"]
        True
        """
        batch = [action] if isinstance(action, Mapping) else list(action)
        return self.world.session(self.session).step(batch)

    def hash(self) -> str:
        """The engine's hash of its whole state.

        >>> from detlab.checkpoints import example
        >>> len(dl.Computerworld.start(*example.LAB).hash())
        64
        """
        return str(self.world.state_hash())

    def fork(self) -> "Computerworld":
        """A copy that goes on by itself.

        >>> from detlab.checkpoints import example
        >>> (game := dl.Computerworld.start(*example.LAB)).fork().hash() == game.hash()
        True
        """
        return Computerworld(self.world.fork(self.world.snapshot()), self.session)

    def export(self) -> str:
        """The state, as JSON text.

        >>> from detlab.checkpoints import example
        >>> '"kernel"' in dl.Computerworld.start(*example.LAB).export()
        True
        """
        return str(self.world.export_snapshot())

    def events(self) -> list[Any]:
        """All events so far.

        >>> from detlab.checkpoints import example
        >>> _ = (game := dl.Computerworld.start(*example.LAB)).step(example.command("true"))
        >>> game.events()[-1]["kind"]
        'agent.action'
        """
        return list(self.world.trajectory())
