"""Clear what a stage made of the named problems, once its section has left the recipe."""

from corrigo.pipelines.build import Build
from corrigo.pipelines.stale.derived_rows import NAMED, remove_orphans
from corrigo.synth.notes.guiding import METHOD

_CORRECTIONS = ("corrections", "rejections")
# For each section of a recipe: the stages that it runs, and its rows in tables that have no stage.
_SECTIONS = {
    "screen": (["screen"], {}),
    "diagnose": (
        ["diagnose", "calibrate", "suspect_gold", "inject"],
        {
            **dict.fromkeys(("diagnoses", "locator_trials", "error_members"), "true"),
            "attempts": "purpose = 'injected'",
        },
    ),
    "correct": (["correct"], dict.fromkeys(_CORRECTIONS, f"method <> '{METHOD}'")),
    "notes": (
        ["guide"],
        {**dict.fromkeys(_CORRECTIONS, f"method = '{METHOD}'"), "attempts": "purpose = 'guided'"},
    ),
    "reformulate": (["reformulate"], {"variants": "true", "attempts": "variant_id IS NOT NULL"}),
    "select": (["select"], {"placements": "true", "sample_pairs": "true"}),
}
_STAGES_WITH_ROWS = f"""
SELECT DISTINCT stage FROM (
    SELECT stage, problem_id FROM ledger
    UNION ALL SELECT 'select', problem_id FROM placements
    UNION ALL SELECT stage, problem_id FROM decisions
) WHERE {NAMED}
"""


def clear_missing_sections(build: Build) -> None:
    draft = build.draft
    present = set(draft.arrow(_STAGES_WITH_ROWS)["stage"].to_pylist())
    for section, (stages, rows) in _SECTIONS.items():
        stages = [*stages, *build.verifier.kind.flags] if section == "diagnose" else stages
        if getattr(build.recipe, section) is not None or present.isdisjoint(stages):
            continue
        by_stage = dict.fromkeys(("decisions", "failures", "ledger"), "stage IN $stages")
        for table, condition in (rows | by_stage).items():
            draft.remove(table, f"{condition} AND {NAMED}", stages=stages)
        remove_orphans(draft)
        build.progress.note(
            f"superseded: the work of `{section}`, which the recipe no longer has. "
            "Put the section back to restore it"
        )
