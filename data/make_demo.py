"""Builds the game in game/ and records the demo's hashes and traces. Needs a C compiler.

python data/make_demo.py [FOLDER]
"""

import ctypes
import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from game import port

from detlab import record

HERE = Path(__file__).parent
TURNS = 120
SEED = 2027


def build(folder: str) -> ctypes.CDLL:
    library = Path(folder, "game.so")
    compiler = os.environ.get("CC", "cc")
    subprocess.run(
        [compiler, "-O1", "-shared", "-fPIC", HERE / "game/game.c", "-o", library], check=True
    )
    game, world, number = ctypes.CDLL(str(library)), ctypes.POINTER(port.World), ctypes.c_int
    game.ore_yield.argtypes = [number, ctypes.c_float]
    game.colony_grow.argtypes = game.raid.argtypes = [world, number, number]
    game.research_advance.argtypes = [world, number, number]
    game.colony_grow.restype = game.research_advance.restype = None
    return game


def play(rules: Any, after_turn: Callable[[port.World], None] = lambda world: None) -> None:
    world = port.World(rng=SEED)
    for index, colony in enumerate(world.colonies):
        colony.pop, colony.growth = 1000 + 300 * index, 0.03 + 0.01 * index
    for turn in range(TURNS):
        for index, colony in enumerate(world.colonies):
            rules.colony_grow(world, turn, index)
            # Deep mines, from turn 40 on, are paid in quarter tonnes.
            tonnes = colony.pop // 100 / (4 if turn >= 40 else 1)
            colony.ore += rules.ore_yield(turn, tonnes)
        ships = 10 + turn * 37 % (30 + turn)
        world.colonies[turn % 3].ore -= rules.raid(world, turn, ships)
        rules.research_advance(world, turn, 20 + turn // 4)
        after_turn(world)


def write_hashes(rules: Any, path: Path) -> None:
    with record.HashWriter(path, ["rng", "colonies", "research"]) as hashes:
        play(rules, lambda world: hashes.write(world.rng, world.colonies, world.research))


def write_golden(rules: Any, path: Path) -> None:
    hashes = []
    play(rules, lambda world: hashes.append(hashlib.sha256(world).hexdigest()))
    golden = {
        "corpus_version": 1,
        "scenario": "colony",
        "world_definition_sha256": hashlib.sha256(b"three colonies").hexdigest(),
        "seed": SEED,
        "script_sha256": hashlib.sha256(f"{TURNS} turns".encode()).hexdigest(),
        "state_hash_stride": 10,
        "step_state_hashes": [{"step": n, "hash": hashes[n]} for n in range(9, TURNS, 10)],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(golden, indent=1) + "\n")


def write_trace(game: ctypes.CDLL, mode: str, path: Path) -> None:
    def whole(world: port.World, *_: int) -> dict[str, Any]:
        return {"world": world}

    def rng(world: port.World, *_: int) -> dict[str, Any]:
        return {"rng": ctypes.c_uint32.from_buffer(world, port.World.rng.offset)}

    only = record.complete("it writes nothing else")
    unknown = record.partial(record.unmodelled("may notify the player", "medium", "not read yet"))
    with record.Recorder(path, mode=mode, build="colony demo") as log:
        rules = SimpleNamespace(
            colony_grow=log.hook(
                "Colony::Grow",
                game.colony_grow,
                port.colony_grow,
                coverage=only,
                regions=lambda world, turn, index: {"colony": world.colonies[index]},
                guards=whole,
            ),
            ore_yield=log.hook("Mine::Yield", game.ore_yield, port.ore_yield, coverage=only),
            raid=log.hook(
                "Fleet::Raid", game.raid, port.raid, coverage=only, regions=rng, guards=whole
            ),
            research_advance=log.hook(
                "Research::Advance",
                game.research_advance,
                port.research_advance,
                coverage=unknown,
                regions=lambda world, *_: {"research": world.research},
                guards=whole,
            ),
        )
        play(rules)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        game = build(scratch)
        write_hashes(game, folder / "original.txt")
        write_hashes(port, folder / "port.txt")
        write_golden(game, folder / "goldens/original/colony.json")
        write_golden(port, folder / "goldens/port/colony.json")
        for mode in ("compare", "replace"):
            write_trace(game, mode, log := Path(scratch, f"{mode}.jsonl"))
            (folder / f"{mode}.jsonl.gz").write_bytes(gzip.compress(log.read_bytes(), mtime=0))
    shutil.copy(HERE / "game/game.h", folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else HERE / "demo")
