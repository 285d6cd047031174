import json
import os
import subprocess
from pathlib import Path

import pytest
import trl
from transformers import AutoConfig, AutoTokenizer

from corrigo.storage.records.segments import Role
from corrigo.storage.stores.store import open_store
from tests.support.services import PATIENCE
from tests.train.corpora import add_version, correction, ladder, problem, segment

HERE = Path(__file__).parent
VOCABULARY = "HuggingFaceTB/SmolLM3-3B"
THOUGHT = "<think>\nThree and four.\n</think>\n\nIt is \\boxed{7}."
CALL = '<tool_call>{"name": "add", "arguments": {"a": 3, "b": 4}}</tool_call>'


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == HERE:
            item.add_marker(pytest.mark.peers)


def python_of(peer):
    python = Path(os.environ.get("PEERS", ".venv-peers"), peer, "bin", "python").absolute()
    assert python.exists(), f"{python} is missing. Run `make test-peers`."
    return python


def run_in(peer, folder, job):
    """Run `in_<peer>.py` where Corrigo is not installed. The job and the result are JSON."""
    (folder / "job.json").write_text(json.dumps(job))
    done = subprocess.run(
        [python_of(peer), "-I", HERE / f"in_{peer}.py"],
        cwd=folder,
        env={**os.environ, "HF_HUB_OFFLINE": "1", "HF_DATASETS_CACHE": str(folder / "cache")},
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads((folder / "result.json").read_text())


@pytest.fixture(scope="session")
def tokenizers(tmp_path_factory):
    """Folders by name. All have SmolLM3's vocabulary, and all but one a template that TRL ships."""
    templates = {"smollm3": None, "qwen3": "qwen3", "opens_thought": "qwen3_thinking_2507"}
    folders = {}
    for name, template in templates.items():
        tokenizer = AutoTokenizer.from_pretrained(VOCABULARY)
        if template:
            path = Path(trl.__file__).with_name("chat_templates") / f"{template}.jinja"
            tokenizer.chat_template = path.read_text()
        folders[name] = str(tmp_path_factory.mktemp(name))
        tokenizer.save_pretrained(folders[name])
        AutoConfig.from_pretrained(VOCABULARY).save_pretrained(folders[name])
    return folders


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """One problem, with a row of each family, two that think and one that calls a tool."""
    rows = {
        "thought": [segment(THOUGHT)],
        "mended_thought": [segment("<think>\nIt is 8. ", False), segment("No, 7.\n</think>\n\n7")],
        "tool": [segment(CALL), segment("seven", False, role=Role.TOOL), segment("So 7.")],
    }
    own = [correction(0, name, *segments, family="rollback") for name, segments in rows.items()]
    store = open_store(tmp_path_factory.mktemp("corpus"))
    return store, add_version(store, [*problem(0), *ladder(0), *own])
