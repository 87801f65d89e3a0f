"""Opens the SQLite file and brings its schema up to date."""

import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError

from sortline_hardware.errors import InputError

FILE = "sortline.db"
_BUSY_S = 0.15
_CHECK_S = 0.4  # a larger database is checked in part, so that the start does not grow with it


def open_database(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": _BUSY_S})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # sqlite3's own BEGIN would leave migrations outside
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    try:
        _migrate(engine, path)
    except (DBAPIError, sqlite3.Error, InputError) as error:
        engine.dispose()
        raise InputError(f"{path}: cannot open the database: {getattr(error, 'orig', error)}") from error
    return engine


def _migrate(engine: Engine, path: Path) -> None:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    newest_first = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    with engine.connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
    if revision == newest_first[0]:
        return
    if revision:
        if revision not in newest_first:
            raise InputError("a newer sortline wrote it")
        copy_database(path, path.with_suffix(f".revision-{revision}.db"))
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "head")


def copy_database(path: Path, target: Path) -> None:
    """A consistent copy, also while it is being written."""
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(target)) as copy:
        source.backup(copy)


def is_damage(error: BaseException | None) -> bool:
    code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_sound(path: Path, most_s: float = _CHECK_S) -> bool:
    """False only for damage. Any other problem shows when the file is opened for use."""
    try:
        # Read-only, since closing a writable one would copy its log into the damaged file.
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            # Before version 3.41, SQLite calls no progress handler while it walks the pages.
            timer = threading.Timer(min(most_s, threading.TIMEOUT_MAX), connection.interrupt)
            timer.start()
            try:
                return bool(connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
            finally:
                timer.cancel()
                timer.join()
    except sqlite3.Error as error:
        return not is_damage(error)


def set_aside(path: Path) -> None:
    """Moves the file and its log into a new folder beside it."""
    folder = path.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**6}")
    folder.mkdir()
    for name in (f"{path.name}-wal", f"{path.name}-shm", path.name):
        if path.with_name(name).exists():
            path.with_name(name).rename(folder / name)
