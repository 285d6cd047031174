"""What every section of a recipe has in common."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Settings(BaseModel):
    """A frozen recipe section. The docstring under each field becomes its documentation."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,  # YAML reads `revision: 7` as a number.
        defer_build=True,  # Most sections are only ever validated inside a recipe.
    )


def beside_recipe(location: str, info: ValidationInfo) -> str:
    """Make a path or glob absolute, counting from the recipe's folder. URLs stay as they are."""
    if "://" in location:
        return location
    folder = (info.context or {}).get("folder", Path.cwd())
    return os.path.abspath(Path(folder) / os.path.expanduser(location))


def folder_or_name(model: str, info: ValidationInfo) -> str:
    """A model's folder made absolute, or its name on the Hub as it is."""
    folder = beside_recipe(model, info)
    return folder if model.startswith((".", "~")) or (model and os.path.isdir(folder)) else model


Location = Annotated[str, AfterValidator(beside_recipe)]
ModelName = Annotated[str, AfterValidator(folder_or_name)]
