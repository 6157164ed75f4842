import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import detlab as dl
from detlab.runner.synthetic import fnv1a

WINDOWS = os.name == "nt"
CRASH, CRASH_CODE = (
    ("os._exit(-1073741819)", 0xC0000005) if WINDOWS else ("os.kill(os.getpid(), 9)", 137)
)

# Until tick 9 the sum is exact. There -ffast-math cancels `big`, which would have swallowed 1.
SCENARIO = r"""
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    volatile float small = 8, large = 1e9f;
    float state = 0;
    for (int tick = 0; tick < (argc > 1 ? atoi(argv[1]) : 20); tick++) {
        float big = tick < 9 ? small : large;
        state = ((state + 1) + big) - big;
        printf("%d %016llx\n", tick, (unsigned long long)state);
    }
}
"""
# Windows may have no compiler, so a script prints what each build would.
STAND_IN = """
import sys
for tick in range(int((sys.argv[2:] or [20])[0])):
    print(tick, f"{(tick + 1) * (tick < 9 or sys.argv[1] == 'fast'):016x}")
"""


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a b;c")
    if WINDOWS:
        (folder / "s.py").write_text(STAND_IN)
        for name in ("debug", "fast"):
            (folder / f"{name}.bat").write_text(f'@"{sys.executable}" "{folder}/s.py" {name} %*\n')
        return {name: folder / f"{name}.bat" for name in ("debug", "fast")}
    (folder / "s.c").write_text(SCENARIO)
    for name, flags in {"debug": ["-O0"], "fast": ["-O2", "-ffast-math"]}.items():
        subprocess.run(["gcc", *flags, "s.c", "-o", name], cwd=folder, check=True)
    return {name: folder / name for name in ("debug", "fast")}


@pytest.fixture
def cli(cli):
    def invoke(*arguments):
        code, out, err = cli(*arguments)
        return code, out.replace("\r\n", "\n"), err

    return invoke


def python(code):
    return [sys.executable, "-c", code]


def test_fast_math_is_caught_at_its_tick_in_two_phases(builds, cli, tmp_path):
    code, out, _ = cli(
        "check", f"--run-a={builds['debug']}", f"--run-b={builds['fast']}", "--", "12"
    )
    assert (
        code == 0 and out.startswith("@@DETCHK-RUN-A-BEGIN@@\n0 ") and out.endswith("B-END 0@@\n")
    )
    (tmp_path / "both.txt").write_text(out)
    assert cli("check", f"--compare-combined={tmp_path / 'both.txt'}")[:2] == (
        1,
        "detcheck scenario=combined result=DIVERGED first_diff_tick=9\n"
        "  run-a: 9 0000000000000000\n  run-b: 9 000000000000000a\n",
    )


def test_a_baseline_is_written_only_on_request(builds, cli, tmp_path):
    baseline = tmp_path / "baseline.txt"
    assert (
        cli("check", "--expect", baseline, "--", builds["debug"])[:2] == (2, "")
        and not baseline.exists()
    )
    assert cli("check", "--write-baseline", baseline, "--", builds["debug"])[0] == 0
    assert cli("check", "--expect", baseline, "--", builds["debug"]) == (
        0,
        baseline.read_text(),
        "",
    )
    code, _, err = cli("check", "--expect", baseline, "--", builds["fast"])
    assert code == 1 and "hash mismatch at tick 9 (first divergence)" in err
    assert (
        "stream ends: 5 ticks" in cli("check", "--expect", baseline, "--", builds["fast"], "5")[2]
    )
    assert "unbounded" in cli("check", "--expect", baseline, "--", builds["fast"], "70000")[2]
    assert (
        "unbounded"
        in cli("check", "--expect", baseline, "--", *python("while 1: print(end='0' * 999)"))[2]
    )
    baseline.write_text("0 00\n")
    code, out, err = cli("check", "--expect", baseline, "--", builds["debug"])
    assert (code, out) == (2, "") and "malformed line 1" in err


BOTH = [f"--run-a={sys.executable}", f"--run-b={sys.executable}", "--", "-c"]


@pytest.mark.parametrize(
    ("arguments", "fragment"),
    [
        (["--scenario=nope"], "unknown scenario 'nope'"),
        (["--scenario=synthetic", "--ticks=0"], "--ticks"),
        (["--scenario=synthetic", "--seed=-1"], "--seed"),
        ([*BOTH, "exit(1)"], "scenario run-a: scenario process exited with code 1"),
        ([*BOTH, f"import os; {CRASH}"], f"exited with code {CRASH_CODE}"),
        (["--run-a=absent-program", "--run-b=true"], "cannot start"),
        (["--run-a=true"], "give one of"),
    ],
)
def test_check_errors(cli, arguments, fragment):
    code, _, err = cli("check", *arguments)
    assert code == 2 and fragment in err


def test_the_synthetic_world(cli):
    assert fnv1a(np.frombuffer(b"foobar", np.uint8)[None]).tolist() == [0x85944171F73967E8]
    label = "synthetic[seed=0x1de7c0de ticks=256 build=Debug]"
    expected = (
        f"detcheck scenario=synthetic result=OK ticks=256\n  run-a: {label}\n  run-b: {label}\n"
    )
    assert cli("check", "--scenario=synthetic")[:2] == (0, expected)
    assert cli("check", "--scenario=synthetic-perturbed", "--ticks=7")[0] == 0
    first, second = (
        cli("check", "--scenario=synthetic-perturbed", f"--seed={s}")[1] for s in ("0x10", 17)
    )
    assert first != second and "first_diff_tick=7" in first


