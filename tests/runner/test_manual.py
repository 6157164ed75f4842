"""The manual's examples that start Python, which need not be on the PATH."""

import doctest
import re
import shlex
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = re.findall(
    r"<!-- not run -->\n```console\n\$ detlab (.*?)\n(.*?)```",
    (ROOT / "docs/running.md").read_text("utf-8"),
    re.DOTALL,
)


@pytest.mark.parametrize("number", [0, 1])
def test_an_example_prints_what_the_manual_shows(number, cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, shown = EXAMPLES[number]
    words = [
        sys.executable if word == "python" else word.replace("=python ", f'="{sys.executable}" ')
        for word in shlex.split(command)
    ]
    code, out, err = cli(*words)
    printed = (out + err).replace("\r\n", "\n")
    assert code == 1 and doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
    # The build that the baseline was written from passes.
    assert cli(*(word.removesuffix(" --fast") for word in words if word != "--fast"))[0] == 0
