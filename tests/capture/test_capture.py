import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import detlab as dl

HEADER = Path(__file__).with_name("game.h")
HOOKS = [
    "roll",
    "bool hit(struct Player *target, const struct Player *by, enum Damage kind, const char *why)",
    "void count(int scores[2])",
    "Vec half(Vec v, double by)",
    "const char *title(int rank)",
]
# So that 32-bit code rounds as the port does.
BITS = {"64": ["-m64"], "32": ["-m32", "-msse2", "-mfpmath=sse"]}


def records(path):
    meta, *calls = map(json.loads, Path(path).read_text().splitlines())
    return meta["meta"], calls


@pytest.fixture(scope="module", params=BITS)
def game(request, build):
    return build("game.c", *BITS[request.param])


@pytest.fixture(scope="module")
def golden(game):
    regions = ["seed", "struct World world"]
    path = game.with_name("golden.jsonl")
    return dl.capture_trace(game, path, hook=HOOKS, header=HEADER, region=regions, tick="turn")


def test_a_call_has_its_types_tick_caller_and_depth(game, golden):
    meta, calls = records(golden)
    assert (golden.ended, golden.exit_code, golden.notes) == ("exited with code 0", 0, [])
    assert golden.calls == {"roll": 22, "hit": 8, "count": 8, "half": 8, "title": 8}
    assert meta["exe_sha256"] == hashlib.sha256(game.read_bytes()).hexdigest()
    assert (meta["ended"], meta["hooks"]["hit"]["coverage"]["state"]) == (golden.ended, "partial")
    assert dl.compare_trace(golden, validate=True).problems.empty
    hits = [call for call in calls if call["hook"] == "hit"]
    assert [call["tick"] for call in hits] == list(range(-2, 6))
    assert hits[1]["args"][2:] == [
        {"t": "enum", "v": -1, "name": "HEAL", "n": "kind"},
        {"t": "str", "v": "chief", "n": "why"},
    ]
    assert (hits[0]["args"][3]["t"], hits[0]["ret"]) == ("null", {"t": "bool", "v": True})
    assert list(hits[2]["side"]) == ["target", "seed", "world"]  # `by` was null
    before, after = (hits[0]["side"]["target"][when]["v"] for when in ("before", "after"))
    assert {name: value["t"] for name, value in before.items()} == {
        "name": "str",
        "health": "i32",
        "alive": "u32",
        "mood": "i32",
        "at": "struct",
        "last": "enum",
        "owner": "ptr",
        "score": "i64",
        "slots": "list",
        "number": "bytes",
        "bot": "bool",
    }
    assert [before[name]["v"] for name in ("name", "health", "mood")] == ["ann", 100, -3]
    assert (after["health"]["v"], after["at"]["v"]["x"]["v"]) == (97, 0.100000001)
    assert int(after["score"]["v"]) % 100000000000000 == 0
    places = {(c["hook"], c["caller"].partition("+")[0], c["depth"]) for c in calls}
    assert {("roll", "hit", 1), ("roll", "step", 0), ("hit", "step", 0)} < places


def roll(call):
    call.side["seed"] = (call.side["seed"] * 1103515245 + 12345) % 2**32
    return (call.side["seed"] >> 16) % call.args[0]


def hit(call):
    target, by, why = call.side["target"], call.side.get("by"), call.named["why"]
    call.args[0] = 6
    target["health"] -= roll(call) + (ord(why[0]) % 2 if why else 0)
    same = call.named["by"] == call.named["target"]
    target["score"] += (target if same else by)["health"] * 100000000000000 if by else 0
    target["last"] = call.named["kind"]
    target["at"]["x"] = float(np.float32(target["at"]["x"]) + np.float32(0.1))
    if same:
        call.side["by"] = target
    return target["health"] > 90


def test_a_python_port_is_replayed(game, tmp_path):
    log, impl = tmp_path / "golden.jsonl", tmp_path / "impl.jsonl"
    dl.capture_trace(game, log, hook=HOOKS[:2], header=HEADER, region="unsigned seed")
    assert dl.replay(log, dl.record.write_impl(log, impl, {"roll": roll, "hit": hit})).ok

    def careless(call):
        result = hit(call)
        call.side["target"]["slots"][1] = 7
        return result

    r = dl.replay(log, dl.record.write_impl(log, impl, {"roll": roll, "hit": careless}))
    assert "side.target.after.v.slots.v[1]" in set(r.diffs.path)


