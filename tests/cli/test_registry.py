"""A new kind needs a description and nothing else."""

import json
import subprocess
import sys
import types
from dataclasses import replace

import pyarrow as pa
import pytest
from logs import call, i32, stream, write

import detlab as dl
from detlab import kinds
from detlab.core.comparison import Stored, table
from detlab.core.keywords import in_command
from detlab.core.kind import Kind, Option
from detlab.core.source import sources_at
from detlab.core.summary import NOT_CHECKED, Section, Summary


class Words(dl.Comparison):
    kind = "words"

    def __init__(self, odd, sources):
        super().__init__(sources)
        self.odd = odd

    @table
    def diffs(self):
        return pa.table({"word": pa.array(self.odd, pa.large_string())})

    @property
    def result(self):
        return "DIVERGED" if self.odd else "OK"

    def summary(self, rows=8):
        return Summary(self.result, f"{len(self.odd)} odd words", [Section(NOT_CHECKED, ["order"])])

    def _details(self, max_diffs):
        return {"odd": self.odd}

    def stored(self):
        return Stored({"odd": self.odd}, {})

    @classmethod
    def restore(cls, stored, sources):
        return cls(stored.state["odd"], sources)


def compare_words(a, b, ignore=""):
    sources = sources_at([a, b])
    x, y = (set(source.path.read_text().split()) for source in sources)
    return Words(sorted((x ^ y) - {ignore}), sources)


WORDS = Kind(
    "words",
    result="toy:Words",
    compare="toy:compare_words",
    help="Compare words.",
    options=[Option("--ignore", "WORD", "Leave out one word.", short="-i")],
    detect=lambda peek: peek.head.startswith(b"words"),
)


@pytest.fixture
def pair(tmp_path, monkeypatch):
    toy = types.SimpleNamespace(Words=Words, compare_words=compare_words)
    monkeypatch.setitem(sys.modules, "toy", toy)
    monkeypatch.setattr(kinds, "KINDS", {"words": WORDS} | kinds.KINDS)
    return write(tmp_path / "a", "words up left"), write(tmp_path / "b", "words up right")


def test_a_new_kind_gets_a_command(pair, cli):
    assert "Compare words." in cli("--help")[1]
    code, out, _ = cli("words", *pair, "-i", "left", "--json-out", "-")
    assert (code, json.loads(out)["odd"]) == (1, ["right"])
    assert "takes 2 inputs, or one export" in cli("words", pair[0])[2]


def test_a_new_kind_is_detected_exported_and_loaded_though_it_shares_a_flag(pair, cli, tmp_path):
    out = tmp_path / "out"
    assert cli("export", *pair, "--ignore", "right", "-o", out)[0] == 0
    assert dl.load(out).diffs["word"].tolist() == ["left"]
    assert cli("words", out)[0] == 1
    assert "an export of words, not of events" in cli("events", out)[2]
    assert "already compared" in cli("words", out, "--ignore", "left")[2]
    assert "--ftol does not apply to words" in cli("export", *pair, "--ftol", "1", "-o", out)[2]


def test_only_the_comparing_command_skips_work_for_a_verdict(pair, cli, tmp_path):
    kinds.KINDS["words"] = replace(WORDS, verdict_only={"ignore": "left"})
    assert "1 odd words" in cli("words", *pair)[1]
    assert "2 odd words" in cli("export", *pair, "-o", tmp_path / "out")[1]
    assert "2 odd words" in cli("words", tmp_path / "out")[1]


def test_a_new_kind_gets_a_notebook_cell_a_plot_and_an_explorer(pair):
    exec(kinds.plan(list(map(str, pair)), {"ignore": ["up"]}).source("r"), names := {})
    (axes,) = names["r"].plot().axes
    assert axes.get_title("left") == "DIVERGED: 2 odd words"
    assert names["r"].explore().selection["word"].tolist() == ["left", "right"]


def test_the_fallback_takes_inputs_of_mixed_kinds(pair, tmp_path):
    mixed = [pair[0], write(tmp_path / "log.jsonl", call(1, i32(1)))]
    for name, kind in kinds.KINDS.items():
        kinds.KINDS[name] = replace(kind, fallback=False)
    with pytest.raises(dl.UsageError, match=r"a looks like words; log\.jsonl looks like trace"):
        kinds.choose(mixed)
    kinds.KINDS["words"] = replace(WORDS, fallback=True)
    assert kinds.choose(mixed)[0].name == "words"


def test_a_shared_flag_is_a_switch_in_every_kind_or_in_none():
    shapes = {(option.flag, option.metavar is None) for option in kinds.all_options()}
    assert len(shapes) == len(dict(shapes))


def test_the_registry_loads_nothing_heavy():
    heavy = {"numpy", "pyarrow", "pandas", "matplotlib", "click"}
    code = f"import sys, detlab.kinds; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_bad_value_names_its_flag(cli, tmp_path):
    run = stream(tmp_path / "a.txt", range(3))
    code, _, err = cli("hashes", run, run, "--tick-base", "hex")
    assert code == 2 and "--tick-base takes 10|16, not 'hex'" in err


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("for hex ticks, use --tick-base 16.", "for hex ticks, use tick_base=16."),
        ("--repeats last keeps one", "repeats='last' keeps one"),
        ("--bind and --abi need --layout", "bind= and abi= need layout="),
        ("it's short (--allow-gaps passes it)", "it's short (allow_gaps=True passes it)"),
        ("try --pattern 'a --b' or --tick NAME", "try pattern='a --b' or tick=NAME"),
        ("line 3, 'run --fast', needs --pattern", "line 3, 'run --fast', needs pattern="),
        ("as in --bind player=Player.", "as in bind={'player': 'Player'}."),
        ("-- '" + " 'a'b" * 60, None),
        ("in 'say 'hi' --loud'", None),
        ("it failed:\n  unknown option --fast", None),
        ("run `game --seed 1`", None),
        ("try detlab diff a b --tick frame", None),
        ("cannot read --odd.txt, a--b or -- c", None),
    ],
)
def test_errors_name_keywords_in_python_and_flags_in_the_command(written, in_python):
    assert str(dl.UsageError(written)) == (in_python or written)
    with in_command():
        assert str(dl.UsageError(written)) == written
