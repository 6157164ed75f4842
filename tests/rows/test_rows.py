"""What counts as a difference between two tables or logs, and what is said about it."""

import gzip
import json
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import detlab as dl
from detlab.rows.pairing import aligned

TABLE = "tick,id,x\n0,1,0.5\n0,2,2\n1,1,0.25\n1,2,3\n"
COLUMNS = {"tick": [0, 0, 1, 1], "id": [1, 2, 1, 2], "x": [0.5, 2.0, 0.25, 3.0]}
LOG = 'frame 1\n  unit 7 hp=90 name="a b"\nframe 2\n  unit 7 hp=85 name="a b"\n'
OBJECTS = '{"tick": 0, "v": 1, "s": "\\u00e9", "l": []}\n{"tick": 1, "v": 2, "s": "x", "l": [1]}\n'


@pytest.fixture
def files(tmp_path):
    def write(*texts, suffix=".txt"):
        paths = [tmp_path / f"{name}{suffix}" for name in "ab"[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return paths

    return write


@pytest.fixture
def compare(files):
    return lambda a, b, **options: dl.compare(*files(a, b), **options)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (TABLE, TABLE.replace(",", "\t")),
        (TABLE, TABLE.replace(",", "   ")),
        (TABLE, TABLE.replace(",", " ; ")),
        (TABLE, TABLE.replace("\n", "\r\n\r\n")),
        (TABLE, TABLE.replace("\n", "\r")),
        (TABLE, TABLE.replace("\n", ",\n")),
        (TABLE, TABLE.replace("0.5", '"5e-1"').replace("id", '"id"').rstrip()),
        (TABLE, TABLE.encode("utf-16")),
        (TABLE, gzip.compress(TABLE.encode("utf-8-sig"))),
        (TABLE, f"Nightly run 7\n# by hand\n#{TABLE}"),
        (TABLE, f"sep=,\n{TABLE}"),
        (TABLE, f"Report,,\n2030-01-02,,\n,,\n{TABLE}"),
        (TABLE, TABLE.upper()),
        ("t,x\n0,0.1\n", f"t,x\n0,{0.1:.20f}\n"),
        (f"t,x\n0,{0.1:.18e}\n", f"t,x\n0,{0.1:.30f}\n"),
        ('{"t": 0, "v": true, "w": false}\n', "t,v,w\n0,True,FALSE\n"),
        (TABLE, TABLE.partition("\n")[2]),
        (TABLE, "x,tick,id\n.5,0,1\n2.0,0,2\n0.25,1,1\n+3,1,2\n"),
        (TABLE, "|tick|id|x|\n|-|-|-|\n|0|1|0.5|\n|0|2|2|\n|1|1|0.25|\n|1|2|3|\n"),
        (TABLE, pd.DataFrame(COLUMNS).to_json(orient="records", lines=True)),
        ("t,x\n0,nan\n1,-0.0\n2,\n", "t,x\n0,NaN\n1,0\n2,\n"),
        (f"# seed 5\n{TABLE}", f"# seed 5\n# saved in 2030\n{TABLE}"),
        (LOG, LOG.replace(" hp=", "\t hp = ").replace("\n", "  \n \n")),
        (LOG, LOG.replace("90", "\x1b[1;31m90\x1b[0m")),
        (OBJECTS, '{"l":[],"s":"é","v":1.0,"tick":0}\n{"l":[1],"s":"x","v":2,"tick":1}'),
    ],
)
def test_how_a_run_was_saved_is_no_difference(compare, a, b):
    assert compare(a, b).ok
    assert compare(b, a).ok


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (LOG, LOG.replace("  unit", "    unit")),
        (LOG, LOG.replace('"a b"', '"a  b"', 1)),
        (LOG, LOG.replace("90", "90.0")),
        (LOG, LOG.replace("unit 7", "unit7", 1)),
        (LOG, LOG.replace("hp=90", "hp:90")),
        (LOG, LOG + "\0\0\0"),
        (LOG.replace("a b", "é").encode("latin-1"), LOG.replace("a b", "è").encode("latin-1")),
        (OBJECTS, OBJECTS.replace('"v": 1', '"v": true')),
        (OBJECTS, OBJECTS.replace('"v": 1', '"v": "1"')),
        (OBJECTS, OBJECTS.replace('"v": 1', '"v": 9, "v": 1')),
        (OBJECTS, OBJECTS.replace("[]", "{}")),
        (OBJECTS, OBJECTS.replace('"l": []', '"l": [], "m": null')),
        (OBJECTS, OBJECTS[:-2]),
        ('{"t": 1, "a": {"b": 1}}\n' * 2, '{"t": 1, "a.b": 1}\n' * 2),
        (TABLE, TABLE.replace("0.5", "")),
        (TABLE, TABLE.replace("0.5", "0.5,1")),
        (TABLE, TABLE.replace(",x", ",y")),
        (TABLE, TABLE.replace("1,1,", "# paused\n1,1,")),
        (TABLE, TABLE.partition("\n")[0]),
        (TABLE, ""),
        (f"# seed 5\n{TABLE}", f"# seed 6\n{TABLE}"),
        ("0,1,2\n1,1,2\n2,1,2\n", "7,7\n0,1,2\n1,1,2\n2,1,2\n"),
        ("t,h,n\n0,ab,1\n1,1e3,2\n", "t,h,n\n0,ab,1\n1,1000,2\n"),
        ("t,x\n0,1.00000000000000000001\n", "t,x\n0,1.00000000000000000002\n"),
        (f"# map deadbeef\n{TABLE}", f"# map deadbeee\n{TABLE}"),
        (f"# map a1b2c3d4\n{TABLE}", f"# map f1b2c3d4\n{TABLE}"),
        ('{"t": 0, "v": true}\n', "t,v\n0,False\n"),
        ('{"t": 0, "v": "true"}\n', "t,v\n0,True\n"),
        (f'{TABLE}2,1,"a b\nc"\n', f'{TABLE}2,1,"a  b\nc"\n'),
        (f'{TABLE}2,1,"a\nb c"\n', f'{TABLE}2,1,"a\nb  c"\n'),
        ("t,x\n0,1e400\n", "t,x\n0,2e400\n"),
        ("t,x\n0,9007199254740993\n", "t,x\n0,9007199254740992.0\n"),
        (f"t,x\n0,{2**70}\n", f"t,x\n0,{2**70 + 1}\n"),
        ('t,s\n0," a"\n1,b\n', 't,s\n0,"a"\n1,b\n'),
        ("frame 1\nframe 2\nframe 3\n", "frame 3\nframe 2\nframe 1\n"),
    ],
)
def test_what_is_a_difference(compare, a, b):
    for c in compare(a, b), compare(b, a):
        assert c.result == "DIVERGED" and len(c.diffs) and "DIVERGED" in repr(c)
        json.dumps(c.to_dict(), allow_nan=False)


