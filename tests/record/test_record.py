import array
import ctypes
import dataclasses
import enum
import io
import json
import random
import re
import shutil
import subprocess
import sys
from collections import OrderedDict, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from logs import assert_same_tables, diffs

import detlab as dl
from detlab import record
from detlab.record.hash_writer import digest
from detlab.record.values import Encoder

typed = Encoder().typed
ALL = record.complete("nothing else")
SOME = record.partial(record.unmodelled("more", "low"))


class Body(ctypes.Structure):
    _fields_ = [("x", ctypes.c_float), ("hits", ctypes.c_uint16), ("next", ctypes.c_void_p)]


@dataclasses.dataclass
class Point:
    x: object


class Mood(enum.Enum):
    ANGRY = 3


@pytest.fixture
def log(tmp_path):
    with record.Recorder(tmp_path / "log.jsonl") as recorder:
        recorder.judge = lambda: dl.compare_trace(tmp_path / "log.jsonl")
        yield recorder


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (True, '{"t":"bool","v":true}'),
        (2**53, '{"t":"i64","v":9007199254740992}'),
        (2**64 - 1, '{"t":"u64","v":"18446744073709551615"}'),
        (0.1, '{"t":"f64","v":0.10000000000000001}'),
        (np.float32(0.1), '{"t":"f32","v":0.100000001}'),
        (float("-inf"), '{"t":"f64","v":"-inf"}'),
        (np.timedelta64(3, "s"), '{"t":"str","v":"3 seconds","cls":"timedelta64"}'),
        (ctypes.c_longdouble(0.5), '{"t":"f64","v":0.5}'),
        (np.int8(-3), '{"t":"i8","v":-3}'),
        (ctypes.c_uint16(9), '{"t":"u16","v":9}'),
        ('\b\f\n"\\b\x7f\xe9', r'{"t":"str","v":"\u0008\u000c\n\"\\b\u007f\u00e9","cls":"str"}'),
        ("\U0001f600", r'{"t":"wstr","v":"\ud83d\ude00"}'),
        (Mood.ANGRY, '{"t":"enum","v":3,"name":"ANGRY","cls":"Mood"}'),
        (
            Point({None}),
            '{"t":"struct","v":{"x":{"t":"set","v":[{"t":"null","v":null}],"cls":"set"}},'
            '"cls":"Point"}',
        ),
        (
            np.array([[1]], np.uint32),
            '{"t":"list","v":[{"t":"list","v":[{"t":"u32","v":1}],"cls":"list"}],"cls":"list"}',
        ),
        (
            Body(1.5, 2),
            '{"t":"struct","v":{"x":{"t":"f32","v":1.5},"hits":{"t":"u16","v":2},'
            '"next":{"t":"ptr","v":"0x00000000"}},"cls":"Body"}',
        ),
    ],
)
def test_values_are_emitted_to_the_letter(value, text):
    assert typed(value) == text


@pytest.mark.parametrize(
    "make", [lambda: bytearray(8), lambda: np.zeros(8, np.uint8), (ctypes.c_ubyte * 8)]
)
def test_ours_starts_from_the_snapshot_and_never_touches_live_state(log, make):
    def add(amount):
        return lambda state: state.__setitem__(0, state[0] + amount)

    options = {"coverage": ALL, "regions": lambda state: {"state": state}}
    good, bad = (
        log.hook("good", add(1), add(1), **options),
        log.hook("bad", add(1), add(5), **options),
    )
    good(state := make())
    bad(state)
    assert state[0] == 2 and diffs(r := log.judge()) == [(1, "side.state.after", "hash")]
    assert r.problems.empty


def test_arguments_that_overlap_still_overlap_for_ours(log):
    def write(whole, part, body):
        part[0], (body._obj if hasattr(body, "_obj") else body.contents).hits = 7, 4
        return int(whole[3])

    hook = log.hook(
        "H", write, write, coverage=ALL, regions=lambda w, p, body: {"w": w, "body": body}
    )
    floats, raw = np.zeros(6), bytearray(6)
    assert hook(floats, floats[3::2], ctypes.byref(Body())) == 7
    assert hook(raw, memoryview(raw)[3:], ctypes.pointer(Body())) == 7
    dl.assert_ok(log.judge())


