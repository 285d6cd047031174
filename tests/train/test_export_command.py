import sys
from unittest.mock import create_autospec

import huggingface_hub
import pytest
from huggingface_hub.errors import LocalTokenNotFoundError

from corrigo.cli import main


@pytest.fixture
def corrigo_export(apples, tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["corrigo", "export", *arguments, f"--corpus={apples[0]}"])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def hub(monkeypatch):
    client = create_autospec(huggingface_hub.HfApi, instance=True)
    monkeypatch.setattr(huggingface_hub, "HfApi", lambda: client)
    return client


def test_files_go_to_stdout_and_notes_to_stderr(corrigo_export, tmp_path):
    status, out, err = corrigo_export("openai", "--out", "a.jsonl", "--mix", "plain=3,rollback=1")
    assert status == 0 and len((tmp_path / "a.jsonl").read_text().splitlines()) == 8
    assert "a.jsonl" in out and "left out" not in out
    assert "16 rows left out" in err


@pytest.mark.parametrize(
    "arguments",
    [
        "hf --out . ",
        "hf --out a --at v9",
        "hf --out a.jsonl --shard-rows 2",
        "hf --out a --push nameless",
        "hf --out a.parquet --push owner/name",
        "openai --out a --push owner/name",
    ],
)
def test_a_mistake_exits_with_2_and_does_nothing(corrigo_export, hub, tmp_path, arguments):
    status, out, err = corrigo_export(*arguments.split())
    assert (status, out) == (2, "") and err.startswith("Error: ")
    assert not list(tmp_path.iterdir()) and not hub.mock_calls


def test_push_uploads_the_folder_to_a_private_dataset(corrigo_export, hub, tmp_path):
    assert corrigo_export("hf", "--out", "a", "--push", "owner/name")[0] == 0
    assert hub.create_repo.call_args.kwargs["private"]
    uploaded = hub.upload_folder.call_args.kwargs
    assert (uploaded["repo_id"], uploaded["folder_path"]) == ("owner/name", tmp_path / "a")


@pytest.mark.parametrize(("error", "code"), [(LocalTokenNotFoundError(), 2), (TimeoutError(), 1)])
def test_a_failed_push_keeps_the_export(corrigo_export, hub, tmp_path, error, code):
    hub.create_repo.side_effect = error
    status, _, err = corrigo_export("hf", "--out", "a", "--push", "owner/name")
    assert status == code and "not pushed" in err
    assert (tmp_path / "a/train.parquet").exists()