def test_diffs_have_numbers_and_errors_beside_the_text(compare):
    c = compare(f"{TABLE}2,1,{2**62}\n", f"{TABLE.replace('0.25', '0.25000000000000006')}2,1,1\n")
    first, second = c.diffs.to_dict("records")
    assert (first["tick"], first["id"], first["line_a"], first["field"]) == (1, 1, 4, "x")
    assert (first["a"], first["number_a"], first["error"], first["ulps"]) == (
        "0.25",
        0.25,
        2**-54,
        1,
    )
    assert (second["error"], second["ulps"]) == (2.0**62, None)
    assert c.ticks.differing.tolist() == [0, 1, 1]
    assert all(isinstance(t, pd.ArrowDtype) for n in c.table_names() for t in getattr(c, n).dtypes)


def test_tolerance_is_by_field_and_never_covers_integers_or_text(compare):
    c = compare("t,x,y,n\n0,1.0,5.0,1\n", "t,x,y,n\n0,1.001,5.1,1\n")
    assert c.with_tolerance(ftol=0.01).onset["field"] == "y"
    assert c.with_tolerance({"y": {"ftol": 0.05, "ftol_kind": "rel"}}).onset["field"] == "x"
    loose = c.with_tolerance({"*": {"ftol": 0.01}, "y": {"ftol": 0.2}})
    assert loose.ok and "2 values passed only through tolerance" in repr(loose)
    assert c.with_tolerance(ftol=0.01, ignore="y").ok and not c.ok
    assert compare("t,x\n0,0.5\n1,1000\n", "t,x\n0,0.5\n1,1001\n", ftol=5).ok
    assert dl.compare({"x": [1000.0]}, {"x": [1001.0]}, ftol=5).ok
    assert not compare("t,n\n0,1\n", "t,n\n0,2\n", ftol=5).ok
    assert compare("at (1.50, 2)\n", "at (1.5001, 2)\n", ftol=0.001).ok
    assert not compare("sum 00000e12\n", "sum 00000e13\n", ftol=5).ok
    assert not compare("t,x\n0,1.0\n", "t,x\n0,nan\n", ftol=1e9).ok


