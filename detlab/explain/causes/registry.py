"""What a cause is. To add one, write a function under `@cause` in a module of this package."""

from bisect import insort
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from detlab.explain.chance import FEWEST_HITS
from detlab.explain.sample import Sample

H = TypeVar("H", bound=Hashable)


class Claim(NamedTuple):
    what: str
    """Whole sentences that say what is wrong. The first may start in lower case."""
    hits: int = 0
    """How many values it fits. 0 if `what` gives its own evidence."""
    tested: int = 0
    advice: str = ""


Test = Callable[[Sample], Claim | None]


class Cause(NamedTuple):
    name: str
    rank: int
    test: Test
    fewest: int
    whole_run: bool
    onset: bool
    costly: bool


CAUSES: list[Cause] = []


def cause(
    name: str,
    rank: int,
    *,
    fewest: int = FEWEST_HITS,
    whole_run: bool = True,
    onset: bool = True,
    costly: bool = False,
) -> Callable[[Test], Test]:
    """Registers a test. Of those that fit, the one with the lowest `rank` is taken.

    It is run on samples of at least `fewest` values: from the `whole_run`, and if no cause fits
    those, from the `onset`. A `costly` test is run only for the leading findings.
    """

    def register(test: Test) -> Test:
        entry = Cause(name, rank, test, fewest, whole_run, onset, costly)
        insort(CAUSES, entry, key=lambda known: known.rank)
        return test

    return register


def commonest(values: Iterable[H]) -> H:
    return Counter(values).most_common(1)[0][0]
