"""Everything needed to rebuild a network, as plain data."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

STRIDES = (8, 16, 32)
# YOLOv5's published anchors for each stride: width and height in input pixels.
ANCHORS = (((10, 13), (16, 30), (33, 23)), ((30, 61), (62, 45), (59, 119)), ((116, 90), (156, 198), (373, 326)))
STRIDES_PER_UNIT = 4  # a box column of 1 puts that side this many cells from the cell's centre

# The columns of one output row. Confidence and types are logits.
BOX, CONFIDENCE, TYPES = slice(0, 4), 4, slice(5, None)
LOOKS = 64  # the columns of an embedder's one row


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    family: Literal["yolov5", "yolov8", "embedder"] = "yolov5"
    size: Literal["n", "s"] = "s"
    type_count: int = Field(ge=1, le=1000)
    channels: Literal[1, 3] = 3
    activation: Literal["silu", "relu"] = "silu"
    # YOLOv5's published head has three anchors a cell. Ours and YOLOv8's predict one box a cell.
    boxes_per_cell: Literal[1, 3] = 3
    # LKD-YOLOv8's additions: LDConv in place of these halving convolutions, and attention after the backbone's stages.
    deformed: Literal["none", "backbone", "all"] = "none"
    sample_points: int = Field(3, ge=1, le=49)
    attention: bool = False
    # A YOLOv5 for large parts: without the stage at stride 4, and with one head, which reads stride 16.
    trimmed: bool = False
    # Output channels by layer name. A layer that is not listed has its published width.
    widths: dict[str, Annotated[int, Field(ge=1, le=2048)]] = {}

    @property
    def is_default(self) -> bool:
        """Whether the default method made it, and so can train it on."""
        return (self.family, self.boxes_per_cell) == ("yolov5", 1)

    @property
    def strides(self) -> tuple[int, ...]:
        """Of the cells that its rows stand for."""
        return STRIDES[:1] if self.trimmed else STRIDES

    @property
    def name(self) -> str:
        marks = {"-ldconv": self.deformed != "none", "-ca": self.attention, "-pruned": self.widths}
        return (
            self.family
            + self.size * (self.family != "embedder")
            + "".join(mark for mark, applies in marks.items() if applies)
        )
