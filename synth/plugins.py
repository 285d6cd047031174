"""Load a user's own function, named in a recipe as `module:function`."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from corrigo.storage.errors import UserError, did_you_mean

_folders: dict[Path, None] = {}


def searched() -> list[Path]:
    """The folders that `search_in` was given, for another process to search too."""
    return list(_folders)


def search_in(folder: Path) -> None:
    """Let `module:function` find modules in this folder, after the installed ones."""
    _folders[folder] = None
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def load_function(name: str) -> Callable[..., Any]:
    module_name, _, attribute = name.partition(":")
    if not module_name or not attribute or module_name.startswith("."):
        raise UserError(f"`{name}` does not name a function. Write it as `module:function`.")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise UserError(
            f"Cannot import `{module_name}` for `{name}`: {type(error).__name__}: {error}. "
            "The module must be installed or lie beside the recipe."
        ) from None
    function: Callable[..., Any] | None = getattr(module, attribute, None)
    if function is None or not callable(function):
        public = [name for name, _ in inspect.getmembers(module, callable) if name[0] != "_"]
        raise UserError(
            f"`{module_name}` has no function `{attribute}`. {did_you_mean(attribute, public)}"
        )
    return function


def function_version(name: str) -> str:
    """`name@hash`, which changes when the function's file does, so that its work is redone."""
    load_function(name)
    file = getattr(sys.modules[name.partition(":")[0]], "__file__", None)
    code = Path(file).read_bytes() if file else b""
    return f"{name}@{hashlib.sha256(code).hexdigest()[:8]}"
