import pytest

import corrigo
from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.storage.stores.store import open_store
from corrigo.train.exports import Options, export

ROWS = [{"question": "What is 2 + 3?", "answer": "5", "response": "It is 5."}]
COPY = "WITH x AS (COPY (SELECT 1) TO ''{file}'' (FORMAT csv)) SELECT 1"
WRITERS = [
    f"FROM query('{COPY}')",
    f"FROM `json_execute_serialized_sql` /* */ (json_serialize_sql('{COPY}'))",
    f"FROM system.main.\"QUERY\"\u00a0('{COPY}')",
    "FROM enable_profiling(format = 'json', save_location = '{file}')",
    "FROM enable_logging(storage = 'file', storage_path = '{file}.csv')",
    COPY.replace("''", "'"),
]


def by_export(builder, recipe, condition):
    manifest = versions.resolve(builder.store)
    export(builder.store, manifest, "hf", builder.folder / "out", Options(where=condition))


PATHS = {
    "sql": lambda builder, _, condition: corrigo.open(builder.corpus).sql(f"SELECT {condition}"),
    "export": by_export,
    "where": lambda builder, recipe, text: builder.build({**recipe, "select": {"where": text}}),
    "rl": lambda builder, recipe, text: builder.build({**recipe, "select": {"rl_where": text}}),
    "checks": lambda builder, recipe, text: builder.build({**recipe, "checks": [text]}),
}


@pytest.mark.parametrize("path", PATHS)
def test_no_sql_of_a_user_writes_a_file(builder, path):
    recipe = {"attempts": builder.write("a.jsonl", ROWS)}
    builder.build(recipe)
    everything = open_store(builder.folder)
    before = everything.list("")
    for writer in WRITERS:
        condition = f"NOT EXISTS ({writer.format(file=builder.store.url('versions/v1.json'))})"
        with pytest.raises(UserError):
            PATHS[path](builder, recipe, condition)
        assert everything.list("") == before


def test_a_condition_may_read_a_file(builder):
    builder.build({"attempts": builder.write("a.jsonl", ROWS)})
    condition = f"prompt LIKE (SELECT question || '%' FROM read_json('{builder.folder}/a.jsonl'))"
    assert len(corrigo.open(builder.corpus).dataset("hf", where=condition)) == 1


@pytest.mark.parametrize("name", ["run[1]", "run?", "r*", "**", "a\\b[1]"])
def test_a_corpus_path_is_not_a_pattern(builder, name):
    recipe = {"attempts": builder.write("a.jsonl", ROWS)}
    for corpus in ("run1", name):
        builder.corpus = builder.folder / corpus
        builder.store = open_store(builder.corpus)
        builder.build(recipe)
    id = builder.value("SELECT id FROM problems")
    builder.build({**recipe, "overrides": builder.write("o.jsonl", [{"id": id, "answer": "6"}])})
    assert builder.sql("SELECT verdict FROM attempts") == [{"verdict": "wrong"}]
    assert builder.sql("SELECT answer FROM problems") == [{"answer": "6"}]
