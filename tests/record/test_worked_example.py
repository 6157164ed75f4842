import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/recording.md").read_text(encoding="utf-8")


def test_the_manual_s_port_diverges_as_shown_and_its_fix_replays(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(blocks[0], {"__name__": __name__})
    code, out, _ = cli("trace", "hits.jsonl")
    shown = re.search(r"\$ detlab trace hits.jsonl\n(.*?)```", PAGE, re.DOTALL)[1]
    said = " ".join(out.split())
    assert code == 1 and all(" ".join(part.split()) in said for part in shown.split("..."))
    assert "original plus 1" in said and "args.power < 10" in said
    exec(next(block for block in blocks if "write_impl" in block), {})
