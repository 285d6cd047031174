"""The code that goes with verl's exports.

verl and Corrigo need different releases of transformers, and so cannot be installed together. The
export carries the part of Corrigo that its reward and its dataset run on, as an importable archive.
"""

import io
import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from corrigo import storage, synth, train
from corrigo.storage.history.manifest import Manifest
from corrigo.train.exports.formats.format import Written
from corrigo.train.exports.target import Target
from corrigo.train.rewards import Correctness

MATH_VERIFY = version("math-verify")

_HEAD = '''\
"""verl's {name} for version {version} of a Corrigo corpus. Keep corrigo.zip beside this file."""

import os
import sys

sys.path.append(os.path.abspath(__file__).removesuffix("{name}.py") + "corrigo.zip")
'''
_REWARD = """
from importlib.metadata import distributions

from corrigo.train.rewards import Correctness

if [found.version for found in distributions(name="math-verify")][:1] != ["{math_verify}"]:
    raise ImportError("To judge as the build did: pip install math-verify=={math_verify}")

_reward = Correctness{arguments!r}


def compute_score(data_source, solution_str, ground_truth, extra_info=None, **_):
    # verl cannot leave a sample unscored, so an undecided answer earns nothing.
    problem_json = (extra_info or {{}}).get("problem_json")
    return _reward.score(ground_truth, solution_str, problem_json) or 0.0
"""
_DATASET = '''
import torch
from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset

from corrigo.train.chat_layout import ChatLayout
from corrigo.train.examples import Example, LeftOut
from corrigo.train.masks import IGNORED, Masker

_LAYOUT = {layout!r}


class CorrigoDataset(MultiTurnSFTDataset):
    """Lays each row out whole, with its masks. Padding and truncation stay verl's."""

    def _read_files_and_process(self):
        self.messages_key, self.tools_key = "segments", None  # `tools` is JSON text.
        super()._read_files_and_process()
        self._masker = Masker(ChatLayout(self.tokenizer, **_LAYOUT))
        # Only a conversation of several turns can be more than a template can show.
        fits = [
            all(segment["role"] == "assistant" for segment in segments)
            or not isinstance(self._lay(self.dataframe.iloc[number].to_dict()), LeftOut)
            for number, segments in enumerate(self.messages)
        ]
        if not all(fits):
            print(f"{{fits.count(False)}} rows left out: the chat template cannot show their turns")
            self.dataframe = self.dataframe[fits]
            self.messages = [row for row, fit in zip(self.messages, fits) if fit]

    def _lay(self, row):
        system = row["system"] if isinstance(row["system"], str) else None
        example = Example.from_row({{**row, "system": system}})
        return example.fault() or self._masker.layout.lay(example)

    def _build_messages(self, example):
        return [{{"role": "user", "content": example["prompt"], "row": example}}]

    def _process_single_message(self, index, message, *_, **__):
        tokens = self._masker.mask(self._lay(message["row"]))
        input_ids = torch.tensor(tokens.input_ids)
        loss_mask = (torch.tensor(tokens.labels) != IGNORED).long()
        return input_ids, loss_mask, torch.ones_like(input_ids), {{}}

    def sanity_check(self, *_):
        """verl compares with the template's own rendering, which drops and adds thoughts."""


for _name in ("_read_files_and_process", "_build_messages", "_process_single_message"):
    if not hasattr(MultiTurnSFTDataset, _name):
        raise ImportError(f"This release of verl has no `{{_name}}`. Use verl 0.9.1.")
'''


def reward_files(manifest: Manifest, _: Sequence[Written]) -> dict[str, str | bytes]:
    code = _REWARD.format(arguments=Correctness.arguments_of(manifest), math_verify=MATH_VERIFY)
    return _files("reward", code, manifest)


def dataset_files(manifest: Manifest, _: Sequence[Written]) -> dict[str, str | bytes]:
    return _files("dataset", _DATASET.format(layout=Target(manifest, None).asking), manifest)


def _files(name: str, code: str, manifest: Manifest) -> dict[str, str | bytes]:
    head = _HEAD.format(name=name, version=manifest.name)
    return {f"{name}.py": head + code, "corrigo.zip": _archive()}


def _archive() -> bytes:
    """Its entries have no dates, so that the same code gives the same bytes."""
    sources = {"__init__.py": b""}
    for package in (storage, synth, train):
        folder = Path(package.__path__[0])
        for path in sorted(folder.rglob("*.py")):
            sources[path.relative_to(folder.parent).as_posix()] = path.read_bytes()
    with io.BytesIO() as data:
        with zipfile.ZipFile(data, "w") as archive:
            for name, source in sources.items():
                archive.writestr(zipfile.ZipInfo(f"corrigo/{name}"), source, zipfile.ZIP_DEFLATED)
        return data.getvalue()
