import array
import collections
import ctypes
import dataclasses
import datetime
import enum
import hashlib
import re

import numpy as np
import pytest
from logs import call, diffs, struct, tv, write

import detlab as dl
from detlab import record
from detlab.record.hash_writer import digest

ALL = record.complete("nothing else")
Attack, Heal, Hit = (
    dataclasses.make_dataclass(n, ["n"], frozen=True) for n in ("Attack", "Heal", "Hit")
)


class Opaque:
    def __init__(self, n):
        self.n = n

    def __repr__(self):
        return "opaque"


class Unnamed(Opaque):
    __repr__ = object.__repr__


def compared(tmp_path, original, ours, *args, classes=None, coverage=ALL, **options):
    with record.Recorder(tmp_path / "log.jsonl", classes=classes) as log:
        log.hook("H", original, ours, coverage=coverage, **options)(*args)
    return dl.compare_trace(tmp_path / "log.jsonl")


def logged(path, value, mode):
    with record.Recorder(path, mode=mode) as log:
        log.hook("H", lambda: value, lambda: value, coverage=ALL)()
    return path


def twins(make):
    return make("Attack"), make("Heal")


def in_units(base, make):
    values = make(kind := type("Amount", (base,), {})), make(kind)
    values[0].unit, values[1].unit = "gold", "ore"
    return values


class Table(collections.abc.Mapping):
    def __init__(self, **items):
        self.held = items

    def __getitem__(self, key):
        return self.held[key]

    def __iter__(self):
        return iter(self.held)

    def __len__(self):
        return len(self.held)


def with_fields(base):
    return type("Word", (base,), {"_fields_": [("n", ctypes.c_int)]})


UNLIKE = [
    *(in_units(with_fields(b), lambda kind: kind(1)) for b in (ctypes.Structure, ctypes.Union)),
    *(in_units(base, lambda kind: kind(n=1)) for base in (collections.UserDict, Table)),
    in_units(ctypes.c_int * 2, lambda kind: kind(1)),
    in_units(ctypes.c_int, lambda kind: kind(1)),
    in_units(array.array, lambda kind: kind("B", [1])),
    ([array.array("i", [0])], [array.array("f", [0])]),
    ([array.array("b", [-1])], [array.array("B", [255])]),
    ([np.zeros((0, 3))], [np.zeros((0, 4))]),
    ("ONE", enum.Enum("Count", {"ONE": "one"}).ONE),
    tuple(enum.Enum("Speed", {"FAST": value}).FAST for value in (1.5, 2.5)),
    twins(lambda name: type(name, (str,), {})("a")),
    ("2020-01-02", np.datetime64("2020-01-02")),
    ([("a", 1)], collections.OrderedDict(a=1)),
    ([3], type("Hand", (list,), {})([3])),
    ({3}, type("Hand", (set,), {})([3])),
    *(in_units(base, lambda kind: kind(1)) for base in (int, float, str, bytearray)),
    in_units(np.ndarray, np.zeros(2).view),
    (Attack(3), Heal(3)),
    ([{"x": {Attack(3)}}], [{"x": {Heal(3)}}]),
    twins(lambda name: collections.namedtuple(name, "n")(3)),
    twins(lambda name: type(name, (), {})()),
    twins(lambda name: type(name, (list,), {})([3])),
    twins(lambda name: type(name, (dict,), {})(n=3)),
    twins(lambda name: enum.IntEnum(name, "ONE").ONE),
    twins(lambda name: enum.Enum(name, {"ONE": "one"}).ONE),
    twins(lambda name: [type(name, (ctypes.Structure,), {"_fields_": [("n", ctypes.c_int)]})(3)]),
    ({1: 5}, {"1": 5}),
    ({None: 5}, {"None": 5}),
    ({(1, 2): 5}, {"(1, 2)": 5}),
    ({1: 5, "2": 6}, {"1": 5, 2: 6}),
    ({Opaque(1): 5}, {Opaque(2): 5}),
    ({(Opaque(1),): 5}, {(Opaque(2),): 5}),
    ({Opaque(1): 5, Opaque(2): 6}, {Opaque(1): 6, Opaque(2): 5}),
    ({Unnamed(1): 5}, {Unnamed(2): 5}),
    ({datetime.date(2020, 1, 2): 5}, {"2020-01-02": 5}),
]


