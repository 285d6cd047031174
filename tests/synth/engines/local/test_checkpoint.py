import json
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import constants

from corrigo.storage.errors import UserError
from corrigo.synth.engines.local.settings import TransformersSettings
from tests.support.local import ask, request
from tests.support.tiny_model import tiny_model

COMMIT = "ab" * 20


def identify(model, **settings):
    return TransformersSettings(model=str(model), **settings).identify()


@pytest.fixture
def copy(llama, tmp_path):
    return shutil.copytree(llama, tmp_path / "copy")


@pytest.fixture
def offline_hub(llama, tmp_path, monkeypatch):
    """A Hub cache that holds `acme/tiny`, with no connection."""
    repository = tmp_path / "hub" / "models--acme--tiny"
    shutil.copytree(llama, repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def test_the_fingerprint_follows_weights_and_template_and_not_the_path(llama, copy):
    assert identify(copy) == identify(llama)
    (copy / "chat_template.jinja").write_text("{{ messages[0].content }}")
    retemplated = identify(copy)
    retrained = identify(tiny_model(copy, seed=1))
    assert len({i.fingerprint for i in (identify(llama), retemplated, retrained)}) == 3


def test_an_adapters_fingerprint_follows_its_base(copy, tmp_path):
    (tmp_path / "adapter_config.json").write_text(
        json.dumps({"base_model_name_or_path": str(copy)})
    )
    (tmp_path / "adapter_model.safetensors").write_bytes(b"weights")
    before = identify(tmp_path)
    tiny_model(copy, seed=1)
    assert identify(tmp_path).fingerprint != before.fingerprint
    shutil.rmtree(copy)
    with pytest.raises(UserError, match="base model named in"):
        identify(tmp_path)


def test_large_weights_are_hashed_once_until_they_change(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (copy / "model.safetensors").write_bytes(b"a" * 2**25)
    first = identify(copy)
    [note] = (tmp_path / "cache").glob("corrigo/hashes/*")
    note.write_text("proof that the note is read")
    noted = identify(copy)
    (copy / "model.safetensors").write_bytes(b"b" * 2**25)
    assert len({first, noted, identify(copy)}) == 3


def test_a_cached_hub_model_works_offline(offline_hub, llama):
    assert identify("acme/tiny").revision == COMMIT
    assert ask("acme/tiny", [request()]) == ask(llama, [request()])


@pytest.mark.parametrize("name", ["acme/other", "not a name", "", "./missing", "runs/a/b"])
def test_an_unknown_model_gets_one_line(offline_hub, name):
    with pytest.raises(UserError, match=r"^[^\n]*Check [^\n]*$"):
        identify(name)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "no config.json"),
        ("config.json", "{", "Cannot read"),
        ("config.json", '{"architectures": ["BertModel"]}', "does not continue text"),
        ("model.safetensors", None, "no weights"),
        ("tokenizer.json", None, "no tokenizer"),
    ],
)
def test_an_unusable_folder_is_refused_before_loading(copy, file, content, message):
    (copy / file).unlink()
    if content:
        (copy / file).write_text(content)
    with pytest.raises(UserError, match=message):
        identify(copy)


def test_a_folder_is_found_beside_the_recipe(copy):
    def model(name):
        context = {"folder": copy.parent}
        return TransformersSettings.model_validate({"model": name}, context=context).model

    assert (model("copy"), model("acme/tiny")) == (str(copy), "acme/tiny")


def test_identifying_and_opening_import_no_torch(llama):
    code = (
        "import sys; from corrigo.synth.engines.local.settings import TransformersSettings as S;"
        "s = S(model=sys.argv[1]); "
        "import corrigo.synth.engines.choice as c; c.identify(s); c.open_engine(s); "
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, llama], text=True) == "False\n"
