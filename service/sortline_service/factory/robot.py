"""Tells robots of each part, as a line of text over TCP."""

import re
import socket
import time
from contextlib import suppress

from sortline_service.factory.link import Link
from sortline_service.line.states import State
from sortline_service.link_settings import RobotSettings
from sortline_service.picks import Pick, Picker
from sortline_service.records import Reason
from sortline_service.web.plant import Plant

_LOOK_S = 0.02
_STALE_S = 1  # after its decision, as when the database was held up
_MOST_ROBOTS = 8
_BUFFER_BYTES = 2**15  # a robot that is this far behind is dropped, since its parts have long passed


class Robot(Link):
    def __init__(self, plant: Plant, settings: RobotSettings):
        super().__init__(f"robot {settings.host}:{settings.port}")
        self._plant, self._address = plant, (settings.host, settings.port)
        self._picker = Picker(plant.file.config.robot_with_belt())
        self._sockets: list[socket.socket] = []  # the listener, and then the robots

    def open(self) -> None:
        self._sockets = [self.listen(*self._address)]
        self._sockets[0].setblocking(False)
        self._seen = self._plant.store.pictured.count

    def close(self) -> None:
        while self._sockets:
            self._sockets.pop().close()

    def work(self) -> None:
        time.sleep(_LOOK_S)
        self._admit()
        line, calibration = self._plant.line, self._plant.file.config.calibration
        self._seen, records = self._plant.store.pictured.after(self._seen)
        if not calibration or (line.picture and line.picture.size != calibration.picture_size):
            self.problem = f"{self.name}: the camera must be calibrated, on the Set-up page"
            return
        if (settings := self._plant.file.config.robot_with_belt()) != self._picker.settings:
            self._picker = Picker(settings)
        recipe, picks = line.snapshot.recipe, []
        for record in records:
            is_stale = time.time() - record.triggered_at - (record.decided_ms or 0) / 1000 > _STALE_S
            veto = Reason.STOPPED if line.state is not State.RUNNING else Reason.TOO_LATE if is_stale else None
            picks += self._picker.new_parts(record, recipe, calibration, veto)
        self.problem = f"{self.name}: no encoder count comes with the triggers" if self._picker.is_uncounted else None
        self._plant.picks.extend(picks)
        if data := "".join(map(as_line, picks)).encode():
            self._send(data)

    def _admit(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            robot = self._sockets[0].accept()[0]
            self._sockets.append(robot)
            robot.setblocking(False)
            robot.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            robot.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            if len(self._sockets) > 1 + _MOST_ROBOTS:  # the oldest is likeliest to have lost its cable
                self._sockets.pop(1).close()

    def _send(self, data: bytes) -> None:
        for robot in self._sockets[1:]:
            with suppress(OSError):
                if robot.send(data) == len(data):
                    continue
            self._sockets.remove(robot)
            robot.close()
            self.counts["dropped_robots"] += 1


def as_line(pick: Pick) -> str:
    """The type comes last, and holds nothing that ends a field or a line."""
    fields = (pick.part, pick.index, pick.gate, pick.x_mm, pick.y_mm, pick.angle_deg, pick.encoder_count, pick.reason)
    name = re.sub(r"[,\x00-\x1f\x85\u2028\u2029]", " ", pick.type)
    return ",".join("" if field is None else str(field) for field in (*fields, name)) + "\r\n"