def test_a_build_that_differs_from_itself_is_told_from_builds_that_differ(builds, tmp_path, cli):
    flaky = python(
        "import os\nfor t in range(20): print(t, f'{t + 1 if t < 4 else os.getpid():x}')"
    )
    h = dl.load(dl.run_scenarios(builds | {"flaky": flaky}).to_parquet(tmp_path))
    assert h.unstable == ["flaky"] and h.matrix.fillna(-1).values.tolist() == [
        ["debug", -1, 9, 4],
        ["fast", 9, -1, 4],
        ["flaky", 4, 4, 4],
    ]
    assert "flaky differs from itself at tick 4" in repr(
        h
    ) and "debug and fast differ from each other" in repr(h)
    assert (
        cli("run", f"--build=a={builds['debug']}", f"--build=b={builds['fast']}", "--", "9")[0] == 0
    )


def with_a_child(tmp_path, then, options=""):
    return python(
        "import subprocess, sys, time, os\n"
        "print('last words', file=sys.stderr, flush=True)\n"
        f"child = subprocess.Popen({python('import time; time.sleep(99)')}, {options})\n"
        f"open({str(tmp_path / 'pid')!r}, 'w').write(str(child.pid))\n{then}"
    )


def assert_gone(pid):
    deadline = time.monotonic() + 10
    while psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("then", "fragment"),
    [
        ("time.sleep(99)", "timed out"),
        (CRASH, f"code {CRASH_CODE}"),
        ("while 1: print('0' * 999)", "unbounded"),
        ("", "no ticks"),
    ],
)
def test_a_failing_run_gives_its_stderr_and_leaves_no_child(tmp_path, then, fragment):
    build = with_a_child(tmp_path, then, "" if then else "stdout=subprocess.DEVNULL")
    timeout = (6 if WINDOWS else 2) if "sleep" in then else 60
    with pytest.raises(dl.DetlabError, match=rf"b #1.*{fragment}(.|\n)*last words"):
        dl.run_scenarios({"b": build}, timeout=timeout, max_bytes=10**6)
    assert_gone(int((tmp_path / "pid").read_text()))


def test_a_game_is_heard_out_after_its_launcher_has_exited():
    game = python("import os, time; time.sleep(0.3); print(1, os.urandom(8).hex())")
    launcher = "import subprocess, sys; print('0 aa', flush=True); "
    launcher += f"subprocess.Popen({game}, stdout=sys.stdout)"
    h = dl.run_scenarios({"b": python(launcher)})
    assert h.first_diff_tick == 1 and h.lines.line.tolist() == [2, 2]


def test_a_clock_line_is_not_taken_for_the_data(tmp_path, cli):
    (game := tmp_path / "game.py").write_text(
        "import os\nprint('12:30:45')\nfor t in range(9): print(f'tick={t} hash={os.getpid()}')"
    )
    build = f'--build=b="{sys.executable}" "{game}"'
    code, out, _ = cli("run", build)
    assert code == 2 and out.startswith("INCOMPLETE") and "--pattern" in out
    assert cli("run", build, r"--pattern=tick=(?P<tick>\d+) hash=(?P<hash>\w+)")[0] == 1


def test_builds_that_never_meet_are_not_ok_because_each_agrees_with_itself():
    ticks = {"a": "range(0, 40, 2)", "b": "range(1, 40, 4)"}
    builds = {name: python(f"for t in {own}: print(t, '{name}')") for name, own in ticks.items()}
    assert dl.run_scenarios(builds).result == "INCOMPLETE"


def test_a_scenario_that_leaves_its_output_open_does_not_hang_the_check(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("detlab.runner.process._LINGER_SECONDS", 0.1)
    scenario = with_a_child(tmp_path, "print(0, 'a' * 16)", "stdout=sys.stdout")
    code, _, err = cli("check", "--write-baseline", tmp_path / "base", "--", *scenario)
    assert code == 2 and "holds its output" in err and not (tmp_path / "base").exists()
    assert_gone(int((tmp_path / "pid").read_text()))


def test_a_baseline_does_not_replace_its_scenario(tmp_path, cli):
    (script := tmp_path / "game.py").write_text("print(0, 'a' * 16)")
    code, _, err = cli("check", "--write-baseline", script, "--", sys.executable, script)
    assert code == 2 and "is an input" in err and "print" in script.read_text()


# Windows cannot send a signal to one process, so the command raises it when told to by a file.
SIGNALLED = """
import os, signal, sys, threading, time
from detlab.cli.main import main
def wait(ending):
    while not os.path.exists("stop"):
        time.sleep(0.02)
    signal.raise_signal(getattr(signal, ending))
threading.Thread(target=wait, args=[sys.argv.pop(1)], daemon=True).start()
main()
"""


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "killed" if WINDOWS else "SIGHUP"])
def test_a_signal_leaves_no_child(tmp_path, ending):
    (game := tmp_path / "game.py").write_text(with_a_child(tmp_path, "time.sleep(99)")[-1])
    arguments = [ending, "run", f'--build=b="{sys.executable}" "{game}"']
    command = subprocess.Popen(
        [*python(SIGNALLED), *arguments], stderr=subprocess.PIPE, cwd=tmp_path
    )
    while not ((tmp_path / "pid").exists() and (tmp_path / "pid").read_text()):
        assert command.poll() is None
        time.sleep(0.02)
    if ending == "killed":
        command.kill()
        command.communicate()
    else:
        (tmp_path / "stop").touch()
        assert b"last words" in command.communicate()[1] and command.returncode == 130
    assert_gone(int((tmp_path / "pid").read_text()))
