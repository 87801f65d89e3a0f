"""The [camera] table, and the camera that it describes."""

from typing import Annotated, ClassVar, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from sortline_hardware.cameras import Camera
from sortline_hardware.settings import Location, Table, lower, lower_kind


class FolderSettings(Table):
    kind: Literal["folder"] = "folder"
    path: Location
    trigger: ClassVar[Literal["software"]] = "software"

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
    timeout_ms: float = Field(100, gt=0, le=1000)
    slack_ms: float = Field(30, gt=0, le=1000)

    def build(self) -> Camera:
        from sortline_hardware.cameras.genicam import GenicamCamera

        return GenicamCamera(self)


class OpenCvSettings(Table):
    kind: Literal["opencv"] = "opencv"
    trigger: ClassVar[Literal["none"]] = "none"
    source: int | str = 0
    size: tuple[PositiveInt, PositiveInt] | None = None
    latency_ms: float = Field(0, ge=0, le=1000)
    timeout_ms: float = Field(150, gt=0, le=1000)

    @model_validator(mode="after")
    def _streams_state_their_latency(self) -> Self:
        # Nothing in a stream says how old its frames are, and an old frame shows the part before.
        if "://" in str(self.source) and "latency_ms" not in self.model_fields_set:
            raise ValueError("a network camera needs latency_ms, the time that a frame takes to reach this PC")
        return self

    def build(self) -> Camera:
        from sortline_hardware.cameras.opencv import OpenCvCamera

        return OpenCvCamera(self)


CameraSettings: TypeAlias = Annotated[
    FolderSettings | GenicamSettings | OpenCvSettings, Field(discriminator="kind"), BeforeValidator(lower_kind)
]
