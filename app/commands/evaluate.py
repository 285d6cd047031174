"""`corrigo eval`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from corrigo.commands.options import AtOption, CorpusOption, SetOption, resumable
from corrigo.storage.errors import UserError

_INHERITED = ("task", "verify", "generate", "embeddings")


def evaluate(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A name on the Hub, or a checkpoint's folder.")
    ],
    problems: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="The problems. By default, the validation split."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A second model, to compare with in pairs.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Samples for each problem (4).")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Take only the first N problems.")
    ] = None,
    changes: SetOption = None,
    format: Annotated[Literal["table", "json"], typer.Option(help="How to print it.")] = "table",
    at: AtOption = "latest",
    corpus: CorpusOption = "corpus",
) -> None:
    """Measure a model, with the corpus's prompt and sampling settings if there is a corpus.

    For a served model, add --set policy.base_url=URL. For vLLM, --set policy.engine=vllm.
    """
    from corrigo.pipelines.recipe.files import load_recipe
    from corrigo.pipelines.training.evaluation import Evaluator
    from corrigo.pipelines.training.problem_sets import problem_set
    from corrigo.storage.history import versions
    from corrigo.storage.history.integrity import reading
    from corrigo.storage.secrets import HIDDEN
    from corrigo.storage.stores.store import open_store
    from corrigo.synth.engines.choice import identify
    from corrigo.terminal.progress import TerminalProgress
    from corrigo.terminal.run_summary import print_evaluations

    store, progress = open_store(corpus), TerminalProgress()
    manifest = versions.latest(store) if at == "latest" else versions.resolve(store, at)
    built = manifest.recipe if manifest else {}
    fields: dict[str, Any] = {key: built[key] for key in _INHERITED if built.get(key)}
    source = problems and (problems if "://" in problems else str(Path(problems).expanduser()))
    given = {"problems": source, "samples": samples, "limit": limit}
    fields["evaluate"] = {key: value for key, value in given.items() if value is not None}
    names = [against, model] if against else [model]
    recipes = [
        load_recipe(
            fields | {"policy": _policy(name, built.get("policy") or {}, changes or ())},
            changes=changes or (),
            building=False,
        )
        for name in names
    ]
    policies = [recipe.policy for recipe in recipes if recipe.policy]
    for policy in policies:
        if HIDDEN in policy.model_dump_json():
            raise UserError(
                f"The corpus does not store the key that `{policy.model}` was built with. Give it "
                "again with --set, as in --set policy.extra_body.api_key=KEY."
            )
        identify(policy)
    with resumable(), reading(store, *filter(None, [manifest])):
        tested = problem_set(recipes[0], store, manifest, progress)
        if not tested.problems:
            raise UserError(f"{corpus} has no validation problems. Name some with --problems.")
        version = manifest.name if manifest else None
        evaluator = Evaluator(
            recipe=recipes[0], corpus=corpus, version=version, tested=tested, progress=progress
        )
        runs = [evaluator.evaluate(policies[0])]
        runs += [evaluator.evaluate(policy, against=runs[0]) for policy in policies[1:]]
    if format == "json":
        print(json.dumps([{"model": run.model, **json.loads(run.metrics)} for run in runs]))
    else:
        print_evaluations(runs, names)


def _policy(model: str, built: dict[str, Any], changes: Sequence[str]) -> dict[str, Any]:
    """Run a model as the corpus's policy was run, where that engine could run it."""
    if any(change.startswith(("policy.base_url", "policy.engine")) for change in changes):
        return {"model": model}
    if built.get("model") == model:
        return built
    return (built | {"revision": None} if built.get("engine") == "vllm" else {}) | {"model": model}
