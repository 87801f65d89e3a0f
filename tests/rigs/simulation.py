"""The production sorter, link, frame pairing and firmware on a simulated clock, with seeded faults.

The detector is always right, and signs each detection with the serial number of the part that the
picture shows. So the checker can hold every record against what happened on the belt.
"""

import heapq
import random
from collections import Counter, deque
from copy import copy
from dataclasses import dataclass, field
from itertools import count, islice

from sortline_firmware.controller import Controller
from sortline_firmware.wire import MASK, Reader
from sortline_hardware.cameras import MissedPictureError
from sortline_hardware.cameras.pairing import Arrival, OutOfStepError, Pairing
from sortline_hardware.cameras.station import Shots
from sortline_hardware.controllers import Report, Trigger
from sortline_hardware.controllers.tracking_protocol import REMEMBERED_PARTS, Link
from sortline_hardware.simulator.belt import Belt, Load
from sortline_hardware.simulator.machine import BINS
from sortline_service.config import Config
from sortline_service.line.sorter import Sorter, Surroundings
from sortline_service.line.states import Event, State
from sortline_service.recipe import Recipe
from sortline_service.records import Outcome, Reason
from sortline_service.vision import Detection
from sortline_service.vision.model_file import BUNDLED, Model

STEP_US, SPEED_MM_S, ACCELERATION_MM_S2 = 5000, 1000, 2000
EVEN_PITCH_MM = 130
STEP_S = STEP_US / 1e6
MANIFEST = Model.read(BUNDLED).manifest
FAULTS = (
    *("lost lines", "doubled lines", "corrupt lines", "late lines", "cut link", "one-way link"),
    *("lost frames", "ignored triggers", "late frames", "slow camera", "stray frames", "slow inference"),
    *("pc restart", "power cut", "pc freeze", "controller restart", "controller stall", "clock step"),
    *("belt stop", "speed change", "roll back", "crowding", "jam", "dust", "stop"),
)


def line_config(encoder):
    belt = {"counts_per_mm": 2} if encoder else {"speed_mm_s": SPEED_MM_S}
    mechanics = {"width_mm": 20, "actuator_ms": 10, "pulse_ms": 15, "retract_ms": 10}
    gates = [
        {
            "number": n,
            "types": [name],
            "distance_mm": 200 + 60 * n,
            **mechanics,
            **({"confirm_ms": 60} if n % 2 else {}),
        }
        for n, name in BINS.items()
    ]
    controller = {"kind": "tracking", "port": "-", "acceleration_mm_s2": ACCELERATION_MM_S2, **belt}
    return Config.model_validate({"camera": {"kind": "folder", "path": "-"}, "controller": controller, "gates": gates})


@dataclass
class Tile(Load):
    serial: int = 0
    keys: list = field(default_factory=list)  # under which the controller has numbered it


class Wire:
    """One direction of the serial link."""

    def __init__(self, world):
        self._world, self._on_the_way, self._order = world, [], count()
        self.cut = False

    def send(self, data):
        world = self._world
        for line in data.splitlines(keepends=True):
            if self.cut or world.strikes("lost lines", 0.3):
                continue
            if world.strikes("corrupt lines", 0.3):
                at = world.rng.randrange(len(line))
                line = line[:at] + world.rng.randbytes(world.rng.randrange(3)) + line[at + 1 :]
            for again in range(1 + world.strikes("doubled lines", 0.5)):
                is_late = world.strikes("late lines", 0.4) or (again and world.rng.random() < 0.5)
                delay_s = 3 * world.rng.random() ** 4 if is_late else 0
                heapq.heappush(self._on_the_way, (world.now_s + delay_s, next(self._order), line))

    def arrived(self):
        data = b""
        while self._on_the_way and self._on_the_way[0][0] <= self._world.now_s:
            data += heapq.heappop(self._on_the_way)[2]
        return data


