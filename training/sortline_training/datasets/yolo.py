"""YOLO and Darknet: a list of type names, and a text file of boxes or polygons for each picture."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import yaml

from sortline_hardware.errors import InputError
from sortline_training.datasets.files import child, files_under, pictures_under, plain_name
from sortline_training.datasets.sheets import SHARES, Box, Mark, Reading, Sheet, around, number, read_text, split_in

_FARTHEST = 1.5  # a larger coordinate is in pixels, and not a box that sticks out


def is_names_file(path: Path) -> bool:
    return path.suffix.lower() in (".names", ".labels") or path.name.lower() == "classes.txt"


def read_with_yaml(files: Sequence[Path], root: Path) -> Reading:  # noqa: ARG001
    """The YAML file names the pictures of each split. One without a label file shows the empty belt."""
    file, reading = _only([path for path in files if path.stem.lower() == "data"] or files), Reading()
    with reading.noting(file):
        content = _load_yaml(file)
        reading.types = _types(content.get("names"))
        labels_in = cache(_label_files)
        seen: set[Path] = set()
        for key, entry in content.items():
            for name in filter(None, entry if isinstance(entry, list) else [entry]) if split_in(key) else ():
                source = _locate(file, str(content.get("path", "")), str(name))
                if not source:
                    reading.warn(file, key, f"'{name}' is not there")
                    continue
                for picture in _pictures(source, reading, seen):
                    label = labels_in(picture.parent).get(plain_name(picture.stem))
                    reading.sheets.append(
                        _sheet(label or picture, str(picture), split_in(key), reading, empty=not label)
                    )
        used = {sheet.file for sheet in reading.sheets}
        for orphan in (path for folder in sorted(seen) for path in labels_in(folder).values() if path not in used):
            with reading.noting(orphan):  # its picture may be there under another name, and pass as empty
                raise ValueError("has no picture of that name")
        if bare := [sheet.file for sheet in reading.sheets if sheet.file.suffix.lower() != ".txt"]:
            reading.warn(bare[0], "", f"has no label file, and counts as showing no part ({len(bare)} such pictures)")
    return reading


def read_with_names(files: Sequence[Path], root: Path) -> Reading:
    """Darknet, Label Studio and labelImg: each label file stands for the picture of its name."""
    reading = Reading()
    with reading.noting(files[0]):
        lists = [_names(file) for file in files]
        if any(names != lists[0] for names in lists):
            raise ValueError(f"lists other types than another names file under {root}")
        reading.types = lists[0]
        texts = [path for path in files_under(root) if path.suffix.lower() == ".txt" and not _is_other_text(path)]
        listed = {
            plain_name(Path(line.strip().replace("\\", "/")).stem): split_in(path.stem)
            for path in texts
            if _is_list(path)
            for line in read_text(path).splitlines()
        }
        for path in (path for path in texts if not _is_list(path)):
            split = listed.get(plain_name(path.stem)) or split_in(str(path.parent.relative_to(root)))
            reading.sheets.append(_sheet(path, path.name, split, reading))
    return reading


def parse_line(line: str, type_count: int) -> tuple[int, Box]:
    """`type x y width height`, or a type and the corners of a polygon."""
    index, *values = map(number, line.split())
    if index not in range(type_count):
        raise ValueError(f"type {index:g} is not one of the {type_count} named types, which count from 0")
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"expected a type with a box or a polygon, found {len(values) + 1} numbers")
    if max(map(abs, values)) > _FARTHEST:
        raise ValueError("coordinates must be shares of the picture, from 0 to 1")
    if len(values) > 4:
        return int(index), around(values)
    x, y, width, height = values
    return int(index), (x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _sheet(file: Path, picture: str, split: str | None, reading: Reading, *, empty: bool = False) -> Sheet:
    sheet = Sheet(file, [picture], SHARES, split)
    with reading.noting(file):
        for row, line in enumerate([] if empty else read_text(file).splitlines(), 1):
            with reading.noting(file, f"line {row}"):
                if line.strip():
                    index, box = parse_line(line, len(reading.types))
                    sheet.marks.append(Mark(reading.types[index], box, f"line {row}"))
    return sheet


def _only(files: Sequence[Path]) -> Path:
    if files[1:]:
        raise InputError(f"{files[0]} and {files[1]} both describe a dataset; name one of them")
    return files[0]


def _load_yaml(file: Path) -> dict[str, object]:
    try:
        # BaseLoader keeps every value as text, so that types called 010 or NO keep their names.
        content = yaml.load(read_text(file), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {error}") from error
    return {str(key).lower(): value for key, value in content.items()} if isinstance(content, dict) else {}


def _names(file: Path) -> list[str]:
    if file.suffix.lower() in (".yaml", ".yml"):
        return _types(_load_yaml(file).get("names"))
    return _types([line for line in read_text(file).splitlines() if line.strip()])


def _types(names: object) -> list[str]:
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError("'names' must list the types, numbered from 0 without gaps")
    names = [name.strip() for name in names]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"lists the type {min(repeated)!r} twice")
    return names


def _locate(file: Path, base: str, name: str) -> Path | None:
    """Tries the path as written, then ever shorter ends of it beside the file.

    That covers Roboflow's `../train/images` and paths from another PC.
    """
    steps = [step for step in name.replace("\\", "/").split("/") if step not in ("", ".", "..")]
    written = file.parent / base.replace("\\", "/") / name.replace("\\", "/")
    tails = [file.parent.joinpath(*steps[start:]) for start in range(len(steps))]
    # A tail that has lost the split's own word would give every split the same pictures.
    tails = [tail for tail in tails if split_in(str(tail.relative_to(file.parent))) or not split_in(name)]
    return next((path.absolute() for path in (*tails[:1], written, *tails[1:]) if path.exists()), None)


def _pictures(source: Path, reading: Reading, whole_folders: set[Path]) -> list[Path]:
    if source.is_dir():
        found = pictures_under(child(source, "images") or source)
        whole_folders.update(path.parent for path in found)
        return found
    found = []
    for row, line in enumerate(read_text(source).splitlines(), 1):
        with reading.noting(source, f"line {row}"):
            if line.strip():
                if not (picture := _locate(source, "", line.strip())):
                    raise ValueError(f"the picture {line.strip()} is not there")
                found.append(picture)
    return found


def _label_files(pictures: Path) -> dict[str, Path]:
    """From the `labels` twin of the nearest `images` folder, or else from beside the pictures."""
    folder = pictures
    for above in (pictures, *pictures.parents):
        if above.name.lower() == "images" and (twin := child(above.parent, "labels")):
            folder = twin / pictures.relative_to(above)
            break
    texts = [path for path in sorted(folder.glob("*")) if path.suffix.lower() == ".txt"]
    return {plain_name(path.stem): path for path in texts if not _is_other_text(path) and not _is_list(path)}


def _is_other_text(path: Path) -> bool:
    return is_names_file(path) or path.name.lower().startswith((".", "readme", "license"))


def _is_list(path: Path) -> bool:
    return path.stem.lower() in ("train", "val", "valid", "test", "trainval")
