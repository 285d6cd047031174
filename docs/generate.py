"""Write the two reference pages from the code: `make docs`."""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.recipe.files import models_in
from corrigo.storage import sql
from corrigo.storage.records import TABLES
from corrigo.storage.records.segments import Segment
from corrigo.storage.records.table import columns_of

_NOTICE = "<!-- Written by `make docs` from the code. Change the descriptions there. -->"
_RECIPES = """# Recipes

A recipe is a YAML file that says what to build. `corrigo init` writes one to start from, and
`corrigo init NAME` copies a ready one: `demo`, `gsm8k`, `lemma`, `int`, `cog-drift` or `thinking`.

- A stage runs when its section is present. `{}` takes its defaults, and `null` turns it off.
- Relative paths count from the recipe's folder, and so do those given with `--set`. A
  `module:function` is looked for among installed modules and then in that folder.
- `--set key.path=value` changes one setting, `--problems` replaces `problems`, and `--limit` sets
  `limit`.
- An unknown key is refused, with the nearest valid one.
- API keys come from the environment and are never stored.
"""
_TABLES = """# Tables and views

The same descriptions are in SQL: `corrigo sql "FROM descriptions"`. [SQL](sql.md) has example
queries. Tables hold every row, dropped or not. The views for training leave out what a decision
dropped.
"""


def recipes_page() -> str:
    return "\n".join([_NOTICE, _RECIPES, *_sections(Recipe, "", set())])


def tables_page() -> str:
    parts = [_NOTICE, _TABLES, "## Tables\n"]
    segment = columns_of(Segment)
    for name, comment, columns in [
        *((f"`{t.name}`", t.comment, t.columns) for t in TABLES.values()),
        ("A segment", Segment.__doc__, segment),
    ]:
        rows = [
            (f"`{c.name}`", re.sub(r"STRUCT\(.*\)", "segment", c.sql_type), c.comment)
            for c in columns
        ]
        parts += [f"### {name}\n\n{comment}\n", _table(("Column", "Type", "Holds"), rows)]
    parts.append("## Views\n")
    for view in sql.views().values():
        described = [(f"`{name}`", text) for name, text in view.column_comments.items()]
        parts += [f"### `{view.name}`\n\n{view.comment}\n", _table(("Column", "Holds"), described)]
    return "\n".join(parts)


def _sections(model: type[BaseModel], path: str, seen: set[type]) -> Iterator[str]:
    """A table of keys for a model, then for each model inside it that has had none."""
    seen.add(model)
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    title = f"`{path}`" if path else "Top level"
    if "engine" in fields:
        title = f"`policy` and `teacher` with `engine: {fields.pop('engine').default}`"
    meanings = _meanings(model)
    rows = [(f"`{key}`", _default(field), meanings[key]) for key, field in fields.items()]
    yield f"## {title}\n\n{_one_line(model.__doc__ or '')}\n"
    yield _table(("Key", "Default", "Meaning"), rows)
    for key, field in fields.items():
        for inner in models_in(field.annotation):
            if inner not in seen:
                yield from _sections(inner, f"{path}.{key}".lstrip("."), seen)


def _meanings(model: type[BaseModel]) -> dict[str, str]:
    """The docstring under each key. Pydantic could read them, but would at every start-up."""
    found = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        (source,) = ast.parse(inspect.getsource(owner)).body
        assert isinstance(source, ast.ClassDef)
        for statements in pairwise(source.body):
            match statements:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = text
    return {f.alias or name: found.get(name, "") for name, f in model.model_fields.items()}


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value: Any = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel):
        return "`{}`"
    return "" if value is None else f"`{json.dumps(value)}`"


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    cells = ([_one_line(cell).replace("|", r"\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def _one_line(text: str) -> str:
    return " ".join(text.split())


PAGES = {"recipes.md": recipes_page, "tables.md": tables_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (Path(__file__).parent / file).write_text(page())