@pytest.mark.parametrize(("a", "b"), UNLIKE)
def test_unlike_values_differ_however_they_are_checked(tmp_path, a, b):
    golden = logged(tmp_path / "golden.jsonl", a, "trace")
    for ours, result in ((a, "OK"), (b, "DIVERGED")):
        r = compared(tmp_path, lambda: a, lambda ours=ours: ours)
        assert r.result == result and r.problems.empty and "err" not in set(r.diffs.why)
        assert dl.replay(golden, logged(tmp_path / "port.jsonl", ours, "replace")).result == result
        impl = record.write_impl(golden, tmp_path / "impl.jsonl", {"H": lambda _, ours=ours: ours})
        assert dl.replay(golden, impl).result == result
    assert digest(a) != digest(b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([1], (1,)),
        ([1], np.array([1])),
        (array.array("i", [1]), (ctypes.c_int * 1)(1)),
        (array.array("B", [1]), b"\1"),
        (collections.UserDict(n=[1]), {"n": [1]}),
        (collections.ChainMap({"n": 1}), {"n": 1}),
    ],
)
def test_standard_containers_stand_for_each_other(tmp_path, a, b):
    assert compared(tmp_path, lambda: a, lambda: b).ok and digest([a]) == digest([b])


def test_a_replayed_port_may_hand_back_the_plain_form_of_a_value(tmp_path):
    state = [enum.Enum("Count", {"ONE": "one"}).ONE, collections.OrderedDict(a=1), np.zeros((0, 3))]
    with record.Recorder(golden := tmp_path / "golden.jsonl", mode="trace") as log:
        log.hook("H", lambda: None, coverage=ALL, regions=lambda: {"state": state})()
    assert dl.replay(golden, record.write_impl(golden, tmp_path / "i", {"H": lambda _: None})).ok


def test_a_port_says_which_of_its_classes_stands_for_which(tmp_path):
    original, ours = lambda: {Attack(1): Attack(3)}, lambda: {Hit(1): Hit(3)}
    assert not compared(tmp_path, original, ours).ok
    for classes in ({Hit: Attack}, {"Hit": "Attack"}):
        assert compared(tmp_path, original, ours, classes=classes).ok
    assert not compared(tmp_path, lambda: Heal(3), lambda: Hit(3), classes={Hit: Attack}).ok
    assert not compared(tmp_path, lambda: Hit(3), lambda: {"n": 3}).ok
    assert compared(tmp_path, lambda: Hit(3), lambda: {"n": 3}, classes={Hit: dict}).ok
    for name, state in (("a", Attack(3)), ("b", Hit(3))):
        with record.HashWriter(tmp_path / name, classes={Hit: Attack}) as hashes:
            hashes.write(state)
    assert dl.compare_hashes(tmp_path / "a", tmp_path / "b").ok


def test_a_golden_log_without_class_names_still_replays(tmp_path):
    value = [Attack(3), {1: Heal(2)}, {Opaque(1): 0}, [shared := list(range(3000)), shared, shared]]
    golden = logged(tmp_path / "golden.jsonl", value, "trace")
    golden.write_text(re.sub(r',"cls":"[^"]*"', "", golden.read_text()))
    assert dl.replay(golden, logged(tmp_path / "port.jsonl", value, "replace")).ok
    assert dl.replay(golden, record.write_impl(golden, tmp_path / "i", {"H": lambda _: value})).ok


def test_a_plain_dict_answers_only_for_a_class_that_its_fields_settle(tmp_path):
    for values, ok in (([Attack(3)], True), ([Attack(3), Heal(3)], False)):
        golden = logged(tmp_path / "golden.jsonl", values, "trace")
        port = {"H": lambda _, values=values: [{"n": 3}] * len(values)}
        assert dl.replay(golden, record.write_impl(golden, tmp_path / "i", port)).ok == ok


def test_a_struct_keeps_its_class_where_a_replayed_port_moves_it(tmp_path):
    with record.Recorder(golden := tmp_path / "golden.jsonl", mode="trace") as log:
        hook = log.hook("H", list.reverse, coverage=ALL, regions=lambda cards: {"cards": cards})
        hook([Attack(3), {(1, "a"): 2}, Heal(3)])
    for port, ok in ((lambda call: call.side["cards"].reverse(), True), (lambda _: None, False)):
        assert dl.replay(golden, record.write_impl(golden, tmp_path / "i", {"H": port})).ok == ok


def test_a_port_that_leaves_a_captured_value_alone_agrees_with_it(tmp_path):
    raw = {"t": "bytes", "n": 300, "sha256": hashlib.sha256(bytes(300)).hexdigest()}
    value = struct(
        p=tv("ptr", "0x10"), w=tv("wstr", "a"), s=tv("str", "\xe9"), b=raw | {"hex": "00" * 300}
    )
    side = {
        "p": {"before": value, "after": value},
        "q": {"before": tv("null", None), "after": tv("null", None)},
    }
    line = call(0) | {
        "mode": "trace",
        "ret": tv("bool", True),
        "side": side,
        "tick": 7,
        "caller": "main+0x4",
    }
    golden = write(
        tmp_path / "golden.jsonl",
        {k: v for k, v in line.items() if k not in ("ours", "diverged", "diff")},
    )

    def port(call):
        call.side["p"]["s"] = b"\xe9"
        return int(
            (call.hook, call.tick, call.caller, call.side["p"]["p"]) == ("H", 7, "main+0x4", 16)
        )

    assert dl.replay(golden, record.write_impl(golden, tmp_path / "i", {"H": port})).ok


