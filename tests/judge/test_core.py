"""The core that every kind of comparison shares."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from detlab.judge.jsondiff import judged
from detlab.judge.pairing import ALONE, Pairing
from detlab.judge.pairs import Pairs
from detlab.judge.paths import Key, Path, listed_patterns, restored_path, stored_path
from detlab.judge.ruling import PairTable, Ruling
from detlab.judge.tolerance import Policy
from detlab.judge.types import CODE, TYPES

json_paths = st.lists(st.text('ab.[]"0*', max_size=3).map(Key) | st.integers(0, 2), max_size=3).map(
    Path
)


@given(json_paths, json_paths)
def test_two_paths_into_json_print_alike_only_if_they_are(a, b):
    assert (str(a) == str(b)) == (a == b)
    assert str(restored_path(json.loads(json.dumps(stored_path(a))))) == str(a)
    assert a.matches([str(a)]) and a.matches([str(a.folded())]) and Path(a + b).is_under([str(a)])


@pytest.mark.parametrize(
    ("pattern", "matches", "is_under"),
    [
        ("data.units[3].id", True, True),
        ("data.units[*].id", True, True),
        ("data.units.id", True, True),
        ("*.id", True, True),
        ("data.units", False, True),
        ("data.unit", False, False),
        ("data.units[4]", False, False),
        ("id", False, False),
    ],
)
def test_the_matcher(pattern, matches, is_under):
    path = Path([Key("data"), Key("units"), 3, Key("id")])
    assert (path.matches([pattern]), path.is_under([pattern])) == (matches, is_under)


def test_a_comma_inside_a_quoted_key_does_not_part_two_patterns():
    assert listed_patterns(['a["x.,y"].b, c', "c"]) == ('a["x.,y"].b', "c")


keys = st.lists(st.integers(0, 9), max_size=12).map(lambda own: np.array(own, np.uint64))


@given(keys, keys, st.booleans())
def test_a_pairing_has_every_row_once(a, b, by_key):
    pairing = Pairing.by_key(a, b) if by_key else Pairing.by_alignment((a, b), (a % 2, b % 2))
    assert pairing.a[pairing.a != ALONE].tolist() == list(range(len(a)))
    assert sorted(pairing.b[pairing.b != ALONE]) == list(range(len(b)))
    if by_key:
        both = pairing.take((pairing.a != ALONE) & (pairing.b != ALONE))
        assert a[both.a].tolist() == b[both.b].tolist() and len(both) == len({*a} & {*b})


@pytest.mark.parametrize("kind", [kind for kind in TYPES if kind.role == "number"], ids=str)
def test_only_a_float_passes_through_tolerance(kind):
    pairs = Pairs.from_flat([0, CODE[kind.name], 1, 2], np.zeros(1, int))
    table = PairTable(pairs, [Path(["x"])], [], ["rows"], np.zeros(1, int), np.zeros(1, int))
    assert Ruling(table, [Policy()]).diverged.tolist() == [True]
    assert Ruling(table, [Policy(1, "numeric")]).failed.tolist() == [kind.storage != "float"]
    assert pairs.python_values([]) == ([1], [2])


def test_documents_are_judged_under_tolerance_order_and_ignored_paths():
    a = Raw(b'{"x":1.0,"n":1,"at":5,"all":[{"id":1,"t":7},{"id":2,"t":8}]}')
    b = Raw(b'{"x":1.25,"n":2,"at":6,"all":[{"id":2,"t":0},{"id":1,"t":1}]}')
    policy = Policy(0.5, unordered=frozenset(["all"]), ignore=frozenset(["at", "all.t"]))
    failing, tolerated, ignored = judged(a, b, policy)
    assert ([str(d.path) for d in failing], tolerated, ignored) == (["n"], 1, 3)
