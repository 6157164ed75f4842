"""The worked example of the manual, run as it is written."""

import re
import shlex
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/capture.md"
NEEDED = ["/usr/games/dsda-doom", "/usr/share/games/doom/freedoom2.wad"]


@pytest.mark.skipif(
    sys.platform != "linux" or not all(Path(p).exists() for p in NEEDED),
    reason="needs dsda-doom, freedoom",
)
def test_two_versions_of_doom_part_at_tic_1113(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_DATA_HOME"):  # where the game keeps its settings
        monkeypatch.setenv(name, str(tmp_path))
    text = PAGE.read_text(encoding="utf-8")
    preparation, session = re.search(
        r"```python\n(.*?)```.*?```console\n(.*?)```", text, re.S
    ).groups()
    exec(preparation, {})
    for step in re.split(r"(?m)^\$ ", session.replace("\\\n", " "))[1:]:
        command, _, shown = step.partition("\n")
        program, *arguments = shlex.split(command)
        if program == "export":
            monkeypatch.setenv(*arguments[0].split("="))
            continue
        code, out, err = cli(*arguments)
        parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(".*".join(parts), " ".join((out + err).split())), out + err
        assert code == (1 if arguments[0] == "diff" else 0)
    assert "the runs part at tick 1113" in out
