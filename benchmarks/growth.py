"""Times each other command and route on a simulated line's usual amount of pictures, and on ten times as many."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from identity import ELEVENTH, drawn
from rigs.line import COMMAND, Board, Daemon, line_toml
from sortline_hardware.pictures import write_picture
from sortline_hardware.simulator.feed import Feed
from sortline_hardware.simulator.tiles import TYPES

_TAUGHT_SHARE = 0.2
_TURNS = 3


class Stopwatch:
    def __init__(self):
        self.times_ms = defaultdict(list)

    @contextmanager
    def timing(self, name):
        started_s = time.perf_counter()
        yield
        self.times_ms[name].append(1000 * (time.perf_counter() - started_s))

    def command(self, name, *arguments):
        with self.timing(f"sortline {name}"):
            subprocess.run([*COMMAND, *name.split(), *arguments], capture_output=True, check=True)

    def route(self, daemon, method, path, name=None, **options):
        for _ in range(_TURNS):
            with self.timing(f"{method} {name or path}"):
                daemon.api.request(method, path, **options).raise_for_status()


def on_pictures(watch, folder, count):
    """Leaves the pictures of known tiles, and those of a new type, in `belt`."""
    tiles, new = folder / "tiles", folder / "belt" / "new"
    watch.command("dataset simulate", tiles, f"--images={count}")
    watch.command("dataset check", tiles)
    watch.command("evaluate", tiles, "--split=train")
    watch.command("detect", tiles)
    watch.command("detect --draw", folder / "drawn", tiles)
    new.mkdir(parents=True)
    for number in range(1, count + 1):
        is_new = number <= _TAUGHT_SHARE * count
        picture = drawn(Feed(1), number, ELEVENTH if is_new else None)[0]
        write_picture((new if is_new else new.parent) / f"{number:06}.jpg", picture)
    watch.command("teach", new, "--type=K", "--out", folder / "k.sortline")
    watch.command("model info")
    watch.command("init", folder / "fresh")
    for path in new.iterdir():
        path.rename(new.parent / path.name)


def on_a_line(watch, folder, count):
    board, api = Board(folder / "board"), "/api/v1"
    toml = line_toml(board, f"kind = 'folder'\npath = '{folder / 'belt'}'", TYPES) + "[storage]\nsample_every = 1"
    with closing(Daemon(folder, toml).start()) as daemon:
        parts = [board.trigger()[0] for _ in range(count)]
        time.sleep(1)  # for the last pictures to be kept
        for path, methods in daemon.api.get("/openapi.json").json()["paths"].items():
            wanted = [one for one in methods.get("get", {}).get("parameters", []) if one["required"]]
            if "get" in methods and not wanted and not path.endswith("events"):
                watch.route(daemon, "GET", path)
        recipe = daemon.ask("GET", "recipes")[0]["id"]
        for action in (f"trial?newest={count}", "activate"):
            watch.route(daemon, "POST", f"{api}/recipes/{recipe}/{action}", f"{api}/recipes/ID/{action.split('?')[0]}")
        feeding = {"type": "K", "parts": parts[: round(_TAUGHT_SHARE * count)]}
        watch.route(daemon, "POST", f"{api}/types/trial", json=feeding)
        watch.route(daemon, "POST", f"{api}/lots", json={"name": "a"})
        scale = (count / 200) ** 0.5  # the pixels grow with the count
        picture = cv2.resize(drawn(Feed(1), 1)[0], None, fx=scale, fy=scale)
        watch.route(daemon, "POST", f"{api}/detect", content=cv2.imencode(".jpg", picture)[1].tobytes())
        for order in ("trigger", "stop"):
            watch.route(daemon, "POST", f"{api}/line/{order}")
    settings = f"--config={folder / 'line.toml'}"
    watch.command("doctor", settings)
    watch.command("replay", settings)
    watch.command("backup", folder / "all.zip", settings)
    watch.command("restore", folder / "all.zip", folder / "again")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, nargs="+", default=[200, 2000])
    counts, rows = parser.parse_args().pictures, defaultdict(list)
    for count in counts:
        with tempfile.TemporaryDirectory() as name:
            on_pictures(watch := Stopwatch(), Path(name), count)
            on_a_line(watch, Path(name), count)
        for what, times_ms in watch.times_ms.items():
            rows[what].append(np.median(times_ms))
    print(f"{'Median ms, by pictures':<44}" + "".join(f"{count:>10}" for count in counts))
    for what, medians_ms in rows.items():
        print(f"{what:<44}" + "".join(f"{ms:10.0f}" for ms in medians_ms))


if __name__ == "__main__":
    main()
