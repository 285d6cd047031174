"""Ask the `transformers` engine, and ask `generate` the same."""

import asyncio

from corrigo.storage.records.segments import Role
from corrigo.synth.engines import choice
from corrigo.synth.engines.chat_template import load_tokenizer, render_prompt
from corrigo.synth.engines.local.settings import TransformersSettings
from corrigo.synth.engines.protocol import Message, Request, Sampling


def request(question="How many apples?", *, prefix="", sample=0, schema=None, **sampling):
    return Request(
        messages=(Message(Role.USER, question),),
        prefix=prefix,
        sampling=Sampling(**{"temperature": 0, "max_tokens": 20} | sampling),
        purpose="test",
        sample=sample,
        schema=schema,
    )


def open_engine(folder, **settings):
    return choice.open_engine(
        TransformersSettings(model=str(folder), **{"dtype": "float32"} | settings)
    )


def ask(folder, requests, **settings):
    """Completions or exceptions, in order."""

    async def gather():
        engine = open_engine(folder, **settings)
        try:
            return await asyncio.gather(*map(engine.complete, requests), return_exceptions=True)
        finally:
            await engine.close()

    return asyncio.run(gather())


def generated(folder, requests, model=None):
    """The greedy texts of transformers' own loop and attention, one request at a time."""
    import torch
    from transformers import AutoModelForCausalLM

    tokenizer = load_tokenizer(str(folder))
    model = model or AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    texts = []
    for r in requests:
        prompt = tokenizer.encode(render_prompt(tokenizer, r.messages, thinking=False))
        output = model.generate(
            input_ids=torch.tensor([prompt]),
            attention_mask=torch.ones(1, len(prompt), dtype=torch.long),
            do_sample=False,
            max_new_tokens=r.sampling.max_tokens,
        )
        text = tokenizer.decode(output[0, len(prompt) :])
        ended = text.endswith(tokenizer.eos_token)
        texts.append(text.removesuffix(tokenizer.eos_token) if ended else text.rstrip("\ufffd"))
    return texts
