from corrigo.pipelines.comparison.arms import arms_of, with_defaults
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.storage.secrets import without_secrets

RECIPE = """
problems: {source: train.jsonl, columns: {question: q}}
policy: {engine: openai, model: m, base_url: "http://127.0.0.1:1/v1"}
generate: {samples: 8, adaptive: {}}
diagnose:
correct:
select: {max_words: 300}
tag: nightly
checks: [SELECT count(*) > 0 FROM corrections]
train: {sft: {mix: {plain: 1, rollback: 1}}, dpo: {}}
compare:
  tune: {train.dpo.beta: [0.1, 0.5]}
  arms:
    larger: {problems: more.jsonl}
    fixed: {train.dpo.beta: 0.2}
    nested: {train.dpo: {beta: 0.2}}
    taught:
      teacher: {engine: openai, model: t, base_url: "http://127.0.0.1:1/v1"}
      teacher.extra_body.api_key: letmein
"""


def test_an_arm_is_the_recipe_with_its_changes(tmp_path):
    (path := tmp_path / "recipe.yaml").write_text(RECIPE)
    recipe = with_defaults(load_recipe(path))
    arms = {arm.name: arm for arm in arms_of(recipe)}
    assert arms["larger"].recipe.problems[0].source == str(tmp_path / "more.jsonl")
    assert arms["fixed"].recipe.problems == recipe.problems
    assert [len(arm.tunings) for arm in arms.values()] == [2, 2, 1, 1, 2, 1]
    assert not any(arm.recipe.tag or arm.recipe.checks for arm in arms.values())
    plain = arms["plain"].recipe
    assert (plain.diagnose, plain.correct, plain.train.dpo, plain.train.sft.mix) == (None,) * 4
    assert plain.generate.rounds() == (4, 4, 4) and plain.select.max_words == 300
    assert "letmein" not in str(without_secrets(recipe.model_dump(mode="json")))
