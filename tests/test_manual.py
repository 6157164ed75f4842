"""The manual's worked examples run and print what they show, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(r"(<!-- not run -->\s*)?```console\n(.*?)```", re.DOTALL)


def examples(page):
    """Each `$ detlab` command with the output below it."""
    for skipped, block in _BLOCK.findall(page.read_text(encoding="utf-8")):
        for step in re.split(r"(?m)^\$ ", block.replace("\\\n", " "))[1:]:
            command, _, output = step.partition("\n")
            if not skipped and command.startswith("detlab "):
                yield shlex.split(command, comments=True)[1:], output


def words(text):
    return " ".join(text.replace("\\", "/").split())


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_a_worked_example_prints_what_the_manual_shows(page, tmp_path, monkeypatch, cli):
    for folder in ("data", "tests/cases"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    for arguments, shown in examples(page):
        _, out, err = cli(*arguments)
        pattern = ".*".join(re.escape(part.strip()) for part in words(shown).split("..."))
        assert re.fullmatch(pattern, words(out + err)), out + err


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)
