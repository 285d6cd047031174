"""Import: turn the recipe's files into problems and attempts, and clear what is stale.

The ledger has a row for each input and each problem that it names. Its basis stands for the
input's bytes and all else that decides how they are read. An unchanged input is read again only
if it shares a problem with one that has changed, since the first to name a problem gives its row.
"""

import hashlib
from collections.abc import Iterator
from itertools import takewhile

import pyarrow as pa

from corrigo.pipelines.build import Build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages.importing import synthesis
from corrigo.pipelines.stages.importing.checkpoints import revision_in
from corrigo.pipelines.stages.importing.identities import Identities
from corrigo.pipelines.stages.importing.inputs import NamedInput, find_inputs, mixes_train_and_test
from corrigo.pipelines.stages.importing.intake import Intake
from corrigo.pipelines.stages.importing.joining import ById
from corrigo.pipelines.stages.importing.merging import add_attempts, add_problems
from corrigo.pipelines.stale.imported_attempts import update_attempts
from corrigo.pipelines.stale.problems import supersede_problems, update_problems
from corrigo.pipelines.stale.samples import supersede_samples
from corrigo.pipelines.stale.sections import clear_missing_sections
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Input, Shards
from corrigo.storage.ids import digest
from corrigo.synth.tasks.kind import TaskKind

# Raise this when the same bytes would be read differently, so that corpora read them again.
_READING = 5
_IMPORTED = "FROM ledger WHERE stage = 'import'"
_OF_UNREAD = f"SELECT problem_id {_IMPORTED} AND list_contains($unread::TEXT[], basis)"
_UNDISTURBED = f"""
SELECT basis {_IMPORTED} GROUP BY basis HAVING NOT bool_or(
    problem_id IN (SELECT problem_id {_IMPORTED} AND NOT list_contains($today::TEXT[], basis))
)
"""
_OVERTAKEN = f"""
SELECT count(*) {_IMPORTED} AND basis = $basis
  AND problem_id IN (FROM newly_named) AND problem_id NOT IN ({_OF_UNREAD})
"""
_READ_WHOLE = f"SELECT DISTINCT problem_id {_IMPORTED} AND problem_id NOT IN ({_OF_UNREAD})"


def check(recipe: Recipe) -> None:
    find_inputs(recipe.problems, attempts=False)
    find_inputs(recipe.attempts, attempts=True)
    synthesis.check(recipe)


def run(build: Build) -> None:
    recipe, draft = build.recipe, build.draft
    problems = [synthesis.written(build, n) for n in find_inputs(recipe.problems, attempts=False)]
    attempts = find_inputs(recipe.attempts, attempts=True)
    for source in recipe.problems or ():
        if mixes_train_and_test(source, problems):
            build.progress.warn(
                f"{source.source} has both training and test files, and all are imported. "
                "To leave the test files out, add `split: train`."
            )
    requests = [named for named in (*problems, *attempts) if attempts and named.holds_requests]
    if requests and all(named.holds_requests for named in attempts):
        raise UserError(f"{attempts[0].name} is a batch's input. Name its output file too.")
    attempts = [named for named in attempts if not named.holds_requests]
    reading = _Reading(build, problems, attempts, requests)
    of_problems = reading.stage(problems, [])
    named = [*of_problems, *reading.stage(attempts, of_problems)]
    draft.remove("ledger", "stage = 'import' AND NOT list_contains($named, basis)", named=named)
    if not draft.value(f"SELECT count(*) {_IMPORTED}"):
        names = ", ".join(named.name for named in [*problems, *attempts][:3])
        raise UserError(f"There is no usable row in {names}. Name a file that holds problems.")
    if "problems" in reading.staged:
        update_problems(build, reading.staged, draft.arrow(_READ_WHOLE, unread=reading.unread))
    if draft.shards.get("attempts"):
        unread = [basis for basis in reading.unread if basis not in of_problems]
        update_attempts(build, reading.staged, draft.arrow(_READ_WHOLE, unread=unread))
    add_attempts(draft, reading.staged)
    if draft.parent:
        supersede_problems(build, reading.ids.twins)
        supersede_samples(build)
        clear_missing_sections(build)


