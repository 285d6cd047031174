import pytest

from corrigo.report.page import render
from corrigo.storage.history import versions
from corrigo.storage.stores.store import open_store
from tests.app.report.corpora import HOSTILE, write_full_corpus
from tests.support.embedding import BagOfWords


def _written(folder, tail):
    store = open_store(folder / "corpus")
    with pytest.MonkeyPatch.context() as patch:
        model = BagOfWords(patch)
        write_full_corpus(store, tail)
        page = render(store, versions.resolve(store))
    assert model.loads == 1, "the report loaded the embedding model"
    (folder / "report.html").write_text(page, "utf-8")
    return folder / "report.html"


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    """The report of a corpus that has every section. The corpus lies beside it."""
    return _written(tmp_path_factory.mktemp("full"), "")


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return _written(tmp_path_factory.mktemp("hostile"), HOSTILE)
