"""The links to a PLC, a robot and a broker. They follow the records, and the line never waits for them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sortline_service.factory.link import Link
from sortline_service.web.plant import Plant


@contextmanager
def linked(plant: Plant, plc_address: str | None) -> Iterator[None]:
    config, links = plant.file.config, dict[str, Link]()
    # Imported here, so that a line without a link does not load its library.
    if config.plc:
        from sortline_service.factory.plc import Plc

        links["plc"] = Plc(plant, config.plc, plc_address)
    if config.robot:
        from sortline_service.factory.robot import Robot

        links["robot"] = Robot(plant, config.robot)
    if config.mqtt:
        from sortline_service.factory.mqtt import Mqtt

        links["mqtt"] = Mqtt(plant, config.mqtt)
    with ExitStack() as stack:
        for link in links.values():
            link.keeper.start()
            stack.callback(link.keeper.close)
        plant.steward.links = {role: link.health for role, link in links.items()}
        yield