class _Reading:
    """Reads those of a recipe's inputs that must be read, and passes over the rest."""

    def __init__(
        self,
        build: Build,
        problems: list[NamedInput],
        attempts: list[NamedInput],
        requests: list[NamedInput],
    ) -> None:
        self.ids = Identities(build.draft)
        self._by_id, self._requests = ById(requests, problems, build.verifier.kind), requests
        self.staged: Shards = {}
        self.unread: list[str] = []
        """The bases of the inputs that were passed over."""
        self._build = build
        self._taken: dict[str, bool] = {}
        self._newly_named: list[str] = []
        self._held = set(build.draft.arrow(f"SELECT DISTINCT basis {_IMPORTED}")[0].to_pylist())
        self._undisturbed = self._find_undisturbed(problems, attempts) if self._held else set()

    def stage(self, inputs: list[NamedInput], of_problems: list[str]) -> list[str]:
        """Stage the records of these inputs, and add their new problems. Gives their bases."""
        build, bases = self._build, list[str]()
        intake = Intake(build, self._taken, of_problems, self.ids, self._by_id)
        upcoming = self._bases(inputs, of_problems)
        for named in inputs:
            if intake.full and not named.holds_attempts:
                break
            basis, sha256 = next(upcoming), named.sha256
            if basis in bases:
                build.progress.note(f"{named.name}: the same as an input before it")
                continue
            if sha256 is not None and self._pass_over(basis):
                build.progress.note(f"{named.name}: unchanged since it was imported")
            else:
                content = self._read(intake, named, basis)
                sha256 = sha256 or content
            bases.append(basis)
            build.inputs.append(Input(source=named.name, sha256=sha256))
        staged = intake.writer.finish()
        add_problems(build.draft, staged, intake.sources)
        for name, shards in staged.items():
            self.staged[name] = (*self.staged.get(name, ()), *shards)
        return bases

    def _pass_over(self, basis: str) -> bool:
        draft, newly_named = self._build.draft, pa.table({"id": self._newly_named})
        if basis not in self._undisturbed or (
            newly_named.num_rows
            and draft.value(_OVERTAKEN, basis=basis, newly_named=newly_named, unread=self.unread)
        ):
            return False
        self.unread.append(basis)
        if self._build.recipe.limit:
            ids = draft.arrow(_OF_UNREAD, unread=[basis])[0].to_pylist()
            self._taken.update((key, False) for key in ids if key not in self._taken)
        return True

    def _read(self, intake: Intake, named: NamedInput, basis: str) -> str:
        """Gives a hash of the input's problems, for one that is not a file."""
        problems = intake.read(named, basis)
        if basis in self._held:
            self._build.draft.remove("ledger", "stage = 'import' AND basis = $basis", basis=basis)
        else:
            self._newly_named += problems
        return hashlib.sha256("".join(problems).encode()).hexdigest() if problems else digest()

    def _find_undisturbed(self, problems: list[NamedInput], attempts: list[NamedInput]) -> set[str]:
        """The held inputs that keep their order, and share no problem with one that is gone."""
        draft, bases = self._build.draft, self._bases(problems, [])
        # With a limit, the files after the last that was needed are not even hashed.
        limited = self._build.recipe.limit is not None
        of_problems = list(takewhile(self._held.__contains__, bases) if limited else bases)
        now = [named.sha256 for named in (*problems[: len(of_problems)], *attempts)]
        before = [given.sha256 for given in draft.parent.inputs] if draft.parent else []
        both = set(now) & set(before)
        orders = [[key for key in dict.fromkeys(keys) if key in both] for keys in (now, before)]
        if orders[0] != orders[1]:
            return set()
        today = [*of_problems, *self._bases(attempts, of_problems)]
        return set(draft.arrow(_UNDISTURBED, today=today)["basis"].to_pylist())

    def _bases(self, inputs: list[NamedInput], of_problems: list[str]) -> Iterator[str]:
        recipe, task, basis = self._build.recipe, self._build.recipe.task, None
        verifier = self._build.verifier
        # What a proof has set aside may pass under other limits.
        proof = [verifier.name] * (type(verifier.kind).prove is not TaskKind.prove)
        for named in inputs:
            basis = digest(
                _READING,
                named.sha256 or [self._build.draft.id, named.name, named.source.count],
                named.holds_attempts and [task.system, task.prompt(""), task.thinking],
                named.source.model_dump(mode="json", exclude={"source"}),
                recipe.importing.model_dump(mode="json"),
                # Attempts without golds rest on the problems. A limit counts across the inputs.
                sorted(set(of_problems)),
                named.holds_attempts
                and [revision_in(named.name), [r.sha256 for r in self._requests]],
                recipe.limit and [recipe.limit, basis],
                *recipe.task.kind_basis(),
                *proof,
            )
            yield basis
