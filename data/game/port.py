"""The Python port of game.c, with three faults of the kind that ports really have."""

import ctypes


class Colony(ctypes.Structure):
    _fields_ = [("pop", ctypes.c_int32), ("growth", ctypes.c_float), ("ore", ctypes.c_int32)]


class Research(ctypes.Structure):
    _fields_ = [("points", ctypes.c_int32), ("level", ctypes.c_int32)]


class Events(ctypes.Structure):
    _fields_ = [("next_id", ctypes.c_uint32)]


class World(ctypes.Structure):
    _fields_ = [
        ("rng", ctypes.c_uint32),
        ("colonies", Colony * 3),
        ("research", Research),
        ("events", Events),
    ]


def draw(world: World) -> int:
    world.rng = (world.rng * 214013 + 2531011) % 2**32
    return int(world.rng >> 16 & 0x7FFF)


def colony_grow(world: World, turn: int, index: int) -> None:
    colony = world.colonies[index]
    colony.pop += int(ctypes.c_float(colony.pop * colony.growth).value)
    if colony.pop > 90000:
        colony.pop //= 3


def ore_yield(turn: int, tonnes: float) -> int:
    return round(tonnes)  # fault: Python rounds halves to even


def raid(world: World, turn: int, ships: int) -> int:
    return draw(world) % 4  # fault: a large fleet's second draw is missing


def research_advance(world: World, turn: int, points: int) -> None:
    research = world.research
    research.points += points
    if research.points >= 1500:
        research.points -= 1500
        research.level += 1  # fault: no event is posted