def test_a_shared_library_is_replayed(build, golden, tmp_path):
    def replayed(*flags):
        # Always at one path, as when a port is rebuilt during a notebook's session.
        library = shutil.copy(build("game.c", "-shared", "-fPIC", *flags), tmp_path / "port.so")
        port = dl.native_port(golden, library, header=HEADER)
        return dl.replay(golden, dl.record.write_impl(golden, tmp_path / "impl.jsonl", port))

    right = replayed()
    assert right.ok, right.diffs
    assert right.calls.shape[0] == 54
    assert replayed("-DBUG").diffs.path.tolist() == ["side.target.after.v.mood"]
    with pytest.raises(dl.UsageError, match="does not export seed"):
        replayed("-Dseed=other")


def test_guards_report_what_no_region_covers(cli, game, tmp_path):
    log = tmp_path / "a.jsonl"
    flags = ["--hook", HOOKS[2], "--region", "int wounds @ world", "--guard", "world"]
    assert cli("capture", "-o", log, *flags, "--complete", "count", "--", game)[0] == 0
    hits = [call["coverage"]["undeclared"] for call in records(log)[1]]
    assert hits == [[]] * 2 + [[{"region": "world", "off": 12, "len": 1}]] * 6
    assert cli("trace", log)[0] == 1  # the claim is contradicted


def test_a_span_can_lie_at_a_parameter(game, tmp_path):
    spans = {"region": "int health @ self+8", "guard": "char self[24]"}
    hooks = ["void hit(void *self)", "int roll(int)"]
    calls = records(dl.capture_trace(game, tmp_path / "a.jsonl", hook=hooks, **spans))[1]
    assert (calls[0]["side"], "coverage" in calls[0]) == ({}, False)
    first = next(call for call in calls if call["hook"] == "hit")
    assert [value["v"] for value in first["side"]["health"].values()] == [100, 97]
    assert first["coverage"]["undeclared"] == [{"region": "self", "off": 16, "len": 4}]


def test_a_global_is_not_taken_for_a_number_of_the_same_name(game, tmp_path):
    hooks = ["int roll(int seed)", "void step(void)"]
    calls = records(dl.capture_trace(game, tmp_path / "a", hook=hooks, region="unsigned seed"))[1]
    assert {(call["hook"], *call["side"]) for call in calls} == {("roll", "seed"), ("step", "seed")}
    assert calls[0]["side"]["seed"]["before"]["v"] == 1


def test_a_stripped_program_is_hooked_by_offset_and_has_stable_callers(game, tmp_path):
    symbols = subprocess.run(["nm", game], capture_output=True, text=True).stdout
    at = {name: int(address, 16) for address, name in re.findall(r"(\w+) [TD] (\w+)", symbols)}
    subprocess.run(["strip", game, "-o", stripped := tmp_path / "it's \"$a`.x"], check=True)
    place = {name: f"@ {stripped.name}+0x{offset:x}" for name, offset in at.items()}
    options = {"hook": f"int roll(int n) {place['roll']}", "tick": f"short t {place['turn']}"}
    a, b = (records(dl.capture_trace(stripped, tmp_path / name, **options))[1] for name in "ab")
    assert [(c["caller"], c["tick"]) for c in a] == [(c["caller"], c["tick"]) for c in b]
    module, offset = a[0]["caller"].split("+")
    assert (module, len(a), a[0]["tick"]) == (stripped.name, 22, -2)
    assert at["step"] < int(offset, 16) < at["main"]


def test_regions_are_hashed_once_a_tick_without_padding_or_addresses(build, tmp_path):
    def hashed(name, *flags):
        regions = ["seed", "struct Player players[2]"]
        options = {"region": regions, "header": HEADER, "tick": "step"}
        return dl.capture_trace(build("game.c", *flags), hashes=tmp_path / name, **options).hashes

    original = hashed("a", *BITS["64"])
    assert dl.read_hashes(original).tick.tolist() == list(range(8))
    assert dl.compare_hashes(original, hashed("b", *BITS["32"])).ok
    # The sixth call of step goes wrong.
    found = dl.compare_hashes(original, hashed("c", "-DBUG")).to_dict()
    assert found["channels"] == {"seed": None, "players": 6}


