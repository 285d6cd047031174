"""The model that an export is for: its task, and its tokenizer if one is known."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from corrigo.storage import spans
from corrigo.storage.errors import UserError
from corrigo.storage.history.manifest import Manifest
from corrigo.synth.engines.chat_template import load_tokenizer, marks_of
from corrigo.synth.prompts import Prompts
from corrigo.synth.tasks.task import Task
from corrigo.synth.tools.toolbox import declarations
from corrigo.synth.verifier.verifier import open_kind
from corrigo.train.chat_layout import ChatLayout
from corrigo.train.examples import own_tools
from corrigo.train.masks import Masker

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class Target:
    """The tokenizer is loaded on first use, since several formats need none."""

    def __init__(self, manifest: Manifest, tokenizer: str | None) -> None:
        self.task = Task.model_validate(manifest.recipe.get("task") or {})
        self.prompts = Prompts()
        self._named = tokenizer is not None
        self.name, self.revision = (tokenizer, None) if self._named else _policy(manifest)

    @cached_property
    def asking(self) -> dict[str, Any]:
        return layout_arguments(self.task)

    def tools_of(self, row: Mapping[str, Any]) -> list[dict[str, Any]]:
        own = own_tools(row)
        return list(self.asking["tools"] if own is None else own)

    @cached_property
    def layout(self) -> ChatLayout:
        return ChatLayout(self._load(), **self.asking)

    @cached_property
    def named_marks(self) -> spans.Marks:
        """Those of the model that `--tokenizer` names, for a format that otherwise needs none."""
        return marks_of(self.layout.tokenizer) if self._named else spans.USUAL

    @cached_property
    def masker(self) -> Masker:
        return Masker(self.layout)

    @cached_property
    def automatic_bos(self) -> str:
        """The BOS that the tokenizer puts before plain text. A prompt must not hold it twice."""
        tokenizer = self.layout.tokenizer
        adds = tokenizer("?")["input_ids"][0] == tokenizer.bos_token_id
        return str(tokenizer.bos_token) if adds else ""

    def _load(self) -> "PreTrainedTokenizerBase":
        advice = "Name the tokenizer of the model that you will train with --tokenizer."
        if self.name is None:
            raise UserError(
                f"This export needs a tokenizer, and the recipe has no policy. {advice}"
            )
        try:
            return load_tokenizer(self.name, self.revision)
        except UserError as error:
            raise UserError(
                f"--tokenizer: {error}" if self._named else f"{error} {advice}"
            ) from None


def layout_arguments(task: Task) -> dict[str, Any]:
    """What a `ChatLayout` takes besides the tokenizer."""
    tools = open_kind(task).offered() if task.tools else ()
    return {"thinking": task.thinking, "tools": declarations(tools, task.tools)}


def _policy(manifest: Manifest) -> tuple[str | None, str | None]:
    policy = manifest.recipe.get("policy") or {}
    if policy.get("engine") == "openai":
        # A server's revision is the user's own word for a checkpoint, which the Hub does not know.
        return policy.get("tokenizer") or policy["model"], None
    if used := manifest.models.get("policy"):
        return used.model, used.revision
    return policy.get("model"), policy.get("revision")
