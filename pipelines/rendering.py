"""Record how the version shows its corrections."""

from corrigo.pipelines.build import Build


def record_rendering(build: Build) -> None:
    """A version with no corrections has nothing to render, and stays as it is."""
    query = "SELECT $render AS render WHERE EXISTS (FROM corrections)"
    build.draft.replace("rendering", "true", query, render=build.recipe.render())
