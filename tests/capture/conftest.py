import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a C file, by default one of this folder, and gives the result's path."""
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("needs gcc on Linux")

    @cache
    def built(source, *flags, name="game"):
        output = tmp_path_factory.mktemp("build") / name
        compiler = "g++" if str(source).endswith(".cpp") else "gcc"
        command = [compiler, "-w", Path(__file__).parent / source, *flags, "-o", output]
        run = subprocess.run(command, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return output

    return built
