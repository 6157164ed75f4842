import hashlib
import json
import random
import struct
from pathlib import Path

import pytest
from logs import write

import detlab as dl
from detlab.checkpoints import example, kinds
from detlab.core.kind import Peek

HERE = Path(__file__).parent


def log_of(*data):
    return [{"sequence": i, "tick": 10 * i, "kind": "hit", "data": d} for i, d in enumerate(data)]


def test_the_engine_s_own_chain_with_large_floats():
    log, pin = HERE / "cw_events.jsonl", (HERE / "cw_chain.txt").read_text()
    as_data = [json.loads(line) for line in log.read_bytes().splitlines()]
    assert dl.compare_events(log, as_data, chain=pin).ok


def test_the_chain_spells_every_value_as_the_engine_does():
    rng, game = random.Random(1), dl.Computerworld.start(*example.LAB)
    floats = [
        struct.unpack("d", struct.pack("Q", rng.getrandbits(63) % (2047 << 52)))[0]
        for _ in range(200)
    ]
    floats += [sign * 10.0**power for power in range(-9, 25) for sign in (1, -1.5)]
    action = example.command("true")
    action["payload"] |= {"floats": floats, "text": '[1e16,"\\":1e5}\x7f\x08', "1e5": 2**64 - 1}
    game.step(action)
    events, link, saved = game.events(), "", game.export()
    for index, event in enumerate(events):
        start = saved.index(f'{{"sequence":{index},"tick":{event["tick"]},"kind":"{event["kind"]}"')
        own = saved[start : json.JSONDecoder().raw_decode(saved, start)[1]]
        link = hashlib.sha256(f'[{index},"{link}",{own}]'.encode()).hexdigest()
    assert dl.compare_events(events, events, chain=link).ok


def test_an_event_that_stands_alone_shows_its_data_and_its_line(tmp_path):
    events = log_of({"hp": 9}, {"weapon": "halberd"}, {"hp": 7})
    a = write(tmp_path / "a.jsonl", *events)
    a.write_text("\n" + a.read_text())
    e = dl.compare_events(a, write(tmp_path / "b.jsonl", events[0], events[2]))
    assert json.loads(e.diffs.orig[0])["data"] == {"weapon": "halberd"}
    assert e.to_dict()["diffs"][0]["orig"]["data"] == {"weapon": "halberd"}
    assert 'Only A has hit at sequence 1, tick 10: {"weapon": "halberd"}' in repr(e)
    for found in (e, dl.load(e.to_parquet(tmp_path / "out"))):
        onset = found.to_dict()["onset"]
        assert [onset[k] for k in ("tick", "line_a", "line_b", "change")] == [10, 3, None, "only_a"]


def test_a_key_that_one_event_lacks_is_a_change_of_that_event():
    onset = dl.compare_events(log_of({"hp": 9}), log_of({})).onset
    assert (onset["change"], onset["field"], onset["a"], onset["b"]) == (
        "changed",
        "data.hp",
        "9",
        None,
    )


@pytest.mark.parametrize(
    ("ignore", "left"),
    [
        ("data.a.b", ['data["a.b"]', "data.us[0].id", "data.us[1].id"]),
        ('data["a.b"],data.us.id', ["data.a.b"]),
        ("data.us[1]", ["data.a.b", 'data["a.b"]', "data.us[0].id"]),
        (["*.id", "data.a"], ['data["a.b"]']),
    ],
)
def test_ignore_matches_paths_as_everywhere_else(ignore, left):
    a, b = (log_of({"a": {"b": n}, "a.b": n, "us": [{"id": n}] * 2}) for n in (1, 2))
    assert dl.compare_events(a, b, ignore=ignore).diffs.path.tolist() == left
    assert dl.compare_events(a, b).with_ignored(ignore).diffs.path.tolist() == left


@pytest.mark.parametrize("ignore", ["*", "tick,kind,data.*", "tick,kind,data.hp", "t*,k*,d*"])
def test_ignoring_every_value_is_never_ok(ignore):
    found = dl.compare_events(log_of({"hp": 1}), log_of({"hp": 2}), ignore=ignore)
    assert found.result == "NOTHING_COMPARED" and "every field is ignored" in repr(found)


@pytest.mark.parametrize(
    "rest",
    [
        '"machine":null,"actor":null,"data":{"a" :1,"a":2}',
        '"machine":null,"actor":null,"data":{"a":1,"a":[1e6,1e2]}',
        '"data":{"a":1,"a":1,"a":2}',
        '"data":{"a":1,"a":"\\u003a"}',
    ],
)
def test_a_repeated_key_is_refused_however_it_is_spelled(rest):
    line = f'{{"sequence":0,"tick":0,"kind":"k",{rest}}}\n'.encode()
    with pytest.raises(dl.InputError, match="repeated"):
        dl.compare_events(line, line)


def test_an_export_of_format_1_keeps_its_spelling_through_a_new_export(tmp_path):
    old = dl.load(HERE.parent / "stored/v1/events")
    assert dl.load(old.to_parquet(tmp_path / "again")).arrow("diffs") == old.arrow("diffs")
    assert old.onset["line_a"] is None


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("head", "kind"),
    [
        (lines(*log_of(1, 2)), "events"),
        (json.dumps(log_of(1, 2), indent=1)[:-20], "events"),
        (lines(*({"sequence": 4, "tick": n, "kind": "orc"} for n in range(2))), None),
        (lines(*({"sequence": n, "tick": n, "kind": "orc", "x": 1} for n in range(2))), None),
        (lines(*log_of(1)) + "done\n", None),
        (lines({"tick": 0}, {"tick": 1}), None),
        (lines({"corpus_version": 0}, {"tick": 1}), None),
        ("[12:00:01] start\n", None),
        ("[0] start\n", None),
        ('{\n "a": [\n  1,\n', "snapshots"),
        ('{"a": "\\ud800"}', "snapshots"),
        ('{\n "corpus_version": 1,\n', "corpus"),
    ],
)
def test_a_detector_takes_only_what_its_reader_reads_whole(head, kind):
    peek, ordered = Peek("a", head.encode()), (kinds.CORPUS, kinds.EVENTS, kinds.SNAPSHOTS)
    assert next((k.name for k in ordered if k.detect(peek)), None) == kind


@pytest.mark.parametrize("command", ["events", "snapshots", "corpus"])
@pytest.mark.parametrize("text", ["tick,x\n0,1\n", lines({"tick": 0}, {"tick": 1})])
def test_a_refusal_names_the_command_that_takes_the_file(tmp_path, cli, command, text):
    (table := tmp_path / "t.txt").write_text(text)
    code, _, err = cli(command, table, table)
    assert code == 2 and "detlab diff" in err