class Camera:
    """Wired to the controller. Its frames keep their order, and show what was in the beam."""

    def __init__(self, world):
        self._world, self._frames, self._id = world, deque(), 0

    def expose(self, tile, *, stray=False):
        world = self._world
        if world.strikes("ignored triggers", 0.3):
            return
        self._id = self._id % 65535 + 1
        delay_s = 0.01 + (0.4 * world.rng.random() ** 2 if not stray and world.strikes("late frames", 0.4) else 0)
        delay_s += EVEN_PITCH_MM / SPEED_MM_S * world.lasts("slow camera")  # just one part behind
        stamp_s = 77 + world.now_s * (1 - world.drift) if world.stamps else None
        if not world.strikes("lost frames", 0.3):
            self._frames.append((world.now_s + delay_s - 1e-6, self._id, [tile] if tile else [], stamp_s))

    def arrived(self):
        while self._frames and self._frames[0][0] <= self._world.now_s:
            yield self._frames.popleft()[1:]

    def restart(self):
        self._frames.clear()


class Pc:
    """One life of the line process. It joins the production pieces as the line's loop and threads do."""

    def __init__(self, world):
        self._world = world
        earlier = [copy(record) for record in islice(reversed(world.rows.values()), REMEMBERED_PARTS)][::-1]
        config = world.config
        self.link = Link(config.controller, config.gates, [r.key for r in earlier], world.to_board.send, self.now_s)
        around = Surroundings(self.link, world.append, lambda _: None, self.now_s, lambda: world.now_s + world.wall_s)
        self.sorter = Sorter(config, Recipe.of(config, "always right", MANIFEST), earlier, around)
        self._shots, self._pairing = Shots(), Pairing(0.03, 0.1)
        self._pairing.reset(self.now_s(), self.now_s())
        self._waiting, self._pictures = deque(), deque()
        self._busy_s = self._beat_s = 0
        self._linked = False

    def now_s(self):
        return self._world.now_s * (1 + self._world.drift)

    def step(self):
        for news in self.link.feed(self._world.overhear(self._world.to_pc.arrived())):
            if isinstance(news, Trigger):
                part_id = next(self._world.ids)
                self.sorter.on_trigger(part_id, news)
                if not news.bygone:
                    self._waiting.append((part_id, self._shots.add(news)))
            elif isinstance(news, Report):
                self.sorter.on_report(news)
            else:
                self.sorter.on_restart()
        was_linked, self._linked = self._linked, not self.link.problem()
        if was_linked and not self._linked:
            self.sorter.on_link_lost()
        self._photograph()
        self._detect()
        self.sorter.send_due()
        if self.now_s() >= self._beat_s:
            self._beat_s = self.now_s() + 0.2
            self.sorter.beat()

    def _photograph(self):
        for frame_id, tiles, stamp_s in self._world.camera.arrived():
            self._pairing.add(Arrival(frame_id, self.now_s(), tiles, stamp_s))
        while self._waiting:
            part_id, shot = self._waiting[0]
            try:
                if (tiles := self._pairing.claim(shot, self.now_s())) is None:
                    return
                self._pictures.append((part_id, self._world.show(tiles), shot.taken_by_s))
            except MissedPictureError as error:
                self.sorter.give_up(part_id, Reason.NO_PICTURE)
                if isinstance(error, OutOfStepError):
                    self._world.camera.restart()
                    self._pairing.reset(self.now_s(), self.now_s())
            self._waiting.popleft()

    def _detect(self):
        if self._pictures and not self._busy_s:
            self._busy_s = self.now_s() + (
                self._world.rng.random() if self._world.strikes("slow inference", 0.3) else 0
            )
        if self._pictures and self.now_s() >= self._busy_s:
            (part_id, tiles, taken_s), self._busy_s = self._pictures.popleft(), 0
            found = [Detection(name, 1, (9, 9, 99, 99), tile.serial, 1) for tile in tiles for name in tile.types]
            self.sorter.on_detections(part_id, found, (640, 480), taken_s)


