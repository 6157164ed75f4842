import json
from pathlib import Path

import pytest
from logs import write

import detlab as dl

BASE = Path(__file__).parents[1] / "cases/corpus/base.json"


@pytest.fixture
def golden():
    return json.loads(BASE.read_text())


def against_base(tmp_path, golden):
    return dl.compare_corpus(BASE, write(tmp_path / "other.json", golden))


def test_a_branch_that_differs_alone_gives_its_step(tmp_path, golden):
    golden["checkpoint"]["branch_b"][1]["hash"] = "0"
    c = against_base(tmp_path, golden)
    assert (c.first_diff_step, c.last_agreed_step, c.onset["tick"]) == (7, 6, 7)
    assert "step 7, in checkpoint.branch_b[1].hash" in repr(c)
    golden["step_result_digests"][5] = "0"
    assert against_base(tmp_path, golden).onset["field"] == "step_result_digests[5]"


def test_a_scene_that_parts_first_does_not_hide_the_state_s_step(tmp_path, golden):
    golden["step_state_hashes"][1]["scene"] = "0"
    assert "state hash never differs" in repr(against_base(tmp_path, golden))
    golden["step_state_hashes"][4]["hash"] = "0"
    c = against_base(tmp_path, golden)
    assert (c.first_diff_step, c.scenarios.first_state_step[0]) == (1, 4)
    assert "the state hash differs from step 4" in c.summary().headline


def test_a_key_with_a_dot_cannot_hide_a_pin(tmp_path, golden):
    a = write(tmp_path / "a.json", golden | {"events.count": 6})
    golden["events"]["count"] = 7
    b = write(tmp_path / "b.json", golden | {"events.count": 6})
    assert dl.compare_corpus(a, b).diffs.path.tolist() == ["events.count"]


@pytest.fixture
def folders(tmp_path, golden):
    for side in "ab":
        (tmp_path / side).mkdir()
        write(tmp_path / side / "one.json", golden)
    return tmp_path / "a", tmp_path / "b"


def test_a_linked_subfolder_is_compared(tmp_path, golden, folders):
    for seed, folder in enumerate(folders):
        (elsewhere := tmp_path / f"more{seed}").mkdir()
        write(elsewhere / "two.json", golden | {"scenario": "two", "journal_head": seed})
        try:
            (folder / "more").symlink_to(elsewhere, target_is_directory=True)
        except OSError:
            pytest.skip("this account may not make links")
        if not (folder / "more").exists():
            pytest.skip("links do not work here")
    assert dl.compare_corpus(*folders).diffs.scenario.tolist() == ["two"]
    elsewhere.rename(tmp_path / "moved")
    with pytest.raises(dl.InputError, match="cannot be followed"):
        dl.compare_corpus(*folders)


def test_files_that_differ_and_are_not_json_are_named(folders):
    for folder in folders:
        (folder / "README.md").write_text("alike")
        (folder / "run.log").write_text(folder.name)
    c = dl.compare_corpus(*folders)
    assert c.unread == ["run.log"] and "run.log" in repr(c)
    assert "not checked: 1 other differing file" in c.summary().headline
    assert [case[:2] for case in c.cases()[1:]] == [("run.log", "skipped")]
