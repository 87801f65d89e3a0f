"""The .sortline file: a zip of a JSON manifest, safetensors weights and the CPU graph."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from sortline_hardware.errors import InputError
from sortline_hardware.levels import Levels
from sortline_service.vision.architecture import STRIDES, Architecture

BUNDLED = Path(__file__).with_name("tiles.sortline")
FORMAT = 2  # 1 is the same without YOLOv8 and `levels`
_LARGEST_BYTES = 256 * 2**20

Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=STRIDES[-1], le=4096, multiple_of=STRIDES[-1])]


class Thresholds(BaseModel):
    model_config = ConfigDict(frozen=True)

    present: Share = 0.25  # the confidence from which something counts as a part
    confidence: Share = 0.5  # the confidence that a part needs to be sorted
    certainty: Share = 0.9  # the probability that its type needs


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1, 2] = 2
    architecture: Architecture
    types: list[str]
    input_size: tuple[Side, Side]  # width, height
    picture_size: tuple[int, int] | None = None  # of the training pictures, if they had only one
    levels: Levels = "top"  # for frames of more than 8 bits
    parameters: int
    precision: Literal["int8", "float32"]  # of the CPU graph
    thresholds: Thresholds = Thresholds()
    lineage: dict[str, JsonValue] = {}
    measured: dict[str, JsonValue] = {}

    def suits(self, size: tuple[int, int]) -> bool:
        """A picture of another shape is another view, in which parts may have the size of other types."""
        width, height = self.picture_size or size
        return abs(size[0] * height / (size[1] * width) - 1) < 0.01

    @model_validator(mode="after")
    def _types_fit(self) -> Self:
        if not len(self.types) == len(set(self.types)) == self.architecture.type_count:
            raise ValueError("the types do not match the network")
        if not isinstance(self.levels, str) and not 0 <= self.levels[0] < self.levels[1] < 2**16:
            raise ValueError("the levels are not two rising counts")
        return self


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    weights: bytes  # safetensors
    graph: bytes  # OpenVINO IR
    graph_weights: bytes

    @classmethod
    def read(cls, path: Path) -> "Model":
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
                    raise InputError(f"{path}: unpacks to more than {_LARGEST_BYTES // 2**20} MB")
                manifest = json.loads(archive.read("manifest.json"))
                if manifest["format"] > FORMAT:
                    raise InputError(f"{path}: was made by a newer sortline (format {manifest['format']})")
                members = (archive.read(name) for name in ("weights.safetensors", "cpu.xml", "cpu.bin"))
                return cls(Manifest.model_validate(manifest), *members)
        except OSError as error:
            raise InputError(f"{path}: cannot read the model: {error.strerror}") from error
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(["manifest", *map(str, problem["loc"])])
            raise InputError(f"{path}: damaged model file ({where}: {problem['msg']})") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{path}: damaged, or not a sortline model file ({error})") from error

    def with_manifest(self, **changes: object) -> "Model":
        return replace(self, manifest=self.manifest.model_copy(update=changes))

    def digest(self) -> str:
        """Short, and different for any two models that could sort differently. Stored recipes rely on it."""
        fields = self.manifest.model_dump(
            include={"types", "picture_size", "levels", "thresholds"}, exclude_defaults=True
        )
        manifest = json.dumps(fields, sort_keys=True).encode()
        return hashlib.sha256(manifest + self.weights + self.graph + self.graph_weights).hexdigest()[:8]

    def write(self, path: Path) -> None:
        partial = path.with_name(path.name + ".partial")
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("manifest.json", self.with_manifest(format=FORMAT).manifest.model_dump_json(indent=1))
            archive.writestr("weights.safetensors", self.weights)
            archive.writestr("cpu.xml", self.graph)
            archive.writestr("cpu.bin", self.graph_weights)
        partial.replace(path)
