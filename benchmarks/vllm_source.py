"""Check each flag, field, route and error text that Corrigo relies on against vLLM's own source.

    pip download --no-deps -c constraints-gpu.txt vllm -d /tmp/wheel
    python -m benchmarks.vllm_source /tmp/wheel/vllm-*.whl

It reads the wheel, or the folder that holds an installed `vllm`, and needs no GPU. What Corrigo
sends is taken from Corrigo's own code, so a new flag or field is checked without a change here.
"""

import argparse
import ast
import json
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from corrigo.synth.engines.protocol import Request, Sampling
from corrigo.synth.engines.server import bodies
from corrigo.synth.engines.server.faults import Kind, http_fault
from corrigo.synth.engines.vllm import process, settings
from corrigo.synth.tasks.task import chat

Check = tuple[str, bool]
_PARTS = re.compile(r"vllm/((entrypoints|renderers|config|engine)/.*|envs)\.py$")


class Source:
    def __init__(self, path: Path) -> None:
        if path.is_dir():
            files = (file for file in path.glob("vllm/**/*.py") if _PARTS.search(file.as_posix()))
            texts = [file.read_text() for file in files]
        else:
            with zipfile.ZipFile(path) as wheel:
                texts = [wheel.read(n).decode() for n in wheel.namelist() if _PARTS.match(n)]
        self.text = "\n".join(texts)
        self.nodes = [node for text in texts for node in ast.walk(ast.parse(text))]

    def classes(self, name: str) -> list[ast.ClassDef]:
        return [n for n in self.nodes if isinstance(n, ast.ClassDef) and n.name == name]

    def fields(self, name: str) -> set[str]:
        found = set()
        for definition in self.classes(name):
            found |= {
                ast.unparse(n.target) for n in definition.body if isinstance(n, ast.AnnAssign)
            }
            found |= {
                field for base in definition.bases for field in self.fields(ast.unparse(base))
            }
        return found

    def serve_flags(self) -> set[str]:
        declared = {
            ast.unparse(argument).strip("'")
            for definition in self.classes("EngineArgs")
            for call in ast.walk(definition)
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(".add_argument")
            for argument in call.args
        }
        return declared | {"--" + name.replace("_", "-") for name in self.fields("FrontendArgs")}

    def messages(self, words: str) -> list[str]:
        """The error texts that hold these words, with a number for each value."""
        texts = (
            "".join(str(p.value) if isinstance(p, ast.Constant) else "64" for p in node.values)
            for node in self.nodes
            if isinstance(node, ast.JoinedStr)
        )
        return [text for text in texts if words in text]


def _command_line() -> list[str]:
    """That of an adapter with every setting given."""
    with tempfile.TemporaryDirectory() as base, tempfile.TemporaryDirectory() as adapter:
        Path(adapter, "adapter_model.safetensors").touch()
        Path(adapter, "adapter_config.json").write_text(
            json.dumps({"base_model_name_or_path": base})
        )
        Path(base, "model.gguf").touch()
        tuned = settings.VllmSettings(model=adapter, max_model_len=4096)
        pinned = settings.VllmSettings(model=f"{base}/model.gguf", revision="main")
        return [*tuned.arguments(), *pinned.arguments(), *process.listening_flags(1)]


def checks(source: Source) -> Iterator[Check]:
    words, flags = _command_line(), source.serve_flags()
    used = {word for word in words if word.startswith("--")}
    for flag in sorted({*used, *settings.OWN_FLAGS, *settings.TELLING_FLAGS}):
        yield f"flag {flag}", flag in flags
    module = json.loads(words[words.index("--lora-modules") + 1])
    yield "JSON of --lora-modules", module.keys() <= source.fields("LoRAModulePath")
    yield "LoRA ranks", f"MaxLoRARanks = Literal{list(settings.LORA_RANKS)}" in source.text
    yield "--generation-config vllm", bool(re.search(r'(src|_config) == "vllm"', source.text))
    variables = process.environment(process.Launch((), None, 1), "key")
    for name in sorted(name for name in variables if name.startswith("VLLM_")):
        yield f"variable {name}", f'"{name}": lambda' in source.text
    for route in ("/health", "/v1/models", f"/v1{bodies.CHAT}", f"/v1{bodies.COMPLETIONS}"):
        yield f"route {route}", bool(re.search(rf'router\.(get|post)\(\s*"{route}"', source.text))

    request = Request(
        messages=chat("?"),
        prefix="So",
        sampling=Sampling(stop=("x",)),
        purpose="check",
        schema={},
        tools=({},),
    )
    body = bodies.chat_body("model", request)
    shapes = {
        "ChatCompletionRequest": {*body, *bodies.adapted(body, {}, {"max_tokens", "tool_choice"})},
        "CompletionRequest": {
            *bodies.completions_body("model", request, "?"),
            *("echo", "logprobs", "allowed_token_ids", "return_tokens_as_token_ids"),
        },
        "CompletionLogProbs": {"tokens", "token_logprobs"},
        "PromptTokenUsageInfo": {"cached_tokens"},
        "ResponseFormat": set(body["response_format"]),
        "JsonSchemaResponseFormat": {"name", "json_schema"},  # `schema` is the latter's alias.
        "ChatCompletionResponse": {"choices", "usage"},
        "ChatCompletionResponseChoice": {"message", "finish_reason", "stop_reason"},
        "CompletionResponseChoice": {"text", "finish_reason", "stop_reason"},
        "ChatMessage": {"content", "reasoning", "refusal", "tool_calls"},
        "FunctionCall": {"name", "arguments"},
        "UsageInfo": {"prompt_tokens", "completion_tokens"},
        "ModelCard": {"id", "owned_by"},
    }
    for shape, names in shapes.items():
        known = source.fields(shape)
        yield from ((f"{shape}.{name}", name in known) for name in sorted(names))
    yield "alias `schema`", 'alias="schema"' in source.text
    yield (
        "error naming --enable-auto-tool-choice",
        bool(
            re.search(r'"auto" tool choice requires \'\s*"--enable-auto-tool-choice', source.text)
        ),
    )
    for phrase, kind in (("maximum context length", Kind.TOO_LONG), ("The model `", Kind.NO_MODEL)):
        kinds = {http_fault(400, {}, text.encode(), None).kind for text in source.messages(phrase)}
        yield f"errors with {phrase!r} are read as {kind.name}", kinds == {kind}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vllm", type=Path, help="a wheel, or a site-packages folder")
    results = list(checks(Source(parser.parse_args().vllm)))
    for name, holds in results:
        print("ok     " if holds else "MISSING", name)
    print(f"{sum(holds for _, holds in results)} of {len(results)} hold.")
    sys.exit(not all(holds for _, holds in results))


if __name__ == "__main__":
    main()
