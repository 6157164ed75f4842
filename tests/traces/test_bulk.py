"""Lines scanned together, by their form, must give what they give one by one."""

import json
import re

import msgspec
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from logs import assert_same_tables, blob, call, diffs, guarded, i32, meta, struct, tv, write
from targets import both_ways
from values import values

import detlab as dl
from detlab.traces.bulk.forms import Forms
from detlab.traces.bulk.roles import Role
from detlab.traces.format.schema import Ptr
from detlab.traces.read import line_by_line as scanner

SCALAR = re.compile(r'(?<=":) ?("(?:[^"\\]|\\.)*"|[-\w.+]+)')
SPELLINGS = [
    *("0", "-0", "1", "-1", "01", "1.0", "-0.0", "1.", ".5", "1e2", "1e400", "1e39", "+1", "1 "),
    *(
        str(n + step)
        for n in (2**7, 2**8, 2**31, 2**32, 2**63, 2**64, -(2**63))
        for step in (-1, 0)
    ),
    *('"1"', '"01"', f'"{2**63}"', f'"{2**64}"', '"nan"', '"inf"', '"NaN"', "NaN", '"0x0"'),
    *('"0x00"', '"0X1f"', '"0x1F"', '"1f"', '"0x"', '"-0x1"', f'"{2**64:#x}"', '"0x\\u0031"'),
    *("true", "false", "null", "", " ", "[]", "{}", "[1]", "[0]", "1]", '"', '"a', 'a"', '""'),
    *('"a,b"', '"a}"', '"a\\"v\\":1,"', '"\\ud800"', '"\u00e9"', '"\\u00e9"', '"a\\"', "\0", "1\n"),
    *(f'"{digit * 64}"' for digit in "aAg"),
    *('"00"', '"0A"', '"0a"', '1,"v":2', '1,"n":"x"', '1,"v"', '"a", "b"', "true,1"),
]
OTHER_VALUES = {
    "ptr": ['"0x0"', '"0x00"', '"0x1f"', '"0x1F"', f'"{2**64 - 1:#x}"'],
    "bool": ["true", "false"],
    "str": ['"a"', '"\\u0061"', '"b"'],
    "f32": ["1", "1.0", "1.00000001", "1.5", "0.0", "-0.0", '"nan"', '"-inf"', "1e39"],
    "f64": ["1", "1.0", "1.0000000000000002", '"nan"', '"inf"'],
    "u64": ["1", '"1"', f'"{2**64 - 1}"'],
    "i64": ["1", '"1"', f'"{-(2**63)}"'],
    "enum": ["1", '"1"', "2", f'"{2**64 - 1}"'],
}


def varied(line, random):
    """Other valid values of the same types."""

    def other(match):
        choices = OTHER_VALUES.get(match[2], ["0", "1", "127"] if match[2][0] in "iu" else [])
        return match[1] + random.choice(choices) if choices and random.random() < 0.3 else match[0]

    return re.sub(r'("t": ?"(\w+)", ?"v": ?)("(?:[^"\\]|\\.)*"|[-\w.+]+)', other, line)


def misspelt(line, random):
    start, stop = random.choice([match.span(1) for match in SCALAR.finditer(line)])
    return line[:start] + random.choice(SPELLINGS) + line[stop:]


@st.composite
def calls(draw):
    before, after, ret = draw(values()), draw(values()), draw(st.none() | values())
    record = call(0, ret, args=[before], side={"r": (before, after, after)})
    if draw(st.integers(0, 3)) == 0:
        record["ours"]["ret"] = draw(st.none() | values())
    extra = [{}] * 6 + [{"coverage": guarded()}, {"coverage": guarded((4, 4))}, {"depth": 2}]
    extra += [{"mode": "trace"}, {"hook": "G"}, {"err": "x"}, {"odd": 1}, {"diverged": True}]
    if draw(st.booleans()):
        record["ours"]["side"]["r"]["before"] = before
    return record | draw(st.sampled_from(extra))


def spelt(records, random):
    style = {"separators": random.choice([(",", ":"), (", ", ": ")])}
    style["sort_keys"] = random.random() < 0.2
    lines = [varied(json.dumps(record, **style), random) for record in records]
    for _ in range(random.choice([0, 0, 1, 1, 2])):
        line = random.randrange(len(lines))
        lines[line] = misspelt(lines[line], random)
    return lines


def numbered(kinds, random):
    ids = [n if random.random() < 0.97 else 0 for n in range(12)]
    return [random.choice(kinds) | {"call_id": n, "ts": -n, "thread": n % 3} for n in ids]


policies = st.sampled_from([{}, {"ptr": "exact"}, {"ftol": 1}, {"unordered": ["ret"]}])
logs = st.lists(calls(), min_size=1, max_size=2), policies, st.randoms(use_true_random=True)


@given(*logs)
def test_a_log_gives_the_same_tables_in_bulk(tmp_path, kinds, policy, random):
    log = write(tmp_path / "log.jsonl", meta(H=policy), *spelt(numbered(kinds, random), random))
    assert_same_tables(*both_ways(dl.compare_trace, log))


