import json
from dataclasses import replace

import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.records.attempts import Attempt
from corrigo.synth.tasks.task import Task
from corrigo.train.data import write_data
from corrigo.train.exports import dataset
from corrigo.train.settings import DpoSettings
from tests.support.agents import LOOKUP
from tests.support.tiny_model import CHATML
from tests.train.corpora import ANSWER, add_version, correction, problem, segment
from tests.train.templates import byte_level

# As SmolLM3's does, it names the mode before the question.
MODE_FIRST = "{{ '/think' if enable_thinking else '/no_think' }}" + CHATML


def test_the_question_never_becomes_part_of_a_pair_s_replies(store, tmp_path):
    byte_level(MODE_FIRST).save_pretrained(model := tmp_path / "model")
    thinks = correction(0, "rollback", segment(f"<think>\n3 + 4 = 7.\n</think>\n\n{ANSWER}"))
    manifest = add_version(store, [*problem(0)[:5], thinks])
    with pytest.raises(UserError, match="1 left out: only one side thinks"):
        write_data(store, manifest, DpoSettings(), str(model), Task(), tmp_path / "dpo.parquet")


def test_a_pair_declares_the_tools_of_its_attempt(store, policy):
    tools = json.dumps([LOOKUP])
    records = [replace(r, tools=tools) if isinstance(r, Attempt) else r for r in problem(0)]
    pairs = dataset(store, add_version(store, records), "trl-dpo", tokenizer=policy)
    assert len(pairs) and all(LOOKUP["function"]["description"] in p for p in pairs["prompt"])