def test_entities_that_appear_and_vanish(compare):
    c = compare(f"{TABLE}2,1,0\n2,2,0\n", f"{TABLE}2,3,0\n2,1,0\n", key="id")
    found = c.entities[["id", "tick", "only_a", "only_b"]].values.tolist()
    assert sorted(found) == [[2, 2, 1, 0], [3, 2, 0, 1]]


def test_the_earliest_tick_comes_first_in_a_table_that_is_sorted_by_entity(compare):
    a = "id,frame,x\n" + "".join(f"{i},{t},0\n" for i in range(3) for t in range(9))
    c = compare(a, a.replace("0,7,0", "0,7,1").replace("2,4,0", "2,4,1"))
    assert (c.onset["tick"], c.onset["key"], c.diffs.tick.tolist()) == (4, {"id": 2}, [4, 7])


def test_one_extra_draw_is_one_extra_row(compare):
    def log(extra):
        callers = [[*["Smoke"] * (extra and t == 6), "Aim", "Aim", "Walk"] for t in range(12)]
        draws = iter(range(100, 999, 7))
        return "".join(f"tick {t} {c} drew {next(draws)}\n" for t in range(12) for c in callers[t])

    c = compare(log(False), log(True))
    assert (c.onset["change"], c.onset["line_b"]) == ("only_b", 19)
    assert c.rows.change.value_counts().to_dict() == {"same": 18, "changed": 18, "only_b": 1}


def test_blocks_that_are_newest_first_are_read_in_the_order_of_time(compare):
    a = "dump\n" + "".join(f"frame {t}\n  a={t}\n  b={t}\n" for t in range(9, 0, -1))
    c = compare(a, a.replace("a=8", "a=0").replace("a=4", "a=0").replace("b=4", "b=0"))
    assert (c.onset["tick"], c.onset["field"]) == (4, "a")


def test_bits_far_apart_are_floats_only_in_a_field_of_floats(compare):
    floats, hashes = (
        "3f800000 40400000 c1200000 3e4ccccd 41100000",
        "3f800000 9e3779b9 7f4a7c15 0badf00d",
    )
    for words, is_shown in ((floats, True), (hashes, False)):
        a = "".join(f"v={word}\n" for word in words.split())
        assert ("1.0 and 2.0" in repr(compare(a, a.replace("3f8", "400")))) == is_shown


def test_a_countdown_does_not_turn_a_log_round(compare):
    a = "".join(f"turns_left={9 - n} hp={n}\n" for n in range(9))
    assert compare(a, a.replace("hp=2", "hp=0").replace("hp=7", "hp=0")).onset["line_a"] == 3


def test_a_float_s_bits_and_the_enclosing_headings_are_shown(compare):
    a = "world\n  unit 44\n    a 1\n    b 1\n    c 1\n    speed: 3f800000\n"
    said = repr(compare(a, a.replace("3f800000", "3f800002")))
    assert (
        "unit 44" in said and "1.0000002" in said and "2 ULP" in said and "tick " not in said[:80]
    )


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        (f"host a\n{LOG}", f"host b\nslow disk\n{LOG}", "preamble"),
        (f"frame 0\n{LOG}", LOG, "start"),
        ("booting\nload r1\nstore r1\n", "load r1\nstore r1\n", "start"),
        ("10:00:01 go\n10:00:02 stop\n", "10:00:01 go\n10:00:03 stop\n", "clock"),
        ("t,at (x)\n0,a\n1,a\n2,a\n", "t,at (x)\n0,b\n1,b\n2,b\n", "clock"),
        ('t,"p, q"\n0,a\n1,a\n2,a\n', 't,"p, q"\n0,b\n1,b\n2,b\n', "always"),
        (TABLE, "tick,id,x\n0,2,2\n0,1,0.5\n1,1,0.25\n1,2,3\n", "order"),
        ("step 1\nup\ndown\nstep 2\n", "step 1\ndown\nup\nstep 2\n", "order"),
    ],
)
def test_what_is_set_aside_still_diverges_until_its_flags_are_pasted(files, cli, a, b, reason):
    paths = files(a, b)
    assert dl.compare(*paths).set_aside.reason.tolist() == [reason]
    code, out, _ = cli("diff", *paths)
    advice = out.partition("leave it out\n  - ")[2].partition("  # ")[0]
    assert code == 1 and cli("diff", *paths, *shlex.split(advice))[0] == 0


