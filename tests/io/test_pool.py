"""Worker processes end cleanly, whichever side fails and whenever."""

import os
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor

import psutil
import pytest

from detlab.io.pool import ProcessPool, started_ahead


class Fatal:
    def __reduce__(self):
        os._exit(9)


def half_a_result():
    return [bytes(1 << 20), Fatal()]


def test_a_worker_that_dies_while_it_sends_its_result_is_noticed():
    with ProcessPool(2) as pool, pytest.raises(BrokenExecutor):
        pool.submit(half_a_result).result(60)


def test_an_error_or_a_print_in_a_task_leaves_its_worker_usable():
    with ProcessPool(1) as pool:
        with pytest.raises(ValueError, match="invalid literal"):
            pool.submit(int, "x").result()
        assert pool.submit(print, "not a result", flush=True).result() is None
        assert pool.submit(int, "ff", base=16).result() == 255


def test_leaving_the_pool_ends_a_busy_worker():
    with ProcessPool(1) as pool:
        worker = psutil.Process(pool.submit(os.getpid).result())
        pool.submit(time.sleep, 9999)
    assert not worker.is_running()


def test_a_pool_takes_workers_that_were_started_ahead_and_the_rest_are_ended():
    before = set(psutil.Process().children())
    with started_ahead(2, "wave"):
        ahead = set(psutil.Process().children()) - before
        with ProcessPool(1) as pool:
            assert pool.submit(eval, "'wave' in __import__('sys').modules").result()
    assert len(ahead) == 2 and not any(worker.is_running() for worker in ahead)


def test_a_module_in_the_working_folder_is_not_run(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    with ProcessPool(1) as pool:
        assert pool.submit(abs, -1).result() == 1


def test_workers_end_quietly_when_their_parent_is_killed():
    script = (
        "import os; from detlab.io.pool import ProcessPool; pool = ProcessPool(1)\n"
        "pool.submit(abs, 0).result(); pool.submit(bytes, 1 << 24); os._exit(0)"
    )
    # The worker shares this stderr, so the call returns only once it has gone.
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (run.returncode, run.stderr) == (0, b"")
