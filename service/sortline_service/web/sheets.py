"""Tables as CSV and xlsx, in which a user's text stays text."""

import csv
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Literal, TypeAlias

from fastapi.responses import StreamingResponse

Format: TypeAlias = Literal["csv", "xlsx"]
Cell: TypeAlias = str | float | datetime | None  # times are the factory's, without a zone
Pieces: TypeAlias = Iterable[Iterable[Sequence[Cell]]]  # each is some rows

MEDIA = {"csv": "text/csv", "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}
_FORMULA_SIGNS = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")  # the last four are their full-width forms


def download(name: str, kind: Format, header: Sequence[str], pieces: Pieces) -> StreamingResponse:
    body = (_csv if kind == "csv" else _xlsx)(header, pieces)
    return StreamingResponse(body, 200, {"Content-Disposition": f'attachment; filename="{name}.{kind}"'}, MEDIA[kind])


def _csv(header: Sequence[str], pieces: Pieces) -> Iterator[bytes]:
    """Without the byte order mark, Chinese Excel would read it as GBK."""
    yield "\ufeff".encode()
    for rows in chain([[header]], pieces):
        text = io.StringIO()
        csv.writer(text).writerows(
            [
                f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_SIGNS) else cell
                for cell in row
            ]
            for row in rows
        )
        yield text.getvalue().encode()


def _xlsx(header: Sequence[str], pieces: Pieces) -> Iterator[bytes]:
    import xlsxwriter  # here, since most starts never need it

    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with tempfile.TemporaryDirectory(prefix="sortline-sheet-") as folder, tempfile.TemporaryFile() as file:
        with xlsxwriter.Workbook(file, options | {"tmpdir": folder}) as book:
            sheet = book.add_worksheet()
            # Its own `write` takes some texts for formulas and links.
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            sheet.set_column(0, len(header) - 1, 20)
            sheet.freeze_panes(1, 0)
            sheet.write_row(0, 0, header, book.add_format({"bold": True, "text_wrap": True}))
            for number, row in enumerate(chain.from_iterable(pieces), 1):
                sheet.write_row(number, 0, row)
        file.seek(0)
        yield from iter(lambda: file.read(2**16), b"")