def test_no_advice_covers_a_real_difference(compare):
    a = "".join(f"new pos={i}\nmove pos=(1, {i})\n" for i in range(4))
    c = compare(a, a.replace("new pos=", "new pos=9").replace("(1, 3)", "(1, 4)"), tick="none")
    assert not len(c.set_aside)


def test_a_rare_field_that_agreed_long_ago_is_not_taken_for_an_address(compare):
    lines = [f"frame {t} x={t}\n" + f"sum={t}\n" * (t % 9000 == 4500) for t in range(40_000)]
    b = [line.replace("sum=", "sum=1") if t > 5000 else line for t, line in enumerate(lines)]
    assert compare("".join(lines), "".join(b) + "end\n").onset["tick"] == 13_500


def test_a_long_insertion_without_ticks_is_found(compare):
    lines = [f"load {n * 7919 % 100_003}\n" for n in range(90_000)]
    c = compare("".join(lines[:60_000]), "".join(lines[:99] + lines[60_000:] + lines[99:60_000]))
    assert c.rows.change.value_counts().to_dict() == {"same": 60_000, "only_b": 30_000}


def test_lines_of_random_words_keep_their_labels_and_their_quotes(compare):
    words = np.random.default_rng(1).choice(list("ghijklmnop"), (30_000, 8)).view("U8")[:, 0]
    a = "".join(f'tick {tick} said="{word} ok" hp: 3\n' for tick, word in enumerate(words))
    onset = compare(a, a.replace(f'{words[70]} ok" hp: 3', f'{words[70]} ok" hp: 4')).onset
    assert (onset["tick"], onset["field"]) == (70, "hp")
    assert not compare(a, a.replace(" ok", "  ok", 1)).ok


NOTES = 'tick,note,x\n0,"plain",1\n1,"first\n\n  a, ""b""\nlast",2\n2,"",3\n'


@pytest.mark.parametrize(
    "edit", [("first\n\n", "first\n"), ("\n\n", "\n \n"), ("a, ", "a,  "), ("first", "first ")]
)
@pytest.mark.parametrize("separator", ",;\t")
def test_blank_lines_and_padding_count_inside_a_quoted_cell(compare, edit, separator):
    a, b = (text.replace(",", separator) for text in (NOTES, NOTES.replace(*edit)))
    onset = compare(a, b).onset
    assert (onset["tick"], onset["line_a"], onset["field"]) == (1, 3, "note")


def test_a_cell_that_spans_lines_is_one_value(compare, files):
    assert compare(NOTES, NOTES.replace("\n", "\r\n").replace("x\r\n", "x\r\n\r\n")).ok
    assert compare(NOTES, NOTES.replace('"",3', '"",4')).onset["line_a"] == 7
    (path,) = files('tick,note\n0,"a\n\nb"\n1,c\n')
    assert dl.compare(path, {"tick": [0, 1], "note": ["a\n\nb", "c"]}).ok
    assert not dl.compare(path, {"tick": [0, 1], "note": ["a\nb", "c"]}).ok


def test_a_stray_quote_joins_no_lines(compare):
    a = 'tick,size,x\n0,5",1\n1,"cut\n2,"whole",3\n3,7",4\n'
    assert compare(a, a.replace('",3', '",9')).onset["line_a"] == 4


@pytest.mark.parametrize("hours", ["", "00:"])
@pytest.mark.parametrize(
    "line",
    [
        "[{wall}] tick {tick} lap {lap}",
        "{wall} tick {tick} | {lap}",
        "[{wall}] [{lap}] tick {tick}",
        "{wall} {lap} tick {tick}",
        "[{lap}] [{wall}] tick {tick}",
        "INFO 2030-01-02 {wall} tick {tick}\n lap {lap}",
        "{wall} tick {tick}\nlap 3: {lap}",
        "{wall} tick {tick}\n3 {lap}",
        "tick {tick} sent at {wall} finished at {lap}",
        "tick {tick} at {wall} at {lap}",
    ],
)
def test_advice_to_ignore_the_clock_hides_no_other_time(compare, line, hours):
    def log(hour, late):
        laps = (f"{hours}00:{t:02}.{300 + late * (t == 20)}" for t in range(30))
        return "".join(
            line.format(wall=f"{hour}:15:{t:02}.241", tick=t, lap=lap) + "\n"
            for t, lap in enumerate(laps)
        )

    found = compare(log(20, 0), log(21, 1)).to_dict()
    ((_, clock),) = (aside["flags"] for aside in found["set_aside"])
    assert compare(log(20, 0), log(21, 0), ignore=clock).ok
    assert found["onset"]["tick"] == 20
    assert compare(log(20, 0), log(21, 1), ignore=clock).onset["tick"] == 20