def test_a_region_that_ours_would_share_is_an_error(log):
    state, ran = bytearray(1), []
    log.hook(
        "H", lambda: 1, lambda: ran.append(1), coverage=ALL, regions=lambda: {"global": state}
    )()
    assert not ran and "live state" in log.judge().diffs.detail[0]


@pytest.mark.parametrize(
    "region", [lambda x: x[0], bytes, lambda x: (x,), lambda x: {"inner": [x]}]
)
@pytest.mark.parametrize("writers", ["original", "ours", "both"])
def test_a_region_read_from_live_state_is_an_error_whoever_writes_it(log, region, writers):
    state = bytearray(1)

    def side(name):
        return lambda: state.__setitem__(0, state[0] + (writers in (name, "both")))

    sides = side("original"), side("ours")
    log.hook("H", *sides, coverage=ALL, regions=lambda: {"global": region(state)})()
    assert "'global' is live state" in log.judge().diffs.detail[0]


def test_a_pointer_cast_from_live_memory_is_not_given_to_ours(log):
    def bump(address):
        ctypes.cast(address, ctypes.POINTER(ctypes.c_int))[0] += 1

    live = (ctypes.c_int * 1)()
    log.hook("H", bump, bump, coverage=ALL)(ctypes.cast(live, ctypes.c_void_p))
    assert live[0] == 1 and "bare pointer" in log.judge().diffs.detail[0]


def test_ours_gets_offsets_and_inner_views_as_they_were(log):
    def read(reference, world):
        world.head[0] = ctypes.cast(reference, ctypes.POINTER(ctypes.c_int))[0]
        return int(world.every[0])

    world = SimpleNamespace(every=(every := np.zeros(4)), head=every[:2])
    hook = log.hook("H", read, read, coverage=ALL, regions=lambda _, world: {"world": world})
    assert hook(ctypes.byref((ctypes.c_int * 3)(1, 2, 3), 8), world) == 3
    dl.assert_ok(log.judge())


class Lcg(random.Random):
    def seed(self, a=1):
        self.state = a or 1

    def random(self):
        self.state = (self.state * 214013 + 2531011) % 2**32
        return self.state / 2**32


def test_a_subclass_keeps_its_own_state_for_ours_and_in_the_log(log):
    options = {"coverage": ALL, "regions": lambda rng: {"rng": rng}}
    same = log.hook("same", Lcg.random, Lcg.random, **options)
    empty = log.hook("empty", Lcg.random, lambda rng: Lcg(rng.state).random(), **options)
    masked = log.hook("masked", lambda m: int(m.data.sum()), lambda m: int(m.sum()), coverage=ALL)
    same(rng := Lcg(7))
    empty(rng)
    masked(np.ma.array([1, 2], mask=[0, 1]))
    assert diffs(log.judge()) == [(1, "side.rng.after.v.state", "exact"), (2, "ret", "exact")]


@pytest.mark.parametrize("value", [Mood.ANGRY, np.float32(1), np.True_, deque([1])])
def test_a_region_may_be_any_value_that_is_reached_from_an_argument(log, value):
    log.hook("H", bool, bool, coverage=ALL, regions=lambda point: {"x": point.x})(Point(value))
    dl.assert_ok(log.judge())


def test_a_declared_type_narrows_a_numpy_result(log):
    log.hook("H", abs, np.abs, coverage=ALL, returns="i32")(-3)
    dl.assert_ok(log.judge())


def test_objects_in_a_structured_array_are_hashed_by_value():
    state = np.array([(1, [])], [("hp", "i4"), ("orders", "O")])
    before = digest(state)
    state["orders"][0].append(1)
    assert digest(state) != before


