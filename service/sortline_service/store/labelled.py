"""The pictures that people have named, by teaching or in the inbox. They are LabelMe files, and never deleted."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from sortline_service.files import replace_file
from sortline_service.vision.boxes import Box

MOST_LABELLED = 10_000


def label_file(picture_name: str, type_name: str, box: Box) -> bytes:
    corners = [[round(side, 1) for side in corner] for corner in (box[:2], box[2:])]
    shape = {"label": type_name, "shape_type": "rectangle", "points": corners}
    return json.dumps({"imagePath": picture_name, "imageData": None, "shapes": [shape]}, ensure_ascii=False).encode()


class Labelled:
    def __init__(self, data: Path):
        self.folder = data / "labelled"

    def add(self, picture: Path, type_name: str, box: Box) -> bool:
        """False if the picture has been deleted meanwhile. Naming a part again replaces its name."""
        self.folder.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            replace_file(self.folder / picture.name, picture.read_bytes())
            replace_file(self.folder / f"{picture.stem}.json", label_file(picture.name, type_name, box))
            return True
        return False

    def parts(self) -> set[int]:
        return {int(path.stem) for path in self.folder.glob("*.json") if path.stem.isdigit()}

    def set_aside(self, type_name: str) -> None:
        """Takes a type's pictures out of the dataset."""
        for path in list(self.files([type_name])):
            (self.folder / "replaced").mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                path.replace(self.folder / "replaced" / path.name)

    def files(self, types: Collection[str] | None = None) -> Iterator[Path]:
        for label in sorted(self.folder.glob("*.json")):
            with suppress(OSError, ValueError, LookupError):  # someone has deleted or edited it
                if types is None or json.loads(label.read_bytes())["shapes"][0]["label"] in types:
                    yield from (label, label.with_suffix(".jpg"))
