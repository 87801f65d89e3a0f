"""Independent programs on loopback: mbpoll as a PLC, and mosquitto."""

import itertools
import json
import re
import socket
import subprocess
from contextlib import suppress
from types import SimpleNamespace

from rigs.line import wait_for

TRIGGER, RESULT_ACK, MISSED, START, STOP, LOAD_RECIPE, CLEAR_ERROR = (1 << bit for bit in range(7))
READY, TRIGGER_ACK, VALID, RUNNING, ALARM, ORDER_DONE = (1 << bit for bit in range(6))
_SHORT = {"status": 0, "heartbeat": 1, "state": 2, "error": 3, "recipe": 4, "waiting": 5}
_SHORT |= {"type": 10, "gate": 11, "reason": 12, "score": 13}
_LONG = {"acquisition": 6, "part": 8, "triggers": 14, "sorted": 16, "recheck": 18, "lost": 20}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Plc:
    """It knows the registers from docs/factory.md alone."""

    def __init__(self, mbpoll):
        self.port = free_port()
        self._command = [mbpoll, "-0", "-1", "-o", "10", "-p", str(self.port)]
        self._beats = itertools.count(1)

    def toml(self, more="", writers="['127.0.0.1']", watchdog_ms=20_000):
        return f"[plc]\nport = {self.port}\nwriters = {writers}\nwatchdog_ms = {watchdog_ms}\n{more}\n"

    def poll(self, *arguments):
        return subprocess.run([*self._command, *map(str, arguments)], capture_output=True, text=True)

    def write(self, control=0, recipe=0, count=0):
        beat = next(self._beats) % 2**16
        return self.poll("-r", 0, "127.0.0.1", control, beat, recipe, *divmod(count, 2**16)).returncode == 0

    def read(self):
        words = list(map(int, re.findall(r"\[\d+\]:\s+(\d+)", self.poll("-r", 100, "-c", 22, "127.0.0.1").stdout)))
        long = {name: words[at] << 16 | words[at + 1] for name, at in _LONG.items() if words}
        return words and SimpleNamespace(**{name: words[at] for name, at in _SHORT.items()}, **long)

    def until(self, bits):
        return wait_for(lambda: (seen := self.read()) and seen.status & bits == bits and seen)

    def get_ready(self):
        wait_for(lambda: self.write() and self.read().status & READY)

    def order(self, bit, recipe=0):
        self.write(bit, recipe)
        seen = self.until(ORDER_DONE)
        self.write()
        return seen

    def trigger(self, count=0):
        self.write(TRIGGER, count=count)
        acquisition = self.until(TRIGGER_ACK).acquisition
        self.write()
        return acquisition

    def take(self, more=0):
        seen = self.until(VALID)
        self.write(RESULT_ACK | more)
        self.write()
        return seen


class Broker:
    """It keeps its subscriber's session through a restart. That subscriber has a port of its own, open to anyone."""

    def __init__(self, programs, folder, settings="allow_anonymous true"):
        self.port, self._own_port = free_port(), free_port()
        self._programs, self._folder, self._heard = programs, folder, folder / "heard.txt"
        (folder / "mosquitto.conf").write_text(
            f"per_listener_settings true\nuser root\npersistence true\npersistence_location {folder}/\n"
            f"max_queued_messages 0\nlistener {self._own_port} 127.0.0.1\nallow_anonymous true\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )
        self.start()
        with self._heard.open("w") as heard:
            self._subscriber = subprocess.Popen(self._subscribe("-c", "-i", "plant", "-d", "-t", "#"), stdout=heard)
        wait_for(lambda: "Subscribed" in self._heard.read_text())

    def _subscribe(self, *arguments):
        address = ["-h", "127.0.0.1", "-p", str(self._own_port)]
        return ["stdbuf", "-oL", self._programs[1], *address, "-q", "1", "-v", *arguments]

    def start(self):
        command = [self._programs[0], "-c", self._folder / "mosquitto.conf"]
        self._broker = subprocess.Popen(command, stderr=subprocess.DEVNULL)

        def listens():
            with suppress(OSError), socket.create_connection(("127.0.0.1", self._own_port)):
                return True

        wait_for(listens)

    def stop(self):
        self._broker.terminate()
        self._broker.wait()

    def heard(self, topic):
        return [json.loads(text) for text in re.findall(rf"^{topic} (.*)\n", self._heard.read_text(), re.MULTILINE)]

    def retained(self, topic):
        text = subprocess.run(self._subscribe("-C", "1", "-W", "10", "-t", topic), capture_output=True).stdout
        return json.loads(text.split(b" ", 1)[1])

    def close(self):
        self._subscriber.kill()
        self._subscriber.wait()
        self.stop()