def test_many_hooks_go_in_a_file(cli, game, tmp_path):
    (tmp_path / "types.h").write_bytes(HEADER.read_bytes())
    (config := tmp_path / "hooks.toml").write_text(
        'header = "types.h"\ntick = "step"\n'
        '[[hook]]\nprototype = "roll"\nregion = ["seed"]\ncomplete = "it only draws"\n'
        f'[[hook]]\nprototype = "{HOOKS[3]}"\nftol = 2\nftol_kind = "ulp"\n'
    )
    code, _, err = cli("capture", "-o", tmp_path / "a", "--config", config, "--", game, "2")
    meta, calls = records(tmp_path / "a")
    assert (code, meta["hooks"]["half"]["ftol_kind"]) == (0, "ulp")
    assert meta["hooks"]["roll"]["coverage"]["why"] == "it only draws"
    found = {(call["hook"], call["tick"], *call["side"]) for call in calls}
    assert found == {("roll", 1, "seed"), ("roll", 2, "seed"), ("half", 1), ("half", 2)}
    assert "half: 2" in err
    config.write_text('[[hook]]\nprototype = "roll"\nregoin = "seed"')
    assert "regoin" in cli("capture", "-o", tmp_path / "a", "--config", config, "--", game)[2]


def test_a_method_is_found_by_its_name(build, tmp_path):
    (source := tmp_path / "game.cpp").write_text(
        "struct Unit { virtual ~Unit() {} int hp = 5; };\n"
        "namespace game { struct Hero : Unit { int xp = 0; int Gain(int &n); }; }\n"
        "int game::Hero::Gain(int &n) { return xp += n++; }\n"
        "int main() { game::Hero hero; int n = 3; hero.Gain(n); }\n"
    )
    hook = "int game::Hero::Gain(game::Hero *this, int &n)"
    (call,) = records(dl.capture_trace(build(source), tmp_path / "a", hook=hook, header=source))[1]
    after = call["side"]["this"]["after"]["v"]
    assert (call["hook"], after["hp"]["v"], after["xp"]["v"]) == ("game::Hero::Gain", 5, 3)
    assert call["side"]["n"]["after"] == {"t": "i32", "v": 4}


@pytest.mark.parametrize(
    ("flags", "fragment"),
    [
        (["--hook", "int rol(int)"], "no symbol 'rol'; did you mean 'roll'"),
        (["--hook", 'int f(int) @ x");send(1);("'], "has no symbol"),
        (["--hook", "int f(int) @ game+0x401000"], "outside its module"),
        (["--hook", "int f(int) @ 0x401000"], "give its offset in the module"),
        (["--hook", "int seed(int)"], "seed is not code"),
        (["--hook", "int roll(int n"], "'int roll(int n': expected"),
        (["--hook", "int roll(Die d)"], "the size of 'Die' is unknown"),
        (["--hook", "int roll(int); int x"], "not one C declaration"),
        (["--hook", "roll"], "takes a prototype"),
        (["--hook", "long double roll(int)"], "cannot be passed by value"),
        (["--hook", "int roll(int)", "--region", "double seed"], "the symbol has 4"),
        (["--hook", "int roll(int)", "--guard", "char seed[9000000]"], "seed cannot be read"),
        (["--hook", "void count(int *world)", "--region", "int world"], "rename the parameter"),
        (["--hook", "int roll(int)", "--tick", "float turn"], "not an integer"),
        (["--hook", "int roll(int)", "--complete", "rol"], "did you mean 'roll'"),
        (["--hook", "int roll(int)", "--hashes", "h.txt"], "--hashes needs --tick"),
        ([], "give --hook"),
    ],
)
def test_a_mistake_is_named_and_costs_no_earlier_log(cli, build, tmp_path, flags, fragment):
    (log := tmp_path / "a.jsonl").write_text("earlier")
    code, _, err = cli("capture", "-o", log, *flags, "--", build("game.c", "-m64"))
    assert (code, fragment in err, log.read_text()) == (2, True, "earlier"), err


def test_a_missing_program_or_extra_is_named(cli, build, tmp_path, monkeypatch):
    flags, game = ["capture", "--hook", "int roll(int)", "-o"], build("game.c", "-m64")
    assert "cannot start ./absent" in cli(*flags, tmp_path / "a", "./absent")[2]
    assert "would be overwritten" in cli(*flags, game, game)[2]
    monkeypatch.setitem(sys.modules, "frida", None)
    assert "detlab[capture]" in cli(*flags, tmp_path / "a", game)[2]
