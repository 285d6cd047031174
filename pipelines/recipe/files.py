"""Read a recipe from YAML, apply the command line's changes, and explain what is wrong with it."""

import copy
import os
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from corrigo.pipelines.recipe import Recipe
from corrigo.storage.errors import UserError, did_you_mean
from corrigo.storage.secrets import hide_keys
from corrigo.synth import plugins

RecipeLike = str | os.PathLike[str] | Mapping[str, Any]
_READY = Path(__file__).parent / "ready"
STARTER = Path(__file__).parent / "starter.yaml"
_SECTIONS = (
    *("task", "screen", "generate", "diagnose", "correct", "notes", "reformulate", "select"),
    *("train", "evaluate", "loop", "compare", "sft", "dpo", "rl", "lora"),
)
_MOST_FAULTS_SHOWN = 5


def ready_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_READY.glob("*.yaml"))}


def load_recipe(
    recipe: RecipeLike,
    *,
    problems: str | os.PathLike[str] | None = None,
    limit: int | None = None,
    changes: Sequence[str] = (),
    building: bool = True,
) -> Recipe:
    """Load a file, a ready recipe's name or a mapping. Each change reads `key.path=value`.

    Unless it is for `building`, a recipe needs no problems.
    """
    if isinstance(recipe, Mapping):
        fields, where, folder = copy.deepcopy(dict(recipe)), "The recipe", Path.cwd()
    else:
        path, folder = _find(os.fspath(recipe))
        fields, where = _read(path), f"Recipe {os.fspath(recipe)}"
    for change in changes:
        _apply(fields, change)
    if problems is not None:
        source = os.fspath(problems)
        fields["problems"] = (
            source if "://" in source else str(Path(source).expanduser().absolute())
        )
    if limit is not None:
        fields["limit"] = limit
    plugins.search_in(folder)
    return _validated(fields, where, folder, building)


def changed_recipe(recipe: Recipe, changes: Mapping[str, Any], where: str) -> Recipe:
    """The recipe with values put at paths such as `select.render`. `where` starts any error."""
    fields = recipe.model_dump(by_alias=True, exclude_unset=True)
    for path, value in changes.items():
        _put(fields, path, copy.deepcopy(value), f"{where}, {path}")
    return _validated(fields, where, recipe.compare.folder, building=True)


def _validated(fields: dict[str, Any], where: str, folder: Path, building: bool) -> Recipe:
    try:
        return Recipe.model_validate(fields, context={"folder": folder, "building": building})
    except ValidationError as error:
        raise UserError(f"{where}: {_explain(error.errors(), fields)}") from None


def _find(name: str) -> tuple[Path, Path]:
    """The recipe's file, and the folder that its paths count from."""
    path = Path(name).expanduser()
    if path.is_file():
        return path, path.absolute().parent
    if name in ready_recipes():
        return ready_recipes()[name], Path.cwd()
    raise UserError(
        f"`{name}` is neither a recipe file nor a ready recipe ({', '.join(ready_recipes())}). "
        "`corrigo init` writes a recipe to start from."
    )


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"`{key.value}` is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_bytes()
        fields, root = yaml.load(text, _Loader), yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: this is not valid YAML: {error.problem}.") from None
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"Cannot read the recipe {path}: {error}") from None
    if root is None or not isinstance(fields, dict):
        raise UserError(f"{path} is not a recipe: it should hold keys such as `problems:`.")
    _fill_bare_sections(fields, root)
    return fields


def _fill_bare_sections(fields: dict[str, Any], node: yaml.Node) -> None:
    """A bare `generate:` is a section that is present. Only a spelt-out `null` turns one off."""
    for key, value in node.value:
        if key.value in _SECTIONS and value.value == "" and fields[key.value] is None:
            fields[key.value] = {}
        elif key.value == "train" and isinstance(value, yaml.MappingNode):
            _fill_bare_sections(fields["train"], value)


