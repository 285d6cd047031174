import duckdb
import pyarrow as pa
import pytest

from corrigo.storage.sql.cursors import Cursors

ONE, TWO = {"base": "SELECT 1 AS n"}, {"base": "SELECT 2 AS n"}
DOUBLED = {"doubled": "SELECT 2 * n AS n FROM base"}


@pytest.fixture
def cursors():
    return Cursors(duckdb.connect())


def value(cursors, query, views, **parameters):
    with cursors.run(query, views, parameters) as result:
        return result.fetchall()[0][0]


def test_a_view_that_is_kept_reads_the_new_form_of_one_that_changed(cursors):
    assert value(cursors, "FROM doubled", ONE | DOUBLED) == 2
    assert value(cursors, "FROM doubled", TWO | DOUBLED) == 4


def test_a_table_that_is_passed_lasts_for_one_query(cursors):
    assert value(cursors, "FROM base", ONE) == 1
    assert value(cursors, "FROM base", ONE, base=pa.table({"n": [7]})) == 7
    assert value(cursors, "FROM base", ONE) == 1
    assert (
        value(cursors, "SELECT n + $more FROM given", {}, given=pa.table({"n": [7]}), more=1) == 8
    )
    with pytest.raises(duckdb.CatalogException):
        value(cursors, "FROM given", {})
    assert value(cursors, "FROM base", ONE) == 1


def test_a_query_that_is_being_read_keeps_its_views(cursors):
    many = {"base": "SELECT 1 AS n FROM range(300000)"}
    with cursors.run("FROM base", many, {}) as result:
        batches = result.to_arrow_reader(1000)
        first = batches.read_next_batch()
        assert value(cursors, "FROM base", TWO) == 2
        assert first.num_rows + batches.read_all().num_rows == 300000
