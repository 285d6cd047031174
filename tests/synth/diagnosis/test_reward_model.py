import pytest
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn

from corrigo.storage.errors import UserError
from corrigo.synth.diagnosis.cascade import diagnose
from corrigo.synth.diagnosis.locators import prm
from corrigo.synth.diagnosis.locators.reward_model import RewardModel
from corrigo.synth.diagnosis.settings import RewardModelSettings
from tests.support.diagnosing import make_case
from tests.support.scripted import make_kit
from tests.support.tiny_model import tiny_model, tiny_tokenizer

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


QUESTION, WORKING = "Tom has 3 apples", ("Step 1: He buys 4 more.", "So 3 + 4 = 7\napples.", "7")


def published(folder, head, architecture, file="model.safetensors"):
    """A tiny Qwen2 with a head of its own, and code that must not be run."""
    torch.manual_seed(0)
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens({"bos_token": "<|endoftext|>"})
    tokenizer.add_tokens(["<extra_0>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.Qwen2Config(vocab_size=400, initializer_range=0.5, **sizes, **heads)
    model = transformers.Qwen2ForCausalLM(config).eval()
    config.architectures, config.auto_map = [architecture], {"AutoModel": "own.Model"}
    config.save_pretrained(folder)
    (folder / "own.py").write_text("raise SystemExit")
    weights = model.state_dict() | head.state_dict()
    (save_file if file.endswith("safetensors") else torch.save)(weights, folder / file)

    def hidden(ids):
        return model(torch.tensor([ids]), output_hidden_states=True).hidden_states[-1][0].detach()

    return transformers.AutoTokenizer.from_pretrained(folder), hidden


def by_name(folder, **settings):
    settings = RewardModelSettings(model=str(folder), **settings)
    return RewardModel(settings, None).score(QUESTION, WORKING)


@pytest.mark.parametrize("settings", [{}, {"trust_remote_code": True, "chat": True}])
def test_qwens_prm_is_read_by_two_layers_at_its_tag_in_a_chat(tmp_path, settings):
    score = nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 2))
    head = nn.ModuleDict({"score": score})
    tokenizer, hidden = published(tmp_path, head, "Qwen2ForProcessRewardModel")
    said = {
        "system": "Please reason step by step, and put your final answer within \\boxed{}.",
        "user": QUESTION,
        "assistant": "".join(f"{step}<extra_0>" for step in WORKING),
    }
    chat = [{"role": role, "content": text} for role, text in said.items()]
    ids = tokenizer.encode(tokenizer.apply_chat_template(chat, tokenize=False))
    tags = torch.tensor(ids) == tokenizer.convert_tokens_to_ids("<extra_0>")
    expected = score(hidden(ids)).softmax(-1)[tags, 1].tolist()
    assert by_name(tmp_path, **settings) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_skyworks_prm_is_read_by_its_value_head_at_each_line_end(tmp_path, file):
    summary = nn.Linear(16, 1)
    head = nn.ModuleDict({"v_head": nn.ModuleDict({"summary": summary})})
    tokenizer, hidden = published(tmp_path, head, "Qwen2ForPrmModel", file)
    ids, line_ends = tokenizer.encode(f"<|endoftext|>{QUESTION}\n"), []
    for line in "\n".join(WORKING).splitlines():
        ids += tokenizer.encode(line) + tokenizer.encode("\n")
        line_ends.append(len(ids) - 1)
    first, _, second, third = summary(hidden(ids))[line_ends, 0].sigmoid().tolist()
    assert by_name(tmp_path) == pytest.approx([first, second, third], abs=1e-4)


def test_math_shepherd_is_read_at_the_tag_of_each_numbered_step(tmp_path):
    folder = tiny_model(tmp_path / "math-shepherd-mistral-7b-prm", "mistral", vocab_size=400)
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens(["ки"])
    tokenizer.save_pretrained(folder)
    text = f"{QUESTION} Step 1: He buys 4 more. ки\nStep 2: So 3 + 4 = 7 apples. ки\nStep 3: 7 ки"
    ids = torch.tensor(tokenizer.encode(text))
    logits = transformers.AutoModelForCausalLM.from_pretrained(folder)(ids[None]).logits[0]
    good = logits[:, tokenizer.convert_tokens_to_ids(["+", "-"])].softmax(-1)[:, 0]
    expected = good[ids == tokenizer.convert_tokens_to_ids("ки")].tolist()
    assert by_name(folder) == pytest.approx(expected, abs=1e-4)


def test_a_head_that_would_be_dropped_is_refused(tmp_path):
    published(tmp_path, nn.ModuleDict({"value_head": nn.Linear(16, 1)}), "Qwen2ForCausalLM")
    with pytest.raises(UserError, match=r"value_head\.bias, that would be dropped"):
        by_name(tmp_path, labels=("+", "-"))


async def test_many_fair_steps_do_not_outweigh_the_first_bad_one(tmp_path, monkeypatch):
    save(tmp_path, "TokenClassification")
    monkeypatch.setattr(RewardModel, "score", lambda *_: [0.9] * 40 + [0.2, 0.1])
    case = make_case(*["a"] * 42, locate="prm", prm={"model": str(tmp_path)})
    assert (await diagnose(make_kit(), case)).first_error_step == 40
    prm.release()
