"""Import: turn the recipe's files into problems and attempts.

The ledger has a row for each input and each problem that it names. Its basis stands for the
input's bytes and all else that decides how they are read, so an unchanged file is not read again.
"""

from corrigo.pipelines.build import Build
from corrigo.pipelines.importing.inputs import NamedInput, find_inputs, mixes_train_and_test
from corrigo.pipelines.importing.intake import Intake
from corrigo.pipelines.importing.merging import merge_staged
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.errors import UserError
from corrigo.storage.ids import digest
from corrigo.storage.manifest import Input

# Raise this when the same bytes would be read differently, so that corpora read them again.
_READING = 1
_IMPORTED = "FROM ledger WHERE stage = 'import'"


def check(recipe: Recipe) -> None:
    find_inputs(recipe.problems, attempts=False)
    find_inputs(recipe.attempts, attempts=True)


def run(build: Build) -> None:
    recipe, draft = build.recipe, build.draft
    problems = find_inputs(recipe.problems, attempts=False)
    attempts = find_inputs(recipe.attempts, attempts=True)
    for source in recipe.problems or ():
        if mixes_train_and_test(source, problems):
            build.progress.warn(
                f"{source.source} has both training and test files, and all are imported. "
                "To leave the test files out, add `split: train`."
            )
    taken: dict[str, bool] = {}
    of_problems = _import(build, problems, taken, [])
    of_attempts = _import(build, attempts, taken, of_problems)
    named = [*of_problems, *of_attempts]
    draft.remove("ledger", "stage = 'import' AND NOT list_contains($named, basis)", named=named)
    if not draft.value(f"SELECT count(*) {_IMPORTED}"):
        names = ", ".join(named.name for named in [*problems, *attempts][:3])
        raise UserError(f"There is no usable row in {names}. Name a file that holds problems.")


def _import(
    build: Build, inputs: list[NamedInput], taken: dict[str, bool], of_problems: list[str]
) -> list[str]:
    """Import those of the inputs that have changed. Gives the bases of them all."""
    if not inputs:
        return []
    recipe, draft = build.recipe, build.draft
    held = set(draft.arrow(f"SELECT DISTINCT basis {_IMPORTED}")["basis"].to_pylist())
    intake = Intake(build, taken, of_problems)
    bases: list[str] = []
    for named in inputs:
        if intake.full and not named.holds_attempts:
            break
        sha256 = named.part.sha256()
        basis = digest(
            _READING,
            sha256 or [draft.id, named.name, named.source.count],
            named.holds_attempts,
            named.source.model_dump(mode="json", exclude={"source"}),
            recipe.importing.model_dump(mode="json"),
            # Attempts without golds rest on the problems. A limit counts across the inputs.
            sorted(of_problems),
            recipe.limit and [recipe.limit, bases[-1:]],
        )
        if basis in bases:
            build.progress.note(f"{named.name}: the same as an input before it")
            continue
        if sha256 is not None and basis in held:
            build.progress.note(f"{named.name}: unchanged since it was imported")
            if recipe.limit:
                ids = draft.arrow(f"SELECT problem_id {_IMPORTED} AND basis = $basis", basis=basis)
                taken.update((key, False) for key in ids[0].to_pylist() if key not in taken)
        else:
            content = intake.read(named, basis)
            sha256 = sha256 or content
        bases.append(basis)
        build.inputs.append(Input(source=named.name, sha256=sha256))
    merge_staged(draft, intake.writer.finish(), intake.sources)
    return bases
