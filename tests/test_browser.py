"""The tour in JupyterLab and Notebook 7, in headless Chromium. `SPOC_TEST_SCREENSHOTS` names a folder for pictures."""

import json
import os
import re
import shutil

import nbformat
import pytest
from harness import ROOT
from playwright.sync_api import expect, sync_playwright
from server import TOKEN, jupyter_options, serving

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
ENDLESS = "%%sarek\nprint (6 * 7)\nrun (kern v -> while v.(0) > -9. do () done) c"
IN_C = "%%cuda\n/* a remark */ __global__ void nothing(const int count) { volatile int spare; }"
EVERY_COUNTER = """%%sarek --profile
let busy = kern (a : float32 vector) (b : float32 vector) (total : float32 vector) ->
  let staged, t, i = shared 8192, thread_idx_x, global_thread_id in
  staged.(32 * t) <- a.((i * 33) mod length a) *. 2. (* a long remark, which makes this line as wide as lines get *);
  block_barrier ();
  if t mod 2 = 0 then b.((i * 17) mod length b) <- staged.(32 * t) else atomic_add total 0 1.
run busy (view (-1) a) (view (-1) b) (zeros 1) ~block:256"""
KEY_COLUMNS = [
    ["heat", "source", "sectors/load", "sectors/store", "active lanes", "loads", "stores"],
    ["heat", "source", "sectors/load", "sectors/store", "conflicts/access", "atomic collisions", "divergent"],
    ["name", "memory"],
    ["case", "median", "20% to 80%", "GB/s"],
]
ENDS_OF_HEADINGS = """table => [...table.rows[0].cells].map(
    cell => [cell.textContent.replace("\\u200b", ""), cell.getBoundingClientRect().right])"""
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("there is no Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


def save_settings(folder, plugin, **settings):
    path = folder / "lab/user-settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


@pytest.fixture
def address(kernelspec, tmp_path, theme):
    notebook = nbformat.read(ROOT / "notebooks/tour.ipynb", 4)
    for cell in notebook.cells:
        cell.get("outputs", []).clear()
    notebook.cells += map(nbformat.v4.new_code_cell, [IN_C, ENDLESS, "%sarek length c + 1"])
    nbformat.write(notebook, tmp_path / "tour.ipynb")
    config = tmp_path / "config"
    save_settings(config, "apputils-extension/themes", theme=f"JupyterLab {theme}")
    save_settings(config, "apputils-extension/notification", fetchNews="false", checkForUpdates=False)
    save_settings(config, "notebook-extension/tracker", windowingMode="none")
    for plugin, settings in json.loads((ROOT / "install/lab-overrides.json").read_text()).items():
        save_settings(config, plugin.removeprefix("@jupyterlab/").replace(":", "/"), **settings)
    env = {**os.environ, "JUPYTER_CONFIG_DIR": str(config), "JUPYTER_DATA_DIR": str(tmp_path / "data")}
    with serving("jupyter_server", *jupyter_options(tmp_path), env=env) as url:
        yield url


def open_notebook(browser, url, width, height):
    page = browser.new_page(viewport={"width": width, "height": height})
    page.set_default_timeout(120_000)
    # Until the page has its kernel, running a cell does nothing.
    with page.expect_websocket(lambda socket: "/api/kernels/" in socket.url):
        page.goto(f"{url}?token={TOKEN}")
    expect(page.locator(".jp-Toolbar-kernelName")).to_contain_text("spoc")
    expect(page.locator('.jp-Notebook-ExecutionIndicator[data-status="idle"]')).to_be_attached()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()
    return page


def colour(cell, word):
    token = cell.locator(".cm-line span", has_text=word).first
    return token.evaluate("token => getComputedStyle(token).color")


@pytest.mark.parametrize("theme", ["Light", "Dark"])
@pytest.mark.parametrize("application", ["lab/tree", "notebooks"])
def test_the_tour(browser, address, application, theme):
    page = open_notebook(browser, f"{address}/{application}/tour.ipynb", 1300, 2400)
    cells = page.locator(".jp-CodeCell")
    in_c, endless, after = (cells.nth(index) for index in (-3, -2, -1))
    expect(endless.locator(".jp-OutputArea")).to_contain_text("42")
    page.locator('[data-command="notebook:interrupt-kernel"]').click()
    expect(endless.locator(".jp-OutputArea")).to_contain_text("interrupted")
    after.locator(".cm-content").click()
    page.keyboard.press("Control+Enter")
    expect(after.locator(".jp-OutputArea")).to_contain_text("1000001")

    plots = page.locator(".jp-RenderedImage img")
    assert plots.evaluate_all("all => all.filter(plot => plot.naturalWidth >= 2 * plot.width).length") >= 6
    # `done` and `volatile` are no keywords in Rust, which the notebook's other cells hold.
    assert colour(endless, "done") == colour(endless, "while") != colour(endless, "6")
    assert colour(in_c, "const") == colour(in_c, "volatile") != colour(in_c, "a remark")

    if folder := os.environ.get("SPOC_TEST_SCREENSHOTS"):
        for name, cell in (("end", after), ("start", cells.first)):
            cell.scroll_into_view_if_needed()
            page.screenshot(path=f"{folder}/{application.split('/')[0]}-{theme}-{name}.png")
    page.close()


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_a_laptop_shows_the_key_columns_and_the_manual(browser, address, theme, tmp_path):
    profile = re.search(r"```ocaml\n(%%sarek --profile\n.*?)```", (ROOT / "docs/tools.md").read_text(), re.S)[1]
    bench = "%%bench --sweep s=8,16,32,64\nrun flip a b ~over:a ~block:(s, s)"
    cells = [nbformat.v4.new_code_cell(code) for code in (profile, EVERY_COUNTER, "%devices", bench)]
    cells.append(nbformat.v4.new_markdown_cell("[the manual](../docs/tools.md)"))
    metadata = nbformat.read(tmp_path / "tour.ipynb", 4).metadata
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    (tmp_path / "notebooks").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), tmp_path / "notebooks/narrow.ipynb")

    page = open_notebook(browser, f"{address}/lab/tree/notebooks/narrow.ipynb", 1280, 3400)
    tables = page.locator(".jp-OutputArea table")
    expect(tables).to_have_count(len(KEY_COLUMNS))
    for table, names in zip(tables.all(), KEY_COLUMNS, strict=True):
        edge = table.evaluate("own => own.closest('.jp-OutputArea').getBoundingClientRect().right")
        ends = dict(table.evaluate(ENDS_OF_HEADINGS))
        assert [name for name in names if ends[name] > min(edge, 1280)] == []
    if folder := os.environ.get("SPOC_TEST_SCREENSHOTS"):
        expect(page.locator('.jp-Notebook-ExecutionIndicator[data-status="idle"]')).to_be_attached()
        page.screenshot(path=f"{folder}/narrow-{theme}.png")
    page.get_by_role("link", name="the manual").click()
    expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text("Checking")
    page.close()