@given(*logs, st.sampled_from(["after", "bare", "whole"]))
def test_a_replay_gives_the_same_tables_in_bulk(tmp_path, kinds, policy, random, spelling):
    def answer(record):
        side = record["ours"]["side"]
        if spelling == "bare":
            side = {name: region["after"] for name, region in side.items()}
        short = {"call_id": record["call_id"], "ret": record["ret"], "side": side}
        return record | {"mode": "replace"} if spelling == "whole" else short

    records = numbered(kinds, random)
    answers = [answer(record) for record in random.sample(records, 11)] + [answer(records[3])]
    golden = write(tmp_path / "golden.jsonl", meta(H=policy), *spelt(records, random))
    impl = write(tmp_path / "impl.jsonl", *spelt(answers, random))
    assert_same_tables(*both_ways(dl.replay, golden, impl))


def everything(n):
    numbers = {t: tv(t, n) for t in ("i8", "u32", "i64", "u64", "enum", "f32", "f64")}
    others = {"p": tv("ptr", hex(n + 1)), "s": tv("str", f"C:/x, {n}"), "b": blob(bytes([n]))}
    more = {"on": tv("bool", True), "none": tv("null", None), "set": tv("set", [i32(n)])}
    return struct(**numbers, **others, **more)


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.sampled_from(SPELLINGS))
def test_any_spelling_in_any_slot_is_read_as_on_a_line_of_its_own(tmp_path, place, spelling):
    lines = [json.dumps(call(n, everything(n), args=[everything(n)])) for n in range(3)]
    spans = [match.span(1) for match in SCALAR.finditer(lines[2])]
    start, stop = spans[place % len(spans)]
    lines[2] = lines[2][:start] + spelling + lines[2][stop:]
    assert_same_tables(*both_ways(dl.compare_trace, write(tmp_path / "log.jsonl", *lines)))


@pytest.fixture
def scanned_singly(monkeypatch):
    counts, facts = [], scanner.Scanner.facts

    def counted(self, log):
        counts.append(len(self.reader.lines))
        return facts(self, log)

    monkeypatch.setattr(scanner.Scanner, "facts", counted)
    return counts


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
@pytest.mark.parametrize("end", ["", "\r"])
def test_only_lines_whose_text_values_differ_are_scanned_singly(
    tmp_path, scanned_singly, separators, end
):
    records = [call(n, everything(n), everything(n)) for n in range(20)]
    records[3]["ours"]["ret"]["v"]["u32"]["v"] = 9
    records[4]["ours"]["ret"]["v"]["s"]["v"] = "other"
    lines = [json.dumps(record, separators=separators) + end for record in records]
    r = dl.compare_trace(write(tmp_path / "log.jsonl", *lines))
    assert diffs(r) == [(3, "ret.v.u32", "exact"), (4, "ret.v.s", "exact")]
    assert scanned_singly == [1]


def test_a_shuffled_replay_is_scanned_in_bulk(tmp_path, scanned_singly):
    golden = write(tmp_path / "a.jsonl", *(call(n, i32(n), mode="trace") for n in range(20)))
    answers = [{"call_id": n, "ret": i32(n + (n == 5)), "side": {}} for n in range(19, -1, -1)]
    r = dl.replay(golden, write(tmp_path / "b.jsonl", *answers))
    assert (diffs(r), sum(scanned_singly)) == ([(5, "ret", "exact")], 0)


@pytest.mark.parametrize("ninth", ['"x"', '"x","v"'])
def test_a_string_cannot_run_from_one_line_into_the_next(tmp_path, ninth):
    lines = [json.dumps(call(n, args=[tv("str", "x")])) for n in range(20)]
    lines[7], lines[8] = lines[7].replace('"x"', '"x'), lines[8].replace('"x"', 'x"')
    lines[9] = lines[9].replace('"x"', ninth)
    r = dl.compare_trace(write(tmp_path / "log.jsonl", *lines))
    assert r.problems.line.tolist()[:2] == [8, 9]


@pytest.mark.parametrize("fault", ['"v": \0', '"v": 1,"v', '"v": 1 , 2'])
def test_a_slot_holds_exactly_one_value(tmp_path, fault):
    lines = [json.dumps(call(n, args=[i32(n)] * 2)) for n in range(20)]
    lines[7] = lines[7].replace('"v": 7', fault, 1)
    assert dl.compare_trace(write(tmp_path / "log.jsonl", *lines)).problems.line.tolist() == [8]


def test_a_slot_outside_the_schema_is_not_left_unchecked(tmp_path):
    lines = [json.dumps(call(n, diff=[{"orig": i32(n)}])) for n in range(20)]
    lines[7] = lines[7].replace('"v": 7', '"v": 07')
    assert dl.compare_trace(write(tmp_path / "log.jsonl", *lines)).problems.line.tolist() == [8]


