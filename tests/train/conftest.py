import pytest

from corrigo.storage.stores.store import open_store
from tests.support.tiny_model import tiny_model
from tests.train.corpora import add_version, ladder, problem


@pytest.fixture(scope="session")
def policy(tmp_path_factory):
    return str(tiny_model(tmp_path_factory.mktemp("policy")))


@pytest.fixture(scope="session")
def apples(tmp_path_factory, policy):
    """A store and its version: six training problems, the first with a ladder, and two held out."""
    store = open_store(tmp_path_factory.mktemp("apples"))
    records = [r for n in range(8) for r in problem(n, "train" if n < 6 else "validation")]
    recipe = {"policy": {"engine": "transformers", "model": policy}}
    return store, add_version(store, records + ladder(0), recipe)


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "corpus")
