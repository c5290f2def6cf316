import math
import os
import re
import shutil
from contextlib import contextmanager

import matplotlib
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import ridgewalk as rw

matplotlib.use("agg")

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


class Reader:
    """A browser's page, and what a reader does with it."""

    def __init__(self, page):
        self.page = page

    def look_only_at(self, *figures):
        """Hide the other pictures, which the page then does not draw. Drawing is most of a test's time."""
        style = f"main figure:not({', '.join(figures)}) {{ display: none }}"
        self.page.evaluate(
            """(style) => {
                document.adoptedStyleSheets = [new CSSStyleSheet()];
                document.adoptedStyleSheets[0].replaceSync(style);
                drawCharts();
            }""",
            style,
        )

    def numbers(self, table="trials"):
        return list(map(int, self.page.locator(f"#{table} td:first-child button").all_text_contents()))

    def column(self, heading):
        position = self.page.locator("#trials th").all_text_contents().index(heading) + 1
        return self.page.locator(f"#trials td:nth-child({position})").all_text_contents()

    def sort_by(self, heading):
        self.page.locator("#trials").get_by_role("button", name=heading, exact=True).click()
        return self.numbers()

    def traces(self, figure, name=None):
        """Return what a picture holds once it is drawn."""
        self.page.locator(figure).scroll_into_view_if_needed()
        # A function, since the page's policy forbids evaluating an expression.
        self.page.wait_for_function("(at) => !charts.get(document.querySelector(at)).isStale", arg=figure)
        traces = self.page.locator(f"{figure} .plot").evaluate("(plot) => plot.data")
        return [trace for trace in traces if name in (None, trace.get("name"))]

    def drawn(self, figure, name):
        """Return the numbers of the trials that a picture draws under a name."""
        return sorted({n for trace in self.traces(figure, name) for n in trace["customdata"]})

    def pixel(self, figure, x, y):
        self.traces(figure)
        return self.page.locator(f"{figure} .plot").evaluate(
            """(plot, [x, y]) => {
                const [{ xaxis, yaxis }, box] = [plot._fullLayout, plot.getBoundingClientRect()];
                return [box.x + xaxis._offset + xaxis.d2p(x), box.y + yaxis._offset + yaxis.d2p(y)];
            }""",
            [x, y],
        )

    def drag(self, figure, start, end):
        mouse, ends = self.page.mouse, [self.pixel(figure, *point) for point in (start, end)]
        mouse.move(*ends[0])
        mouse.down()
        mouse.move(*ends[1], steps=2)
        mouse.up()
        self.page.locator("#filters fieldset").first.wait_for()


@pytest.fixture(scope="module")
def reading():
    """Open an address in Chromium, and check that it raises nothing and asks no other site for anything."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("chromium is not on PATH; on Debian, run: apt-get install chromium")

    @contextmanager
    def read(address, *figures, width=1280, color_scheme="light", has_touch=False, offline=False):
        page.goto("about:blank")
        complaints.clear()
        requests.clear()
        page.set_viewport_size({"width": width, "height": 740})
        page.emulate_media(color_scheme=color_scheme)
        page.unroute_all()
        if offline:
            page.route(re.compile("^(?!file:|blob:)"), lambda route: route.abort("internetdisconnected"))
        session.send("Emulation.setTouchEmulationEnabled", {"enabled": has_touch})
        page.goto(address)
        reader = Reader(page)
        reader.look_only_at(*figures)
        yield reader
        assert page.evaluate("isTouch") == has_touch
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert [text for text in complaints if "ERR_CONNECTION" not in text] == []
        assert all(url.startswith((address.partition("?")[0], "data:", "blob:")) for url in requests)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*QUIET, "--disable-gpu"])
        # The tests share a window, since opening one takes seconds.
        page, complaints, requests = browser.new_page(), [], []
        session = page.context.new_cdp_session(page)
        page.set_default_timeout(30_000)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda request: requests.append(request.url))
        yield read
        browser.close()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def study():
    """Every kind of parameter. The loss is least at lr = 0.01 with sgd, and trial 3 fails."""
    space = {
        "lr": rw.Real(1e-5, 1.0, log=True),
        "layers": rw.Int(1, 8),
        "batch": [16, 32, 128],
        "optimizer": ["adam", "sgd"],
        "momentum": rw.Real(0, 1, when={"optimizer": ["sgd"]}),
    }
    study = rw.Study(space, direction="minimize", seed=0)
    random = np.random.default_rng(0)
    for number in range(40):
        p = {
            "lr": 10 ** random.uniform(-5, 0),
            "layers": random.integers(1, 9),
            "batch": random.choice(space["batch"]),
            "optimizer": random.choice(space["optimizer"]),
            "momentum": random.random(),
        }
        loss = 5 + (math.log10(p["lr"]) + 2) ** 2 + 0.3 * abs(p["layers"] - 3) + (p["optimizer"] == "adam")
        study.add(p, None if number == 3 else loss)
    return study


@pytest.fixture(scope="session")
def trade_off():
    """Trials 0 to 2 are the front, 3 is beaten, and 4 would beat them all but breaks the limit."""
    study = rw.Study(
        {"x": rw.Real(0, 1)}, direction={"cost": "minimize", "yield": "maximize"}, limits={"heat": (None, 9)}
    )
    for x, cost, gain, heat in [
        (0.1, 3, 30, 1),
        (0.2, 1, 10, 2),
        (0.3, 2, 25, 3),
        (0.4, 4, 20, 4),
        (0.5, 0, 99, 10),
    ]:
        study.add({"x": x}, {"cost": cost, "yield": gain, "heat": heat})
    return study


@pytest.fixture(scope="session")
def limited():
    """The heat is x, so its limit rules out every x over 0.6."""
    space = {"x": rw.Real(0, 1), "y": rw.Real(0, 1)}
    study = rw.Study(space, direction={"gain": "maximize"}, limits={"heat": (None, 0.6)})
    for x, y in np.random.default_rng(0).random((15, 2)).tolist():
        study.add({"x": x, "y": y}, {"gain": x + y, "heat": x})
    return study


@pytest.fixture(scope="session")
def awkward():
    """A study in which every text that a user supplies is markup of some kind."""
    tag = "</script><img src=x onerror=\"document.title='run'\">"
    space = {r"$\nosuch{$": rw.Real(0, 1), "<b>{{ 7*7 }}": ["_under", "$a^$", tag, "温度\x00\ud800"]}
    study = rw.Study(space, direction={"$x_$ <i>": "minimize"}, name="<u>&amp;", seed=0)
    for trial in study.ask_batch(14):
        study.tell(trial, {"$x_$ <i>": (trial.params[r"$\nosuch{$"] - 0.4) ** 2, "info": {tag: tag}})
    study.tell(study.ask(), ValueError(tag))
    return study