@pytest.mark.parametrize("guard", [lambda memory: memory, bytes])
def test_a_port_may_not_write_outside_complete_regions(tmp_path, guard):
    def stray(memory):
        memory[9] = 1

    options = {"regions": lambda m: {"head": m[:4]}, "guards": lambda m: {"all": guard(m)}}
    r = compared(tmp_path, lambda _: None, stray, memory := np.zeros(16, np.uint8), **options)
    assert diffs(r) == [(0, "call", "err")] and "ours wrote all+0x9:1" in r.diffs.detail[0]
    assert not memory.any()
    assert not compared(tmp_path, stray, lambda _: None, memory, **options).ok


def test_a_port_may_never_write_to_a_live_guard(tmp_path):
    live, some = bytearray(4), record.partial(record.unmodelled("more", "low"))
    r = compared(
        tmp_path,
        lambda: None,
        lambda: live.__setitem__(0, 1),
        guards=lambda: {"g": live},
        coverage=some,
    )
    assert "guard 'g' is live state" in r.diffs.detail[0]


class Game:
    total = 0

    def add(self, n):
        self.total += n
        return self.total

    def idle(self, n):
        return self.total

    def add_too(self, n):
        return self.add(n)


def test_an_empty_port_cannot_read_what_the_original_did(tmp_path):
    game, buffer = Game(), bytearray(2)

    def fill(n):
        buffer[0] = n
        return buffer

    for original, ours in [
        (game.add, game.idle),
        (game.add, lambda n: game.total),
        (fill, lambda n: buffer),
    ]:
        assert [d[1] for d in diffs(compared(tmp_path, original, ours, 3))] == ["ret"]


def test_a_port_that_is_a_method_of_the_same_object_runs_on_a_copy(tmp_path):
    game = Game()
    assert compared(tmp_path, game.add, game.add_too, 3).ok and game.total == 3
    assert not compared(tmp_path, game.idle, game.add, 3).ok and game.total == 3


class Cell:
    def __init__(self):
        self.heat = 0.5


def grid(size, steps, container=list):
    cells = {(x, y): Cell() for x in range(size) for y in range(size)}
    for (x, y), cell in cells.items():
        near = [(x + dx, y + dy) for dx, dy in steps]
        cell.near = container(cells[place] for place in near if place in cells)
    return list(cells.values())


AHEAD = [(0, 1), (1, 0)]
AROUND = [*AHEAD, (0, -1), (-1, 0)]


@pytest.mark.parametrize("shape", [(11, AHEAD), (11, AROUND), (11, AROUND, set), (30, AROUND)])
def test_cells_that_know_their_neighbours_are_written_once(tmp_path, shape):
    def warm(amount):
        return lambda cells: setattr(cells[60], "heat", cells[60].heat + amount)

    options = {"regions": lambda cells: {"cells": cells}, "ftol": 0.01}
    assert compared(tmp_path, warm(1), warm(1.001), grid(*shape), **options).ok
    assert (tmp_path / "log.jsonl").stat().st_size < 2000 * shape[0] ** 2
    (found,) = diffs(compared(tmp_path, warm(1), warm(2), grid(*shape), **options))
    assert found[1].endswith(".heat")
    assert digest(grid(*shape)) == digest(grid(*shape))


def test_a_graph_differs_by_its_links_and_replays(tmp_path):
    rewired = grid(11, AROUND)
    rewired[60].near[0] = rewired[0]
    golden = logged(tmp_path / "golden.jsonl", grid(11, AROUND), "trace")
    for cells, ok in ((grid(11, AROUND), True), (rewired, False)):
        impl = record.write_impl(golden, tmp_path / "i", {"H": lambda _, cells=cells: cells})
        assert dl.replay(golden, impl).ok == ok


def test_sharing_a_small_value_is_no_difference(tmp_path):
    assert compared(tmp_path, lambda: [Hit(1)] * 5000, lambda: [Hit(1) for _ in range(5000)]).ok


def test_a_hash_follows_what_a_pointer_refers_to():
    number, text = ctypes.c_int(1), ctypes.create_string_buffer(b"a")
    states = ctypes.pointer(number), ctypes.cast(text, ctypes.c_char_p)
    before = list(map(digest, states))
    number.value, text.value = 2, b"b"
    assert not set(before) & set(map(digest, states))


def test_plain_data_hashes_as_it_always_has():
    assert digest({"units": [{"hp": 1.5, "at": (1, 2)}], "seen": {"a"}}) == "8d9969b3010f7289"
