"""Load the exports as verl's trainers do, from their own configurations. Runs beside verl."""

import asyncio
import importlib.util
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import verl
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from omegaconf import OmegaConf
from verl.experimental.agent_loop.agent_loop import DictConfigWrap
from verl.trainer.ppo.reward import load_reward_manager
from verl.trainer.ppo.utils import create_rl_dataset
from verl.trainer.sft_trainer import create_sft_dataset
from verl.utils import hf_tokenizer
from verl.utils.dataset.dataset_utils import SFTTensorCollator
from verl.utils.tensordict_utils import get_tensordict
from verl.workers.rollout.replica import TokenOutput
from verl.workers.utils.losses import sft_loss


def configured(name, *changes):
    folder = Path(verl.__file__).parent / "trainer" / "config"
    with initialize_config_dir(str(folder), version_base=None):
        return compose(name, list(changes))


def supervised(export, tokenizer):
    """Each row's tokens, and those of them whose prediction verl's loss has a gradient for."""
    config = configured(
        "sft_trainer_engine",
        "data.custom_cls.path=verl-sft/dataset.py",
        "data.custom_cls.name=CorrigoDataset",
    )
    rows = create_sft_dataset(f"{export}/train.parquet", config.data, tokenizer, None)
    collate = SFTTensorCollator(config.data.pad_mode)
    loader = torch.utils.data.DataLoader(rows, len(rows), collate_fn=collate, num_workers=1)
    (batch,) = loader
    ids = batch["input_ids"]
    log_probs = torch.zeros(len(ids.values()), requires_grad=True)
    output = {"log_probs": torch.nested.nested_tensor_from_jagged(log_probs, ids.offsets())}
    data = get_tensordict(batch, {"dp_size": 1, "batch_num_tokens": 1})
    sft_loss(None, output, data)[0].backward()
    gradients = log_probs.grad.split(ids.offsets().diff().tolist())
    return {
        method: {"ids": row.tolist(), "trained": row[1:][gradient[:-1] != 0].tolist()}
        for method, row, gradient in zip(
            rows.dataframe["method"], ids.unbind(), gradients, strict=True
        )
    }


async def reinforced(tokenizer, replies):
    """The prompt, and the reward of each reply. A gold of None stands for the row's own."""
    config = configured(
        "ppo_trainer",
        "reward.custom_reward_function.path=verl-rl/reward.py",
        "+data.apply_chat_template_kwargs.enable_thinking=False",
        "data.filter_overlong_prompts=True",
    )
    row = create_rl_dataset("verl-rl/train.parquet", config.data, tokenizer, None)[0]
    manager = load_reward_manager(config, tokenizer)
    scores = []
    for gold, reply in replies:
        ids = torch.tensor([[*tokenizer.encode(reply), tokenizer.eos_token_id]])
        fields = {name: row[name] for name in ("data_source", "reward_model", "extra_info")}
        if gold is not None:
            fields["reward_model"] = {"ground_truth": gold}
        sample = verl.DataProto.from_dict(
            {"responses": ids, "attention_mask": torch.ones_like(ids)},
            {name: np.array([value], dtype=object) for name, value in fields.items()},
        )
        scores.append((await manager.run_single(sample))["reward_score"])
    return {"prompt": row["raw_prompt"], "scores": scores}


async def acted(tokenizer, turns):
    """An episode of the loop that agent.yaml names for the row. The server writes `turns`."""
    sys.path.append("agents")
    config, turns = configured("ppo_trainer"), iter(turns)
    row = create_rl_dataset("agents/train.parquet", config.data, tokenizer, None)[0]

    async def generate(request_id, *, prompt_ids, sampling_params):
        ids = tokenizer.encode(next(turns))
        return TokenOutput(token_ids=ids, log_probs=[-1.0] * len(ids))

    loop = instantiate(
        {entry.name: entry for entry in OmegaConf.load("agents/agent.yaml")}[row["agent_name"]],
        trainer_config=DictConfigWrap(config=config),
        server_manager=SimpleNamespace(generate=generate),
        tokenizer=tokenizer,
        processor=None,
        dataset_cls=None,
        data_config=DictConfigWrap(config.data),
    )
    made = await loop.run({"temperature": 1.0}, **row)
    trained = [id for id, on in zip(made.response_ids, made.response_mask, strict=True) if on]
    texts = map(tokenizer.decode, (made.prompt_ids, made.response_ids, trained))
    return [*texts, made.reward_score]


assert importlib.util.find_spec("corrigo") is None
job, result = json.loads(Path("job.json").read_text()), {}
for name, folder in job["tokenizers"].items():
    tokenizer = hf_tokenizer(folder)
    result[name] = {export: supervised(export, tokenizer) for export in ("verl-sft", "hf")}
    result[name]["verl-rl"] = asyncio.run(reinforced(tokenizer, job["replies"]))
    result[name]["agent"] = asyncio.run(acted(tokenizer, job["turns"]))
Path("result.json").write_text(json.dumps(result))
