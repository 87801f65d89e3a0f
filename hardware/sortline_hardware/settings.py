"""What all tables of line.toml share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator


class Table(BaseModel):
    """Unknown keys are errors. Letter case does not matter in keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _lower_keys(cls, table: Any) -> Any:
        return lower_keys(table)


def lower_keys(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError("a key stands twice, in different letter case")
    return lowered


def lower_kind(table: Any) -> Any:
    table = lower_keys(table)
    return table | {"kind": lower(table["kind"])} if isinstance(table, dict) and "kind" in table else table


def lower(word: Any) -> Any:
    return word.lower() if isinstance(word, str) else word


def _locate(path: Any, info: ValidationInfo) -> Any:
    if not isinstance(path, str):
        return path
    if any(character < " " for character in path):  # "C:\new" holds a newline
        raise ValueError("holds a backslash escape; put a Windows path in single quotes")
    return Path((info.context or {}).get("folder", "")) / path.replace("\\", "/")


# A relative path starts at the folder given in the validation context.
Location = Annotated[Path, BeforeValidator(_locate)]
