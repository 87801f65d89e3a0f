"""The live event stream."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Sequence

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.sse import format_sse_event

from sortline_service.records import Record
from sortline_service.web.auth import Anyone, guarded_router
from sortline_service.web.plant import Plant, ThePlant
from sortline_service.web.schemas import Part, media
from sortline_service.web.status import status_of
from sortline_service.words import RefusedError

router = guarded_router("line")
_LOOK_EVERY_S, _STATUS_EVERY_S = 0.05, 1
_AT_ONCE = 500


@router.get("/events", response_class=StreamingResponse, responses={200: media("text/event-stream")})
async def events(plant: ThePlant, account: Anyone) -> StreamingResponse:
    """Server-sent events, whose data is JSON.

    - `part`: a Part, once it is settled, and again if a controller's late report changes its fate.
    - `pick`: with `[robot]`, each part once: `{"part", "index", "gate", "type", "reason", "x_mm", "y_mm",
      "angle_deg", "encoder_count"}`.
    - `status`: the Status, every second and whenever the state changes.
    - `missed`: `{"count"}`, if the reader was over 5,000 parts behind. Fetch those from `/parts`.
    """

    def is_welcome() -> bool:
        return plant.on_loopback or bool(account and plant.access.is_valid(account))

    async def stream() -> AsyncIterator[bytes]:
        seen, picked, state, status_s = plant.store.news.count, plant.picks.count, None, 0.0
        while is_welcome() and not plant.steward.is_closed:
            picked, picks = plant.picks.after(picked)
            for pick in picks:
                yield format_sse_event(event="pick", data_str=json.dumps(vars(pick)))
            count, records = plant.store.news.after(seen)
            if missed := count - seen - len(records):
                yield format_sse_event(event="missed", data_str=f'{{"count": {missed}}}')
            try:
                for start in range(0, len(records), _AT_ONCE):
                    yield await run_in_threadpool(_parts, plant, records[start : start + _AT_ONCE])
                if state is not plant.line.state or time.monotonic() > status_s:
                    status = await run_in_threadpool(status_of, plant, account)
                    state, status_s = status.state, time.monotonic() + _STATUS_EVERY_S
                    yield format_sse_event(event="status", data_str=status.model_dump_json())
            except RefusedError:  # the records cannot be read, as the reader learns when it asks again
                return
            seen = count
            await asyncio.sleep(_LOOK_EVERY_S)

    return StreamingResponse(stream(), media_type="text/event-stream")


def _parts(plant: Plant, records: Sequence[Record]) -> bytes:
    lots = {record.id: lot for record, lot in plant.store.search().these([record.id for record in records])}
    parts = (Part.of(record, lots.get(record.id)).model_dump_json() for record in records)
    return b"".join(format_sse_event(event="part", data_str=part) for part in parts)