def test_any_buffer_may_be_both_region_and_guard(log):
    def write(buffer):
        buffer[1] = 5

    both = dict.fromkeys(["regions", "guards"], lambda buffer: {"buffer": buffer})
    log.hook("H", write, write, coverage=ALL, **both)(array.array("i", [0, 0]))
    dl.assert_ok(log.judge())


def test_an_exception_in_ours_becomes_err_and_one_in_the_original_passes(log):
    ours, original = (
        log.hook("a", lambda: 1, lambda: 1 / 0, coverage=ALL),
        log.hook("b", lambda: [][0], int, coverage=ALL),
    )
    assert ours() == 1
    with pytest.raises(IndexError):
        original()
    assert diffs(log.judge()) == [(0, "call", "err"), (1, "call", "err")]


def test_guards_list_what_no_region_covers(log, tmp_path):
    def scribble(memory):
        memory[:4] = memory[10::2] = 1

    options = {"coverage": SOME, "guards": lambda m: {"all": m}, "mode": "trace"}
    log_hooks = [
        log.hook("head", scribble, regions=lambda m: {"head": m[:3]}, **options),
        log.hook("strided", scribble, regions=lambda m: {"even": m[::2]}, **options),
    ]
    for hook in log_hooks:
        hook(np.zeros(60, np.uint8))
    first, second = (
        json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()[1:]
    )
    assert (first["coverage"]["n"], len(first["coverage"]["undeclared"])) == (26, 16)
    assert first["coverage"]["undeclared"][0] == {"region": "all", "off": 3, "len": 1}
    assert [hit["off"] for hit in second["coverage"]["undeclared"]] == [1, 3]
    assert list(first) == [
        "ts",
        "hook",
        "mode",
        "call_id",
        "thread",
        "depth",
        "args",
        "ret",
        "side",
        "coverage",
    ]


def test_a_hook_needs_its_coverage(log):
    with pytest.raises(TypeError):
        log.hook("H", int, int)
    with pytest.raises(dl.UsageError, match="coverage"):
        log.hook("H", int, int, coverage=None)


def test_threads_and_nesting(log):
    inner = log.hook("inner", abs, abs, coverage=ALL)
    outer = log.hook("outer", lambda n: inner(n) + 1, lambda n: inner(n) + 1, coverage=ALL)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outer, range(300))) == list(range(1, 301))
    r = log.judge()
    assert r.ok and sorted(r.calls.call_id) == list(range(600))
    assert set(map(tuple, r.calls[["hook", "depth"]].values)) == {("outer", 0), ("inner", 1)}


def test_a_result_that_does_not_fit_its_type_is_not_wrapped(log):
    log.hook("H", lambda: 0, lambda: 2**32, coverage=ALL, returns="u32")()
    assert diffs(log.judge()) == [(0, "ret", "type")]


