import huggingface_hub.constants
import numpy as np
import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.stores.store import open_store
from corrigo.synth.embeddings import Embedder, EmbeddingSettings
from tests.support.embedding import BagOfWords


def embedder(folder, **settings):
    return Embedder(EmbeddingSettings(**settings), open_store(folder / "corpus"))


def test_cached_vectors_equal_fresh_ones_and_load_no_model(tmp_path, monkeypatch):
    model = BagOfWords(monkeypatch)
    fresh = embedder(tmp_path).encode(["two pears", "a plum", "two pears", ""])
    again = embedder(tmp_path).encode(["a plum", "two pears"])
    assert (again == fresh[[1, 0]]).all()
    assert fresh.dtype == np.float32
    assert np.allclose(np.linalg.norm(fresh, axis=1), 1)
    assert (model.loads, sorted(model.texts)) == (1, ["", "a plum", "two pears"])
    assert len(embedder(tmp_path, model="other").encode([])) == 0


def test_other_weights_do_not_share_the_cache(tmp_path, monkeypatch):
    model = BagOfWords(monkeypatch)
    folder = tmp_path / "model"
    folder.mkdir()
    for weights in ("old", "new", "new"):
        (folder / "weights").write_text(weights)
        embedder(tmp_path, model=str(folder)).encode(["a plum"])
    assert model.loads == 2


@pytest.mark.parametrize("length", [0, 100])
def test_a_file_cut_short_is_only_a_miss(tmp_path, monkeypatch, length):
    BagOfWords(monkeypatch)
    before = embedder(tmp_path).encode(["a plum"])
    (file,) = tmp_path.rglob("*.f16")
    file.write_bytes(file.read_bytes()[:length])
    assert (embedder(tmp_path).encode(["a plum"]) == before).all()


def test_a_model_that_cannot_be_loaded_is_the_users_mistake(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"embeddings\.model: cannot load `nobody/nothing`"):
        embedder(tmp_path, model="nobody/nothing").encode(["a plum"])
    assert capfd.readouterr() == ("", "")


def test_the_default_model_knows_meaning_and_prints_nothing(tmp_path, capfd):
    texts = ["How old is her brother?", "What is her brother's age?", "Find the circle's area."]
    one, same, other = embedder(tmp_path).encode(texts)
    assert one @ same > 0.8 > 0.4 > one @ other
    assert capfd.readouterr() == ("", "")
