"""The line and its parts."""

import base64
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query

from sortline_service.line.messages import State
from sortline_service.records import Outcome
from sortline_service.store import Store
from sortline_service.supervisor import Supervisor
from sortline_service.web.auth import Engineer, may_change, may_read
from sortline_service.web.schemas import Bin, Counts, LastPicture, Part, Parts, Problem, Status

MOST_PARTS = 1000


def line_router(line: Supervisor, store: Store, *, simulated: bool) -> APIRouter:
    router = APIRouter(prefix="/api/v1", dependencies=[Depends(may_read)], responses={401: {"model": Problem}})
    changing: dict[str, Any] = {"dependencies": [Depends(may_change)], "responses": {409: {"model": Problem}}}

    @router.get("/status", tags=["line"])
    def status(engineer: Engineer) -> Status:
        """The state, the counts since the database was made, and the health of each device."""
        outcomes, bins = store.counts()
        snapshot, state, picture = line.snapshot, line.state, line.picture
        devices = snapshot.devices
        if state is State.FAULT:
            devices = {role: replace(d, ok=False, problem="unknown: the line is down") for role, d in devices.items()}
        gates = sorted({0, *snapshot.gates, *(+bins)}, key=lambda gate: (gate == 0, gate))
        return Status(
            state=state,
            simulated=simulated,
            signed_in=engineer,
            counts=Counts(triggers=outcomes.total(), **{outcome.value: outcomes[outcome] for outcome in Outcome}),
            bins=[Bin(gate=gate, types=snapshot.gates.get(gate, []), count=bins[gate]) for gate in gates],
            model=snapshot.model,
            devices=devices,
            alarms=line.alarms,
            picture=picture.record.id if picture else None,
            skipped_pictures=snapshot.skipped_pictures,
        )

    @router.post("/line/start", tags=["line"], **changing)
    def start() -> Status:
        """Starts sorting. It answers once the line runs."""
        line.order("start")
        return status(engineer=True)

    @router.post("/line/stop", tags=["line"], **changing)
    def stop() -> Status:
        """Sends the parts in flight, and all later ones, to recheck. It does not stop the belt."""
        line.order("stop")
        return status(engineer=True)

    @router.get("/parts", tags=["parts"])
    def parts(
        limit: Annotated[int, Query(ge=1, le=MOST_PARTS)] = 100,
        cursor: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    ) -> Parts:
        """One item for each trigger, the newest first."""
        records = store.newest(limit + 1, cursor)
        items = [Part.of(record) for record in records[:limit]]
        return Parts(items=items, next=items[-1].id if len(records) > limit else None)

    @router.get("/picture", tags=["parts"], responses={404: {"model": Problem}})
    def picture() -> LastPicture:
        """The last picture with its decision, renewed up to five times a second."""
        if not (live := line.picture):
            raise HTTPException(404, "No picture has been taken yet.")
        jpeg = base64.b64encode(live.jpeg).decode()
        return LastPicture(part=Part.of(live.record), width=live.size[0], height=live.size[1], jpeg=jpeg)

    return router
