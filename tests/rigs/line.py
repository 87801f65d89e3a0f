"""`sortline serve` as a real process, and a controller board on a pty."""

import os
import re
import select
import subprocess
import sys
import time
import tty
from contextlib import suppress

import httpx
import psutil

TOKEN = "a-token-for-tests"
ALARM_S, RETURN_S = 2, 5  # as promised
COMMAND = [sys.executable, "-m", "sortline_cli"]


def wait_for(condition, timeout_s=20):
    """Gives the condition's first true value."""
    give_up_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < give_up_s, "waited in vain"
        time.sleep(0.02)
    return value


class Board:
    """Its port is a link, as in /dev/serial/by-id, so that it can be unplugged and come back."""

    def __init__(self, port):
        self.port = port
        self.plug()

    def plug(self):
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        self.port.symlink_to(os.ttyname(self._far))
        self._unread = b""

    def unplug(self):
        if self.port.is_symlink():
            self.port.unlink()
            os.close(self._near)
            os.close(self._far)

    def never_wait(self):
        os.set_blocking(self._near, False)

    def write(self, data):
        os.write(self._near, data)

    def read(self, timeout_s):
        return os.read(self._near, 65536) if select.select([self._near], [], [], timeout_s)[0] else b""

    def line(self, timeout_s=10):
        """The next line from the PC, or None."""
        while b"\n" not in self._unread:
            if not (data := self.read(timeout_s)):
                return None
            self._unread += data
        line, self._unread = self._unread.split(b"\n", 1)
        return line.decode()

    def command(self):
        word, part, gate = self.line().split()
        assert word == "SORT"
        return int(part), int(gate)

    def trigger(self):
        """One part, well after the one before. Gives its id and its gate."""
        time.sleep(0.01)
        self.write(b"TRIG\r\n")
        return self.command()


def line_toml(board, camera, gates, *, model=None, controller="", server="", delay_ms=None):
    """`camera`, `controller` and `server` are further lines of their tables. Gates count from 1."""
    delay = f"delay_ms = {delay_ms}\n" if delay_ms else ""
    return (
        f"[server]\nport = 0\n{server}\n[camera]\n{camera}\n[controller]\nport = '{board.port}'\n{controller}\n"
        + (f"[model]\npath = '{model}'\n" if model else "")
        + "".join(f"[[gates]]\nnumber = {n}\ntypes = ['{name}']\n{delay}" for n, name in enumerate(gates, 1))
    )


class Daemon:
    """With no `toml`, it is the demo, which takes `options`."""

    def __init__(self, folder, toml, token=TOKEN, prefix=(), options=()):
        arguments = ["demo", "--port", "0", *options]
        if toml:
            (folder / "line.toml").write_text(toml, "utf-8")
            arguments = ["serve", "--config", folder / "line.toml"]
        self._log = folder / f"{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            environment = os.environ | {"SORTLINE_TOKEN": token}
            self.process = subprocess.Popen([*prefix, *COMMAND, *arguments], stderr=log, env=environment)
        with suppress(PermissionError):  # as on a PC of its own, while other tests train networks
            os.setpriority(os.PRIO_PROCESS, self.process.pid, os.nice(0) - 5)
        found = wait_for(lambda: re.search(r" at (https?://[^/\s]+)(\S*)\n", self.log()) or self.process.poll(), 90)
        assert self.process.poll() is None, self.log()
        self.url, self.link = found[1], found[1] + found[2]
        self.api = self.client(TOKEN)

    def client(self, token=None, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60, **options)

    def ask(self, method, path, json=None, status=None, **options):
        """The JSON of a success, or of this status."""
        answer = self.api.request(method, f"/api/v1/{path}", json=json, **options)
        assert answer.status_code == status if status else answer.is_success, answer.text
        return answer.json() if answer.content else None

    def log(self):
        return self._log.read_text()

    def start(self):
        assert self.api.post("/api/v1/line/start").json()["state"] == "running"
        return self

    def status(self):
        return self.api.get("/api/v1/status").json()

    def alarms(self):
        return {alarm["code"] for alarm in self.status()["alarms"]}

    def parts(self):
        """Oldest first."""

        def settled():
            """With a plain board, a part is marked as sorted just after its command has left."""
            page = self.ask("GET", "parts?limit=1000")
            leaving = (one for one in page["items"] if one["command_ms"] and one["controller_boot"] is None)
            return all(one["outcome"] != "in_flight" for one in leaving) and page

        return wait_for(settled)["items"][::-1]

    def line_process(self):
        children = psutil.Process(self.process.pid).children()
        (child,) = (one for one in children if any(file.path.endswith("writer.lock") for file in one.open_files()))
        return child

    def close(self):
        self.api.close()
        self.process.terminate()
        return self.process.wait(30)
