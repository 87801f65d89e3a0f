"""What the page, the alarms, the refusals and the exports say, in each language. It stands in words.toml."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from sortline_hardware.errors import InputError

Language: TypeAlias = Literal["en", "zh"]


@cache
def catalogue(language: Language) -> dict[str, str]:
    column = get_args(Language).index(language)
    tables = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
    return {f"{table}.{key}": texts[column] for table in tables for key, texts in tables[table].items()}


def say(key: str, language: Language = "en", cause: str = "") -> str:
    return catalogue(language)[key].format(cause=cause)


class RefusedError(InputError):
    """The code names its text under [problem], and the cause fills that in."""

    def __init__(self, code: str, cause: object = ""):
        self.code, self.cause = code, str(cause)
        super().__init__(code, self.cause)

    def __str__(self) -> str:
        return say(f"problem.{self.code}", cause=self.cause)