@pytest.mark.parametrize("value", [tv("bool", True), tv("null", None), tv("str", "a"), blob(b"a")])
def test_a_form_whose_sides_differ_in_type_is_scanned_singly(tmp_path, value):
    log = write(tmp_path / "log.jsonl", *(call(n, value, i32(n)) for n in range(20)))
    assert diffs(dl.compare_trace(log)) == [(n, "ret", "type") for n in range(20)]


_pieces = st.sampled_from(["0x", "0X", "0", "0a", "F1", "f" * 7, *"_ +-xg1\u0661", '"', ","])
_pointers = st.lists(_pieces, max_size=5).map(lambda pieces: f'"{"".join(pieces)}"')
_padded = st.builds(
    '"{}{:0{}x}"'.format,
    st.sampled_from(["0x", "0X", ""]),
    st.integers(0, 2**64 - 1),
    st.sampled_from([1, 8, 16]),
)


def addresses_of(texts):
    line = "".join(f'{{"v":{text}}}' for text in texts).encode() + b" \n"
    forms = Forms(line, np.array([0, len(line)]))
    assume(forms.texts[0].as_py() == b'{"v":\0}' * len(texts) + b" \n")
    return Role(Ptr, ("v",)).read(forms.at(np.arange(len(texts)))).tolist()


@settings(max_examples=500)
@given(st.lists(_padded | _pointers | st.sampled_from(["10", '"10', '10"', '"']), max_size=3))
def test_many_pointers_read_at_once_are_each_valid_and_right(texts):
    try:
        found = addresses_of(texts)
    except ValueError:
        return  # they are left to be read one by one
    assert found == [msgspec.json.decode(f'{{"v":{text}}}', type=Ptr).v for text in texts]


@given(st.lists(_padded, min_size=1, max_size=5))
def test_pointers_as_c_prints_them_are_read_at_once(texts):
    assert addresses_of(texts) == [int(text.strip('"'), 16) for text in texts]


def test_a_plan_is_not_reused_under_another_policy(tmp_path):
    orig, ours = tv("list", [i32(1), i32(2)]), tv("list", [i32(2), i32(1)])
    log = write(tmp_path / "log.jsonl", *(call(n, orig, ours) for n in range(20)))
    assert dl.compare_trace(log).result == "DIVERGED"
    assert dl.compare_trace(log, tolerance={"H": {"unordered": ["ret"]}}).result == "OK"


def test_a_slot_that_swallowed_a_key_does_not_excuse_lines_without_that_key(tmp_path):
    def log(name, ret):
        return write(tmp_path / name, *(call(n, args=[ret], hook="Swallowed") for n in range(20)))

    assert dl.compare_trace(log("a.jsonl", {"v": True, "t": "bool"})).result == "OK"
    assert len(dl.compare_trace(log("b.jsonl", {"v": True})).calls) == 0


def replayed(folder, golden_lines, answer_lines):
    for name, lines in (("golden", golden_lines), ("impl", answer_lines)):
        (folder / name).write_bytes("".join(lines).encode())
    together, singly = both_ways(dl.replay, folder / "golden", folder / "impl")
    assert_same_tables(together, singly)
    return together


GOLDEN = [
    json.dumps(call(n, i32(n), mode="trace", side={"s": (None, i32(1), None)})) + "\n"
    for n in range(30)
]
BARE = [json.dumps({"call_id": n, "ret": i32(n), "side": {"s": i32(1)}}) + "\n" for n in range(30)]
AFTER = [line.replace('{"s": ', '{"s": {"after": ').replace("}\n", "}}\n") for line in BARE]


@pytest.mark.parametrize("others", [BARE, AFTER], ids=["bare", "after"])
@pytest.mark.parametrize("spelling", [BARE, AFTER], ids=["bare", "after"])
@pytest.mark.parametrize(
    "repeat",
    ['"call_id": 99', '"ret": null', '"call\\u005fid": 4', '"note": "\\u003a", "ret": null'],
)
def test_a_repeated_key_in_an_answer_is_invalid_whatever_its_neighbours(
    tmp_path, others, spelling, repeat
):
    r = replayed(tmp_path, GOLDEN, [*others, "{" + repeat + ", " + spelling[9][1:]])
    assert r.result == "INVALID" and "is repeated" in r.problems.message[0]


def test_a_golden_call_with_two_ids_is_invalid(tmp_path):
    r = replayed(tmp_path, [*GOLDEN[:29], '{"call_id": 99, ' + GOLDEN[29][1:]], AFTER)
    assert r.result == "INVALID" and "'call_id' is repeated" in r.problems.message[0]


def test_a_cut_off_answer_is_not_joined_to_the_next_call(tmp_path):
    golden = [*GOLDEN[:29], '{"comment":"%s",' % ("x" * 3000) + GOLDEN[29][1:]]
    r = replayed(tmp_path, golden, [*AFTER[:28], AFTER[29], AFTER[28].split("}")[0]])
    assert r.result == "INVALID" and diffs(r) == [(28, "call", "missing")]
