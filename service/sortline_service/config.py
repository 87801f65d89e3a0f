"""line.toml."""

import difflib
import tomllib
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from sortline_hardware.cameras.settings import CameraSettings, FolderSettings, GenicamSettings, OpenCvSettings
from sortline_hardware.controllers.settings import (
    ControllerSettings,
    GateSettings,
    PlainSettings,
    PlcControllerSettings,
    TrackingSettings,
)
from sortline_hardware.errors import InputError
from sortline_hardware.settings import Location, Table, lower
from sortline_service.link_settings import MqttSettings, PlcSettings, RobotSettings, ServerSettings
from sortline_service.shifts import Calendar, Shift
from sortline_service.vision.calibration import Calibration
from sortline_service.vision.detector import Device

_LONGEST_WAY = 120e6  # in the tracking controller's units, well short of their wrap


class StorageSettings(Table):
    path: Location = Field("data", validate_default=True)
    pictures_gb: float = Field(5, ge=0, le=10_000)
    sample_every: int = Field(20, ge=0)


class ModelSettings(Table):
    path: Location | None = None
    device: Annotated[Device, BeforeValidator(lower)] = "auto"


class Switch(Table):
    """Where the light beam crosses the picture."""

    x_px: float | None = Field(None, ge=0)
    y_px: float | None = Field(None, ge=0)
    gap_px: float | None = Field(None, gt=0)

    @property
    def axis(self) -> int:
        return int(self.x_px is None)

    @property
    def place_px(self) -> float:
        return self.x_px or self.y_px or 0

    @model_validator(mode="after")
    def _one_line(self) -> Self:
        if (self.x_px is None) == (self.y_px is None):
            raise ValueError("set x_px if the belt runs across the picture, or y_px if it runs up or down")
        return self


class Gate(GateSettings):
    types: list[str]

    @property
    def spacing_ms(self) -> float | None:
        """How long it holds the belt, if its timings are set."""
        is_set = {"pulse_ms", "retract_ms"} & self.model_fields_set
        return self.active_ms if is_set else None

    def misfit(self, controller: ControllerSettings) -> str | None:
        if isinstance(controller, TrackingSettings):
            if self.delay_ms or not self.distance_mm:
                return "a tracking controller needs its distance_mm, and takes no delay_ms"
            if (self.distance_mm + self.width_mm + controller.longest_part_mm) * controller.units_per_mm > _LONGEST_WAY:
                return "is more than two minutes from the switch at this speed_mm_s"
        elif controller.kind == "plc" and (timed := self.model_fields_set - {"number", "types"}):
            return f"the PLC times its gates itself, and takes no {min(timed)}"
        elif unused := {"distance_mm", "width_mm", "confirm_ms"} & self.model_fields_set:
            return f"{min(unused)} needs a tracking controller"
        elif (self.spacing_ms or 0) >= (self.delay_ms or controller.deadline_ms):
            wait = "its delay_ms" if self.delay_ms else "controller.deadline_ms"
            return f"its command waits {self.spacing_ms:g} ms for a following part, so {wait} must be longer"
        return None


