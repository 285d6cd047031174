import duckdb
import pytest

from corrigo.storage import sql
from corrigo.storage.errors import UserError
from corrigo.storage.history import versions
from corrigo.storage.records import TABLES
from corrigo.storage.sql.query import query_result, script


def attempts(*responses, question="What is 2 + 3?"):
    return [{"question": question, "answer": "5", "response": text} for text in responses]


@pytest.fixture
def store(builder):
    builder.build({"attempts": builder.write("a.jsonl", attempts("5", "It is 5.", "4", "6", "7"))})
    return builder.store


def run(store, query, at="latest"):
    with query_result(store, versions.resolve(store, at), query) as result:
        return result.fetchall()


@pytest.mark.parametrize(
    "query",
    [
        "COPY (SELECT 1) TO '{file}' (FORMAT parquet)",
        "SELECT 1; COPY (SELECT 1) TO '{file}'",
        "WITH x AS (COPY (SELECT 1) TO '{file}') SELECT 1",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{file}'",
        "EXPLAIN ANALYZE WITH x AS (COPY (SELECT 1) TO '{file}') SELECT 1",
        "FROM query('WITH x AS (COPY (SELECT 1) TO ''{file}'') SELECT 1')",
        "FROM json_execute_serialized_sql(json_serialize_sql("
        "'WITH x AS (COPY (SELECT 1) TO ''{file}'') SELECT 1'))",
        "FROM query('FROM json_execute_serialized' || '_sql(json_serialize_sql("
        "''WITH x AS (COPY (SELECT 1) TO ''''{file}'''') SELECT 1''))')",
        "FROM enable_profiling(format = 'json', save_location = '{file}')",
        "SELECT 1); COPY (SELECT 1) TO '{file}'; SELECT (1",
        "EXPORT DATABASE '{root}'",
        "ATTACH '{root}/new.db'",
        "DELETE FROM attempts",
    ],
)
def test_a_query_cannot_alter_the_corpus(store, query):
    def files():
        return {file.path: store.read(file.path) for file in store.list("")}

    before = files()
    with pytest.raises(UserError):
        run(store, query.format(file=store.url(next(iter(before))), root=store))
    assert files() == before


def test_comments_semicolons_and_order_survive(store):
    query = "-- é\nSELECT response || ';' FROM attempts ORDER BY response DESC LIMIT 2; -- end"
    assert run(store, query) == [("It is 5.;",), ("7;",)]


def test_one_query_joins_two_versions(store, builder):
    versions.set_tag(store, "first-try", 1)
    builder.build({"attempts": builder.write("b.jsonl", attempts("5", question="And 1 + 4?"))})
    query = 'SELECT question FROM problems ANTI JOIN "first-try".problems USING (id)'
    assert run(store, query) == [("And 1 + 4?",)]
    assert run(store, "SELECT (SELECT count(*) FROM v1.sft), count(*) FROM v2.sft") == [(2, 3)]


def test_pass_at_k_is_the_unbiased_estimate(store):
    rows = run(store, "SELECT k, pass_at_k FROM pass_at_k")
    assert rows == [(1, pytest.approx(0.4)), (2, pytest.approx(0.7)), (4, 1.0)]


def test_every_table_view_and_column_describes_itself(store):
    rows = run(store, "SELECT table_name, column_name, description FROM descriptions")
    assert {table for table, _, _ in rows} == {*TABLES, *sql.views()}
    assert [row[:2] for row in rows if not row[2]] == []


def test_an_unknown_table_lists_the_known_ones(store):
    with pytest.raises(UserError, match=r"(?s)atempts.*attempts, .*corrections"):
        run(store, "FROM atempts")


def test_stock_duckdb_reads_a_version_through_the_script(store):
    with duckdb.connect() as stock:
        stock.execute(script(store, versions.resolve(store)))
        assert stock.sql("SELECT samples, successes FROM difficulty").fetchall() == [(5, 2)]
