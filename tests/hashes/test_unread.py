"""What is not read as data must not hide a difference."""

import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import assert_same_tables, digest, stream

import detlab as dl
from detlab.hashes import read
from detlab.hashes.whole import compare_whole


@pytest.fixture
def pair(tmp_path):
    """Writes two runs from their lines."""

    def write(a, b):
        for name, lines in (("a.txt", a), ("b.txt", b)):
            (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return tmp_path / "a.txt", tmp_path / "b.txt"

    return write


def rows(ticks, wrong=(), line="{t} {h}", width=16):
    return [line.format(t=t, h=digest(t, "x" * (t in wrong))[:width]) for t in ticks]


@pytest.mark.parametrize("decoy", ["1920 1080", "12:30:45"])
@pytest.mark.parametrize("width", [2, 16])
def test_a_line_that_looks_like_data_cannot_stand_for_a_log(pair, tmp_path, decoy, width):
    files = pair(*([decoy, *rows(range(9), w, "tick={t} hash={h}", width)] for w in ((), {3})))
    h = dl.compare_hashes(*files, allow_gaps=True)
    assert h.result == "INCOMPLETE" and h.lines.line.tolist() == [5, 5]
    assert "detlab diff" in repr(h) and "--skip" not in repr(h) and "skip=" not in repr(h)
    assert dl.compare_hashes(*map(dl.read_hashes, files)).result == "INCOMPLETE"
    loaded = dl.load(h.to_parquet(tmp_path / "export"))
    assert repr(loaded) == repr(h)
    assert_same_tables(h, loaded)


@pytest.mark.parametrize("position", [1, 9, 19])
@pytest.mark.parametrize("width", [4, 16])
@pytest.mark.parametrize(
    "damage",
    [
        "NaN {h}",
        "\x1b[31m{t} {h}\x1b[0m",
        "[warn] {t} {h} slow",
        "#VALUE! {h}",
        "####\t{h}",
        " {h}z",
    ],
)
def test_rows_that_both_runs_garbled_are_ok_only_if_they_are_the_same(
    pair, damage, position, width
):
    def run(wrong):
        lines = rows(range(1, 20), width=width)
        lines[position - 1 : position] = rows([position], wrong, damage, width)
        return ["tick hash", "a title of no use", *lines]

    assert dl.compare_hashes(*pair(run(()), run(()))).ok
    assert dl.compare_hashes(*pair(run(()), run({position}))).result == "INCOMPLETE"


def test_a_row_torn_after_its_tick_is_an_error_where_the_stride_calls_for_it(pair):
    lines = rows(range(20))
    a, b = pair(lines, [*lines[:7], "7 WARN: low on memory", *lines[8:]])
    with pytest.raises(dl.InputError, match=r"b.txt line 8: .* no other line has tick 7"):
        dl.compare_hashes(a, b, allow_gaps=True)
    chatter = [*lines[:7], *lines[8:], "7 units were lost", "20 ticks in 1.2 s"]
    assert dl.compare_hashes(*pair(chatter, chatter)).ok


def test_titles_and_chatter_may_differ_and_skip_leaves_out_the_rest(pair):
    a, b = pair(
        ["nightly build 20260907", *rows(range(9)), "took 3 ms", "done in 41873201 ns"],
        ["nightly build 20260908", *rows(range(9)), "took 4 ms", "done in 41873999 ns"],
    )
    h = dl.compare_hashes(a, b)
    assert h.result == "INCOMPLETE" and h.lines.text[1] == "done in 41873999 ns"
    h = dl.compare_hashes(a, b, skip=r"^done in \d+ ns$")
    assert h.ok and h.runs[["skipped_lines", "left_out_lines"]].values.tolist() == [[2, 1]] * 2
    assert dl.compare_hashes(a, b, skip=["^done", "^[0-3] "]).compared_ticks == 5
    with pytest.raises(dl.UsageError, match="not a regular expression"):
        dl.compare_hashes(a, b, skip="(")


@pytest.mark.parametrize("line", ["tick={t} hash={h}", "crc={h} at={t}", "[{t:>3}] sum 0x{h}"])
@pytest.mark.parametrize("width", [2, 4, 16])
@pytest.mark.parametrize("wrong", [0, 11])
def test_hashes_above_a_longer_table_are_no_title(pair, line, width, wrong):
    table = [f"{t} {7 * t}" for t in range(40)]
    same, other = ([*rows(range(12), w, line, width), *table] for w in ((), {wrong}))
    assert dl.compare_hashes(*pair(same, same)).ok
    h = dl.compare_hashes(*pair(same, other))
    assert h.result == "INCOMPLETE" and h.lines.line.tolist() == [wrong + 1] * 2


@pytest.mark.parametrize(("title", "ok"), [("init {h}", 0), ("State: {h}", 0), ("build {h}", 1)])
def test_the_state_before_the_first_tick_is_no_title(pair, title, ok):
    files = pair(*([*rows([0], w, title), *rows(range(9))] for w in ((), {0})))
    assert dl.compare_hashes(*files).ok == ok


def test_an_unnamed_first_column_is_dropped_only_if_it_numbers_the_rows(pair):
    files = pair(*([",tick,hash", *rows(range(9), w, "{h},{t},ab")] for w in ((), {3})))
    with pytest.raises(dl.InputError, match="is empty or repeated"):
        dl.compare_hashes(*files)
    assert dl.compare_hashes(*map(pd.read_csv, files), channels="hash").ok
    assert dl.compare_hashes(*map(pd.read_csv, files)).first_diff_tick == 3


def test_a_state_that_is_not_a_number_gets_no_advice_to_skip_it(pair):
    with pytest.raises(dl.InputError, match="damaged") as refusal:
        dl.compare_hashes(*pair(*([*rows(range(7)), f"7 {x}"] for x in ("-nan", "inf"))))
    assert "skip" not in str(refusal.value)


def test_short_hashes_below_a_longer_table_count_even_where_they_look_decimal(pair):
    table = [*(f"{t} {7 * t}" for t in range(40)), "tick=0 hash=9f3a"]
    files = pair([*table, "tick=1 hash=1234"], [*table, "tick=1 hash=5678"])
    assert dl.compare_hashes(*files).result == "INCOMPLETE"


@pytest.mark.parametrize("line", ["# seed {}", "9 abcd # seed {}"])
def test_the_summary_says_when_comments_differ(pair, tmp_path, line):
    for seed in (1, 2):
        h = dl.compare_hashes(*pair(*([*rows(range(9)), line.format(n)] for n in (1, seed))))
        loaded = dl.load(h.to_parquet(tmp_path / "export"))
        assert loaded.ok and ("comments, which differ" in repr(loaded)) == (seed == 2)


def test_rows_behind_a_comment_and_a_bare_cr_are_no_part_of_the_comment(pair):
    files = pair(*([*rows(range(5)), "\r".join(["# next", *rows([5, 6], w)])] for w in ((), {6})))
    assert dl.compare_hashes(*files).result == "INCOMPLETE"


def test_the_order_of_skipped_hashes_counts(pair):
    x, y = "rng was 9f3a11c2.", "rng was 77e0b1d4."
    files = pair([*rows(range(9)), x, y], [*rows(range(9)), y, x])
    assert dl.compare_hashes(*files).result == "INCOMPLETE"


@pytest.mark.parametrize(
    ("ticks", "result"),
    [
        ([19], "INCOMPLETE"),
        (range(1, 20), "INCOMPLETE"),
        ([10, 15], "INCOMPLETE"),
        ([5, 10, 15], "OK"),
    ],
)
def test_a_late_start_is_a_hole(pair, ticks, result):
    files = pair(rows(range(20)), rows(ticks))
    assert dl.compare_hashes(*files).result == result
    assert dl.compare_hashes(*files, allow_gaps=True).ok
    assert dl.compare_hashes(*files, every_tick=True).first_diff_tick == 0


@pytest.mark.parametrize(
    "ticks",
    [[0] * 30, [0, 1] * 10, sorted([*range(10)] * 3), [*range(10)] * 2, [*range(20), *range(99)]],
)
def test_repeats_are_advised_and_trusted_only_for_a_rollback(pair, ticks):
    lines = rows(ticks)
    a, b = pair(lines, [f"{ticks[0]} abcdef", *lines[1:]])
    with pytest.raises(dl.InputError, match=r"is repeated.*detlab diff") as refusal:
        dl.compare_hashes(a, b)
    assert "repeats=" not in str(refusal.value)
    assert dl.compare_hashes(a, b, repeats="last").result == "INCOMPLETE"
    assert dl.compare_hashes(a, a, repeats="last").ok


@pytest.mark.parametrize("start", [0, 7])
def test_a_rollback_may_drop_rows_that_differ(pair, start):
    mispredicted = rows(range(start + 3), range(start, 20))
    files = pair(rows(range(20)), [*mispredicted, *rows(range(start, 20))])
    with pytest.raises(dl.InputError, match="repeats='last'"):
        dl.compare_hashes(*files)
    assert dl.compare_hashes(*files, repeats="last").ok


def test_a_pattern_counts_what_it_leaves_out_and_calls_matches_matches(pair):
    files = pair(*(["start", *rows(range(5), w, "crc={h}")] for w in ((), {3})))
    h = dl.compare_hashes(*files, pattern=r"crc=(?P<crc>\w+)")
    assert h.summary().headline == (
        "first difference at match 3, last agreed at match 2. 1 of 5 compared matches differ."
    )
    assert h.runs.left_out_lines.tolist() == [1, 1] and h.lines.line.tolist() == [5, 5]
    with pytest.raises(dl.InputError, match=r"line 2: the group 'rng' .* takes no part"):
        dl.compare_hashes(*files, pattern=r"crc=(?P<crc>\w+)( rng=(?P<rng>\w+))?")


@given(st.permutations(range(12)), st.integers(0, 11), st.integers(1, 99), st.booleans())
def test_the_lines_at_the_first_difference_are_quoted(
    tmp_path, monkeypatch, order, tick, size, packed
):
    monkeypatch.setattr(read, "BLOCK_BYTES", size)
    lines = rows(order, {tick}, "  {t}  {h}")
    text = "\r\n\r\n".join(lines).encode()
    (b := tmp_path / "b").write_bytes(gzip.compress(text) if packed else text)
    h = dl.compare_hashes(stream(tmp_path / "a", range(12)), b)
    assert h.lines[["line", "text"]].values.tolist() == [
        [tick + 1, f"{tick} {digest(tick)}"],
        [2 * order.index(tick) + 1, lines[order.index(tick)]],
    ]


@pytest.mark.parametrize("channels", [125, 1500])
def test_a_row_may_hold_many_wide_channels(pair, channels):
    header = " ".join(["tick", *(f"c{i}" for i in range(channels))])
    lines = [f"{t} " + " ".join([digest(t) * 4] * channels) for t in range(3)]
    h = dl.compare_hashes(*pair([header, *lines], [header, *lines[:2], lines[2][:-1] + "0"]))
    assert (h.first_diff_tick, h.onset["field"]) == (2, f"c{channels - 1}")


@pytest.mark.parametrize(
    ("b", "onset"),
    [
        (rows(range(9)), None),
        (["tick hash", *rows(range(9), {4})], (4, 5, 6, "changed")),
        (rows(range(0, 9, 2)), (1, 2, None, "only_a")),
        (rows(range(1, 9)), (0, 1, None, "only_a")),
        (rows(range(10)), (9, None, 10, "only_b")),
    ],
)
def test_for_diff_a_tick_that_one_run_lacks_is_a_difference(pair, tmp_path, b, onset):
    h = dl.load(compare_whole(*pair(rows(range(9)), b)).to_parquet(tmp_path / "export"))
    assert h.ok == (onset is None) and "Read as hash streams" in repr(h)
    assert (h.onset and tuple(h.onset.values())[:4]) == onset


@pytest.mark.parametrize(
    "lines",
    [
        [f"{t} {t * 7} 1e{t}" for t in range(9)],
        rows(range(9), line="{t} {t} {h}"),
        rows(range(9), line="{t} {h} # note"),
        [*rows(range(9000)), "done"],
        [*rows(range(9)), "-----"],
        rows([0, 2, 1]),
        rows([0, 0, 1]),
        [",tick,hash", *rows(range(9), line="{t},{t},{h}")],
        ["tick=0 hash=ab"],
        [],
    ],
)
def test_diff_gets_no_hash_comparison_of_what_is_not_read_whole(pair, lines):
    assert compare_whole(*pair(lines, lines)) is None
