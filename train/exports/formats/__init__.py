"""The formats, by name."""

from corrigo.storage.errors import UserError, did_you_mean
from corrigo.train.exports.formats import atif, chats, harbor, hub, notes, problems, text, tokenized
from corrigo.train.exports.formats.format import Format
from corrigo.train.exports.options import Options

FORMATS = {
    "trl-sft": tokenized.TRL_SFT,
    "prompt-completion": text.PROMPT_COMPLETION,
    "trl-dpo": text.TRL_DPO,
    "trl-grpo": problems.TRL_GRPO,
    "stepwise": text.STEPWISE,
    "verl-rl": problems.VERL_RL,
    "verl-sft": chats.VERL_SFT,
    "sharegpt": chats.SHAREGPT,
    "openai": chats.OPENAI,
    "atif": atif.ATIF,
    "hf": hub.hub_format("sft"),
    "harbor": harbor.HARBOR,
    "notes": notes.NOTES,
}


def choose(name: str, options: Options) -> Format:
    """The named format. An option that would have no effect on it is refused."""
    if name not in FORMATS:
        raise UserError(f"There is no format `{name}`. {did_you_mean(name, FORMATS)}")
    chosen = hub.hub_format(options.view) if name == "hf" and options.view else FORMATS[name]
    if options.view == "recovery_prompts" and has_rungs(chosen):
        chosen = problems.for_recovery(chosen)
    misfits = {
        "--view is for `hf` only, or with `recovery_prompts` for `trl-grpo` and `verl-rl`": (
            options.view and options.view != chosen.view
        ),
        "--rungs is for `trl-grpo` and `verl-rl` only, on the view `rl`": (
            options.rungs and not has_rungs(chosen)
        ),
        f"--mix needs rows that have a method, and those of the view `{chosen.view}` have none": (
            options.mix and chosen.view not in ("sft", "preferences")
        ),
        f"--render reflection is for the view `sft`, and this format reads `{chosen.view}`": (
            options.render == "reflection" and chosen.view != "sft"
        ),
        f"--shard-rows is not for `{name}`, which writes a folder for each row": (
            options.shard_rows and not chosen.suffix
        ),
        f"--max-length is not for `{name}`, which holds no trainer's text": (
            options.max_length and chosen.length is None
        ),
    }
    for problem, applies in misfits.items():
        if applies:
            raise UserError(f"{problem}. Leave it out.")
    return chosen


def has_rungs(format: Format) -> bool:
    return format in (problems.TRL_GRPO, problems.VERL_RL)
