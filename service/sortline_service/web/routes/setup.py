"""The settings that commissioning changes."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from pydantic.fields import FieldInfo

from sortline_hardware.controllers.settings import GateSettings
from sortline_hardware.settings import Table
from sortline_service.config import Config, Switch
from sortline_service.web.auth import Engineer, guarded_router
from sortline_service.web.plant import ThePlant
from sortline_service.web.schemas import Body

router = guarded_router("set-up")


class CameraSetup(Body):
    """Only a GenICam camera has these."""

    exposure_us: float | None = Field(None, examples=[500])
    gain_db: float | None = Field(None, examples=[0])


class ControllerSetup(Body):
    """A plain board has only the first two, and a PLC only the second."""

    debounce_ms: float | None = Field(None, examples=[5])
    deadline_ms: float | None = Field(None, examples=[1000])
    counts_per_mm: float | None = Field(None, examples=[4])
    speed_mm_s: float | None = Field(None, examples=[None])
    shortest_part_mm: float | None = Field(None, examples=[10])
    longest_part_mm: float | None = Field(None, examples=[80])


class Settings(Body):
    """As in line.toml. What is left out has its default."""

    camera: CameraSetup = CameraSetup()
    controller: ControllerSetup = ControllerSetup()
    switch: Switch | None = Field(None, examples=[{"x_px": 460}])
    gates: list[GateSettings] = Field(min_length=1, max_length=255, examples=[[{"number": 1, "distance_mm": 600}]])

    @model_validator(mode="after")
    def _gates_differ(self) -> Self:
        if len({gate.number for gate in self.gates}) < len(self.gates):
            raise ValueError("a gate is listed twice")
        return self


class Key(BaseModel):
    default: float | None = Field(examples=[50])
    least: float | None = Field(examples=[1])
    most: float | None = Field(examples=[2000])

    @classmethod
    def of(cls, field: FieldInfo) -> Self:
        bounds = {
            name: getattr(one, name) for one in field.metadata for name in ("ge", "gt", "le") if hasattr(one, name)
        }
        return cls(default=field.default, least=bounds.get("ge", bounds.get("gt")), most=bounds.get("le"))


class Setup(BaseModel):
    camera: Literal["folder", "genicam", "opencv"]
    camera_trigger: Literal["software", "hardware", "none"]
    controller: Literal["plain", "tracking", "plc"]
    settings: Settings
    keys: dict[str, Key] = Field(description="Of the gates and the controller")


def _given(table: Table, schema: type[BaseModel]) -> dict[str, Any]:
    return table.model_dump(include=set(schema.model_fields), exclude_unset=True)


def _setup(config: Config) -> Setup:
    fields = GateSettings.model_fields | type(config.controller).model_fields
    editable = GateSettings.model_fields | ControllerSetup.model_fields
    return Setup(
        camera=config.camera.kind,
        camera_trigger=config.camera.trigger,
        controller=config.controller.kind,
        settings=Settings(
            camera=_given(config.camera, CameraSetup),
            controller=_given(config.controller, ControllerSetup),
            switch=config.switch,
            gates=[_given(gate, GateSettings) for gate in config.gates],
        ),
        keys={key: Key.of(field) for key, field in fields.items() if key in editable and key != "number"},
    )


def _keys(table: BaseModel) -> dict[str, float | None]:
    """All of them, with None for those to remove from the file, and whole numbers as people write them."""
    given = {key: value for key, value in table.model_dump(exclude_unset=True).items() if value is not None}
    whole = {key: int(value) for key, value in given.items() if abs(value) < 1e9 and value == int(value)}
    return dict.fromkeys(type(table).model_fields) | given | whole


@router.get("/setup", response_model_exclude_unset=True)
async def setup(plant: ThePlant) -> Setup:
    """The settings that commissioning changes."""
    return _setup(plant.file.config)


@router.put("/setup", response_model_exclude_unset=True)
def change_setup(plant: ThePlant, caller: Engineer, settings: Settings) -> Setup:
    """Engineer, only while stopped. Writes them into line.toml, and opens the devices again with them.

    If a device refuses them, the old ones stay. A gate that is left out is removed, and its types go to recheck.
    """
    with plant.file.held():
        plant.line.require_idle()
        before = _setup(plant.file.config).settings
        gates: dict[int, object] = {gate.number: _keys(gate) for gate in settings.gates}
        changes = {
            "camera": _keys(settings.camera),
            "controller": _keys(settings.controller),
            "switch": settings.switch and _keys(settings.switch),
            "gates": gates | {gate.number: None for gate in before.gates if gate.number not in gates},
        }
        with plant.file.changed(changes) as config:
            plant.line.restart(config)
    now = _setup(config)
    caller.did("change_setup", **_differences(before, now.settings))
    return now


def _differences(before: Settings, now: Settings) -> dict[str, list[float | None]]:
    """Each changed key, with its old value and its new one."""

    def flat(settings: Settings) -> dict[str, float | None]:
        tables = {name: getattr(settings, name) for name in ("camera", "controller", "switch")}
        tables |= {f"gate {gate.number}": gate for gate in settings.gates}
        return {f"{name}.{k}": v for name, table in tables.items() if table for k, v in _keys(table).items()}

    old, new = flat(before), flat(now)
    return {key: [old.get(key), new.get(key)] for key in old | new if old.get(key) != new.get(key)}
