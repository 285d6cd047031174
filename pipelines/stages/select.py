"""Select: choose, afresh over the whole corpus, what is trained on."""

from corrigo.pipelines.build import Build

_PLACEMENTS = """
SELECT id AS problem_id, id AS family_id, 'train' AS split, true AS sft, true AS rl FROM problems
"""
_OVER_SIZE = """
SELECT id AS subject_id, problem_id, attempt_id, 'select' AS stage, 'size' AS filter,
    false AS kept, 'The row budget was full.' AS reason
FROM sft QUALIFY row_number() OVER (ORDER BY id) > $size
"""


def run(build: Build) -> None:
    settings = build.recipe.select
    assert settings is not None
    build.draft.replace("placements", "true", _PLACEMENTS)
    build.draft.remove("decisions", "stage = 'select'")
    if settings.size:
        build.draft.insert("decisions", _OVER_SIZE, size=settings.size)
