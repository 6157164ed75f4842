"""The explorers and the report in Chromium, against a real JupyterLab started by `detlab lab`.

Set DETLAB_SCREENSHOTS to a folder to keep a picture of each page.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from logs import blob, call, guarded, i32, meta, stream, struct, tv, write
from playwright.sync_api import expect, sync_playwright

import detlab as dl

CHROMIUM = os.environ.get("DETLAB_CHROMIUM") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")
expect.set_options(timeout=30_000)

NASTY = "<b>$x$</b><img src=x onerror=alert(1)>"
BIG = 2**64 - 1


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield chromium
        chromium.close()


def make_log(folder):
    records = [meta(Move={"ftol": 1, "ftol_kind": "ulp"})]
    for n in range(30):
        state = [
            struct(
                id=tv("u64", str(BIG)), x=tv("f32", 1 + steps * 2**-23), raw=blob(bytes([1, 2, b]))
            )
            for steps, b in ((0, 0), (0, 3), (3 * (n % 5 == 4), 3 + (n == 29)))
        ]
        turn = [i32(n, "turn")]
        block = guarded(*[(688, 4)] * (n == 11))
        records.append(
            call(3 * n + 1, hook="Move", args=turn, side={"ship": state}, depth=1, coverage=block)
        )
        records.append(call(3 * n, hook="Turn", args=turn, depth=0))
        records.append(
            call(3 * n + 2, tv("u64", BIG), tv("u64", BIG - (n > 20)), hook=NASTY, args=turn)
        )
    write(folder / "run.jsonl", *records, '{"ts":1,"hook')


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    make_log(folder)
    stream(folder / "a.txt", range(5000))
    stream(
        folder / "b.txt", [t for t in range(5000) if not 3000 < t < 3300], {24, *range(4000, 4100)}
    )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = folder / "config/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "themes.jupyterlab-settings").write_text('{"adaptive-theme": true}')
    (settings / "notification.jupyterlab-settings").write_text(
        '{"fetchNews": "false", "checkForUpdates": false}'
    )
    (notebook := settings.with_name("notebook-extension")).mkdir()
    (notebook / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    env = os.environ | {
        f"JUPYTER_{name}_DIR": str(folder / name.lower()) for name in ("CONFIG", "DATA")
    }
    command = [sys.executable, "-m", "detlab", "lab", "run.jsonl", "--no-browser", f"--port={port}"]
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 90
        while not (
            found := re.search(
                r"http://localhost:\d+\S*token=\w+", (folder / "server.log").read_text()
            )
        ):
            assert server.poll() is None and time.monotonic() < deadline, (
                folder / "server.log"
            ).read_text()
            time.sleep(0.2)
        yield folder, f"http://localhost:{port}", found[0].rpartition("token=")[2]
    finally:
        server.terminate()
        server.wait(30)


class Notebook:
    def __init__(self, page, name):
        self.page, self.name = page, name

    def run_cell(self, index):
        cell = self.page.locator(".jp-Notebook:visible .jp-CodeCell").nth(index)
        cell.locator(".cm-content").click()
        self.page.keyboard.press("Control+Enter")
        return cell

    def grid(self, title):
        return self.page.locator(
            ".dl-grid", has=self.page.locator(".dl-grid-title", has_text=re.compile(title))
        )

    def click_row(self, title, text):
        self.grid(title).locator("tbody tr", has_text=text).first.click()

    def picture(self, suffix=""):
        if folder := os.environ.get("DETLAB_SCREENSHOTS"):
            self.page.wait_for_timeout(700)
            self.page.screenshot(path=Path(folder, f"{self.name}{suffix}.png"))


@pytest.fixture
def open_notebook(browser, lab):
    folder, address, token = lab
    contexts, faults = [], []

    def opened(name, *cells, theme="light"):
        if cells:
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            code = [nbformat.v4.new_code_cell(cell) for cell in cells]
            nbformat.write(
                nbformat.v4.new_notebook(cells=code, metadata=kernel), folder / f"{name}.ipynb"
            )
        contexts.append(
            browser.new_context(viewport={"width": 1280, "height": 1500}, color_scheme=theme)
        )
        page = contexts[-1].new_page()
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.goto(f"{address}/lab/workspaces/{name}{len(contexts)}/tree/{name}.ipynb?token={token}")
        expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
        return Notebook(page, f"{name}-{theme}")

    yield opened
    for context in contexts:
        context.close()
    assert not faults


def drawn(canvas):
    """Waits until the live canvas has a size and holds a picture."""
    expect(canvas).to_be_visible()
    script = """c => c.width > 400 && c.getContext('2d').getImageData(0, 0, c.width, c.height)
        .data.some((v, i) => i % 4 == 0 && v > 0 && v < 100)"""
    canvas.page.wait_for_function(script, arg=canvas.element_handle())
    canvas.scroll_into_view_if_needed()
    return canvas.bounding_box()


def test_from_hook_to_path_to_call_and_a_new_tolerance(open_notebook):
    nb = open_notebook("detlab-run")
    cell, page = nb.run_cell(0), nb.page
    explorer = cell.locator(".dl-explorer")
    expect(explorer.locator(".dl-verdict")).to_contain_text("1 invalid record; 15 of 90")
    expect(explorer).to_contain_text("Not checked by this run")
    expect(nb.grid("Invalid records")).to_contain_text("cut off")
    expect(cell.locator(".dl-static")).to_be_hidden()
    box = drawn(explorer.locator("canvas:first-of-type").first)

    nb.click_row("1. Hooks", "<b>$x$</b>")
    expect(nb.grid("3. Calls")).to_contain_text(str(BIG - 1))
    assert explorer.locator("img[src=x], mjx-container").count() == 0

    nb.click_row("1. Hooks", "Move")
    nb.click_row("2. Diff paths", "side.ship.after.v.x")
    nb.click_row("3. Calls", "28")
    expect(explorer).to_contain_text("Call 28 of Move: diverged")
    expect(explorer).to_contain_text("called from Turn (call 27)")
    expect(explorer.locator(".dl-tree .dl-differs")).to_contain_text("3 ULP apart")
    expect(explorer.locator(".dl-tree")).to_contain_text(str(BIG))
    page.get_by_role("tab", name="Values along the run").click()
    drawn(explorer.locator("canvas:first-of-type").nth(1))
    nb.picture()

    page.get_by_role("tab", name="Tolerance").click()
    expect(explorer).to_contain_text("or 3 ulp")
    page.get_by_role("button", name="Use the smallest").click()
    expect(explorer).to_contain_text("judged under a changed tolerance")
    expect(explorer.locator(".dl-verdict")).to_contain_text("10 of 90")
    expect(explorer.locator("code")).to_have_text('{"Move": {"ftol": 3.0, "ftol_kind": "ulp"}}')
    expect(explorer.locator(".dl-tree mark").first).to_have_text("03")
    nb.picture("-tolerance")
    explorer.get_by_label("ftol").fill("-1")
    page.keyboard.press("Enter")
    expect(explorer.locator(".dl-error")).to_contain_text("ftol must be a finite number")
    page.get_by_role("button", name="Reset").click()
    expect(explorer.locator(".dl-verdict")).to_contain_text("15 of 90")

    page.get_by_role("tab", name="Guard map").click()
    guard_map = explorer.locator(".widget-tab-contents canvas:first-of-type:visible")
    place = drawn(guard_map)
    page.mouse.click(place["x"] + 0.9 * place["width"], place["y"] + 0.2 * place["height"])
    expect(nb.grid("Calls that wrote player.0x2b0:4")).to_contain_text("34")
    nb.picture("-guards")

    box = drawn(explorer.locator("canvas:first-of-type").first)
    page.mouse.click(box["x"] + 0.958 * box["width"], box["y"] + 0.35 * box["height"])
    expect(explorer).to_contain_text("Call 89 of <b>$x$</b>")
    explorer.get_by_placeholder("filter paths").fill("raw")
    expect(nb.grid("1. Hooks").locator("tbody tr")).to_have_count(1)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_strip_zooms_and_a_tick_opens_its_calls(open_notebook, theme):
    nb = open_notebook(
        f"linked-{theme}",
        "import detlab as dl\nh = dl.compare_hashes('a.txt', 'b.txt')\n"
        "h.explore(trace=dl.compare_trace('run.jsonl'), tick='args.turn')",
        theme=theme,
    )
    explorer, page = nb.run_cell(0).locator(".dl-explorer").first, nb.page
    expect(explorer).to_contain_text("Showing ticks 0 to 54")
    expect(nb.grid("Tick 24")).to_contain_text("differs")
    expect(nb.grid("1. Hooks at tick 24")).to_contain_text("Move")
    expect(explorer).to_contain_text("Call 73 of Move: diverged")
    box = drawn(explorer.locator("canvas:first-of-type").first)
    nb.picture()
    page.mouse.click(box["x"] + 0.208 * box["width"], box["y"] + 0.5 * box["height"])
    expect(nb.grid("Tick 5")).to_contain_text("agrees")
    expect(nb.grid("1. Hooks at tick 5")).to_be_visible()
    page.get_by_role("button", name="Whole run").click()
    expect(explorer).to_contain_text("Showing ticks 0 to 4999")
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 0.5 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 0.5 * box["height"], steps=3)
    page.mouse.up()
    expect(explorer).to_contain_text(re.compile(r"Showing ticks 3\d\d\d to 4\d\d\d"))
    explorer.get_by_placeholder("go to tick").fill("3100")
    page.keyboard.press("Enter")
    expect(nb.grid("Tick 3100")).to_contain_text("not checked")
    page.get_by_role("button", name="Next span").click()
    expect(nb.grid("Tick 4000")).to_contain_text("differs")
    page.get_by_role("button", name="Zoom out").click()
    nb.picture("-zoomed")


def test_explorers_are_apart_leak_nothing_and_leave_a_static_view(open_notebook, lab):
    count = "import ipywidgets\nprint('live', len(ipywidgets.widgets.widget._instances))"
    explore = "import detlab as dl\ndl.compare_trace('run.jsonl').explore()"
    nb = open_notebook("two", explore, explore, count)
    first, second = nb.run_cell(0), nb.run_cell(1)
    second.locator(".dl-grid tbody tr", has_text="Turn").first.click()
    expect(second).to_contain_text("Call 0 of Turn")
    expect(first).to_contain_text("Call 13 of Move")
    expect(output := nb.run_cell(2).locator(".jp-OutputArea")).to_contain_text("live")
    before = output.inner_text().strip()
    nb.run_cell(1)
    expect(second).to_contain_text("Call 13 of Move")
    expect(nb.run_cell(2).locator(".jp-InputPrompt")).to_contain_text("5")
    expect(output).to_contain_text(before)

    nb.page.keyboard.press("Control+s")
    deadline = time.monotonic() + 30
    while "dl-static" not in (lab[0] / "two.ipynb").read_text():
        assert time.monotonic() < deadline
        nb.page.wait_for_timeout(200)
    shutil.copy(lab[0] / "two.ipynb", lab[0] / "saved.ipynb")
    saved = open_notebook("saved")
    expect(saved.page.locator(".dl-static img").first).to_be_visible()
    expect(saved.page.locator(".dl-static").first).to_contain_text("15 of 90")
    saved.picture()


def test_the_demo_and_a_table_explorer(open_notebook, lab):
    shutil.copy(Path(__file__).parents[2] / "notebooks/demo.ipynb", lab[0])
    nb = open_notebook("demo")
    expect(nb.run_cell(0).locator(".dl-tree")).to_contain_text("args.ships")
    drawn(nb.page.locator("canvas:first-of-type").first)
    nb.picture()
    cell = nb.run_cell(1)
    expect(cell.locator(".dl-explorer")).to_contain_text("args.ships >= 50")
    drawn(cell.locator("canvas:first-of-type").nth(1))
    nb.picture("-trace")
    code = "import detlab as dl\ndl.compare_snapshots([1, 2, 2**63], [1, 3, 1]).explore()"
    other = open_notebook("tables", code)
    other.run_cell(0).get_by_placeholder("filter by any text").fill("92233")
    expect(other.grid("diffs").locator("tbody tr")).to_have_count(1)
    other.click_row("diffs", str(2**63))
    expect(other.page.locator(".dl-explorer")).to_contain_text("why: exact")
    other.picture()


def test_a_report_reads_with_the_network_off(browser, tmp_path):
    make_log(tmp_path)
    report = dl.compare_trace(tmp_path / "run.jsonl").report(tmp_path / "run.html")
    page = browser.new_context(offline=True, viewport={"width": 1100, "height": 800}).new_page()
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(report.as_uri())
    expect(page.locator(".dl-verdict")).to_be_in_viewport()
    for fragment in (
        NASTY,
        "line 92",
        "player+0x2b0:4",
        "Not checked by this run",
        "SHA-256",
        str(BIG),
    ):
        expect(page.locator("body")).to_contain_text(fragment)
    expect(page.locator("body")).not_to_contain_text("import detlab")
    assert page.locator("img").count() == 2 and page.locator("script").count() == 0
    assert [url for url in fetched if not url.startswith("data:")] == [report.as_uri()]
    if folder := os.environ.get("DETLAB_SCREENSHOTS"):
        page.screenshot(path=Path(folder, "report.png"), full_page=True)
