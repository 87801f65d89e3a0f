"""Times the daemon with many parts stored, and then the line while pages and exports crowd it."""

import argparse
import os
import shutil
import signal
import socket
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from history import fill
from rigs import gentl
from rigs.line import Board, Daemon, wait_for
from rigs.tracking import TrackingRig
from soak import camera_table
from sortline_hardware.simulator.render import render
from sortline_hardware.simulator.tiles import TYPES, Tile
from trigger_to_command import VIEWS


def questions(days):
    def ago(share, **less):
        return (datetime.now() - timedelta(days * share, **less)).isoformat(timespec="seconds")

    month = f"since={datetime.now().date() - timedelta(30)}"
    return {
        "status": "status",
        "newest parts": "parts",
        "a type": "parts?type=C",
        "rechecks": "parts?outcome=recheck",
        "a rare outcome": "parts?outcome=lost",
        "a type that never was": "parts?type=Z",
        "an old lot and a reason": "parts?lot=3&reason=unsure",
        "an old hour": f"parts?since={ago(0.8, hours=1)}&until={ago(0.8)}",
        "all filters": f"parts?since={ago(1)}&until={ago(0.1)}&lot=20&type=C&outcome=recheck&reason=cut_off",
        "sorted, until lately": f"parts?outcome=sorted&until={ago(0.01)}",
        "a month by shift": f"reports?by=shift&{month}",
        "a month by day": f"reports?by=day&{month}",
        "a month by lot": f"reports?by=lot&{month}",
        "a month as xlsx": f"exports/report?format=xlsx&{month}",
        "trend": "trend",
    }


def time_questions(daemon, days):
    print(f"{'ms':<26}{'first':>8}{'median':>8}{'95th':>8}")
    for name, path in questions(days).items():
        times_ms = []
        for _ in range(40):
            started_s = time.perf_counter()
            daemon.api.get(f"/api/v1/{path}").raise_for_status()
            times_ms.append(1000 * (time.perf_counter() - started_s))
        print("{:<26}{:8.1f}{:8.1f}{:8.1f}".format(name, times_ms[0], *np.percentile(times_ms, [50, 95])), flush=True)


def export(daemon, query="", ending=None):
    process, rows, megabytes, started_s = psutil.Process(daemon.process.pid), -1, [], time.perf_counter()
    with daemon.api.stream("GET", f"/api/v1/exports/parts?{query}") as answer:
        for piece in answer.iter_bytes():
            rows += piece.count(b"\n")
            megabytes.append(process.memory_info().rss / 1e6)
            if ending and ending.is_set():
                break
    memory = ", ".join(f"{one.max():.0f}" for one in np.array_split(megabytes, min(4, len(megabytes))))
    print(f"Export: {rows:,} rows in {time.perf_counter() - started_s:.1f} s; most MB in each quarter: {memory}")