def test_a_stopwatch_that_starts_its_line_is_not_the_timestamp(compare):
    a, b = (f"[2{n}:15:00.000] frame 1\n01:15.30{n} lap done\n" for n in range(2))
    assert compare(a, b, ignore="timestamp").result == "DIVERGED"


def test_skip_takes_only_its_own_line_of_a_quoted_cell(compare):
    a = 'tick,note,hp\n0,"a\nDEBUG x\nb",1\n1,b,2\n'
    assert compare(a, a.replace("DEBUG x", "DEBUG y"), skip="^DEBUG").ok
    assert not compare(a, a.replace('",1', '",5'), skip="DEBUG").ok


def test_a_pointer_that_is_null_on_one_side_is_not_advised_away(compare):
    def log(heap, lost):
        targets = ((heap + 8 * t) * (t % 3 > 0 and t != lost) for t in range(40))
        return "".join(f"tick {t} target=0x{target:08x}\n" for t, target in enumerate(targets))

    assert compare(log(0xA40008, None), log(0xB70008, None)).to_dict()["set_aside"]
    assert not compare(log(0xA40008, None), log(0xB70008, 31)).to_dict()["set_aside"]


def test_a_comma_is_decimal_only_against_a_table_with_points(compare):
    assert compare(TABLE, TABLE.replace(",", ";").replace(".", ",")).ok
    assert not compare("tick;cell\n0;3,10\n", "tick;cell\n0;3,1\n").ok
    assert not compare("tick;x\n0;1,001\n", "tick;x\n0;1,002\n", ftol=0.1).ok


def test_a_line_among_the_rows_of_a_table_belongs_to_its_tick(compare):
    rows = [f"{tick},{unit},0\n" for tick in range(20) for unit in range(2)]
    a, b = ("".join(["tick,id,x\n", *rows[:at], "paused\n", *rows[at:]]) for at in (3, 9))
    assert not compare(a, b, any_order=True).ok and not compare(a, b, key="id").ok


def test_the_summary_of_a_large_log_says_where_it_stops(compare, monkeypatch):
    monkeypatch.setattr(aligned, "_FIRST_BYTES", 1000)
    monkeypatch.setattr(aligned, "BATCH_BYTES", 1000)
    a, b = ("".join(f"tick {t} x={t * (t < 9 or n)}\n" for t in range(9000)) for n in (1, 2))
    c = compare(a, b)
    assert c.onset["tick"] == 9 and "This summary stops there" in repr(c)
    assert len(c.diffs) == c.ticks.differing.sum() == 8991


def test_the_summary_says_where_alignment_was_given_up(compare, monkeypatch):
    monkeypatch.setattr(aligned, "_FIRST_BYTES", 1000)
    monkeypatch.setattr(aligned, "_MOST_ROWS", 1000)
    assert "alignment was given up at line 2" in repr(
        compare(
            *(
                "start\n" + "".join(f"{words[n % 4]} {n * 7919 % 1009}\n" for n in range(9000))
                for words in (["go", "stop", "sit", "run"], ["up", "down", "left", "right"])
            )
        )
    )


def test_indentation_counts_until_it_is_ignored(compare):
    a, b = LOG * 2, LOG.replace("  unit", "\tunit") * 2
    assert not len(compare(a, b).set_aside) and compare(a, b, ignore="indentation").ok


def test_skip_and_mask_leave_out_only_what_they_match(compare):
    b = LOG.replace("hp=90", "hp=90 @0xbeef") + "saved\n"
    assert not compare(LOG, b, skip="^saved$").ok
    c = compare(LOG, b, skip=["^saved$", "never"], mask="@0x[0-9a-f]+")
    assert c.ok and "'never' matches nothing" in repr(c)
    assert compare(LOG, b, skip=".").exit_code == compare(TABLE, TABLE, ignore="*").exit_code == 2


