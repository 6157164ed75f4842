"""The explorers and the report in Chromium, against one JupyterLab started by `detlab lab`.

Set DETLAB_SCREENSHOTS to a folder to keep a picture of each page.
"""

import io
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
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

import detlab as dl

CHROMIUM = os.environ.get("DETLAB_CHROMIUM") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")
expect.set_options(timeout=40_000)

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
    for name, growth in (("a", 0), ("b", 1e-15)):
        cells = (
            (t, n, (n + 1) / 3e9 * (1 + growth * 2**t * (t > 9))) for t in range(40) for n in (0, 1)
        )
        lines = ["tick,id,x,y", *(f"{tick},{n},{x},{1 / 7}" for tick, n, x in cells), ""]
        (folder / f"{name}.csv").write_text("\n".join(lines))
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
    env = os.environ | {
        f"JUPYTER_{name}_DIR": str(folder / name.lower()) for name in ("CONFIG", "DATA")
    }
    command = [sys.executable, "-m", "detlab", "lab", "--no-browser", f"--port={port}"]
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 180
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


CELLS = {
    "trace": "dl.compare_trace('run.jsonl').explore()",
    "hashes": "dl.compare_hashes('a.txt', 'b.txt').explore(\n"
    "    trace=dl.compare_trace('run.jsonl'), tick='args.turn').select(tick=24)",
    "rows": "dl.compare('a.csv', 'b.csv').explore()",
    "events": "a = [dict(sequence=n, tick=n, kind='hit', data={'hp': n}) for n in range(9)]\n"
    "dl.compare_events(a, [*a[:4], a[4] | {'data': {'hp': 0}}, *a[6:]]).explore()",
    "bisection": f"dl.load({str(Path(__file__).parents[1] / 'stored/v1/bisection')!r}).explore()",
    "tables": "dl.compare_snapshots([1, 'a  b', 2**63], [1, 'a b', 1]).explore()",
}


class Notebook:
    def __init__(self, browser, lab, name, *cells):
        """With no name, the page that `detlab lab` opens."""
        self.folder, address, token = lab
        if cells:
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            code = [nbformat.v4.new_code_cell(f"import detlab as dl\n{cell}") for cell in cells]
            notebook = nbformat.v4.new_notebook(cells=code, metadata=kernel)
            nbformat.write(notebook, self.folder / f"{name}.ipynb")
        self.page = browser.new_context(viewport={"width": 1280, "height": 800}).new_page()
        self.page.set_default_timeout(60_000)
        self.dialogs = []
        self.page.on("dialog", lambda dialog: self.dialogs.append(dialog.message))
        place = f"/lab/workspaces/{name}/tree/{name}.ipynb" if name else "/"
        self.page.goto(f"{address}{place}?token={token}")
        expect(self.page.locator("#jp-main-statusbar")).to_contain_text("Idle")
        self.explorer = self.page.locator(".dl-explorer").first

    def run(self, index):
        """Runs a cell, and waits for the explorer that it makes anew."""
        cell = self.page.locator(".jp-Notebook:visible .jp-CodeCell").nth(index)
        cell.evaluate("cell => cell.querySelector('.dl-explorer')?.classList.add('old')")
        cell.locator(".cm-content").click()
        self.page.keyboard.press("Control+Enter")
        self.explorer = cell.locator(".dl-explorer:not(.old)")
        expect(self.explorer.locator(".dl-verdict").first).to_be_visible()
        self.explorer.evaluate("node => node.scrollIntoView()")
        return self.explorer

    def grid(self, title):
        return self.explorer.locator(".dl-grid", has=self.page.locator(".dl-title", has_text=title))

    def click_row(self, title, text):
        self.grid(title).locator("tbody tr", has_text=text).first.click()

    def point(self, plot, x, y=0.5):
        (area := self.explorer.locator(plot)).hover()
        box = area.bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def check_fit(self, name):
        """Nothing is wider than the output, and no number is broken over lines."""
        too_wide = self.explorer.evaluate(
            """root => [...root.querySelectorAll('.dl-plot, .dl-area, .dl-grid, .dl-controls, img')]
            .filter(n => n.getBoundingClientRect().right
                > root.closest('.jp-OutputArea').getBoundingClientRect().right + 1)
            .concat([...root.querySelectorAll('.dl-columns .dl-frame, .dl-fields .dl-frame')]
                .filter(n => n.scrollWidth > n.clientWidth + 1))
            .map(n => n.textContent)"""
        )
        broken = self.explorer.evaluate(
            """root => [...root.querySelectorAll('td')].filter(td => {
                const range = document.createRange();
                range.selectNodeContents(td);
                const tall = range.getBoundingClientRect().height > 24;
                return tall && /^[-\\d.e]+$/.test(td.textContent);
            }).map(td => td.textContent)"""
        )
        assert too_wide == broken == self.dialogs == []
        if folder := os.environ.get("DETLAB_SCREENSHOTS"):
            size = self.page.viewport_size
            self.page.set_viewport_size(size | {"height": 1500})
            self.explorer.screenshot(path=Path(folder, f"{name}-{size['width']}.png"))
            self.page.set_viewport_size(size)

    def menu(self, name, item):
        self.page.get_by_role("menuitem", name=name, exact=True).click()
        self.page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


