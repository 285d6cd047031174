"""A build in progress: what every stage is handed."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import dataclass, field

from corrigo.pipelines.event_loop import EventLoop
from corrigo.pipelines.models import Models
from corrigo.pipelines.progress import Progress
from corrigo.pipelines.recipe import Recipe
from corrigo.storage.draft import Draft
from corrigo.storage.history import versions
from corrigo.storage.history.integrity import reading
from corrigo.storage.history.leases import leased
from corrigo.storage.history.manifest import Input, Shards
from corrigo.storage.journal import Journal
from corrigo.storage.ownership import foreign_entries
from corrigo.storage.stores.store import Store, open_store
from corrigo.synth.generation import GenerateSettings
from corrigo.synth.kit import Kit
from corrigo.synth.prompts import Prompts
from corrigo.synth.verifier import Verifier


@dataclass(kw_only=True)
class Build:
    recipe: Recipe
    draft: Draft
    journal: Journal
    models: Models
    verifier: Verifier
    prompts: Prompts
    progress: Progress
    inputs: list[Input] = field(default_factory=list)
    """The files read so far, for the manifest. A stage that reads one adds it."""
    stopped: str | None = None
    """Why some work was left for the next build, if the budget ran out."""
    dry: bool = False
    """Whether it only estimates, and so must ask no model."""
    spread: Callable[..., Shards] | None = None
    """Given a `Derivation`, a query and its count of subjects, has other processes do those."""
    loop: EventLoop = field(default_factory=EventLoop)
    """Where a stage runs whatever uses a `kit`."""
    started: dict[tuple[str, int], asyncio.Task[list[object]]] = field(default_factory=dict)
    """Work on subjects that was begun ahead of its stage, by `derive.work_key`."""
    while_waiting: Callable[..., None] | None = None
    """Called now and then with the `Underway` that the running stage waits for."""

    def record_rendering(self) -> None:
        """How the version shows its corrections. One with none stays as it is."""
        query = "SELECT $render AS render WHERE EXISTS (FROM corrections)"
        self.draft.replace("rendering", "true", query, render=self.recipe.render())

    @asynccontextmanager
    async def kit(self, stage: str) -> AsyncIterator[Kit]:
        """What a method needs, with its calls counted under `stage`."""
        async with self.models.open(stage) as engines:
            yield Kit(
                task=self.recipe.task,
                sampling=(self.recipe.generate or GenerateSettings()).sampling(),
                policy=engines.get("policy"),
                policy_identity=self.models.identities.get("policy"),
                teacher=engines.get("teacher"),
                verifier=self.verifier,
                prompts=self.prompts,
                journal=self.journal,
                # A tool may charge for a call, or act on the world.
                has_room=None if self.recipe.task.tools else self.models.room_check(),
            )


@contextmanager
def start_build(
    recipe: Recipe,
    corpus: str | os.PathLike[str],
    progress: Progress | None = None,
    *,
    dry: bool = False,
    empty: bool = False,
) -> Iterator[Build]:
    """Open a draft, `empty` or on the latest version. What is not committed is then discarded."""
    store = open_store(corpus)
    draft = Draft(store, None if empty else versions.latest(store))
    progress = progress or Progress()
    for warning in _warnings(store):
        progress.warn(warning)
    with (
        reading(store, *filter(None, [draft.parent])),
        closing(Journal(store)) as journal,
        closing(Verifier(recipe.task, recipe.verify, journal)) as verifier,
    ):
        build = Build(
            recipe=recipe,
            draft=draft,
            journal=journal,
            verifier=verifier,
            prompts=Prompts(recipe.prompts),
            models=Models(recipe, journal, draft, dry=dry),
            progress=progress,
            dry=dry,
        )
        with leased(store, draft.folder, draft.parent), closing(build.models), closing(build.loop):
            if store.local is None and not _refuses_second_writes(store, draft.folder):
                build.progress.warn(
                    f"The server of {store} ignores conditional writes, so a build that commits at "
                    "the same moment as this one could replace its version. Run one at a time."
                )
            yield build


def _warnings(store: Store) -> Iterator[str]:
    if lost := versions.lost_number(store):
        yield (
            f"{store.url(versions.manifest_path(lost))} is missing, so this build goes on without "
            f"what v{lost} added. To keep that, stop now and restore the file."
        )
    elif not versions.version_numbers(store) and (others := foreign_entries(store)):
        yield (
            f"{store} is not a corpus yet, and holds other things ({', '.join(others[:5])}). "
            "Corrigo will put its folders among them, and deletes only its own files. "
            "To keep them apart, name a new folder with --corpus."
        )


def _refuses_second_writes(store: Store, folder: str) -> bool:
    path = f"{folder}/probe"
    return store.create(path, b"first") and not store.create(path, b"second")
