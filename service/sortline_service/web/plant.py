"""What the routes speak of."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from sortline_service.classroom import Classroom
from sortline_service.config_file import ConfigFile
from sortline_service.cookbook import Cookbook
from sortline_service.link_settings import is_loopback
from sortline_service.picks import Pick
from sortline_service.retraining import Retraining
from sortline_service.steward import Steward
from sortline_service.store import Store
from sortline_service.store.news import Latest
from sortline_service.supervisor import Supervisor
from sortline_service.web.access import Access
from sortline_service.workshop import Workshop


@dataclass(frozen=True)
class Plant:
    file: ConfigFile
    line: Supervisor
    steward: Steward
    store: Store
    cookbook: Cookbook
    workshop: Workshop
    classroom: Classroom
    retraining: Retraining
    access: Access
    simulated: bool
    picks: Latest[Pick] = field(default_factory=Latest)

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.file.config.server.host)


async def _plant(request: Request) -> Plant:
    plant: Plant = request.app.state.plant
    return plant


ThePlant = Annotated[Plant, Depends(_plant)]
