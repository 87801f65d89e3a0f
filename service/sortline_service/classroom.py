"""Teaching and naming on a running line, from the pictures that it has kept."""

import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from sortline_service import inbox, workshop
from sortline_service.cookbook import Cookbook
from sortline_service.lookout import Lookout
from sortline_service.records import Outcome, Reason, Record
from sortline_service.store import Store
from sortline_service.store.history import StoredRecipe
from sortline_service.store.labelled import MOST_LABELLED, Labelled, label_file
from sortline_service.store.models import safe_name
from sortline_service.store.pictures import Pictures
from sortline_service.store.search import Filter
from sortline_service.supervisor import Supervisor
from sortline_service.teaching import Taught
from sortline_service.vision.boxes import Box
from sortline_service.vision.identity.check import FAINT
from sortline_service.words import RefusedError

_MOST_IN_INBOX, _MOST_SORTED_A_TYPE = 300, 200
_MOST_NAMED_SKIPPED = 2000
_DOUBTS = (Reason.UNKNOWN, Reason.OUT_OF_TOLERANCE, Reason.UNSURE)
_LONGEST_RECIPE_NAME = 64


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RefusedError("cannot_write", error) from error


class Classroom:
    def __init__(self, line: Supervisor, store: Store, cookbook: Cookbook, shop: workshop.Workshop, lookout: Lookout):
        self._line, self._store, self._cookbook, self._shop, self._lookout = line, store, cookbook, shop, lookout
        self._pictures, self._labelled = Pictures(store.folder), Labelled(store.folder)

    @property
    def model(self) -> Path:
        return self._cookbook.model_of(self._line.snapshot.recipe)

    def try_out(self, name: str, parts: Sequence[int], *, fresh: bool) -> Taught:
        paths = list(map(self._pictures.find, parts))
        return self._shop.do(workshop.teach, self.model, fresh, name, paths, self._lookout.belt())

    def teach(self, name: str, parts: Sequence[int], gate: int | None, *, fresh: bool) -> tuple[Taught, StoredRecipe]:
        """Makes a recipe like the active one, with the type added. The line does not switch to it."""
        active, taught = self._cookbook.active(), self.try_out(name, parts, fresh=fresh)
        if not taught.model:
            raise taught.refusal()
        kept = {} if fresh else active.facts["gates"]
        gates = {
            one: number for one, number in kept.items() if one in taught.model.manifest.types and one != taught.type
        }
        gates |= {taught.type: gate} if gate else {}
        self._cookbook.require_gates(gates)
        with _writing(), tempfile.TemporaryDirectory(prefix="sortline-teach-") as folder:
            taught.model.write(path := Path(folder, safe_name(taught.type)))
            model = self._cookbook.keep_model(path)
        title = f"{'' if fresh else '+ '}{taught.type}"[: _LONGEST_RECIPE_NAME - 5] + f" {model[-8:-4]}"
        recipe = self._cookbook.save(title, model, gates)
        with suppress(RefusedError):  # the type is learnt, even if the dataset can take no more
            boxes = {part: box for part, (box, stray) in zip(parts, taught.fed, strict=True) if box and not stray}
            with _writing():  # an earlier teaching under this name may have been of the wrong parts
                self._labelled.set_aside(taught.type)
            self._label(taught.type, boxes)
        return taught, recipe

    def inbox(self) -> list[list[Record]]:
        """The newest doubted parts that nobody has named yet, in groups."""
        search, named = self._store.search(), self._labelled.parts()
        looked_at = _MOST_IN_INBOX + min(len(named), _MOST_NAMED_SKIPPED)
        found = (pair[0] for reason in _DOUBTS for pair in search.newest(Filter(reason=reason), looked_at))
        unnamed = sorted((one for one in found if one.id not in named), key=lambda one: -one.id)
        records = {one.id: one for one in unnamed[:_MOST_IN_INBOX]}
        parts = [(one.id, path, one.detections[0].box) for one in records.values() if (path := self._lone_picture(one))]
        groups = self._shop.do(inbox.group, self.model, parts) if parts else []
        return [[records[part] for part in members] for members in groups]

    def name(self, type_name: str, parts: Sequence[int]) -> int:
        """For the dataset. Gives how many parts had a picture of their own."""
        if type_name not in self._line.snapshot.recipe.manifest.types:
            raise RefusedError("unknown_type", type_name)
        records = (record for record, _ in self._store.search().these(parts) if self._lone_picture(record))
        return self._label(type_name, {record.id: record.detections[0].box for record in records})

    def _label(self, type_name: str, boxes: Mapping[int, Box]) -> int:
        if len(self._labelled.parts() | boxes.keys()) > MOST_LABELLED:
            raise RefusedError("too_many", MOST_LABELLED)
        pictures = {part: path for part in boxes if (path := self._pictures.find(part))}
        with _writing():
            return sum(self._labelled.add(path, type_name, boxes[part]) for part, path in pictures.items())

    def write_dataset(self, file: IO[bytes]) -> None:
        """A zip of what people have named, and of the kept sample of sorted parts with the model's own labels.

        It has only the active model's types, so that a teaching that was rolled back leaves no twin.
        """
        search, named = self._store.search(), self._labelled.parts()
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for path in self._labelled.files(self._line.snapshot.recipe.manifest.types):
                with suppress(FileNotFoundError):
                    archive.write(path, f"named/{path.name}")
            kept = [part for part in self._pictures.parts()[::-1] if part not in named]
            room = dict.fromkeys(self._line.snapshot.recipe.manifest.types, _MOST_SORTED_A_TYPE)
            for start in range(0, len(kept), _MOST_IN_INBOX):
                records = [record for record, _ in search.these(kept[start : start + _MOST_IN_INBOX])]
                for record, picture in self._still_sorted([one for one in records if room.get(one.type or "")]):
                    if (name := record.type) and room[name]:
                        with suppress(FileNotFoundError):
                            archive.write(picture, f"sorted/{picture.name}")
                            label = label_file(picture.name, name, record.detections[0].box)
                            archive.writestr(f"sorted/{picture.stem}.json", label)
                            room[name] -= 1
                if not any(room.values()):
                    break

    def _still_sorted(self, records: Sequence[Record]) -> list[tuple[Record, Path]]:
        """With their pictures. Another model's type of the same name may be another part, or another view."""
        recipe = self._line.snapshot.recipe
        lone = [(one, path) for one in records if one.outcome is Outcome.SORTED and (path := self._lone_picture(one))]
        others = [path for one, path in lone if one.model != recipe.model]
        names = self._shop.do(workshop.names, self.model, others) if others else {}
        return [(one, path) for one, path in lone if names.get(path, one.type) == one.type]

    def _lone_picture(self, record: Record) -> Path | None:
        """A neighbour without a label would be learnt as belt."""
        is_lone = record.detections and all(one.confidence < FAINT for one in record.detections[1:])
        return self._pictures.find(record.id) if is_lone else None
