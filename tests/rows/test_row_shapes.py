"""Logs in many shapes get the right onset with no option."""

import json

import pytest
from row_shapes import SHAPES, write_pair

import detlab as dl


@pytest.mark.parametrize("name", SHAPES)
def test_the_onset_is_found_and_no_advice_hides_it(name, tmp_path, cli):
    a, b, expected = write_pair(name, tmp_path)
    found = dl.compare(a, b).to_dict()
    assert {key: found["onset"][key] for key in expected} == expected
    flags = [flag for aside in found["set_aside"] for flag in aside["flags"]]
    code, out, _ = cli("diff", a, b, *flags, "--json-out", "-")
    again = json.loads(out)
    assert (code, again["onset"], again["set_aside"]) == (1, found["onset"], [])
