"""No output replaces the user's data, and none shows a pass that this run did not earn."""

import json
import os
import subprocess
import sys

import pytest
from logs import call, i32, stream, write

import detlab as dl
from detlab.cli import main

COMMAND = [sys.executable, "-m", "detlab"]
OUTPUTS = ["--json-out", "v.json", "--junit=v.xml", "--markdown", "v.md"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/stdout or /dev/full")


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    for name in "ab":
        write(tmp_path / f"logs/{name}.jsonl", call(0, i32(0)))


@pytest.fixture
def verdicts(cli, tmp_path):
    """Leaves a pass in each file, and gives a function that reads what they say now."""

    def read():
        return [
            json.loads((tmp_path / "v.json").read_text())["result"],
            "ERROR" if "<error" in (tmp_path / "v.xml").read_text() else "OK",
            (tmp_path / "v.md").read_text().split()[2],
        ]

    assert cli("trace", "logs", *OUTPUTS)[0] == 0 and read() == ["OK"] * 3
    return read


@pytest.mark.parametrize(
    "wrong",
    [["trace", "logs", "--strcit"], ["trce", "logs"], ["trace"], ["trace", "absent"]],
    ids=" ".join,
)
def test_a_command_that_cannot_run_withdraws_the_earlier_pass(cli, verdicts, wrong):
    assert cli(*wrong, *OUTPUTS)[0] == 2 and verdicts() == ["ERROR"] * 3


def test_the_pass_is_withdrawn_before_the_work_and_ctrl_c_leaves_none(cli, verdicts, monkeypatch):
    during = []

    def interrupted(*inputs, **options):
        during.extend(verdicts())
        raise KeyboardInterrupt

    monkeypatch.setattr(dl, "compare_trace", interrupted)
    assert cli("trace", "logs", *OUTPUTS)[0] == 130
    assert during == verdicts() == ["ERROR"] * 3


def test_a_failed_write_leaves_no_pass_in_the_other_files(cli, verdicts):
    code, _, err = cli("trace", "logs", *OUTPUTS[2:], "--json-out", "logs")
    assert code == 2 and "cannot write logs" in err and verdicts()[1:] == ["ERROR"] * 2


def test_help_withdraws_nothing(cli, verdicts):
    assert cli("trace", "logs", *OUTPUTS, "--help")[0] == 0 and verdicts() == ["OK"] * 3


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("trace logs", "logs/b.jsonl"),
        ("trace logs --strcit", "logs/b.jsonl"),
        ("trace logs/a.jsonl", "./logs/../logs/a.jsonl"),
        ("trace logs --tolerance t.json", "t.json"),
        ("trace run", "run/detlab.json"),
        ("trace logs --baseline run", "run/evidence/state.json"),
        ("history .", "run/detlab.json"),
        ("hashes h.txt", "g.txt"),  # the name was left out after the flag
    ],
)
def test_an_input_is_never_overwritten(cli, tmp_path, arguments, target):
    dl.compare_trace("logs").to_parquet("run")
    write(tmp_path / "t.json", {})
    for name in "gh":
        stream(tmp_path / f"{name}.txt", range(3))
    before = (tmp_path / target).read_bytes()
    assert cli(*arguments.split(), "--json-out", target)[0] == 2
    assert (tmp_path / target).read_bytes() == before


def test_a_verdict_may_be_kept_among_the_logs(cli):
    assert [cli("trace", "logs", "--junit", "logs/v.xml")[0] for _ in range(2)] == [0, 0]


def test_an_error_goes_to_stdout_as_json(cli):
    code, out, _ = cli("trace", "logs", "--strcit", "--json-out", "-")
    assert code == 2 and "--strcit" in json.loads(out)["error"]


@linux
@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/fd/1", "ci.log"])
def test_json_sent_to_a_log_is_added_to_it(tmp_path, target):
    with write(tmp_path / "ci.log", "earlier step").open("a") as log:
        subprocess.run([*COMMAND, "trace", "logs", "--json-out", target], stdout=log, check=True)
    first, second, third, *_ = (tmp_path / "ci.log").read_text().splitlines()
    assert (first, json.loads(second)["result"], third[:2]) == ("earlier step", "OK", "OK")


@linux
@pytest.mark.parametrize("target", ["-", "/dev/stdout"])
def test_json_that_could_not_be_written_is_no_pass(target):
    with open("/dev/full", "w") as full:
        command = [*COMMAND, "trace", "logs", "--json-out", target]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.returncode == 2 and "No space left" in run.stderr and "Traceback" not in run.stderr


def test_the_command_after_the_dashes_arrives_as_typed():
    words = ["logs/*.jsonl", "%PATH%", "$PATH", "~"]
    script = f"import sys; assert sys.argv[1:] == {words}; print('0', '0' * 16)"
    check = ["check", "--write-baseline", "b.txt", "--", sys.executable, "-c", script, *words]
    assert subprocess.run([*COMMAND, *check], capture_output=True).returncode == 0


def test_wildcards_in_inputs_are_expanded_where_the_shell_leaves_them(cli, tmp_path):
    write(tmp_path / "logs/[a].jsonl", call(0, i32(0)))
    expanded = main._with_wildcards(["logs/?.jsonl", "logs/[a].jsonl", "absent*"])
    assert list(map(os.path.basename, expanded)) == ["a.jsonl", "b.jsonl", "[a].jsonl", "absent*"]
    assert cli("trace", "logs/*.jsonl")[0] == (0 if os.name == "nt" else 2)
