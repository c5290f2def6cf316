"""The dashboard beside optuna-dashboard on the same trials, in Chromium.

python benchmarks/dashboard.py PATH_TO_OPTUNA_DASHBOARD [--trials 10000] [--rounds 3] [--folder DIR]
"""

import argparse
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright
from timings.studies import PLAIN

import ridgewalk as rw

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
# Either page is useful once it shows the best result, and a picture of progress with its dots.
USEFUL = """(best) => document.querySelectorAll('.scatterlayer .point').length > 10
    && [...document.querySelectorAll('#answer, h3')].some((part) => part.textContent.includes(best))"""
ANSWERED = "() => document.querySelector('.advice') !== null"
DRAWN = "() => document.querySelector('#contour .plot svg') && document.body.ariaBusy === 'false'"
IDLE_SECONDS = 30


def cpu_seconds(*roots):
    """Return the CPU time of some processes and all that they started."""
    total = 0.0
    for process in [one for root in roots for one in (root, *root.children(recursive=True))]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def wait(page, condition, argument=None):
    page.wait_for_function(condition, arg=argument, polling=50, timeout=900_000)


@contextmanager
def served(command):
    """Start a server on loopback, and give its address and process once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], **quiet) as server:
        try:
            while not any(one.status == psutil.CONN_LISTEN for one in server.net_connections()):
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.terminate()


@contextmanager
def browsing(playwright):
    """Give a page in a browser with nothing cached, which can reach only loopback, and its process."""
    flags = [*FLAGS, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags) as browser:
        found = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
        (pid,) = [one["id"] for one in found if one["type"] == "browser"]
        yield browser.new_page(viewport={"width": 1360, "height": 900}), psutil.Process(pid)


def visit(playwright, command, path, best, *, is_ours, idles):
    """Return seconds and shares of a core for one start of a server, by what they measure."""
    figures = {}
    with browsing(playwright) as (page, browser):
        start, before = time.monotonic(), cpu_seconds(browser)
        with served(command) as (address, server):
            opened = time.monotonic()
            page.goto(address + path, wait_until="commit")
            wait(page, USEFUL, best)
            figures["First useful screen, from the command, s"] = time.monotonic() - start
            figures["First useful screen, from opening the address, s"] = time.monotonic() - opened
            figures["CPU until then, server and browser, s"] = cpu_seconds(server, browser) - before
            if is_ours:
                wait(page, ANSWERED)
                figures["The model's pick and advice, from the command, s"] = time.monotonic() - start
                wait(page, DRAWN)
                figures["Every picture, from the command, s"] = time.monotonic() - start
            if idles:
                figures |= idle(page, server, browser)
    print(figures | {"load": psutil.getloadavg()[0]}, file=sys.stderr, flush=True)
    return figures


def idle(page, server, browser):
    page.evaluate("new Promise(requestIdleCallback).then(() => null)")
    page.wait_for_timeout(IDLE_SECONDS * 1000)  # The peer gives no sign that it has finished drawing.
    before, start = [cpu_seconds(server), cpu_seconds(browser)], time.monotonic()
    page.wait_for_timeout(IDLE_SECONDS * 1000)
    used = [cpu_seconds(root) - old for root, old in zip((server, browser), before, strict=True)]
    shares = [100 * seconds / (time.monotonic() - start) for seconds in used]
    return {"Idle server, % of a core": shares[0], "Idle browser, % of a core": shares[1]}


def write(study, params):
    """Store a result, and return how long that took in milliseconds."""
    start = time.monotonic()
    study.add(params, PLAIN.outcomes(params))
    return 1000 * (time.monotonic() - start)


def writes(study, count):
    times = []
    for params in PLAIN.history(count, 1):
        times.append(write(study, params))
        time.sleep(0.05)
    return f"median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms"


def follow(playwright, command, file):
    """Print how soon a stored result shows, and what the dashboard does to a writer."""
    study = rw.Study.open(file)
    print("A write, alone:", writes(study, 150))
    with browsing(playwright) as (page, _), served(command) as (address, _):
        page.goto(address, wait_until="commit")
        print("A write, as the page opens and follows:", writes(study, 150))
        wait(page, DRAWN)
        delays = []
        for index, params in enumerate(PLAIN.history(20, 2)):
            time.sleep(index / 20)  # So that the writes fall on all parts of the page's cycle.
            write(study, params)
            start, count = time.monotonic(), f"{len(study.trials):,} trials"
            wait(page, "(count) => document.getElementById('count').textContent === count", count)
            delays.append(time.monotonic() - start)
        print(f"A result shows after: median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s")


def main(peer, trials, rounds, folder):
    file, peers_file = folder / "ours.db", folder / f"optuna-{trials}.db"
    url = f"sqlite:///{peers_file}"
    file.unlink(missing_ok=True)
    best = str(PLAIN.ours(trials, 0, storage=file).best.value)[:6]
    if not peers_file.exists():  # It takes minutes to fill.
        PLAIN.theirs(trials, 0, storage=url)
    command = [sys.executable, "-m", "ridgewalk", "dashboard", str(file)]
    with sync_playwright() as playwright:
        ours, theirs = [], []
        for turn in range(rounds):
            ours.append(visit(playwright, command, "/", best, is_ours=True, idles=not turn))
            theirs.append(
                visit(playwright, [peer, url], "/dashboard/studies/1", best, is_ours=False, idles=not turn)
            )
        print(f"| {trials:,} trials | Ridgewalk | optuna-dashboard |\n|---|---|---|")
        for name in ours[0]:
            sides = ([one[name] for one in side if name in one] for side in (ours, theirs))
            print(f"| {name} |", *(f"{statistics.median(side):.1f} |" if side else "|" for side in sides))
        follow(playwright, command, file)
    print("Load on the machine:", psutil.getloadavg())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="The optuna-dashboard program, in an environment of its own.")
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        parser.add_argument("--folder", type=Path, default=scratch, help="Keeps the studies for another run.")
        main(**vars(parser.parse_args()))