def test_the_log_is_usable_after_a_crash(tmp_path):
    script = (
        "import os, sys; from detlab import record as r\n"
        "hook = r.Recorder(sys.argv[1]).hook('H', abs, abs, coverage=r.complete(''))\n"
        "hook(1), hook(2), os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "log.jsonl"])
    assert dl.compare_trace(tmp_path / "log.jsonl").totals["compared"] == 2


def test_an_impl_file_from_a_golden_trace(log, tmp_path):
    def hit(body, power):
        body.hits += power
        return body.hits

    hook = log.hook(
        "hit", hit, coverage=ALL, regions=lambda b, p: {"body": b}, mode="trace", returns="u16"
    )
    for power in range(4):
        hook(Body(0.1, 5), power)

    def ours(call):
        call.side["body"]["hits"] += 6 // call.named["power"]
        return call.side["body"]["hits"] if call.args[1] != 2 else 7

    impl = record.write_impl(tmp_path / "log.jsonl", tmp_path / "impl.jsonl", {"hit": ours})
    assert [d[:2] for d in diffs(dl.replay(tmp_path / "log.jsonl", impl)) if d[0] in (0, 2)] == [
        (0, "call"),
        (2, "side.body.after.v.hits"),
    ]


class Slotted:
    __slots__ = ("__dict__", "hidden")


class Texts(ctypes.Structure):
    _fields_ = [("narrow", ctypes.c_char * 4), ("wide", ctypes.c_wchar * 4)]


def texts_with(offset, byte):
    memoryview(texts := Texts()).cast("B")[offset] = byte
    return texts


class Tagged(list):
    pass


def holding(value, **attributes):
    for name, attribute in attributes.items():
        setattr(value, name, attribute)
    return value


@pytest.mark.parametrize(
    "make",
    [
        random.Random,
        np.random.default_rng,
        np.random.RandomState,
        lambda n: holding(Slotted(), hidden=n, shown=0),
        lambda n: holding(Tagged([1]), tag=n),
        lambda n: holding(Point(0), extra=n),
        lambda n: np.zeros((5000 * n, 2 // n)),
        lambda n: np.ma.array([1, 2], mask=[0, n - 1]),
        lambda n: texts_with(2, n),
        lambda n: texts_with(Texts.wide.offset + ctypes.sizeof(ctypes.c_wchar), n),
        lambda n: enum.Enum("E", {"AB"[n - 1]: "first"})("first"),
        lambda n: OrderedDict.fromkeys("ab" if n == 1 else "ba"),
    ],
)
def test_no_state_of_an_object_is_dropped(make):
    assert typed(make(1)) == typed(make(1)) != typed(make(2))


@pytest.mark.parametrize(
    "value", [iter([1]), io.BytesIO(), object(), print, lambda: 1, {object(): 1}]
)
def test_an_object_with_hidden_state_is_refused(value):
    with pytest.raises(dl.UsageError, match="cannot be recorded"):
        typed(value)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="a long double is a double here")
def test_a_long_double_is_not_rounded():
    class Wide(ctypes.Structure):
        _fields_ = [("x", ctypes.c_longdouble)]

    third = np.array([1], np.longdouble) / 3
    for value in (third, Wide.from_buffer(third), (ctypes.c_longdouble * 1).from_buffer(third)):
        with pytest.raises(dl.UsageError, match="losing digits"):
            typed(value)


def test_canonical_json():
    value = {"b": (1, 1.0, -0.0, 0.1, 1e10, float("nan")), "a": Point("\u20ac\xe9"), "\xe9": None}
    assert record.canonical_json(value) == (
        r'{"a":{"x":"\u0080\u00e9"},"b":[1,1.0,-0.0,0.100000001,1e+10,"nan"],"\u00e9":null}' + "\n"
    )


def test_a_written_hash_stream_meets_the_strict_contract(tmp_path):
    with record.HashWriter(tmp_path / "h.txt") as hashes:
        for state in (-1, b"x", Point(0.1), Point(0.1 + 2**-55), np.arange(3)[::2]):
            hashes.write(state)
        with pytest.raises(dl.UsageError, match="must be an integer"):
            hashes.write(0, tick=6.0)
    lines = (tmp_path / "h.txt").read_text().splitlines()
    assert all(re.fullmatch(rf"{i} [0-9a-f]{{16}}", line) for i, line in enumerate(lines))
    assert len({line[2:] for line in lines}) == 5


def test_the_assertion_fails_when_nothing_was_compared(log):
    log.hook("H", abs, coverage=ALL, mode="trace")(1)
    with pytest.raises(AssertionError, match=r"NOTHING_COMPARED(.|\n)*Not checked"):
        dl.assert_ok(log.judge())


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_shipped_demo_is_what_its_script_records(tmp_path, demo):
    subprocess.run(
        [sys.executable, Path(__file__).parents[2] / "data/make_demo.py", tmp_path], check=True
    )
    assert_same_tables(demo, dl.compare_trace(tmp_path, layout=tmp_path / "game.h"), skip=["calls"])
    for name in ("original.txt", "port.txt", "goldens/port/colony.json"):
        assert (tmp_path / name).read_bytes() == (dl.demo_data() / name).read_bytes()