def test_folders_pair_their_files_in_natural_order(tmp_path):
    for side in "ab":
        (tmp_path / side).mkdir()
        for tick in (9, 10, 11):
            hp = 5 + (side == "b" and tick > 9)
            (tmp_path / side / f"{side}_{tick}.txt").write_text(f"units\nhp={hp}\n")
    onset = dl.compare(tmp_path / "a", tmp_path / "b").onset
    assert (onset["tick"], onset["line_b"], onset["file_b"]) == (10, 2, "b_10.txt")
    assert dl.compare(tmp_path / "a", tmp_path / "b", ignore="hp").ok
    assert dl.compare(tmp_path / "a", tmp_path / "b", skip="[0-9]").ok
    (tmp_path / "b" / "b_12.txt").touch()
    assert "only B has the file b_12.txt" in repr(
        dl.compare(tmp_path / "a", tmp_path / "b", ignore="hp")
    )


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).set_index(["tick", "id"]),
        lambda columns: pd.DataFrame(columns).to_records(index=False),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
    ],
)
def test_frames_compare_with_each_other_and_with_files(make, files, tmp_path):
    pq.write_table(pa.table(COLUMNS), parquet := tmp_path / "a.parquet")
    assert dl.compare(make(COLUMNS), *files(TABLE)).ok and dl.compare(parquet, make(COLUMNS)).ok
    onset = dl.compare(make(COLUMNS), make(COLUMNS | {"x": [0.5, 2.0, 0.25, 3.5]})).onset
    assert (onset["tick"], onset["key"], onset["field"], onset["b"]) == (1, {"id": 2}, "x", "3.5")


def test_a_named_index_is_compared_also_where_parquet_has_no_column_for_it(tmp_path):
    for name, first in (("a", 0), ("b", 1)):
        frame = pd.DataFrame({"x": [5, 5]}, pd.RangeIndex(first, first + 2, name="tick"))
        frame.to_parquet(tmp_path / name)
    assert not dl.compare(tmp_path / "a", tmp_path / "b").ok
    assert "the index of A" in repr(dl.compare(frame.rename_axis(None), {"x": [5, 5]}))


def test_frames_keep_their_types():
    assert dl.compare(pl.DataFrame({"s": ["a"]}, {"s": pl.Categorical}), {"s": ["a"]}).ok
    assert not dl.compare([{"a": True}, {"a": 2}], [{"a": 1}, {"a": 2}]).ok
    single = np.array([[1, 0.1]], "f4")
    assert dl.compare(single, np.nextafter(single, 9)).diffs.ulps.tolist() == [1, 1]
    assert not dl.compare(single, np.array([[1, 0.1]])).ok
    assert not dl.compare({"s": ["", "a"]}, {"s": [None, "a"]}).ok
    assert not dl.compare({"s": ["1", "2"]}, {"s": [1, 2]}).ok
    assert dl.compare([{"p": {"v": [1, 2]}}], [{"p": {"v": [1, 3]}}]).onset["field"] == "p.v[1]"


def test_read_rows_gives_typed_columns(files):
    (path,) = files("# run 1\nframe,hash,x,name\n5,00e1,,a\n\n6,0010,0.5,b\n")
    assert pa.table(dl.read_rows(path)).to_pydict() == {
        "line": [3, 5],
        "tick": [5, 6],
        "frame": [5, 6],
        "hash": ["00e1", "0010"],
        "x": [None, 0.5],
        "name": ["a", "b"],
    }


@pytest.mark.parametrize(
    ("a", "b", "flags", "message"),
    [
        (TABLE, bytes(range(256)), [], "b.txt is a binary file"),
        (TABLE, LOG, [], "do not make one comparison"),
        (TABLE, "p,q\n1,2\n", [], "do not make one comparison"),
        (TABLE, gzip.compress(TABLE.encode())[:-9], [], "cut off"),
        (TABLE, TABLE, ["--key", "idd"], "did you mean 'id'"),
        (TABLE, TABLE, ["--tick", "tik"], "did you mean 'tick'"),
        (LOG, LOG, ["--ignore", "hpp"], "did you mean 'hp'"),
        (LOG, LOG, ["--tick", "name"], "neither numbers nor times"),
        (TABLE, TABLE, ["--tolerance", '{"xx": {"ftol": 1}}'], "did you mean 'x'"),
        (
            TABLE,
            TABLE + "1,2,3\n",
            ["--key", "id"],
            "b.txt line 6 repeats the tick and key of line 5",
        ),
        (TABLE, TABLE, ["--skip", "("], "is no regex"),
        (TABLE, TABLE, ["--from-tick", "soon"], "no value of the tick"),
        (TABLE, TABLE, ["--as", "row"], "did you mean 'rows'"),
        (TABLE, TABLE, ["--abi", "32"], "--abi does not apply to rows"),
    ],
)
def test_bad_input_gets_one_clear_message(files, cli, a, b, flags, message):
    code, _, err = cli("diff", *files(a, b), *flags)
    assert code == 2 and message in err and err.count("\n") == 1


