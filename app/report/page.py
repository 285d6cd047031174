"""Put the sections together into one page that needs, and may fetch, nothing else."""

import base64
import hashlib
from importlib.resources import files
from inspect import getmembers, isfunction

import jinja2
from markupsafe import Markup

from corrigo.report import wording
from corrigo.report.sections import (
    changes,
    checkpoints,
    comparison,
    contamination,
    corrections,
    difficulty,
    embedding_map,
    errors,
    funnel,
    ladder,
    methods,
    notes,
    overview,
    rounds,
    traces,
    training,
)
from corrigo.report.typesetting import typeset
from corrigo.report.version import open_version
from corrigo.storage.history.manifest import Manifest
from corrigo.storage.stores.store import Store
from corrigo.terminal.text import printable

_SECTIONS = {
    "Funnel": funnel,
    "Corrections": corrections,
    "Traces": traces,
    "Difficulty": difficulty,
    "Errors": errors,
    "Checkpoints": checkpoints,
    "Methods": methods,
    "Ladder": ladder,
    "Map": embedding_map,
    "Contamination": contamination,
    "Comparison": comparison,
    "Training": training,
    "Rounds": rounds,
    "Notes": notes,
    "Changes": changes,
}
_LONGEST_VALUE = 400


def render(store: Store, manifest: Manifest) -> str:
    """The same version, runs and cached vectors give the same page."""
    templates = _environment()
    sections = []
    with open_version(store, manifest) as version:
        top = overview.gather(version)
        for title, module in _SECTIONS.items():
            if shown := module.gather(version):
                name = module.__name__.rpartition(".")[2]
                body = templates.get_template(f"{name}.jinja").render(shown)
                sections.append({"id": title.lower(), "title": title, "body": Markup(body)})
    style, script = (
        (files("corrigo.report") / "templates" / name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    return templates.get_template("page.jinja").render(
        top,
        sections=sections,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("corrigo.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_bounded,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"typeset": typeset, **dict(getmembers(wording, isfunction))}
    return templates


def _bounded(value: object) -> object:
    """Every name and reason passes through here, so none can be long or hold a control code."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return "" if value is None else value
    return printable(value[:_LONGEST_VALUE]) + "…" * (len(value) > _LONGEST_VALUE)
