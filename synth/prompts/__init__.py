"""Prompt templates: the `.jinja` files beside this one, any of which a recipe can replace."""

from collections.abc import Mapping
from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from corrigo.storage.errors import UserError, did_you_mean

_FOLDER = Path(__file__).parent

NOT_A_PROMPT = "{# Not a prompt"
"""How a template starts whose text Corrigo puts in the data, and sends to no model."""


class Prompts:
    def __init__(self, overrides: Mapping[str, str] | None = None) -> None:
        self._sources = {path.stem: path.read_text("utf-8") for path in _FOLDER.glob("*.jinja")}
        self._environment = SandboxedEnvironment(
            loader=jinja2.DictLoader(self._sources),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        for name, path in (overrides or {}).items():
            self._replace(name, path)

    def render(self, name: str, /, **values: object) -> str:
        try:
            return self._environment.get_template(name).render(values).strip()
        except jinja2.UndefinedError as error:
            raise UserError(
                f"prompts.{name}: {error}. This template can use: {', '.join(values)}."
            ) from None

    def sources(self, prefix: str) -> dict[str, str]:
        """The text of the templates whose names start so, for hashing with a stage's settings."""
        return {name: text for name, text in self._sources.items() if name.startswith(prefix)}

    def _replace(self, name: str, path: str) -> None:
        if name not in self._sources:
            raise UserError(
                f"prompts: no prompt is named `{name}`. {did_you_mean(name, self._sources)}"
            )
        try:
            self._sources[name] = Path(path).read_text("utf-8-sig")
            self._environment.get_template(name)
        except (OSError, UnicodeDecodeError) as error:
            raise UserError(f"prompts.{name}: cannot read {path}: {error}.") from None
        except jinja2.TemplateSyntaxError as error:
            raise UserError(f"{path}, line {error.lineno}: {error.message}") from None
