"""The records in SQLite."""

from sortline_service.store.store import Store

__all__ = ["Store"]
