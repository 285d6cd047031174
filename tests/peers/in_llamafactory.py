"""Load the `sharegpt` export as LLaMA-Factory's SFT does. Runs beside LLaMA-Factory."""

import json
import sys
from pathlib import Path
from types import ModuleType

import transformers

# LLaMA-Factory imports torchaudio for audio columns, and its wheels need a CUDA build of torch.
sys.modules["torchaudio"] = ModuleType("torchaudio")

from llamafactory.data import get_dataset, get_template_and_fix_tokenizer  # noqa: E402
from llamafactory.hparams import DataArguments, ModelArguments  # noqa: E402

job, result = json.loads(Path("job.json").read_text()), {}
for template in job["templates"]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["tokenizer"])
    data = DataArguments(
        template=template, dataset="train", dataset_dir="sharegpt", enable_thinking=None
    )
    rows = get_dataset(
        get_template_and_fix_tokenizer(tokenizer, data),
        ModelArguments(model_name_or_path=job["tokenizer"]),
        data,
        transformers.Seq2SeqTrainingArguments("out", use_cpu=True, report_to=[]),
        "sft",
        tokenizer,
    )["train_dataset"]
    result[template] = [
        tokenizer.decode([label for label in row["labels"] if label != -100]) for row in rows
    ]
Path("result.json").write_text(json.dumps(result))