def _apply(fields: dict[str, Any], change: str) -> None:
    path, equals, text = change.partition("=")
    if not equals or not all(path.strip().split(".")):
        raise UserError(
            f"--set {hide_keys(path)}: write it as key.path=value, such as generate.samples=4."
        )
    try:
        value = yaml.load(text, _Loader)
    except yaml.YAMLError:
        raise UserError(f"--set {path}: the value is not valid YAML. Put it in quotes.") from None
    if isinstance(value, dict) and not text.lstrip().startswith("{"):
        value = text  # Prose with a colon in it.
    _put(fields, path.strip(), value, f"--set {path}")


def _put(fields: dict[str, Any], path: str, value: Any, where: str) -> None:
    *parents, key = path.split(".")
    for parent in parents:
        held = fields.get(parent)
        if held is None:
            fields[parent] = {}
        elif isinstance(held, str) and parent in ("problems", "attempts"):
            fields[parent] = {"source": held}
        elif not isinstance(held, dict):
            raise UserError(f"{where}: `{parent}` is a single value, not a section.")
        fields = fields[parent]
    fields[key] = value


def _explain(errors: list[ErrorDetails], fields: dict[str, Any]) -> str:
    # A misspelt key also makes the right one missing, and each arm of a union complains.
    errors = [error for error in errors if error["type"] == "extra_forbidden"] or errors
    faults: dict[str, str] = {}
    for error in errors:
        keys = _keys(error, fields)
        path = ".".join(map(str, keys))
        if error["type"] == "extra_forbidden":
            fault = (
                f"unknown key `{path}`. {did_you_mean(str(keys[-1]), _keys_beside(keys, fields))}"
            )
        elif error["type"] == "missing":
            fault = f"`{path}` is missing."
        elif error["type"] == "value_error":
            message = error["msg"].removeprefix("Value error, ").rstrip(".")
            fault = f"`{path}`: {message}." if path else f"{message}."
        else:
            message = error["msg"].replace("Input should", "it should")
            if error["type"] in ("model_type", "dict_type"):
                message = "it should be a section of keys, or {} for the defaults"
            shown = _quoted(error["input"], keys)
            fault = f"`{path}` is {shown:.80}, but {message}." if shown else f"`{path}`: {message}."
        faults.setdefault(path, hide_keys(fault))
    return "\n  ".join(list(faults.values())[:_MOST_FAULTS_SHOWN])


def _quoted(value: Any, keys: list[str | int]) -> str | None:
    """The value for a message, unless it could be or hold a secret."""
    in_doubt = isinstance(value, dict | list) or {"extra_body", "api_key_env", "args"} & {*keys}
    return None if in_doubt else hide_keys(repr(value))


def _keys(error: ErrorDetails, value: Any) -> list[str | int]:
    """Where an error lies, without the names that Pydantic gives to the arms of a union."""
    keys: list[str | int] = []
    for key in error["loc"]:
        in_list = isinstance(value, list) and isinstance(key, int) and key < len(value)
        if in_list or (isinstance(value, dict) and key in value):
            keys.append(key)
            value = value[key]
    return [*keys, error["loc"][-1]] if error["type"] == "missing" else keys


def _keys_beside(keys: list[str | int], value: Any) -> set[str]:
    """The keys that the section holding `keys[-1]` accepts."""
    models: list[type[BaseModel]] = [Recipe]
    for key in keys[:-1]:
        value = value[key]
        annotations = [
            field.annotation
            for model in models
            for name, field in model.model_fields.items()
            if key == (field.alias or name)
        ]
        models = [model for hint in annotations for model in models_in(hint)] or models
    engine = value.get("engine")
    named = [m for m in models if (f := m.model_fields.get("engine")) and f.default == engine]
    known = {f.alias or name for model in named or models for name, f in model.model_fields.items()}
    return known - {keys[-1]}


def models_in(hint: Any) -> Iterator[type[BaseModel]]:
    if arguments := typing.get_args(hint):
        for argument in arguments:
            yield from models_in(argument)
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        yield hint
