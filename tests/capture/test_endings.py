"""However the target ends, each call that returned is in the log."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

import detlab as dl

WORK = "int work(int n)"


def calls_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()[1:]]


def started(*arguments):
    command = [sys.executable, "-m", "detlab", "capture", "--hook", WORK, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
@pytest.mark.parametrize(
    ("how", "calls", "ended", "code"),
    [
        ("_exit", 1000, "exited with code 3", 0),
        ("atexit", 1001, "exited with code 0", 0),
        ("fork", 1001, "exited with code 0", 0),
        ("abort", 1000, "crashed: abort", 1),
        ("fall", 1000, "crashed: access violation at fall+0x", 1),
        ("overflow", 1000, "ended without exiting", 1),
        ("kill", 1000, "ended without exiting", 1),
        ("exec", 1000, "ended without exiting", 1),
    ],
)
def test_no_ending_loses_a_call(build, tmp_path, bits, how, calls, ended, code):
    hooks = [WORK, "void fall(void)"]
    run = dl.capture_trace([build("endings.c", bits), how], tmp_path / "a", hook=hooks)
    assert (run.ended[: len(ended)], run.exit_code) == (ended, code)
    assert [call["call_id"] for call in calls_in(run.output)] == list(range(calls))
    assert dl.read_trace(run).meta["ended"] == run.ended
    assert ("1 call of fall had not returned" in repr(run)) == (how == "fall")


def test_threads_outrun_the_shared_memory_and_lose_nothing(build, tmp_path):
    run = dl.capture_trace([build("endings.c", "-m64"), "threads"], tmp_path / "a", hook=WORK)
    trace = dl.read_trace(run)
    assert trace.problems.empty
    assert sorted(trace.calls.thread.value_counts()) == [1000, 50000, 50000, 50000]


def test_an_unreadable_pointer_is_an_err_and_a_null_one_is_not(build, tmp_path):
    (header := tmp_path / "types.h").write_text("struct Thing { int value; };")
    hook, program = "int look(struct Thing *thing, const char *text)", build("endings.c", "-m64")
    run = dl.capture_trace([program, "wild"], tmp_path / "a", hook=hook, header=header)
    wild, null = calls_in(run.output)
    assert "thing points to 0x10, which cannot be read" in wild["err"]
    assert ("text points to 0x18" in wild["err"], "err" in null) == (True, False)
    assert (run.exit_code, "look: thing pointed to memory that" in repr(run)) == (1, True)


def test_a_library_is_hooked_each_time_that_it_is_loaded(build, tmp_path):
    plugin = build("game.c", "-shared", "-fPIC", name="plugin.so")
    options = {"hook": "int roll(int) @ plugin.so!roll", "region": "int seed @ plugin.so!seed"}
    run = dl.capture_trace(
        [build("endings.c", "-m64"), "plugin", plugin], tmp_path / "a", **options
    )
    assert [call["side"]["seed"]["after"]["v"] for call in calls_in(run.output)] == [1103527590] * 2
    assert (run.exit_code, run.notes) == (0, [])
    run = dl.capture_trace([build("endings.c", "-m64"), "return"], tmp_path / "a", **options)
    assert (run.exit_code, "plugin.so!roll was never found" in repr(run)) == (1, True)


def gone(pid):
    for _ in range(200):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
        time.sleep(0.01)
    return False


def test_an_interrupt_or_a_timeout_keeps_the_log_and_ends_the_command(build, tmp_path):
    program, log = build("endings.c", "-m64"), tmp_path / "a"
    with started("-o", log, "--", program, "wait") as capture:
        pid = int(capture.stdout.readline())
        capture.send_signal(signal.SIGINT)
        assert "The target was interrupted" in capture.stderr.read()
    assert (capture.returncode, len(calls_in(log)), gone(pid)) == (130, 1000, True)
    run = dl.capture_trace([program, "wait"], log, hook=WORK, timeout=0.5)
    assert (run.ended, run.exit_code, run.calls) == ("was stopped after 0.5 s", 0, {"work": 1000})


def test_a_process_that_was_attached_to_goes_on(build, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    log = tmp_path / "a"
    with subprocess.Popen([build("endings.c", "-m64"), "serve"], **pipes) as server:

        def work():
            server.stdin.write(b"w")
            assert server.stdout.readline() == b"done\n"

        server.stdout.readline()
        work()
        with started("-o", log, "--attach", server.pid) as capture:
            while not (log.exists() and log.stat().st_size) and capture.poll() is None:
                time.sleep(0.01)
            work()
            work()
            capture.send_signal(signal.SIGINT)
            assert "work: 2" in capture.stderr.read()
        work()
        server.stdin.close()
    assert ([call["args"][0]["v"] for call in calls_in(log)], server.returncode) == ([1, 2], 5)


def test_jumps_and_exits_leave_callers_and_depths_right(build, tmp_path):
    (source := tmp_path / "jumps.c").write_text(
        "#include <setjmp.h>\n#include <stdlib.h>\njmp_buf back;\n"
        "#define KEPT __attribute__((noipa))\n"
        "KEPT int work(int n) { volatile int m = n; return m; }\n"
        "KEPT int tail(int n) { return work(n + 1); }\n"
        "KEPT void leave(void) { longjmp(back, 1); }\n"
        "KEPT int around(void) { if (!setjmp(back)) leave(); return 7; }\n"
        "KEPT void last(void) { if (work(0)) abort(); }\n"
        "int main() { atexit(last); tail(1); around(); }"
    )
    hooks = [WORK, "int tail(int)", "void leave(void)", "int around(void)"]
    run = dl.capture_trace(build(source, "-O2"), tmp_path / "a", hook=hooks)
    found = [(c["hook"], c["caller"][:4], c["depth"], c["ret"]["v"]) for c in calls_in(run.output)]
    assert found == [
        *[("work", "tail", 1, 2), ("tail", "main", 0, 2)],
        *[("around", "main", 0, 7), ("work", "last", 0, 0)],
    ]
