"""Runs a program beside a changed copy, and records both. Needs POSIX and gcc."""

import ctypes
import multiprocessing
import random
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

PROGRAMS = Path(__file__).parent / "programs"
PORT = Path(__file__).parents[3] / "data/game/port.py"
PORT_CALLS = {
    "colony_grow": "turn 0..119, index 0..2",
    "ore_yield": "turn 0..119, tonnes 0.0..200.0",
    "raid": "turn 0..119, ships 10..90",
    "research_advance": "turn 0..119, points 20..400",
}
TICKS, ENTITIES = 80, 3
GENERATOR_FIELDS = ("seed", "rng", "rndindex")


class Row(NamedTuple):
    """A call, or an entity at a tick. Values are dicts from a field's name."""

    group: str
    tick: int
    entity: int
    args: dict
    before: dict
    our_before: dict
    orig: dict
    ours: dict


def c_type(name):
    return getattr(ctypes, f"c_{name.removesuffix('_t')}")


def compiled(source, compiler):
    with tempfile.TemporaryDirectory() as scratch:
        command = [*compiler.split(), "-w", "-fwrapv", "-shared", "-fPIC", "-xc", "-", "-lm"]
        command += "-o", f"{scratch}/a.so"
        subprocess.run(command, input=source.encode(), check=True, capture_output=True)
        return ctypes.CDLL(f"{scratch}/a.so")


def c_program(source, compiler):
    members = re.findall(r"(\w+) (\w+)(?:\[(\d+)\])?;", source.split("};")[0])
    fields = [(name, c_type(t) * int(n) if n else c_type(t)) for t, name, n in members]
    state, library = (
        type("State", (ctypes.Structure,), {"_fields_": fields}),
        compiled(source, compiler),
    )

    def bound(name):
        result, arguments = re.search(rf"(\w+) {name}\(struct State \*s(.*)\)", source).groups()
        function, types = library[name], list(map(c_type, re.findall(r", (\w+)", arguments)))
        function.restype = None if result == "void" else c_type(result)
        function.argtypes = [ctypes.c_void_p, *types]
        return lambda s, *args: function(ctypes.addressof(s), *args)

    calls = {name: ranges for ranges, name in re.findall(r"// (.*)\n\w+ (\w+)", source)}
    names = [*calls, "start", *["draw"] * (" draw(" in source)]
    return SimpleNamespace(State=state, calls=calls, **{name: bound(name) for name in names})


def python_program(source):
    exec(source, names := {})

    def start(world, n):
        world.rng = 2027 + n
        for index, colony in enumerate(world.colonies):
            colony.pop, colony.growth = 1000 + 30000 * index + 77 * n, 0.03 + 0.01 * index

    ore_yield = names["ore_yield"]
    names["ore_yield"] = lambda world, *args: ore_yield(*args)
    return SimpleNamespace(State=names["World"], calls=PORT_CALLS, start=start, **names)


def source_of(name):
    return (PORT if name == "port" else PROGRAMS / f"{name}.c").read_text()


def load(name, source, compiler="gcc -O0"):
    return python_program(source) if name == "port" else c_program(source, compiler)


def leaves(kind, value, name=""):
    """The name, C type and value of each number in a struct."""
    if issubclass(kind, ctypes.Structure):
        for field, inner in kind._fields_:
            yield from leaves(inner, getattr(value, field), f"{name}.{field}".lstrip("."))
    elif issubclass(kind, ctypes.Array):
        for index, element in enumerate(value):
            yield from leaves(kind._type_, element, f"{name}[{index}]")
    else:
        yield name, kind, value


def values(state):
    return {name: value for name, _, value in leaves(type(state), state)}


def field_types(program):
    letters = {"f": "f", "d": "f"} | dict.fromkeys("bhilq", "i") | dict.fromkeys("BHILQ", "u")
    found = leaves(program.State, program.State())
    return {name: f"{letters[kind._type_]}{8 * ctypes.sizeof(kind)}" for name, kind, _ in found}


def arguments(ranges, dice):
    """Floats are multiples of a power of two, so that every float type holds them."""
    chosen = {}
    for name, low, high in re.findall(r"(\w+) (\S+)\.\.([^,]+)", ranges):
        if "." in low:
            steps = 4 if float(high) > 100 else 4096
            chosen[name] = round(dice.uniform(float(low), float(high)) * steps) / steps
        else:
            chosen[name] = dice.randint(int(low), int(high))
    return chosen


def started(program, entity):
    program.start(state := program.State(), entity)
    return state


def generator_state(fields):
    return tuple(v for name, v in fields.items() if name.split("[")[0] in GENERATOR_FIELDS)


def generator_states(program):
    """Every state that the original's generator reaches."""
    states = set()
    for entity in range(ENTITIES if hasattr(program, "draw") else 0):
        state = started(program, entity)
        for _ in range(20 * TICKS):
            states.add(generator_state(values(state)))
            program.draw(state)
    return states


def play(original, changed):
    """Calls, in which ours starts from the original's state; and states, where it runs alone."""
    dice, calls, states = random.Random(1), [], []
    entities = [(started(original, n), started(changed, n)) for n in range(ENTITIES)]
    for entity, both in enumerate(entities):
        states.append(Row("", 0, entity, {}, {}, {}, *map(values, both)))
    for tick in range(TICKS):
        for entity, (theirs, alone) in enumerate(entities):
            earlier = values(theirs), values(alone)
            for name, ranges in original.calls.items():
                args, before = arguments(ranges, dice), values(theirs)
                copy = changed.State.from_buffer_copy(theirs)
                sides = []
                for program, state in (original, theirs), (changed, copy), (changed, alone):
                    ret = getattr(program, name)(state, *args.values())
                    sides.append(({} if ret is None else {"ret": ret}) | values(state))
                calls.append(Row(name, tick, entity, args, before, before, *sides[:2]))
            states.append(Row("", tick + 1, entity, {}, *earlier, values(theirs), values(alone)))
    return {"calls": calls, "states": states}


def recorded(name, original, source, compiler="gcc -O0"):
    """What `play` gives, or None if the changed program does not compile, crashes or hangs."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child():
        try:
            changed = load(name, source, compiler)
            signal.alarm(5)
            sender.send(play(original, changed))
        except Exception:  # a mutant may fail in any way
            sender.send(None)

    (process := multiprocessing.get_context("fork").Process(target=child)).start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return None
    finally:
        process.join()