@pytest.fixture(scope="module")
def work(browser, lab):
    return Notebook(browser, lab, "work", *CELLS.values())


@pytest.fixture(params=[(1024, "light"), (1440, "dark")], ids=str)
def nb(work, request):
    width, theme = request.param
    work.page.set_viewport_size({"width": width, "height": 800})
    work.page.emulate_media(color_scheme=theme)
    light = str(theme == "light").lower()
    expect(work.page.locator("body")).to_have_attribute("data-jp-theme-light", light)
    expect(work.page.locator("#jupyterlab-splash")).to_have_count(0)
    return work


def run(nb, name):
    return nb.run(list(CELLS).index(name))


def test_the_first_screen_is_live_and_a_clicked_tick_is_answered_in_view(browser, lab):
    nb = Notebook(browser, lab, "")
    for part in (".dl-verdict", ".dl-lanes", ".dl-answer .dl-grid"):
        expect(nb.explorer.locator(part).first).to_be_in_viewport(ratio=1)
    expect(nb.explorer.locator(".dl-verdict").first).to_contain_text("first difference at tick 16")
    expect(nb.explorer.locator(".dl-tree .dl-differs")).to_be_in_viewport()
    expect(nb.page.locator(".dl-still").first).to_be_hidden()
    expect(nb.page.get_by_text("Jupyter news")).to_have_count(0)
    for width, tick in ((1024, 41), (1440, 20)):
        nb.page.set_viewport_size({"width": width, "height": 800})
        label = nb.explorer.locator(".dl-axis").first.get_by_text(str(tick // 10 * 10))
        _, y = nb.point(".dl-lanes", 0.5)
        step, place = (
            nb.explorer.locator(".dl-lanes").bounding_box()["width"] / 47,
            label.bounding_box(),
        )
        nb.page.mouse.click(place["x"] + place["width"] / 2 + tick % 10 * step, y)
        expect(nb.grid(f"Hooks at tick {tick}")).to_be_in_viewport(ratio=1)
        expect(nb.explorer.locator(".dl-tree")).to_be_in_viewport(ratio=0.9)
        nb.check_fit("demo")
    nb.page.context.close()


def test_from_hook_to_path_to_call_and_a_new_tolerance(nb):
    explorer, page = run(nb, "trace"), nb.page
    expect(explorer.locator(".dl-verdict")).to_contain_text("1 invalid record; 15 of 90")
    expect(explorer).to_contain_text("Not checked by this run")
    expect(nb.grid("Invalid records")).to_contain_text("cut off")
    nb.click_row("1. Hooks", "<b>$x$</b>")
    expect(nb.grid("3. Diverging")).to_contain_text(str(BIG - 1))
    assert explorer.locator("img[src=x], mjx-container").count() == 0
    nb.check_fit("trace-big")

    nb.click_row("1. Hooks", "Move")
    nb.click_row("2. Diff paths", "side.ship.after.v.x")
    nb.click_row("3. Diverging", "28")
    expect(explorer).to_contain_text("called from Turn (call 27)")
    expect(explorer.locator(".dl-tree")).to_contain_text("3 ULP apart")
    page.keyboard.press("ArrowDown")
    expect(explorer).to_contain_text("Call 43 of Move: diverged")
    explorer.get_by_role("tab", name="Values along the run").click()
    page.mouse.click(*nb.point(".dl-values .dl-area", 0.01))
    expect(explorer).to_contain_text("Call 1 of Move: agrees")

    explorer.get_by_role("tab", name="Tolerance").click()
    explorer.get_by_label("ftol").fill("4")
    explorer.get_by_label("kind").select_option("ulp")
    explorer.get_by_role("button", name="Apply").click()
    expect(explorer.locator("code")).to_have_text('{"Move": {"ftol": 4.0, "ftol_kind": "ulp"}}')
    expect(explorer.locator(".dl-verdict")).to_contain_text("10 of 90")
    explorer.get_by_role("button", name="3 ulp").click()
    expect(explorer.get_by_label("ftol")).to_have_value("3")
    nb.check_fit("trace-tolerance")
    explorer.get_by_label("ftol").fill("-1")
    page.keyboard.press("Enter")
    expect(explorer.locator(".dl-error")).to_be_in_viewport()
    explorer.get_by_role("button", name="Reset").click()
    expect(explorer.locator(".dl-verdict")).to_contain_text("15 of 90")

    explorer.get_by_role("tab", name="Guard map").click()
    page.mouse.click(*nb.point(".dl-guards .dl-area", 0.9, 0.2))
    expect(nb.grid("Calls that wrote player+0x2b0:4")).to_contain_text("34")
    page.mouse.click(*nb.point(".dl-lanes", 0.995, 0.5))
    expect(explorer.get_by_text("Call 89 of <b>$x$</b>")).to_be_in_viewport()
    explorer.get_by_placeholder("filter paths").press_sequentially("raw")
    expect(nb.grid("1. Hooks").locator("tbody tr")).to_have_count(1)
    expect(explorer.locator(".dl-tree mark").last).to_have_text("04")
    nb.check_fit("trace-guards")


def test_a_drag_shows_a_band_and_may_end_outside_the_plot(nb):
    explorer, page = run(nb, "hashes"), nb.page
    expect(explorer).to_contain_text("Call 73 of Move: diverged")
    explorer.get_by_role("button", name="Whole run").first.click()
    expect(axis := explorer.locator(".dl-axis").first).to_contain_text("4000")
    # One bad tick of 5,000 still shows under the cursor.
    x, y = nb.point(".dl-lanes", 24.5 / 5000)
    strip = imread(
        io.BytesIO(page.screenshot(clip={"x": x - 2, "y": y - 4, "width": 5, "height": 1}))
    )
    assert (strip[0, :, 0] - strip[0, :, 2]).max() > 0.5
    nb.check_fit("hashes")
    x, y = nb.point(".dl-lanes", 0.7)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(page.viewport_size["width"] - 5, y + 150, steps=3)
    assert explorer.locator(".dl-band").bounding_box()["width"] > 100
    page.mouse.up()
    expect(axis).to_have_text(re.compile(r"^3[56]00.*4[5-9]00$"))
    expect(explorer.locator(".dl-band")).to_have_count(0)
    explorer.get_by_placeholder("go to tick").fill("3100")
    page.keyboard.press("Enter")
    expect(nb.grid("Hashes at tick 3100")).to_contain_text("not checked")
    explorer.get_by_role("button", name="Next span").click()
    expect(nb.grid("Hashes at tick 4000")).to_contain_text("differs")


def test_from_the_growth_of_an_error_to_both_lines_and_the_flags(nb):
    explorer = run(nb, "rows")
    expect(explorer.locator(".dl-sides [aria-selected] mark").first).to_be_in_viewport()
    nb.check_fit("rows")
    nb.page.mouse.click(*nb.point(".dl-chart >> nth=0", 30.5 / 40))
    expect(explorer.get_by_text("3. tick 30, id 0: differs")).to_be_in_viewport()
    explorer.get_by_role("button", name="Next difference").click()
    expect(explorer).to_contain_text("3. tick 30, id 1: differs")
    explorer.get_by_role("button", name="Tolerate").click()
    expect(explorer.locator(".dl-verdict")).to_contain_text("tick 31, id 1")
    explorer.get_by_role("button", name="Ignore x").click()
    expect(explorer.locator(".dl-badge")).to_have_text("OK")
    expect(explorer.locator("code")).to_contain_text("--ignore x --tolerance")


def test_events_and_a_bisection(nb):
    expect(run(nb, "events").locator(".dl-fields")).to_contain_text("data.hp")
    nb.check_fit("events")
    run(nb, "bisection").get_by_role("tab", name="events.diffs").click()
    expect(nb.grid("events.diffs").locator("tbody tr").first).to_be_visible()
    nb.check_fit("bisection")


def test_a_table_keeps_spaces_and_every_digit(nb):
    explorer = run(nb, "tables")
    assert '"a  b"' in nb.grid("diffs").inner_text()
    explorer.get_by_placeholder("filter by text").fill("92233")
    expect(nb.grid("diffs").locator("tbody tr")).to_have_count(1)
    nb.click_row("diffs", str(2**63))
    expect(explorer.locator(".dl-answer")).to_contain_text("exact")
    expect(explorer.locator("img")).to_be_visible()
    nb.check_fit("tables")


def test_an_explorer_is_saved_and_never_looks_live_without_its_kernel(browser, lab):
    count = "import ipywidgets\nprint(len(ipywidgets.widgets.widget._instances), 'widgets')\n"
    nb = Notebook(browser, lab, "life", count + CELLS["trace"])
    page, output = nb.page, nb.page.locator(".jp-OutputArea").first
    for alive in (0, 2, 2):
        nb.run(0)
        expect(output).to_contain_text(f"{alive} widgets")
    expect(output.locator(".dl-still")).to_be_attached()
    expect(output.locator(".dl-still")).to_be_hidden()
    page.mouse.click(*nb.point(".dl-lanes", 0.5, 0.9))
    expect(nb.explorer).to_contain_text("of Turn")
    with page.expect_response(lambda r: r.request.method == "PUT" and "life.ipynb" in r.url):
        page.keyboard.press("Control+s")
    shutil.copy(nb.folder / "life.ipynb", nb.folder / "saved.ipynb")

    def is_still(output):
        expect(output.locator(".dl-still img")).to_be_visible()
        expect(output.locator(".dl-still")).to_contain_text("Run the cell for the live explorer")
        expect(output.locator(".dl-grid")).to_have_count(0)

    nb.menu("Kernel", "Restart Kernel\N{HORIZONTAL ELLIPSIS}")
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    is_still(output)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    nb.run(0)
    nb.menu("Kernel", "Shut Down Kernel")
    is_still(output)
    page.context.close()

    saved = Notebook(browser, lab, "saved").page
    is_still(saved.locator(".jp-OutputArea").first)
    expect(error := saved.get_by_text("model not found")).to_be_attached()
    expect(error).to_be_hidden()
    saved.context.close()


def test_a_report_reads_on_a_phone_with_the_network_off(browser, tmp_path):
    make_log(tmp_path)
    report = dl.compare_trace(tmp_path / "run.jsonl").report(tmp_path / "run.html")
    page = browser.new_context(offline=True, viewport={"width": 375, "height": 700}).new_page()
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(report.as_uri())
    expect(page.locator(".dl-verdict")).to_be_in_viewport()
    for fragment in (NASTY, "line 92", "player+0x2b0:4", "Not checked", "SHA-256", str(BIG)):
        expect(page.locator("body")).to_contain_text(fragment)
    expect(page.locator("body")).not_to_contain_text("import detlab")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    ours = page.locator("td", has_text=str(BIG - 1)).bounding_box()
    assert ours["x"] + ours["width"] <= 375
    plot, guards = (image.get_attribute("alt") for image in page.locator("img").all())
    assert "Move differs first at 13" in plot and "Move player: original wrote" in guards
    assert page.locator("script").count() == 0
    assert [url for url in fetched if not url.startswith("data:")] == [report.as_uri()]
    if folder := os.environ.get("DETLAB_SCREENSHOTS"):
        page.screenshot(path=Path(folder, "report.png"), full_page=True)
