"""The parts' records and pictures."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from sortline_service.records import Outcome, Reason
from sortline_service.store.pictures import Pictures
from sortline_service.store.search import Filter
from sortline_service.web import sheets
from sortline_service.web.auth import guarded_router
from sortline_service.web.plant import ThePlant
from sortline_service.web.schemas import LAST_ID, Cursor, Id, Limit, Page, Part, Picture, media
from sortline_service.words import Language, RefusedError, catalogue

router = guarded_router("parts")
_MOST_XLSX_ROWS = 100_000
_COLUMNS = ("part", "time", "lot", "type", "score", "outcome", "gate", "reason", "recipe", "decided_ms")
_JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: media("image/jpeg")}}
_WHEN = "Without a zone, it is on the factory's clock"


class LastPicture(Picture):
    part: Part


class ExportSize(BaseModel):
    fits_xlsx: bool


class Gap(BaseModel, from_attributes=True):
    """The daemon did not end in order, so parts between these two may have no row."""

    last_part: int | None = Field(examples=[4051])
    next_part: int = Field(examples=[14052])
    since: datetime = Field(validation_alias="from_s")
    until: datetime = Field(validation_alias="until_s")


async def _wanted(
    plant: ThePlant,
    since: Annotated[datetime | None, Query(description=_WHEN)] = None,
    until: Annotated[datetime | None, Query(description=f"{_WHEN}. It is not included.")] = None,
    lot: Annotated[int | None, Query(ge=0, le=LAST_ID, description="A lot's id")] = None,
    kind: Annotated[str | None, Query(alias="type", min_length=1, max_length=1000)] = None,
    outcome: Outcome | None = None,
    reason: Reason | None = None,
) -> Filter:
    zone = plant.file.config.reports.zone
    from_s, until_s = (at.replace(tzinfo=at.tzinfo or zone).timestamp() if at else None for at in (since, until))
    return Filter(from_s, until_s, lot, kind, outcome, reason)


Wanted = Annotated[Filter, Depends(_wanted)]


@router.get("/parts")
def parts(plant: ThePlant, wanted: Wanted, limit: Limit = 100, cursor: Cursor = None) -> Page[Part]:
    """One item for each trigger."""
    return Page[Part].of([Part.of(*found) for found in plant.store.search().newest(wanted, limit + 1, cursor)], limit)


@router.get("/exports/parts/size")
def export_size(plant: ThePlant, wanted: Wanted) -> ExportSize:
    """Whether these parts are few enough for xlsx."""
    return ExportSize(fits_xlsx=plant.store.search().count(wanted, _MOST_XLSX_ROWS + 1) <= _MOST_XLSX_ROWS)


@router.get("/exports/parts", response_class=StreamingResponse, responses={200: media(*sheets.MEDIA.values())})
def export_parts(
    plant: ThePlant,
    wanted: Wanted,
    kind: Annotated[sheets.Format, Query(alias="format")] = "csv",
    language: Language = "en",
) -> StreamingResponse:
    """The same parts as a spreadsheet, the oldest first. CSV holds any number, and xlsx up to 100,000."""
    search, words, zone = plant.store.search(), catalogue(language), plant.file.config.reports.zone
    if kind == "xlsx" and not export_size(plant, wanted).fits_xlsx:
        raise RefusedError("too_many_rows", f"{_MOST_XLSX_ROWS:,}")

    def in_words(rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[sheets.Cell]]:
        for part, at_s, lot, name, score, outcome, gate, reason, *rest in rows:
            when = datetime.fromtimestamp(int(at_s), zone).replace(tzinfo=None)
            fate = (words[f"outcome.{outcome}"], gate, words.get(f"reason.{reason}"))
            yield part, when, lot, name, score and round(score, 3), *fate, *rest

    header = [words[f"column.{name}"] for name in _COLUMNS]
    return sheets.download("parts", kind, header, map(in_words, search.export(wanted)))


@router.get("/parts/{part}")
def part(plant: ThePlant, part: Id) -> Part:
    """One part's decision, and its timeline in milliseconds after the trigger."""
    if not (found := plant.store.search().these([part])):
        raise RefusedError("not_found", part)
    return Part.of(*found[0])


@router.get("/parts/{part}/picture", **_JPEG)
def kept_picture(plant: ThePlant, part: Id) -> Response:
    """The part's picture, if it is kept."""
    return _jpeg(Pictures(plant.store.folder).find(part), part)


@router.get("/picture")
def last_picture(plant: ThePlant) -> LastPicture:
    """The last part's picture with its decision, renewed up to five times a second."""
    if not ((live := plant.line.picture) and live.record):
        raise RefusedError("not_found", "picture")
    # The picture left the line with the decision. The record may know what came of it.
    found = [pair for pair in plant.store.search().these([live.record.id]) if pair[0].gate is not None]
    return LastPicture.of(live, part=Part.of(*found[0]) if found else Part.of(live.record, None))


@router.get("/types")
def types(plant: ThePlant) -> list[str]:
    """The types that any part has had."""
    return plant.store.search().types()


@router.get("/types/photo", **_JPEG)
def type_photo(plant: ThePlant, name: Annotated[str, Query(max_length=1000, examples=["C"])]) -> Response:
    """A part of this type, once the line has been sure of one."""
    return _jpeg(plant.steward.portraits.path(name), name)


@router.get("/gaps")
def gaps(plant: ThePlant, limit: Limit = 100) -> list[Gap]:
    """Where a power cut or a killed daemon has interrupted the record, the newest first."""
    return [Gap.model_validate(gap) for gap in plant.store.history().gaps(limit)]


def _jpeg(path: Path | None, name: object) -> Response:
    with suppress(FileNotFoundError):
        if path:
            return Response(path.read_bytes(), media_type="image/jpeg")
    raise RefusedError("not_found", name)
