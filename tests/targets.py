"""Each reader as a function of bytes, with sample inputs, for Hypothesis and atheris."""

import json
import shutil
from pathlib import Path
from unittest import mock

from layouts.test_layouts import GHIDRA, IDA, TABLE
from logs import assert_same_tables, blob, call, guarded, struct, tv

import detlab as dl
from detlab.traces.bulk import plan_cache

TESTS = Path(__file__).parent
CASES = TESTS / "cases"
GUARDED = CASES / "trace/guards-admitted.jsonl"
EVENT = {"sequence": 0, "tick": 1, "kind": "a", "machine": "m", "actor": None, "data": {"n": [1.5]}}


def exported(path):
    """Puts the bytes in place of one of an export's files."""
    folder = shutil.copytree(
        TESTS / "stored/v1/trace", path.with_name("export"), dirs_exist_ok=True
    )
    data = path.read_bytes()
    (folder / ("evidence/pairs.parquet" if data.startswith(b"PAR") else "detlab.json")).write_bytes(
        data
    )
    return dl.load(folder)


def files(pattern):
    return [path.read_bytes() for path in sorted(TESTS.glob(pattern))]


def other(path, data):
    (twin := path.with_name("other")).write_bytes(data)
    return twin


def both_ways(compare, *paths):
    """With every line that can be scanned in bulk, and with none."""
    for repeats in (1, 2**62):
        with mock.patch.object(plan_cache, "MIN_REPEATS", repeats):
            result = compare(*paths)
            result.arrow("values")
            yield result


def alike_both_ways(path):
    together, singly = both_ways(dl.compare_trace, path)
    assert_same_tables(together, singly)
    return together


def similar_calls():
    for n in range(3):
        value = struct(p=tv("ptr", hex(n)), s=tv("str", str(n)), b=blob(bytes([n])))
        side = {"s": (tv("bool", True), tv("f32", 1.5), tv("f32", n))}
        yield json.dumps(call(n, value, side=side, coverage=guarded((4, 4)))).encode() + b"\n"


EVENTS = [json.dumps([EVENT, EVENT]).encode(), (json.dumps(EVENT) + "\n").encode() * 3]
TABLES, LOGS = files("cases/diff/numbers/[a-d].csv"), files("cases/diff/turn-blocks/*")
TARGETS = {
    "trace": (dl.compare_trace, files("cases/trace/*")),
    "bulk": (alike_both_ways, [b"".join(similar_calls())]),
    "impl": (
        lambda path: dl.replay(CASES / "trace/replay.jsonl", path),
        files("cases/trace/*impl*"),
    ),
    "hashes": (
        lambda path: dl.compare_hashes(CASES / "hashes/base.txt", path),
        files("cases/hashes/*"),
    ),
    "combined": (dl.compare_hashes, files("cases/check/*")),
    "pattern": (
        lambda path: dl.compare_hashes(
            path, path, pattern=r"=(?P<tick>\w+) crc=(?P<c>\S+)?", tick_base=16
        ),
        files("cases/hashes/pattern*"),
    ),
    "channels": (
        lambda path: dl.compare_hashes(path, path, channels="units"),
        files("cases/hashes/channels*"),
    ),
    "table": (lambda path: dl.compare(other(path, TABLES[0]), path), TABLES),
    "log": (lambda path: dl.compare(other(path, LOGS[0]), path), LOGS),
    "calls": (lambda path: dl.compare(CASES / "trace/sides.jsonl", path), files("cases/trace/si*")),
    "events": (lambda path: dl.compare_events(other(path, EVENTS[1]), path), EVENTS),
    "snapshots": (lambda path: dl.compare_snapshots(other(path, EVENTS[0]), path), EVENTS[:1]),
    "corpus": (
        lambda path: dl.compare_corpus(CASES / "corpus/base.json", path),
        files("cases/corpus/*"),
    ),
    "tolerance": (
        lambda path: dl.compare_trace(CASES / "trace/unordered.jsonl", tolerance=path),
        [b'{"*":{"ftol":1,"ftol_kind":"rel"},"Sim::Step":{"ptr":"exact","unordered":["ret"]}}'],
    ),
    "layout": (
        lambda path: dl.compare_trace(
            GUARDED, layout=path, bind={"player": "ServerPlayer"}, abi="win32"
        ),
        [text.encode() for text in (GHIDRA, IDA, TABLE)],
    ),
    "export": (
        exported,
        files("stored/v1/trace/detlab.json") + files("stored/v1/trace/evidence/pairs*"),
    ),
}


def verdict_or_error(name, data, folder):
    """The result's name, or None for a DetlabError. Anything else that is raised is a fault."""
    (path := folder / "ServerPlayer.txt").write_bytes(data)
    try:
        result = TARGETS[name][0](path)
        repr(result).encode()
        json.dumps(result.to_dict(), allow_nan=False)
        for table in result.table_names():
            result.arrow(table).validate(full=True)
    except dl.DetlabError as error:
        str(error).encode()
        return None
    return result.result
