"""The .sortline file: a zip of a JSON manifest, safetensors weights, the CPU graph and the identity check."""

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
from sortline_service.vision.identity.gallery import Gallery, Kind

BUNDLED = Path(__file__).with_name("tiles.sortline")
FORMAT = 2  # 1 is the same without YOLOv8, trimming, `levels` and the identity check
_LARGEST_BYTES = 256 * 2**20
_MEMBERS = ("manifest.json", "weights.safetensors", "cpu.xml", "cpu.bin")
_EMBEDDER = "embedder/"  # the folder that holds the same four for the identity check's network

Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=STRIDES[-1], le=4096, multiple_of=STRIDES[-1])]


class Thresholds(BaseModel):
    model_config = ConfigDict(frozen=True)

    present: Share = 0.25  # the confidence from which something counts as a part
    confidence: Share = 0.5  # the confidence that a part needs to be sorted
    certainty: Share = 0.9  # the probability that its type needs


class Identity(BaseModel):
    model_config = ConfigDict(frozen=True)

    kinds: list[Kind]  # one for each type
    alone: Thresholds  # of the student without this check


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1, 2] = 2
    architecture: Architecture
    types: list[str]  # the student's, and then those that were taught
    input_size: tuple[Side, Side]  # width, height
    picture_size: tuple[int, int] | None = None  # of the training pictures, if they had only one
    levels: Levels = "top"  # for frames of more than 8 bits
    parameters: int
    precision: Literal["int8", "float32"]  # of the CPU graph
    thresholds: Thresholds = Thresholds()
    identity: Identity | None = None
    lineage: dict[str, JsonValue] = {}
    measured: dict[str, JsonValue] = {}

    @property
    def learnt_count(self) -> int:
        """How many types the student knows. A model that was taught from nothing has the embedder in its place."""
        return 0 if self.architecture.family == "embedder" else self.architecture.type_count

    def suits(self, size: tuple[int, int]) -> bool:
        """A picture of another shape is another view, in which parts may have the size of other types."""
        width, height = self.picture_size or size
        return abs(size[0] * height / (size[1] * width) - 1) < 0.01

    @model_validator(mode="after")
    def _types_fit(self) -> Self:
        count = len(self.identity.kinds) if self.identity else self.learnt_count
        if not len(self.types) == len(set(self.types)) == count >= self.learnt_count:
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
    embedder: "Model | None" = None  # the identity check's network
    gallery: bytes = b""

    @classmethod
    def read(cls, path: Path) -> "Model":
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
                    raise InputError(f"{path}: unpacks to more than {_LARGEST_BYTES // 2**20} MB")
                if (format_ := json.loads(archive.read("manifest.json"))["format"]) > FORMAT:
                    raise InputError(f"{path}: was made by a newer sortline (format {format_})")
                model = cls._unpack(archive, "")
                if model.manifest.identity:
                    embedder = cls._unpack(archive, _EMBEDDER) if model.manifest.learnt_count else None
                    model = replace(model, embedder=embedder, gallery=archive.read("gallery.npz"))
                    model.open_gallery()
                return model
        except OSError as error:
            raise InputError(f"{path}: cannot read the model: {error.strerror}") from error
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(["manifest", *map(str, problem["loc"])])
            raise InputError(f"{path}: damaged model file ({where}: {problem['msg']})") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{path}: damaged, or not a sortline model file ({error})") from error

    @classmethod
    def _unpack(cls, archive: zipfile.ZipFile, folder: str) -> "Model":
        manifest, weights, graph, graph_weights = (archive.read(folder + name) for name in _MEMBERS)
        return cls(Manifest.model_validate_json(manifest), weights, graph, graph_weights)

    def open_gallery(self) -> Gallery | None:
        identity = self.manifest.identity
        return Gallery.from_bytes(identity.kinds, self.gallery) if identity else None

    def with_gallery(self, gallery: Gallery, embedder: "Model | None" = None) -> "Model":
        identity = Identity(kinds=list(gallery.kinds), alone=self.alone().manifest.thresholds)
        model = replace(self, embedder=embedder or self.embedder, gallery=gallery.to_bytes())
        return model.with_manifest(identity=identity)

    def alone(self) -> "Model":
        """The student without the identity check, and so without the taught types."""
        if not (identity := self.manifest.identity):
            return self
        types = self.manifest.types[: self.manifest.learnt_count]
        return replace(self, embedder=None, gallery=b"").with_manifest(
            identity=None, types=types, thresholds=identity.alone
        )

    def with_manifest(self, **changes: object) -> "Model":
        return replace(self, manifest=self.manifest.model_copy(update=changes))

    def digest(self) -> str:
        """Short, and different for any two models that could sort differently. Stored recipes rely on it."""
        fields = self.manifest.model_dump(
            include={"types", "picture_size", "levels", "thresholds", "identity"}, exclude_defaults=True
        )
        manifest = json.dumps(fields, sort_keys=True).encode()
        identity = self.gallery + (self.embedder.digest().encode() if self.embedder else b"")
        return hashlib.sha256(manifest + self.weights + self.graph + self.graph_weights + identity).hexdigest()[:8]

    def write(self, path: Path) -> None:
        partial = path.with_name(path.name + ".partial")
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            self._pack(archive, "")
            if self.embedder:
                self.embedder._pack(archive, _EMBEDDER)
            if self.gallery:
                archive.writestr("gallery.npz", self.gallery)
        partial.replace(path)

    def _pack(self, archive: zipfile.ZipFile, folder: str) -> None:
        manifest = self.with_manifest(format=FORMAT).manifest.model_dump_json(indent=1).encode()
        for name, data in zip(_MEMBERS, (manifest, self.weights, self.graph, self.graph_weights), strict=True):
            archive.writestr(folder + name, data)


def bundled_embedder() -> Model:
    """It has learnt made-up shapes as well as tiles, so it is a start for any parts."""
    embedder = Model.read(BUNDLED).embedder
    assert embedder
    return embedder
