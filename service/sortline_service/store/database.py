"""Opens the SQLite file and brings its schema up to date."""

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError

from sortline_hardware.errors import InputError


def open_database(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 1})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # sqlite3's own BEGIN would leave migrations outside
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    try:
        with engine.begin() as config.attributes["connection"]:
            command.upgrade(config, "head")
    except (DBAPIError, CommandError) as error:
        engine.dispose()
        cause = error.orig if isinstance(error, DBAPIError) else "a newer sortline wrote it"
        raise InputError(f"{path}: cannot open the database: {cause}") from error
    return engine
