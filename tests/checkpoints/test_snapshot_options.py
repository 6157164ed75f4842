import pytest
from logs import write

import detlab as dl

A = {"saved": "Mon", "tags": ["a", "b"], "units": [{"id": 1, "x": 1.0, "hp": 5.0}]}
B = {"saved": "Fri", "tags": ["b", "a"], "units": [{"id": 2, "x": 1.001, "hp": 5.001}]}


def paths(**options):
    return dl.compare_snapshots(A, B, **options).diffs.path.tolist()


def test_the_summary_says_what_each_option_left_out(tmp_path, cli):
    files = write(tmp_path / "a.json", A), write(tmp_path / "b.json", B)
    flags = ["--ignore", "saved,units[*].id", "--unordered", "tags", "--ftol", "0.01"]
    code, out, _ = cli("snapshots", *files, *flags)
    assert code == 0 and "hold the same values" not in out
    assert "with 2 differences: saved, units[*].id" in out and "2 values passed only" in out
    assert "the order of elements in: tags" in out
    assert cli("export", *files, *flags, "-o", tmp_path / "out")[0] == 0
    assert cli("snapshots", tmp_path / "out")[:2] == (0, out)


def test_a_tolerance_by_path_is_looser_or_stricter_than_the_rest():
    rest = {"ignore": "saved,*.id", "unordered": "tags"}
    assert paths(tolerance={"units[*].x": {"ftol": 0.01}}, **rest) == ["units[0].hp"]
    nested = {"units": {"ftol": 1}, "units.hp": {"ftol": 0}}
    assert paths(tolerance=nested, ftol=1, **rest) == ["units[0].hp"]
    assert paths(tolerance={"*": {"unordered": ["tags"], "ftol": 9}}) == ["saved", "units[0].id"]
    with pytest.raises(dl.UsageError, match=r"did you mean 'units\[\*\].hp'"):
        paths(tolerance={"units[*].hq": {"ftol": 0}}, ftol=1)


def test_an_unordered_array_is_a_multiset():
    assert not dl.compare_snapshots({"t": [1, 1, 2]}, {"t": [1, 2, 2]}, unordered="t").ok


@pytest.mark.parametrize("ignore", ["*", "saved,tags,units", "saved,tags[*],units.*"])
def test_ignoring_everything_is_never_ok(ignore):
    for other in (A, B):
        assert dl.compare_snapshots(A, other, ignore=ignore).result == "NOTHING_COMPARED"


@pytest.mark.parametrize("dump", [{}, [], None])
def test_two_empty_dumps_are_not_ok(dump):
    assert dl.compare_snapshots(dump, dump).result == "NOTHING_COMPARED"


def test_an_option_does_not_let_a_repeated_key_hide_a_difference():
    with pytest.raises(dl.InputError, match="repeated"):
        dl.compare_snapshots(b'{"a":1,"a":2,"t":0}', b'{"a":2,"t":1}', ignore="t")


def test_a_key_with_a_dot_is_not_two_keys():
    a, b = ({"a.b": n, "a": {"b": n}, "w.x.y.z": {"k": [[n]]}} for n in (1, 2))
    assert dl.compare_snapshots(a, b).diffs[["path", "subtree"]].values.tolist() == [
        ['["a.b"]', '["a.b"]'],
        ["a.b", "a.b"],
        ['["w.x.y.z"].k[0][0]', '["w.x.y.z"].k[*]'],
    ]
    kernel = {"kernel": {"state": {"determinism": {"seed": 7}}}}
    assert dl.compare_snapshots(*(kernel | {"kernel.engine": n} for n in (1, 2))).identity == []


def test_the_outline_names_subtrees_as_the_diffs_do(tmp_path):
    def state(n):
        return {"a.b": n, "deep": {"b": {"c": {"d": n}, "e": [[n]]}}, "units": [{"hp": n}]}

    for a, b in ((state(1), state(2)), ([1], [2]), (1, 2)):
        s = dl.compare_snapshots(a, b)
        loaded = dl.load(s.to_parquet(tmp_path / "export"))
        assert loaded.outline.subtree.tolist() == s.subtrees.subtree.tolist()