def test_each_input_goes_to_the_reader_that_takes_it_whole(compare):
    hashes = "0 9f3a\n1 77b0\n2 c001\n"
    event = '{"sequence": %d, "tick": 5, "kind": "a", "data": 1}\n'
    assert compare(hashes, hashes[:-7]).kind == "hashes"
    assert compare(hashes, hashes[:-7]).onset["change"] == "only_a"
    assert compare(hashes, f"{hashes}done\n").kind == compare(TABLE, TABLE).kind == "rows"
    assert compare(hashes, hashes, kind="rows").kind == compare(hashes, hashes, skip="x").kind
    assert compare(event % 0 + event % 1, event % 0).kind == "events"
    assert compare('{"a": [1]}', '{"a": [2]}').onset["field"] == "a[0]"


def test_export_report_pages_and_plot(files, cli, tmp_path):
    paths, out = files(TABLE, TABLE.replace("0.25", "0.3")), tmp_path / "out"
    assert cli("export", *paths, "-o", out)[0] == 0
    for path in paths:
        path.unlink()
    junit, markdown = tmp_path / "junit.xml", tmp_path / "page.md"
    assert cli("diff", out, "--junit", junit, "--markdown", markdown)[0] == 1
    assert 'name="x"' in junit.read_text() and "tick 1, id 1" in markdown.read_text()
    c = dl.load(out)
    assert c.with_tolerance(ftol=0.1).ok
    assert [axes.get_yscale() for axes in c.plot().axes] == ["linear", "log"]


def test_durations_compare_whatever_their_unit():
    def frame(count, unit):
        return {"d": pa.array([0, None, count], pa.duration(unit))}

    assert not dl.compare(frame(1, "s"), frame(1, "ms")).ok
    assert dl.compare(frame(-1, "s"), frame(-(10**9), "ns")).ok


def test_arrays_of_other_shapes_differ():
    assert not dl.compare(np.zeros((2, 2, 3)), np.zeros((2, 3, 2))).ok
    assert dl.compare(np.zeros((2, 2, 3)), np.zeros((2, 2, 3))).ok


@pytest.mark.parametrize(
    ("noise", "reason"),
    [
        ("[Thread-{}]", "thread"),
        ("tid={}", "thread"),
        ("[pool-1-thread-{}]", "thread"),
        ("[Worker #{}]", "thread"),
        ("- {}s -", "clock"),
    ],
)
def test_noise_that_agrees_now_and_then_is_not_the_onset(compare, noise, reason):
    a, b = (
        "".join(f"{noise.format(i % n)} tick {i} x={n * (i >= 20)}\n" for i in range(30))
        for n in (2, 3)
    )
    found = compare(a, b).to_dict()
    assert (found["onset"]["tick"], found["onset"]["field"]) == (20, "x")
    assert len(found["set_aside"]) == 1
    assert reason in compare(a, b).diffs.set_aside.dropna().tolist()


def test_a_worker_that_differs_late_is_state(compare):
    a = "".join(f"tick {i} worker={i % 3} x={i}\n" for i in range(30))
    b = a.replace("worker=2 x=20", "worker=1 x=20").replace("x=25", "x=0")
    assert compare(a, b).onset["field"] == "worker"


@pytest.mark.parametrize("state", ["cooldown={}ms", "elapsed={}", "took {} damage", "wall_hp={}"])
def test_state_that_sounds_like_a_clock_gets_no_advice_to_ignore_it(compare, state):
    a, b = (
        "".join(f"frame {i} {state.format(i + error * (i > 20))}\n" for i in range(30))
        for error in (0, 1)
    )
    found = compare(a, b).to_dict()
    assert (found["onset"]["tick"], found["set_aside"]) == (21, [])
