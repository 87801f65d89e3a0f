"""Everything needed to rebuild a network, as plain data."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

STRIDES = (8, 16, 32)
# YOLOv5's published anchors for each stride: width and height in input pixels.
ANCHORS = (((10, 13), (16, 30), (33, 23)), ((30, 61), (62, 45), (59, 119)), ((116, 90), (156, 198), (373, 326)))
STRIDES_PER_UNIT = 4  # a box column of 1 puts that side this many cells from the cell's centre

# The columns of one output row. Confidence and types are logits.
BOX, CONFIDENCE, TYPES = slice(0, 4), 4, slice(5, None)


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    family: Literal["yolov5"] = "yolov5"
    size: Literal["n", "s"] = "s"
    type_count: int = Field(ge=1, le=1000)
    channels: Literal[1, 3] = 3
    activation: Literal["silu", "relu"] = "silu"
    # The published head has three anchors a cell. Ours predicts one box a cell, without anchors.
    boxes_per_cell: Literal[1, 3] = 3
    # Output channels by layer name. A layer that is not listed has its published width.
    widths: dict[str, Annotated[int, Field(ge=1, le=2048)]] = {}

    @property
    def name(self) -> str:
        return f"{self.family}{self.size}{'-pruned' if self.widths else ''}"
