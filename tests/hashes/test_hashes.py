import itertools
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import assert_same_tables, digest, stream

import detlab as dl
from detlab.hashes import read
from detlab.hashes.ticks import Consecutive


@pytest.fixture
def base(tmp_path):
    return stream(tmp_path / "base.txt", range(20))


@pytest.mark.parametrize(
    ("line", "head"),
    [
        ("{tick}\t{hash}\r\n", "tick\tstate hash\r\n"),
        ('"{tick}";"0x{hash}";\n', 'Run 7;;\n;;\n"Tick";"Hash";\n'),
        ("  {tick:>6}   000{hash}  # fine\n\n", "tick hash\n------ ----\n"),
        ("{tick:020}: {hash}\n", "2026-05-01 nightly build\n"),
        ("{tick},{tick},{hash}\n", ",tick,hash\n"),
        ("{tick}\t{tick}\t{hash}\n", "\ttick\thash\n"),
        (",{tick},{hash}\n", ",tick,hash\n"),
        ("{hash},{tick}\n", "hash,tick\n"),
        ("{tick} {hash}\nsaved {tick} {hash} to disk\n", ""),
        ("{tick} , '{hash}'\nsaving...\n", "\ufeff"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(tmp_path, base, line, head):
    h = dl.compare_hashes(base, stream(tmp_path / "b.txt", range(20), {7}, line, head))
    assert (h.first_diff_tick, h.diverged_ticks, h.compared_ticks) == (7, 1, 20)


@pytest.mark.parametrize("position", [0, 9, 19])
@pytest.mark.parametrize(
    "damage",
    [
        "{t}",
        "{t} ",
        "{t} {h}z",
        "{t} {h} {h}",
        "x{t} {h}",
        "{t}.0 {h}",
        "{t} a549WARN: low mem42c8e365f378",
        "-{t} {h}",
        "{t} 5x{h}",
        "{t},{h}",
        "{t} 1.2E+15",
        "{t} {h}{t} {h}",
    ],
)
def test_a_damaged_line_is_an_error_that_names_it(tmp_path, base, damage, position):
    lines = base.read_text().splitlines()
    lines[position] = damage.format(t=position, h=digest(position))
    (bad := tmp_path / "bad.txt").write_text("\n".join(lines) + "\n")
    with pytest.raises(dl.InputError, match=f"bad.txt line {position + 1}:"):
        dl.compare_hashes(base, bad)


@pytest.mark.parametrize("tail", ["2", "20 ", "20 0x", "20 ab", "\0" * 99, "20 ab\0\0"])
def test_a_cut_off_line_is_never_ok_even_through_a_dataframe(tmp_path, base, tail):
    cut = stream(tmp_path / "cut.txt", range(20), tail=tail)
    assert dl.compare_hashes(base, cut, allow_gaps=True).result == "INCOMPLETE"
    with pytest.warns(UserWarning, match="line 21 is cut off"):
        assert dl.compare_hashes(base, dl.read_hashes(cut)).result == "INCOMPLETE"


def test_a_whole_last_line_needs_no_line_end(tmp_path, base):
    assert dl.compare_hashes(
        base, stream(tmp_path / "b.txt", range(19), tail=f"19 {digest(19)}")
    ).ok
    assert dl.compare_hashes(base, stream(tmp_path / "b.txt", range(20), tail="done")).ok


def test_signs_count_and_leading_zeros_do_not(tmp_path):
    (a := tmp_path / "a.txt").write_text("0 -1F\n1 00ff\n2 5\n3 -1\n")
    (b := tmp_path / "b.txt.xz").write_bytes(lzma.compress(b"0 -0x001f\n1 FF\n2 -5\n3 ffffffff\n"))
    assert dl.read_hashes(a).hash.tolist() == ["-1f", "ff", "5", "-1"]
    assert dl.compare_hashes(a, b).ticks.state.tolist() == ["agree", "agree", "differ", "differ"]


def test_channels_match_by_name_and_other_columns_are_not_read(tmp_path):
    (a := tmp_path / "a.csv").write_text('tick,RNG,note,units\n0,aa,"x, y",b1\n1,ab,,b2\n')
    (b := tmp_path / "b.txt").write_text("tick units rng ms\n0 b1 aa 1.5\n1 b3 ab 2.5\n")
    assert dl.compare_hashes(a, b, channels="rng,units").to_dict()["channels"] == {
        "RNG": None,
        "units": 1,
    }
    with pytest.raises(dl.InputError, match="channels="):
        dl.compare_hashes(a, b)
    with pytest.raises(dl.InputError, match="no channel 'unit'"):
        dl.compare_hashes(stream(a, range(3), head="tick units\n"), a, channels="unit")


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        ("crc=0xBB", r"crc=(?P<c>[0-9A-F]+)"),
        ("crc=0xBB end", r"crc=(?P<c>[0-9A-F]+).*"),
        ("x=1.25", r"x=(?P<c>\d+)"),
        ("crc=abcdef", r"(?P<c>[a-f]{2})$"),
        ("crc=abcdef", r".*(?P<c>[a-f]+)$"),
        ("crc= -12", r"(?P<c>\d+)"),
        ("crc ab cd", r"crc( (?P<c>\w+))+"),
        ("crc ab cd", r"crc(?P<c> \w+)+"),
    ],
)
def test_a_pattern_may_not_take_part_of_a_value(tmp_path, line, pattern):
    (log := tmp_path / "log.txt").write_text(f"\n{line}\n")
    with pytest.raises(dl.InputError, match=r"line 2: .*part of a value"):
        dl.read_hashes(log, pattern=pattern)


def test_a_pattern_without_a_tick_numbers_its_matches(tmp_path):
    (log := tmp_path / "log.txt").write_text("sync crc12 0xAB\r\nnoise\r\nsync crc34 0xCD\r\n")
    found = dl.read_hashes(log, pattern=r"crc(?P<a>\d+) 0x(?P<b>\w+)")
    assert found.values.tolist() == [[0, "12", "ab"], [1, "34", "cd"]]
    log.write_text("sync crc=12\nsync crc=34\nsync cr")
    assert dl.compare_hashes(log, log, pattern=r"sync crc=(?P<a>\d+)").result == "INCOMPLETE"


def test_lines_that_ran_together_are_errors(tmp_path):
    (log := tmp_path / "log.txt").write_bytes(b"f=0 crc=aa\nf=1 crc=bb f=2 crc=cc\n")
    with pytest.raises(dl.InputError, match="line 2: pattern= matches twice"):
        dl.read_hashes(log, pattern=r"f=(?P<tick>\d+) crc=(?P<crc>\w+)")
    with pytest.raises(dl.InputError, match="bare CR"):
        dl.read_hashes(stream(log, range(9), line="{tick} {hash}\r"))


def test_dataframes_follow_the_rules_of_files(base):
    frame = pd.DataFrame({"tick": range(20), "h": [f"0x{digest(t).upper()}" for t in range(20)]})
    assert dl.compare_hashes(base, frame, frame.set_index("tick")).ok
    numbers = frame.assign(h=range(20))
    assert dl.compare_hashes(numbers, numbers.assign(h=[*range(19), 0])).first_diff_tick == 19
    faults = {
        "is missing": frame.assign(h=None),
        "floats": frame.assign(h=1.5),
        "hex or decimal": numbers,
    }
    for fragment, bad in (
        faults | {"row 0: ": frame.assign(h="a#b"), "repeated": frame.assign(tick=1)}
    ).items():
        with pytest.raises(dl.InputError, match=fragment):
            dl.compare_hashes(base, bad)


def test_a_sampled_run_bounds_the_onset_by_its_own_samples(tmp_path, base):
    h = dl.compare_hashes(base, base, stream(tmp_path / "c.txt", range(0, 20, 5), {10, 15}))
    assert (h.last_agreed_tick, h.first_diff_tick, h.groups) == (5, 10, [[0, 1], [2]])
    assert h.spans.heals.tolist() == [False, False] and "odd one out is c.txt" in repr(h)


def test_memory_does_not_follow_the_size_of_a_tick(tmp_path):
    ticks = [0, 2**62, 2**63 - 1]
    h = dl.compare_hashes(
        stream(tmp_path / "a.txt", ticks), stream(tmp_path / "b.txt", ticks, ticks[2:])
    )
    assert h.first_diff_tick == 2**63 - 1 and h.plot()._repr_png_()
    with pytest.raises(dl.InputError, match="63 bits"):
        dl.read_hashes(stream(tmp_path / "a.txt", [0, 2**63]))


runs = st.dictionaries(st.integers(0, 14), st.sampled_from(["a", "0b", "c" * 17]), min_size=1)


def write_run(path, run):
    path.write_text("".join(f"{tick} {value}\n" for tick, value in run.items()))
    return path


def stride_of(run):
    gaps = [b - a for a, b in itertools.pairwise(sorted(run))]
    return min(gaps, key=lambda gap: (-gaps.count(gap), gap), default=1)


@given(st.lists(runs, min_size=2, max_size=4), st.integers(1, 60))
def test_the_verdict_matches_a_plain_reading_of_the_rules(tmp_path, monkeypatch, given_runs, size):
    every = sorted(set().union(*given_runs))
    seen = {tick: [run[tick] for run in given_runs if tick in run] for tick in every}
    compared = [tick for tick in every if len(seen[tick]) > 1]
    differing = [tick for tick in compared if len(set(seen[tick])) > 1]
    paths = [write_run(tmp_path / f"{i}.txt", run) for i, run in enumerate(given_runs)]
    if any(not set(run) & set(compared) for run in given_runs):
        with pytest.raises(dl.InputError, match="shares no tick"):
            dl.compare_hashes(*paths)
        return
    ends, incomplete = [], False
    for run in given_runs:
        own, stride = sorted(run), stride_of(run)
        incomplete |= any(
            own[0] - min(other) > (0 if stride_of(other) == stride else stride)
            for other in given_runs
        )
        ends += [own[-1] + stride] * (own[-1] + stride <= every[-1])
        incomplete |= any(
            t in seen for a, b in itertools.pairwise(own) for t in range(a + stride, b, stride)
        )
        if unlike := [other for other in given_runs if other.keys() != run.keys()]:
            incomplete |= 2 * len(set(run) & set().union(*unlike)) < min(map(len, given_runs))
    stretches = [list(g) for bad, g in itertools.groupby(compared, differing.__contains__) if bad]
    h = dl.compare_hashes(*paths)
    assert h.first_diff_tick == min(differing + ends, default=None)
    assert h.result == ("DIVERGED" if differing + ends else "INCOMPLETE" if incomplete else "OK")
    assert (h.compared_ticks, h.unchecked_ticks) == (len(compared), len(every) - len(compared))
    assert h.to_dict()["spans"] == [{"first": s[0], "last": s[-1]} for s in stretches]
    assert repr(h).startswith(h.result)
    with monkeypatch.context() as patch:
        patch.setattr(read, "BLOCK_BYTES", size)
        assert_same_tables(h, dl.compare_hashes(*paths))


@given(st.text("ab", min_size=1, max_size=14), st.text("ab", min_size=1, max_size=14))
def test_the_shift_is_the_nearest_that_fits(tmp_path, a, b):
    def fits(k):
        overlap = [(x, b[t + k]) for t, x in enumerate(a) if 0 <= t + k < len(b)]
        return len(overlap) >= max(3, min(len(a), len(b)) / 2) and all(x == y for x, y in overlap)

    h = dl.compare_hashes(
        *(write_run(tmp_path / f"{i}.txt", dict(enumerate(r))) for i, r in enumerate((a, b)))
    )
    nearest = next(filter(fits, sorted(range(-14, 15), key=lambda k: (abs(k), -k))), None)
    assert h.shift == (nearest if h.diverged_ticks else None)


@given(st.sampled_from([0, 7, 2**63 - 9]), st.integers(1, 8), st.data())
def test_consecutive_ticks_read_like_their_array(first, count, data):
    ticks, array = Consecutive(first, count), np.arange(count) + first
    places = st.integers(-count, count - 1)
    flags = st.lists(st.booleans(), min_size=count, max_size=count).map(np.array)
    many = st.lists(places).map(lambda rows: np.array(rows, np.int64))
    rows = data.draw(places | st.slices(count) | flags | many)
    assert np.array_equal(ticks[rows], array[rows])
    probes = np.array([-(2**63), first - 1, first, first + 1, first + count, 2**63 - 1])
    for side in ("left", "right"):
        assert np.array_equal(ticks.searchsorted(probes, side), array.searchsorted(probes, side))


any_hash = st.sampled_from([1, 63, 64, 65, 256]).flatmap(lambda n: st.integers(1 - 2**n, 2**n - 1))


@given(st.lists(st.tuples(any_hash, any_hash, st.booleans()), min_size=1), st.integers(1, 200))
def test_hashes_of_any_width_and_sign_stay_exact(tmp_path, monkeypatch, rows, size):
    monkeypatch.setattr(read, "BLOCK_BYTES", size)
    a, b = [x for x, _, _ in rows], [x if same else y for x, y, same in rows]
    for name, run, spelling in (("a", a, "x"), ("b", b, "#X")):
        (tmp_path / name).write_text("".join(f"{t} {x:{spelling}}\n" for t, x in enumerate(run)))
    h = dl.compare_hashes(tmp_path / "a", tmp_path / "b")
    assert [[int(text, 16) for text in h.ticks[name]] for name in "ab"] == [a, b]
    assert set(h.hashes_at(0).hash) == {h.ticks.a[0], h.ticks.b[0]}
    assert list(h.ticks.state == "differ") == [x != y for x, y in zip(a, b, strict=True)]
    assert_same_tables(h, type(h).restore(h.stored(), h.sources))


TWO = "tick a b\n0 11111111 2222222222222222\n1 33333333 "
PAIR = r"(?P<tick>\d+) (?P<a>\w+) (?P<b>\w+)"


@pytest.mark.parametrize(
    ("text", "options", "result"),
    [
        (TWO + "4" * 12, {"channels": "b,a"}, "INCOMPLETE"),
        (TWO + "4" * 12, {"channels": "b,a", "pattern": PAIR}, "INCOMPLETE"),
        ("tick a b\n0 11111111 22\n1 33333333 44", {"channels": "b,a"}, "OK"),
        ("c=aa f=110\nc=bb f=11", {"pattern": r"c=(?P<c>\w+) f=(?P<tick>\d+)"}, "INCOMPLETE"),
        ("hash tick\n9f3a11c2 8\n77e0b1d4 9\n5c2e", {}, "INCOMPLETE"),
        ("hash tick\n9f3a11c2 8\n77e0b1d4 9\n5c2e77aa 1", {}, "INCOMPLETE"),
        ("hash tick\n9f3a11c2 8\n77e0b1d4 9\n5c2e77aa 10", {}, "OK"),
    ],
)
def test_a_cut_is_seen_whatever_the_order_of_the_columns(tmp_path, text, options, result):
    (run := tmp_path / "run.txt").write_text(text)
    assert dl.compare_hashes(run, run, **options).result == result


@pytest.mark.parametrize("header", ["tick,{} # build 20260907", "frame0,{}", "tick,{},deadbeef"])
def test_an_unusual_header_still_names_the_channels(tmp_path, header):
    row = ",".join(["aa11", "bb22", "cc33"][: header.count(",") + 1])
    for name, channels in (("a", "rng,units"), ("b", "units,rng")):
        (tmp_path / name).write_text(f"{header.format(channels)}\n0,{row}\n1,{row}\n")
    assert dl.compare_hashes(tmp_path / "a", tmp_path / "b").first_diff_tick == 0


@pytest.mark.parametrize(("first", "then"), [("utf-16", "ascii"), ("ascii", "utf-16-le")])
def test_lines_appended_in_another_encoding_are_an_error(tmp_path, base, first, then):
    more = "".join(f"{tick} {digest(tick)}\n" for tick in (20, 21))
    (mixed := tmp_path / "mixed.txt").write_bytes(
        base.read_text().encode(first) + more.encode(then)
    )
    with pytest.raises(dl.InputError, match=r"line 21: .* mixes UTF-16"):
        dl.compare_hashes(mixed, mixed)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"x": pd.Categorical([10])}, {"x": ["10"]}),
        ({"x": [10], "y": ["10"]}, {"x": ["10"], "y": [10]}),
    ],
)
def test_integers_never_meet_text_in_any_column(a, b):
    with pytest.raises(dl.InputError, match="holds integers"):
        dl.compare_hashes(*(pd.DataFrame({"tick": [0]} | run) for run in (a, b)))
