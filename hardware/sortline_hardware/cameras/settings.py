"""The [camera] table, and the camera that it describes."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from sortline_hardware.cameras import Camera
from sortline_hardware.settings import Location, Table, lower, lower_kind


class FolderSettings(Table):
    kind: Literal["folder"] = "folder"
    path: Location

    def build(self) -> Camera:
        from sortline_hardware.cameras.folder import FolderCamera

        return FolderCamera(self.path)


class GenicamSettings(Table):
    kind: Literal["genicam"] = "genicam"
    producer: Location
    serial: str | None = None
    trigger: Annotated[Literal["software", "hardware", "none"], BeforeValidator(lower)] = "software"
    trigger_source: str = "Line0"
    pixel_format: str | None = None
    exposure_us: float | None = Field(None, gt=0)
    gain_db: float | None = None
    region: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None  # x, y, width, height
    nodes: dict[str, bool | int | float | str] = Field(default_factory=dict)
    timeout_ms: float = Field(150, gt=0, le=1000)
    slack_ms: float = Field(30, gt=0, le=1000)

    def build(self) -> Camera:
        from sortline_hardware.cameras.genicam import GenicamCamera

        return GenicamCamera(self)


class OpenCvSettings(Table):
    kind: Literal["opencv"] = "opencv"
    source: int | str = 0
    size: tuple[PositiveInt, PositiveInt] | None = None
    latency_ms: float = Field(0, ge=0, le=500)
    timeout_ms: float = Field(150, gt=0, le=1000)

    def build(self) -> Camera:
        from sortline_hardware.cameras.opencv import OpenCvCamera

        return OpenCvCamera(self)


CameraSettings: TypeAlias = Annotated[
    FolderSettings | GenicamSettings | OpenCvSettings, Field(discriminator="kind"), BeforeValidator(lower_kind)
]
