import pytest

from corrigo.pipelines.recipe import Recipe
from corrigo.pipelines.recipe.files import STARTER, load_recipe, ready_recipes
from corrigo.storage.errors import UserError

POLICY = "policy: {model: m}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "r.yaml").write_text(text)
        return load_recipe(tmp_path / "r.yaml", **options)

    return load


@pytest.mark.parametrize("recipe", [*ready_recipes(), STARTER], ids=str)
def test_a_shipped_recipe_loads_and_survives_its_manifest(recipe):
    loaded = load_recipe(recipe)
    assert Recipe.model_validate(loaded.model_dump(mode="json", by_alias=True)) == loaded


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("problems: a\ngenrate: {}", "unknown key `genrate`. Did you mean `generate`"),
        ("problem: a", "unknown key `problem`. Did you mean `problems`"),
        ("problems: a\nselect: {sise: 3}", "unknown key `select.sise`. Did you mean `size`"),
        ("problems: {source: a, colums: {}}", "`problems.colums`. Did you mean `columns`"),
        ("problems: [a, {source: b, splt: x}]", r"splt`. Did you mean `split`"),
        ("problems: a\npolicy: {engine: openai, model: m, baseurl: u}", "Did you mean `base_url`"),
        ("problems: a\npolicy: {engine: olama, model: m}", "olama.*transformers"),
        ("problems: a\npolicy: {engine: transformers}", "`policy.model` is missing"),
        (
            "problems: a\n" + POLICY + "generate: {samples: 0}",
            "`generate.samples` is 0, but it should",
        ),
        ("problems: a\nselect: yes", "`select` is True, but it should be a section"),
        ("problems: a\ngenerate: {}", "`generate` needs a model"),
        ("task: {}", "nothing to build from"),
        ("problems: a\nproblems: b", "line 2.*`problems` is given twice"),
        ("problems: [a\n", "line 2: this is not valid YAML"),
        ("- a", "is not a recipe"),
        ("problems: a\n3: 4", "`3`"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_a_bare_section_runs_and_a_null_one_does_not(load):
    recipe = load("problems: a\nlimit:\nteacher:\nselect:\nscreen: null")
    assert recipe.select is not None
    assert (recipe.screen, recipe.limit, recipe.teacher) == (None, None, None)


def test_paths_count_from_the_recipe_and_the_problems_flag_from_here(load, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    recipe = load("problems: a\noverrides: o.csv", problems="b.jsonl")
    assert recipe.overrides == str(tmp_path / "o.csv")
    assert str(tmp_path / "here" / "b.jsonl") in recipe.model_dump_json()


def test_every_model_folder_counts_from_the_recipe(load, tmp_path, monkeypatch):
    (tmp_path / "weights").mkdir()
    monkeypatch.chdir(tmp_path / "weights")
    recipe = load(
        "problems: a\n"
        "policy: {model: weights}\n"
        "teacher: {model: weights, base_url: 'http://127.0.0.1:1/v1', tokenizer: weights}\n"
        "embeddings: {model: weights}\n"
        "diagnose: {locate: [prm], prm: {model: ./weights}}\n"
        "train: {model: weights}\n"
    )
    sections = recipe.policy, recipe.embeddings, recipe.diagnose.prm, recipe.train
    folders = {recipe.teacher.tokenizer, *(section.model for section in sections)}
    assert folders == {str(tmp_path / "weights")}
    assert recipe.teacher.model == "weights"  # A server's name for its model is no path.


def test_set_changes_adds_and_removes_sections(load):
    changes = [
        "generate.samples=3",
        "select=null",
        "task.system=Be brief: no preamble",
        "policy.revision=7",
    ]
    recipe = load("problems: a\nselect: {}\n" + POLICY, changes=changes)
    assert (recipe.generate.samples, recipe.select) == (3, None)
    assert (recipe.task.system, recipe.policy.revision) == ("Be brief: no preamble", "7")
    with pytest.raises(UserError, match=r"key\.path=value"):
        load("problems: a", changes=["generate.samples"])
