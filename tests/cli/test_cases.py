"""Small inputs with known answers, through the command."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_bytes())


def only_keys_of(wanted, found):
    if isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        return list(map(only_keys_of, wanted, found))
    if isinstance(wanted, dict) and isinstance(found, dict):
        return {key: only_keys_of(value, found[key]) for key, value in wanted.items()}
    return found


@pytest.mark.parametrize("name", EXPECTED)
def test_case(name, cli, tmp_path, monkeypatch):
    case, out = EXPECTED[name], tmp_path / "out.json"
    monkeypatch.chdir(CASES)
    wants_json = "json" in case or "diffs" in case
    code, stdout, stderr = cli(*case["args"], *["--json-out", out] * wants_json)
    assert code == case["exit"]
    for fragment in case.get("says", []):
        assert fragment in stdout + stderr
    if wants_json:
        report = json.loads(out.read_bytes())
        assert only_keys_of(case.get("json", {}), report) == case.get("json", {})
        if "diffs" in case:
            assert (
                sorted([d["call_id"], d["path"], d["why"]] for d in report["diffs"])
                == case["diffs"]
            )