class Config(Table):
    server: ServerSettings = ServerSettings()
    storage: StorageSettings = Field({}, validate_default=True)
    model: ModelSettings = ModelSettings()
    camera: CameraSettings
    controller: ControllerSettings
    switch: Switch | None = None
    calibration: Calibration | None = None
    reports: Calendar = Calendar()
    plc: PlcSettings | None = None
    robot: RobotSettings | None = None
    mqtt: MqttSettings | None = None
    gates: list[Gate] = Field(min_length=1)

    @model_validator(mode="after")
    def _links_are_whole(self) -> Self:
        if self.controller.kind == "plc" and not (self.plc and self.plc.writers):
            raise ValueError("a PLC as the controller needs its address in plc.writers")
        if self.robot:
            robot = self.robot_with_belt()
            if not (robot.speed_mm_s or (robot.counts_per_mm and self.controller.kind != "plain")):
                raise ValueError("to tell each part once, robot needs speed_mm_s, or counts_per_mm of a PLC's encoder")
        return self

    def robot_with_belt(self) -> RobotSettings:
        """A tracking controller's knowledge of the belt comes first."""
        assert self.robot
        is_tracked = self.controller.kind == "tracking"
        belt = self.controller.model_dump(include={"counts_per_mm", "speed_mm_s"}) if is_tracked else {}
        return self.robot.model_copy(update=belt)

    @model_validator(mode="after")
    def _gates_are_clear(self) -> Self:
        numbers = [gate.number for gate in self.gates]
        if twice := [number for number in numbers if numbers.count(number) > 1]:
            raise ValueError(f"gate {twice[0]} is listed twice")
        for gate in self.gates:
            if misfit := gate.misfit(self.controller):
                raise ValueError(f"gate {gate.number}: {misfit}")
        return self

    @model_validator(mode="after")
    def _frames_can_be_in_time(self) -> Self:
        if isinstance(self.camera, OpenCvSettings) and self.camera.latency_ms >= self.controller.deadline_ms:
            raise ValueError("controller.deadline_ms must be longer than camera.latency_ms")
        if self.switch and self.camera.trigger == "none":
            raise ValueError("[switch] needs a triggered camera: in a later frame, the next part may be at the beam")
        return self

    def with_recipe(self, model: Path | None, routes: Mapping[str, int] | None = None) -> Self:
        """Another model, and perhaps another gate for each type."""
        gates = self.gates
        if routes is not None:
            gates = [g.model_copy(update={"types": [t for t in routes if routes[t] == g.number]}) for g in gates]
        return self.model_copy(update={"model": self.model.model_copy(update={"path": model}), "gates": gates})

    @classmethod
    def read(cls, path: Path) -> "Config":
        try:
            return cls.parse(path.read_text("utf-8-sig"), path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error

    @classmethod
    def parse(cls, text: str, path: Path) -> "Config":
        try:
            return cls.model_validate(tomllib.loads(text), context={"folder": path.absolute().parent})
        except tomllib.TOMLDecodeError as error:
            hint = "; put a Windows path in single quotes" if "\\" in str(error) or "hex" in str(error) else ""
            raise InputError(f"{path}: not valid TOML: {error}{hint}") from error
        except ValidationError as error:
            raise InputError(f"{path}: {'; '.join(map(_explain, error.errors()))}") from error


def route(gates: Sequence[Gate], types: Sequence[str]) -> dict[str, Gate]:
    """Each type's gate, under the model's spelling of the type."""
    routes: dict[str, Gate] = {}
    for gate in gates:
        for name in gate.types:
            matches = [name] if name in types else [t for t in types if plain(t) == plain(name)]
            if len(matches) != 1:
                raise ValueError(f"gate {gate.number} takes {name!r}, but the model's types are {', '.join(types)}")
            if routes.setdefault(matches[0], gate) is not gate:
                raise ValueError(f"type {name!r} is given to gates {routes[matches[0]].number} and {gate.number}")
    return routes


def plain(name: str) -> str:
    """Two types are one if this is the same."""
    return unicodedata.normalize("NFC", name).strip().casefold()


_CAMERAS: dict[str, type[Table]] = {"folder": FolderSettings, "genicam": GenicamSettings, "opencv": OpenCvSettings}
_CONTROLLERS: dict[str, type[Table]] = {
    "plain": PlainSettings,
    "tracking": TrackingSettings,
    "plc": PlcControllerSettings,
}
_KINDS = {"camera": _CAMERAS, "controller": _CONTROLLERS}
_TABLES: dict[str, type[Table]] = {
    "server": ServerSettings,
    "storage": StorageSettings,
    "model": ModelSettings,
    "switch": Switch,
    "calibration": Calibration,
    "gates": Gate,
    "reports": Calendar,
    "shifts": Shift,
    "plc": PlcSettings,
    "robot": RobotSettings,
    "mqtt": MqttSettings,
}


def _explain(problem: Any) -> str:
    steps = problem["loc"]
    kinds = _KINDS.get(steps[0], {}) if steps else {}
    where = ".".join(str(step + 1 if isinstance(step, int) else step) for step in steps if step not in kinds)
    if problem["type"] == "extra_forbidden":
        tables = _TABLES | kinds
        table = next((tables[step] for step in reversed(steps[:-1]) if step in tables), Config)
        near = difflib.get_close_matches(steps[-1], table.model_fields, 1)
        return f"unknown key {where}" + (f" (did you mean {near[0]}?)" if near else "")
    if problem["type"] == "missing":
        return f"{where} is missing"
    if problem["type"].startswith("union_tag"):
        return f"{where}.kind must be one of {', '.join(kinds)}"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{where}: {message}" if where else str(message)
