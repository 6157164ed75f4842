import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import call, digest, meta, struct, tv
from targets import TARGETS, verdict_or_error
from values import values

TOKENS = [
    *(
        b"",
        b"\0",
        b"\n",
        b"\r",
        b'"',
        b"#",
        b",",
        b" ",
        b"-",
        b"[",
        b"{}",
        b"[]",
        b"\xff",
        b"\xed\xa0\x80",
    ),
    *(b"null", b"true", b"NaN", b"1e999", b"-1", b"0", b"0.5", b"9" * 19, b"9" * 30, b"9" * 5000),
    *(
        b'"\\ud800"',
        b"\\udc00",
        b'"nan"',
        b"[" * 300 + b"]" * 300,
        b"json",
        b"set",
        b"f32",
        b"u64",
        b"trace",
    ),
]
PIECE = re.compile(rb'"[^"]*"|[\w.]+|\W')


@st.composite
def damaged(draw, samples):
    data = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        spans = [piece.span() for piece in PIECE.finditer(data)] or [(0, 0)]
        (start, stop), other = draw(st.sampled_from(spans)), draw(st.sampled_from(spans))
        new = draw(st.sampled_from(TOKENS) | st.just(data[slice(*other)]) | st.binary(max_size=2))
        start, stop = draw(
            st.sampled_from(
                [(start, stop)] * 4 + [(start + 1, stop - 1), (stop, stop), (start, len(data))]
            )
        )
        data = data[:start] + new + data[max(start, stop) :]
    return data


@pytest.mark.parametrize("name", TARGETS)
@given(data=st.data())
def test_every_outcome_is_a_verdict_or_an_error(tmp_path, name, data):
    outcome = verdict_or_error(name, data.draw(damaged(TARGETS[name][1])), tmp_path)
    assert outcome in (None, "OK", "DIVERGED", "INCOMPLETE", "INVALID", "NOTHING_COMPARED")


@given(st.lists(st.tuples(values(), values(), values()), min_size=1, max_size=8), st.booleans())
def test_any_valid_values_get_a_verdict(tmp_path, triples, tolerant):
    calls = [call(i, a, b, args=[c], side={"s": (c, a, b)}) for i, (a, b, c) in enumerate(triples)]
    text = "\n".join(
        map(json.dumps, [meta(H={"ftol": 0.5 * tolerant, "ftol_kind": "rel"}), *calls])
    )
    assert verdict_or_error("trace", text.encode(), tmp_path) in ("OK", "DIVERGED")


@given(st.data())
def test_damage_to_the_line_that_differs_never_gives_ok(tmp_path, data):
    lines = [f"{tick} {digest(tick, 'x' * (tick == 7))}\n".encode() for tick in range(20)]
    lines[7] = data.draw(damaged([lines[7]]))
    assert verdict_or_error("hashes", b"".join(lines), tmp_path) != "OK"


@given(st.data())
def test_damage_to_a_value_that_differs_never_gives_ok(tmp_path, data):
    good, bad = (json.dumps(call(i, struct(a=tv("i32", 1234)), "OURS")).encode() for i in range(2))
    ours = data.draw(damaged([json.dumps(struct(a=tv("i32", 5678))).encode()]))
    text = good.replace(b'"OURS"', json.dumps(struct(a=tv("i32", 1234))).encode())
    assert verdict_or_error("trace", text + b"\n" + bad.replace(b'"OURS"', ours), tmp_path) != "OK"
