"""Limits, crashes' leavings, workers and terminals."""

import bz2
import gzip
import json
import lzma
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import nbclient
import nbformat
import psutil
import pytest
from distributed import Client, LocalCluster
from logs import assert_same_tables, call, i32, stream, tv, write

import detlab as dl
from detlab.io import files, workers
from detlab.traces.read import evidence

posix = pytest.mark.skipif(os.name != "posix", reason="uses signals, terminals or resource limits")
EAGER_BAR = "from detlab.io import workers; workers._PROGRESS_AFTER_SECONDS = 0"
COMMAND = [sys.executable, "-m", "detlab"]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Enough to start the workers."""
    line = json.dumps(call(-7, i32(1), i32(2), args=[i32(0)] * 60)).replace("-7", "%d")
    path = tmp_path_factory.mktemp("large") / "large.jsonl"
    path.write_text("".join(f"{line % n}\n" for n in range(60_000)))
    return path


@pytest.mark.parametrize(
    ("tail", "fragment"),
    [
        (json.dumps(call(1))[:-9], "the line is cut off"),
        ("\0" * 4096, "zero bytes"),
        (json.dumps(call(1)) * 2 + "\n", "run together"),
        (json.dumps(call(1))[:70] + json.dumps(call(2)) + "\n", "run together"),
        (
            json.dumps(call(1, tv("list", "X"))).replace(
                '"X"', '[{"t":"list","v":' * 99_999 + "[]" + "}]" * 99_999
            ),
            "levels deep",
        ),
    ],
    ids=range(5),
)
def test_what_a_crash_leaves_costs_one_line(tmp_path, tail, fragment):
    (log := tmp_path / "log.jsonl").write_text(json.dumps(call(0, i32(1))) + "\n" + tail)
    r = dl.compare_trace(log)
    assert (r.result, r.totals["calls"], r.totals["invalid"]) == ("INVALID", 1, 1)
    assert fragment in r.problems.message[0]


def test_the_wrong_kind_of_input_gets_one_short_message(tmp_path, cli):
    hashes, binary = stream(tmp_path / "h.txt", range(20_000)), tmp_path / "a.bin"
    binary.write_bytes(bytes(range(256)) * 999)
    log = write(tmp_path / "log.jsonl", call(0))
    (tmp_path / "empty").mkdir()
    event = {"sequence": 0, "tick": 0, "kind": "a"}
    old_mac = tmp_path / "mac.jsonl"
    old_mac.write_bytes(f"{json.dumps(event)}\r".encode() * 2)
    (array := tmp_path / "array.json").write_text(json.dumps([call(0), call(1)], indent=2))
    wrong = {
        ("trace", old_mac): "bare CR",
        ("trace", log, "--junit", tmp_path / "o", "--markdown", tmp_path / "o"): "the same path",
        ("events", old_mac, old_mac): "bare CR",
        ("trace", array): "one record on each line",
        ("trace", hashes): "detlab diff",
        ("trace", binary): "binary",
        ("trace", write(tmp_path / "e.jsonl", event)): "detlab diff",
        ("trace", write(tmp_path / "i.jsonl", {"call_id": 0, "ret": None, "side": {}})): "--replay",
        ("trace", tmp_path / "empty"): "no .jsonl log",
        ("trace", tmp_path / "absent"): "cannot read",
        ("hashes", log, log): "detlab diff",
        ("hashes", binary, binary): "binary",
        ("hashes", tmp_path, hashes): "is a folder",
        ("hashes", hashes): "give a second run",
        ("export", hashes, log, "-o", tmp_path / "out"): "do not make one comparison",
    }
    for arguments, fragment in wrong.items():
        code, out, err = cli(*arguments)
        assert code == 2 and fragment in out + err and len(out + err) < 900, arguments


@posix
@pytest.mark.parametrize(
    ("filler", "mebibytes", "fragment"),
    [
        (b"x", 200, "the line at byte 0 is over the limit of 128 MiB"),
        (b" " * 99_999 + b"\n", 1100, "expands to more than"),
    ],
    ids=["line", "bomb"],
)
def test_limits_hold_under_a_memory_cap(tmp_path, filler, mebibytes, fragment):
    member = gzip.compress(filler * (2**20 // len(filler)))
    (bomb := tmp_path / "bomb.jsonl.gz").write_bytes(member * int(mebibytes * 1.1))
    cap = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))"
    script = f"{cap}; from detlab.cli.main import main; main()"
    run = subprocess.run(
        [sys.executable, "-c", script, "trace", bomb], capture_output=True, text=True
    )
    assert run.returncode == 2 and fragment in run.stderr and "Traceback" not in run.stderr


def test_a_file_that_changes_while_it_is_read(tmp_path, monkeypatch):
    log, original = write(tmp_path / "log.jsonl", *map(call, range(9))), files.chunk_bytes

    def read_after(change):
        monkeypatch.setattr(
            "detlab.traces.read.log_text.chunk_bytes", lambda chunk: (change(), original(chunk))[1]
        )
        return dl.compare_trace(log)

    def grow():
        with log.open("a") as stream:
            stream.write(json.dumps(call(99, i32(1), i32(2))) + "\n")

    grown = read_after(grow)
    assert grown.result == "INVALID" and "changed while it was read" in repr(grown)
    with pytest.raises(dl.InputError, match="truncated while"):
        read_after(lambda: os.truncate(log, 10))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("later", ["damaged", "plain"])
def test_a_later_stream_that_cannot_be_read_is_not_the_end(tmp_path, compress, later):
    good, bad = (f"{json.dumps(call(n, i32(0), i32(n)))}\n".encode() for n in (0, 1))
    packed = bytearray(compress(bad))
    packed[len(packed) // 2] ^= 255
    (log := tmp_path / "log").write_bytes(compress(good) + (bad if later == "plain" else packed))
    assert dl.compare_trace(log).result == "INVALID"


@pytest.mark.parametrize("calls", [20, 3000])
def test_a_cut_off_gzip_is_judged_up_to_the_break(tmp_path, calls):
    text = write(tmp_path / "plain.jsonl", *map(call, range(calls))).read_bytes()
    (log := tmp_path / "log.jsonl.gz").write_bytes(gzip.compress(text)[:-4])
    r = dl.compare_trace(log)
    assert r.result == "INVALID" and r.totals["calls"] >= calls - 1 - calls // 1000


@posix
def test_a_pipe_is_not_half_read_to_tell_its_kind(tmp_path, cli):
    os.mkfifo(pipe := tmp_path / "pipe")
    code, _, err = cli("export", pipe, "-o", tmp_path / "out")
    assert code == 2 and "cannot be read twice" in err


def test_a_folder_includes_a_log_whose_first_line_is_not_a_record(tmp_path):
    write(tmp_path / "a.jsonl", call(0, i32(0)))
    write(tmp_path / "a.jsonl.1", '0,"v":1}}', call(0, i32(0), i32(1)))
    r = dl.compare_trace(tmp_path)
    assert (r.result, r.totals["diverged"]) == ("INVALID", 1)


def test_a_script_needs_no_main_guard(tmp_path, large):
    (script := tmp_path / "script.py").write_text(
        f"import detlab, multiprocessing\nprint(len(detlab.compare_trace({str(large)!r}).diffs))\n"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("60000\n", "")


def test_a_notebook_starts_workers_and_shows_a_progress_bar(large):
    code = f"{EAGER_BAR}; import detlab; print(len(detlab.compare_trace({str(large)!r}).diffs))"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    bar, printed = nbclient.execute(notebook).cells[0].outputs
    assert "application/vnd.jupyter.widget-view+json" in bar.data and printed.text == "60000\n"


@posix
@pytest.mark.skipif(not workers._cores_and_processes()[1], reason="one core starts no workers")
@pytest.mark.parametrize(
    ("victim", "code", "fragment"),
    [("worker", 2, "worker process died"), ("group", 130, "interrupted")],
)
def test_a_killed_worker_or_ctrl_c_ends_cleanly(large, victim, code, fragment):
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
        "start_new_session": True,
    }
    command = psutil.Popen([*COMMAND, "trace", *[large] * 20], **options)

    def busy():
        return [child for child in command.children() if child.cpu_times().user > 0.4]

    while not (working := busy()):
        assert command.poll() is None
        time.sleep(0.02)
    children = command.children()
    working[0].kill() if victim == "worker" else os.killpg(command.pid, signal.SIGINT)
    out, err = command.communicate()
    assert (command.returncode, out) == (code, "") and fragment in err and "Traceback" not in err
    assert not any(child.is_running() for child in children)


def test_output_survives_cp1252_and_a_closed_pipe(tmp_path):
    log = write(tmp_path / "log.jsonl", call(0, i32(1), i32(2), hook="\u4e2d"))
    run = subprocess.run(
        [*COMMAND, "trace", log],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert run.returncode == 1 and rb"\u4e2d" in run.stdout
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([*COMMAND, "trace", log], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (1, b"")


@posix
def test_a_terminal_gets_colour_and_a_progress_bar(tmp_path):
    import pty
    import termios

    log = write(tmp_path / "log.jsonl", call(0, i32(1), i32(2)))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    script = f"{EAGER_BAR}; import detlab.cli.main as m; m.main()"
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run(
        [sys.executable, "-c", script, "trace", log], stdout=terminal, stderr=terminal, env=env
    )
    shown = os.read(screen, 1 << 16)
    assert b"reading: 100%" in shown and b"\x1b[31m" in shown


def test_a_verdict_needs_neither_pandas_nor_matplotlib():
    script = "import sys; from detlab.cli.main import run; run(sys.argv[1:]); "
    script += "print({'pandas', 'matplotlib'} & set(sys.modules))"
    for inputs in (["trace", dl.demo_data()], ["hashes", *dl.demo_data().glob("*.txt")]):
        run = subprocess.run(
            [sys.executable, "-c", script, *inputs, "--json-out=-"], capture_output=True, text=True
        )
        assert run.stdout.endswith("set()\n")


def test_a_golden_log_that_is_rewritten_during_a_replay_is_an_error(tmp_path):
    golden = write(tmp_path / "golden.jsonl", *(call(n, i32(n), mode="trace") for n in range(40)))
    impl = write(tmp_path / "impl.jsonl", *(call(n, i32(n), mode="replace") for n in range(40)))

    class Rewriting(ThreadPoolExecutor):
        def submit(self, work, *task):
            if work.__name__ == "scan":
                golden.write_bytes(golden.read_bytes().replace(b",", b"\n", 1))
            return super().submit(work, *task)

    with Rewriting(1) as executor, pytest.raises(dl.InputError, match="written again"):
        dl.replay(golden, impl, executor=executor)


def test_any_executor_gives_the_same_tables(demo_hashes, monkeypatch):
    local = dl.compare_trace(dl.demo_data())
    monkeypatch.setattr(evidence, "CHUNK_BYTES", 9000)
    with ThreadPoolExecutor(3) as threads:
        assert_same_tables(local, dl.compare_trace(dl.demo_data(), executor=threads))
        assert_same_tables(
            demo_hashes, dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt")), executor=threads)
        )


@pytest.mark.skipif(os.name == "nt" and "WINEPREFIX" in os.environ, reason="Dask fails under Wine")
def test_a_dask_cluster_gives_the_same_tables_though_a_worker_is_killed(large, cli, tmp_path):
    local = dl.compare_trace(large, large, large)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    )
    with cluster, Client(cluster) as client, ThreadPoolExecutor(1) as thread:
        pids = client.run(os.getpid)
        reading = thread.submit(
            dl.compare_trace, large, large, large, executor=client.get_executor(pure=False)
        )
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            assert not reading.done()
        psutil.Process(pids[busy[0]]).kill()
        spread = reading.result()
        assert all(
            spread.arrow(name).equals(local.arrow(name)) for name in ("calls", "diffs", "problems")
        )
        code, out, _ = cli("trace", dl.demo_data(), "--scheduler", cluster.scheduler_address)
    assert code == 1 and "85 of 960" in out
