"""The daemon: the store, the supervised line process and the web server, from start to shutdown."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module
from multiprocessing.connection import arbitrary_address, default_family  # type: ignore[attr-defined]
from pathlib import Path
from typing import TYPE_CHECKING

from sortline_hardware.cameras import Camera
from sortline_service.config import Config
from sortline_service.line import spawn_line
from sortline_service.logs import start_logging

if TYPE_CHECKING:
    from sortline_service.web.plant import Plant


@contextmanager
def run_daemon(path: Path, simulated_camera: Callable[[], Camera] | None = None) -> Iterator[tuple[str, "Plant"]]:
    """Runs the daemon, with the line stopped, for as long as the block lasts. Gives its address too."""
    start_logging()
    config = Config.read(path)
    with ExitStack() as stack:
        child = spawn_line(config, str(path))
        stack.callback(child.end)
        # Imported only now, so that the line process loads its own libraries and the model meanwhile.
        from sortline_service.classroom import Classroom
        from sortline_service.config_file import ConfigFile
        from sortline_service.cookbook import Cookbook
        from sortline_service.line.messages import Setup
        from sortline_service.retraining import Retraining
        from sortline_service.steward import Steward
        from sortline_service.store import Store
        from sortline_service.store.pictures import PictureWriter
        from sortline_service.supervisor import Supervisor
        from sortline_service.web.server import Server
        from sortline_service.workshop import Workshop

        with closing(Server(config.server, path)) as server, ThreadPoolExecutor(1) as background:
            web = background.submit(import_module, "sortline_service.web.app")  # while the devices open
            store = stack.enter_context(closing(Store(config.storage.path)))
            pictures = stack.enter_context(closing(PictureWriter(store.folder, config.storage.pictures_gb * 1e9)))
            plc = arbitrary_address(default_family) if config.controller.kind == "plc" else None
            line = Supervisor(Setup(config, store.journal, simulated_camera, plc), str(path), store, pictures)
            line.start(child)
            with closing(line), closing(Steward(line, store)) as steward, closing(Workshop()) as workshop:
                web.result()
                from sortline_service.factory import linked
                from sortline_service.web.access import Access
                from sortline_service.web.app import make_app
                from sortline_service.web.plant import Plant

                file = ConfigFile(path, config)
                cookbook = Cookbook(file, line, store, workshop)
                cookbook.active()
                access = Access(store.folder)
                classroom = Classroom(line, store, cookbook, workshop, steward.lookout)
                retraining = stack.enter_context(closing(Retraining(store.folder, line, classroom, cookbook)))
                plant = Plant(
                    file,
                    line,
                    steward,
                    store,
                    cookbook,
                    workshop,
                    classroom,
                    retraining,
                    access,
                    bool(simulated_camera),
                )
                stack.enter_context(linked(plant, plc))  # so they close after the line, which waits for none
                server.start(make_app(plant))
                try:
                    yield server.url, plant
                finally:
                    server.stop()  # the gates are stopped before the wait for open requests
