import pytest

from corrigo.pipelines.build import start_build
from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.stages import ingest
from corrigo.storage.history.commit import commit, differs_from
from tests.support.building import Messages


@pytest.fixture
def imported(builder):
    """Run this stage alone and commit. Gives whether any row changed."""

    def run(**recipe):
        builder.messages = Messages()
        with start_build(Recipe.model_validate(recipe), builder.corpus, builder.messages) as build:
            ingest.run(build)
            changed = differs_from(build.draft, build.draft.parent)
            commit(build.draft, recipe={}, inputs=build.inputs, models={}, usage={})
        return changed

    return run