def stalled(daemon, path):
    """It asks, and never reads."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    client.connect(("127.0.0.1", urlsplit(daemon.url).port))
    client.sendall(f"GET /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return closing(client)


def sort_for(seconds, daemon, plant, data, name):
    first = daemon.ask("GET", "parts?limit=1")["items"][0]["id"]
    plant.feeding = True
    time.sleep(seconds)
    plant.feeding = False
    wait_for(lambda: not plant.machine.belt.loads and not daemon.status()["counts"]["in_flight"], 60)
    with closing(sqlite3.connect(data / "sortline.db")) as db:
        reasons = dict(db.execute("SELECT reason, count(*) FROM parts NOT INDEXED WHERE id > ? GROUP BY 1", [first]))
        times_ms = [ms for (ms,) in db.execute("SELECT command_ms FROM parts WHERE id > ? AND command_ms", [first])]
    spread = "median {:.1f}, 99th {:.1f}, most {:.1f}".format(*np.percentile(times_ms, [50, 99, 100]))
    print(f"{name}: {reasons}; trigger to command, ms: {spread}", flush=True)


def crowd(seconds, daemon, plant, data):
    daemon.start()
    sort_for(seconds / 3, daemon, plant, data, "Alone")
    with sync_playwright() as playwright, stalled(daemon, "events"), stalled(daemon, "exports/parts"):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        pages = [browser.new_page() for _ in VIEWS]
        for page, view in zip(pages, VIEWS, strict=True):
            page.goto(f"{daemon.url}/#{view}")
            page.locator("#state.running").wait_for()
        ending = threading.Event()

        def keep_exporting():
            while not ending.is_set():
                export(daemon, ending=ending)

        def keep_switching():
            recipe, times_s = daemon.ask("GET", "recipes")[0]["id"], []
            while not ending.wait(10):
                for action in ("trial?newest=20", "activate"):
                    started_s = time.perf_counter()
                    daemon.ask("POST", f"recipes/{recipe}/{action}", timeout=300)
                times_s.append(time.perf_counter() - started_s)
            print(f"{len(times_s)} trials and recipe switches; a switch took up to {max(times_s):.1f} s")

        threads = [threading.Thread(target=work) for work in (keep_exporting, keep_switching)]
        for thread in threads:
            thread.start()
        sort_for(seconds, daemon, plant, data, "Ten pages, two stalled clients, an export and switches")
        ending.set()
        for thread in threads:
            thread.join()
        print("In the simulated bins:", plant.machine.tally())
        for page in pages[1:]:
            page.close()
        time_lost_connection(daemon, pages[0])


def time_lost_connection(daemon, page):
    times_s = []
    for number in range(10):
        page.locator("#state:not(.lost)").wait_for()
        time.sleep(0.5 + 0.037 * number)
        daemon.process.send_signal(signal.SIGSTOP)
        started_s = time.perf_counter()
        page.wait_for_function("() => document.querySelector('#state.lost')")
        times_s.append(time.perf_counter() - started_s)
        daemon.process.send_signal(signal.SIGCONT)
    print(f"The page shows a frozen daemon after {min(times_s):.2f} to {max(times_s):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=10_000_000)
    parser.add_argument("--days", type=float, default=30, help="over which they were sorted")
    parser.add_argument("--data", type=Path, help="a folder to keep them in, for the next run")
    parser.add_argument("--only", choices=["questions", "export", "crowd"])
    parser.add_argument("--seconds", type=float, default=180, help="of the crowd")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, SORTLINE_RIG=f"{name}/rig"):
        folder, data = Path(name), (arguments.data or Path(name, "data")).absolute()
        fill(data, arguments.parts, arguments.days)
        print(f"Database: {(data / 'sortline.db').stat().st_size / 1e9:.2f} GB")
        with (
            closing(gentl.CameraRig(gentl.build(folder), folder / "rig")) as rig,
            closing(TrackingRig(Board(folder / "board"), "H", 600, rig)) as plant,
        ):
            rig.show(render([Tile("H", TYPES["H"], 0.4, False, 1, 80, 60)], np.random.default_rng(0)))
            toml, starts_s = f"{plant.toml(camera_table(rig, 'hardware'))}[storage]\npath = '{data}'\n", []
            for _ in range(5):
                started_s = time.perf_counter()
                with closing(Daemon(folder, toml)) as daemon:
                    daemon.api.get("/healthz").raise_for_status()
                    starts_s.append(time.perf_counter() - started_s)
            print("Start to /healthz, s:", ", ".join(f"{seconds:.2f}" for seconds in starts_s))
            with closing(Daemon(folder, toml)) as daemon:
                if arguments.only in (None, "questions"):
                    time_questions(daemon, arguments.days)
                if arguments.only in (None, "export"):
                    export(daemon)
                if arguments.only in (None, "crowd"):
                    crowd(arguments.seconds, daemon, plant, data)


if __name__ == "__main__":
    main()