class World:
    def __init__(self, seed, *, encoder=True, stamps=True, show=lambda tiles: tiles):
        """`show` stands between the frame and the detector, for planting a fault."""
        self.rng, self.encoder, self.show = random.Random(seed), encoder, show
        self.stamps = stamps
        self._is_even = seed % 5 == 4  # a feeder that keeps exact time hides frames that are one behind
        self.config = line_config(encoder)
        self.now_s, self.wall_s, self.drift = 0.0, 1.8e9, self.rng.uniform(-1e-4, 1e-4)
        self.landed, self.rows, self.ids = [], {}, count(1)
        self.numbered, self.heard, self.in_power_cut = set(), set(), set()
        self.injected, self.fed, self.feeding = Counter(), 0, True
        self.belt = Belt(self.config.gates, 2, self.landed.append)
        self.belt.speed_mm_s = self._wanted_mm_s = SPEED_MM_S
        self.to_pc, self.to_board, self.camera = Wire(self), Wire(self), Camera(self)
        self._until_s = dict.fromkeys(FAULTS, 0.0)
        self._unsynced = deque()
        self._overheard = Reader()
        self._free_mm, self._next_fault_s, self._press_s = 1500.0, 3.0, 0.0
        self.controller, self.pc = None, Pc(self)

    def lasts(self, fault):
        return self.now_s < self._until_s[fault]

    def strikes(self, fault, chance):
        return self.now_s < self._until_s[fault] and self.rng.random() < chance

    def append(self, record):
        while self._unsynced and self._unsynced[0][0] < self.now_s - 0.25:
            self._unsynced.popleft()
        self._unsynced.append((self.now_s, record.id, self.rows.get(record.id)))
        self.rows[record.id] = copy(record)

    def run(self, parts, faults=(), fault_every_s=2.5):
        goal = self.fed + parts
        while self.fed < goal:
            if faults and self.now_s >= self._next_fault_s:
                self._next_fault_s = self.now_s + self.rng.expovariate(1 / fault_every_s)
                self.inject(self.rng.choice(faults), self.rng.uniform(0.1, 3))
            self.step()

    def wait(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            self.step()

    def finish(self):
        self.feeding = False
        self.wait(12)

    def inject(self, fault, seconds):
        self.injected[fault] += 1
        self._until_s[fault] = self.now_s + (seconds / 20 if fault == "controller stall" else seconds)
        if fault in ("pc restart", "power cut"):
            self._kill_pc(cut=fault == "power cut")
        elif fault == "controller restart":
            self.controller, self._until_s[fault] = None, self.now_s + 1 + seconds  # it takes a second to start
            for gate in BINS:
                self.belt.set_gate(gate, False)
        elif fault == "clock step":
            self.wall_s += self.rng.uniform(-86400, 86400)
        elif fault == "speed change":
            self._wanted_mm_s = self.rng.uniform(0.3, 1.5) * SPEED_MM_S
        elif fault == "stop" and self.pc:
            self.pc.sorter.on_event(Event.STOP)

    def _kill_pc(self, *, cut):
        self.pc = None
        while cut and self._unsynced and self._unsynced[-1][0] >= self.now_s - 0.25:
            _, part_id, before = self._unsynced.pop()
            self.in_power_cut.add(self.rows[part_id].key)
            if before:
                self.rows[part_id] = before
            else:
                del self.rows[part_id]
        self._unsynced.clear()
        for record in islice(reversed(self.rows.values()), REMEMBERED_PARTS):  # as the store does at the next start
            if record.outcome is Outcome.IN_FLIGHT:
                record.outcome, record.reason = Outcome.LOST, Reason.CRASH

    def step(self):
        self._drive()
        self._feed()
        self.belt.advance(STEP_US)
        self.now_s = self.belt.time_us / 1e6
        self.to_pc.cut = self.lasts("cut link")
        self.to_board.cut = self.to_pc.cut or self.lasts("one-way link")
        self._step_controller()
        if self.strikes("stray frames", 0.02):
            self.camera.expose(self.belt.in_beam(), stray=True)
        if not (self.pc or self.lasts("pc restart") or self.lasts("power cut")):
            self.to_pc.arrived()  # opening the port discards what waited
            self.camera.restart()
            self.pc, self._overheard = Pc(self), Reader()
        if self.pc and not self.lasts("pc freeze"):
            self.pc.step()
            if self.pc.sorter.state is not State.STOPPED or self.lasts("stop"):
                self._press_s = self.now_s + self.rng.random()
            elif self.now_s >= self._press_s:
                self.pc.sorter.on_event(Event.START)

    def _step_controller(self):
        belt = self.belt
        if not self.controller and not self.lasts("controller restart"):
            belt.tick_offset_us = -belt.time_us - self.rng.randrange(20_000_000)  # so that its ticks soon wrap
            self.to_board.arrived()
            self.controller = Controller(belt, self.rng.randrange(MASK))
        # A stall while a pulse is on would lengthen it. That is for the board's own watchdog.
        if not self.controller or (self.lasts("controller stall") and not belt.outputs):
            return
        belt.to_controller = self.to_board.arrived()
        self.controller.step()
        if belt.exposures:
            self.numbered.add(key := (self.controller.boot, self.controller.count))
            if tile := belt.exposures.pop()[1]:
                tile.keys.append(key)
            self.camera.expose(tile)
        if said := belt.from_controller:
            belt.from_controller = b""
            self.to_pc.send(said)

    def overhear(self, data):
        """Notes the triggers that reach the PC, with a reader of its own."""
        for word, boot, _, _, number, *_ in self._overheard.feed(data) if data else ():
            if word in ("TRIG", "DONE"):
                self.heard.add((boot, number))
        return data

    def _drive(self):
        belt = self.belt
        wanted = self._wanted_mm_s if self.lasts("speed change") else SPEED_MM_S
        wanted = -300 if self.lasts("roll back") else 0 if self.lasts("belt stop") else wanted
        belt.is_at_speed = wanted == belt.speed_mm_s == SPEED_MM_S
        most = ACCELERATION_MM_S2 * STEP_S
        belt.speed_mm_s += max(min(wanted - belt.speed_mm_s, most), -most)
        if abs(wanted - belt.speed_mm_s) < 1e-6:
            belt.speed_mm_s = wanted

    def _feed(self):
        if not self.feeding or self.belt.position_mm < self._free_mm - 50:
            return
        rng = self.rng
        self.fed += 1
        tile = Tile([BINS[rng.randint(1, 10)]], rng.uniform(24, 56), serial=self.fed)
        if self.strikes("jam", 0.2):
            tile.length_mm = rng.uniform(160, 900)
        if self.strikes("dust", 0.3):
            tile.types, tile.length_mm = [], rng.uniform(10, 12)  # a trigger with no part
        while self.strikes("crowding", 0.2):  # too close for the beam to tell apart, and so in one picture
            tile.types, tile.length_mm = [*tile.types, BINS[rng.randint(1, 10)]], tile.length_mm + rng.uniform(24, 56)
        self.belt.put(tile, self._free_mm)
        usual_mm = max(EVEN_PITCH_MM - tile.length_mm, 70) if self._is_even else rng.uniform(70, 90)
        self._free_mm += tile.length_mm + (rng.uniform(16, 80) if self.lasts("crowding") else usual_mm)

    def violations(self):
        """Every broken promise, by kind. Call `finish` first."""
        broken = Counter()
        by_key = {record.key: record for record in self.rows.values()}
        broken["a trigger with two records"] = len(self.rows) - len(by_key)
        # A controller that restarts takes with it the triggers of which no line has got through.
        owed = self.heard | {(self.controller.boot, n + 1) for n in range(self.controller.count)}
        broken["a trigger with no record"] = len(owed - by_key.keys() - self.in_power_cut)
        broken["a record with no trigger"] = len(by_key.keys() - self.numbered)
        broken["a part still in flight"] = sum(r.outcome is Outcome.IN_FLIGHT for r in self.rows.values())
        for tile in self.landed:
            records = [by_key[key] for key in tile.keys if key in by_key]
            exempt = not self.in_power_cut.isdisjoint(tile.keys)
            if tile.bin:
                broken["a wrong bin"] += any(name != BINS[tile.bin] for name in tile.types)
                named = [record for record in records if record.gate == tile.bin]
                broken["a pulse on the wrong part"] += not (named or exempt)
                broken["another part's picture"] += any(
                    d.confidence != tile.serial for r in named for d in r.detections
                )
            else:
                broken["a false record"] += any(record.outcome is Outcome.SORTED for record in records)
        return +broken

    def outcomes(self):
        return Counter(f"{record.outcome}: {record.reason}" for record in self.rows.values())


def ordeal(seed, parts, *, encoder=True, faults=FAULTS, fault_every_s=2.5, **options):
    """Faults, then calm. Gives the world, and the share of the calm parts that reached their bin."""
    world = World(seed, encoder=encoder, **options)
    world.run(parts, faults, fault_every_s)
    world.wait(8)  # for the last fault to end, and the operator to press Start
    first_calm = world.fed + 1
    world.run(100)
    world.finish()
    calm = [tile for tile in world.landed if tile.serial >= first_calm]
    return world, sum(bool(tile.bin) for tile in calm) / len(calm)
