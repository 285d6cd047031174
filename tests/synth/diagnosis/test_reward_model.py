import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from corrigo.storage.errors import UserError
from corrigo.synth.diagnosis.cascade import diagnose
from corrigo.synth.diagnosis.locators import prm
from corrigo.synth.diagnosis.locators.reward_model import RewardModel
from corrigo.synth.diagnosis.settings import RewardModelSettings
from tests.support.diagnosing import make_case
from tests.support.scripted import make_kit

WORDS = ["?", "q", "a", "b", "c", "|", "+", "-", "end"]
STEPS = ("a b", "c", "b b a")
IDS = [WORDS.index(word) for word in ["q", "a", "b", "|", "c", "|", "b", "b", "a", "|"]]
SEPARATORS = [3, 5, 9]


def save(folder, head, **config):
    torch.manual_seed(0)
    core = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="?"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core)
    tokenizer.chat_template = "{% for m in messages %}{{ m.content | trim }} {% endfor %}end"
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "vocab_size": 9}
    config = transformers.LlamaConfig(
        num_attention_heads=2, initializer_range=1.0, **sizes, **config
    )
    model = getattr(transformers, f"LlamaFor{head}")(config).eval()
    model.save_pretrained(folder)
    return lambda ids: model(torch.tensor([ids])).logits[0].detach()


def scores(folder, **settings):
    settings = RewardModelSettings(model=str(folder), separator="|", **settings)
    return RewardModel(settings, None).score("q", STEPS)


@pytest.mark.parametrize("chat", [False, True])
def test_a_token_classifier_is_read_at_each_separator(tmp_path, chat):
    expected = save(tmp_path, "TokenClassification")(IDS)[SEPARATORS].softmax(-1)[:, 1]
    assert scores(tmp_path, chat=chat) == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_language_model_is_read_by_its_good_and_bad_tokens(tmp_path):
    expected = save(tmp_path, "CausalLM")(IDS)[SEPARATORS][:, [6, 7]].softmax(-1)[:, 0]
    assert scores(tmp_path, labels=("+", "-")) == pytest.approx(expected.tolist(), abs=1e-4)
    with pytest.raises(UserError, match="set `labels"):
        scores(tmp_path)
    with pytest.raises(UserError, match="is 2 tokens"):
        scores(tmp_path, labels=("a b", "-"))


def test_a_sequence_classifier_is_given_each_prefix(tmp_path):
    logits = save(tmp_path, "SequenceClassification", num_labels=1)
    expected = [logits(IDS[: end + 1]).sigmoid().item() for end in SEPARATORS]
    assert scores(tmp_path) == pytest.approx(expected, abs=1e-4)


def test_a_head_with_no_weights_is_refused(tmp_path):
    save(tmp_path, "TokenClassification")
    with pytest.raises(UserError, match="would be random"):
        scores(tmp_path, labels=("+", "-"))


async def test_scores_are_journaled_and_steps_past_the_context_have_none(tmp_path, monkeypatch):
    save(tmp_path, "TokenClassification", max_position_embeddings=8)
    settings = {"model": str(tmp_path), "separator": "|"}
    kit, case = make_kit(), make_case(*STEPS, question="q", locate="prm", prm=settings)
    first = await diagnose(kit, case)
    assert first.locator == "prm" and [v is None for v in first.step_values] == [False, False, True]
    prm.release()
    monkeypatch.delattr(RewardModel, "score")
    assert await diagnose(kit, case) == first
