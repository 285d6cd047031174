"""`corrigo gpu-check`."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

_STYLES = {"passed": "green", "failed": "red", "skipped": "yellow"}


def gpu_check(
    checks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CHECK]...",
            help="Of local, embeddings, faiss, vllm, sft, dpo, grpo, grpo-tools and fsdp. "
            "By default, all.",
        ),
    ] = None,
    cpu: Annotated[bool, typer.Option("--cpu", help="Run the same checks on the CPU.")] = False,
) -> None:
    """Run every GPU path on tiny random models, before a long job. Nothing is downloaded."""
    from corrigo.pipelines.gpu_check.running import run_checks
    from corrigo.terminal.text import console, printable

    out, folder = console(), Path(tempfile.mkdtemp(prefix="corrigo-gpu-check-"))
    counts: Counter[str] = Counter()
    try:
        for ended in run_checks(checks or (), folder, on_cpu=cpu):
            counts[ended.status] += 1
            line = f"{ended.check:<11} {ended.status:<8} {ended.seconds:4.0f} s  {ended.reason}"
            out.print(printable(line), style=_STYLES[ended.status], soft_wrap=True)
    finally:
        if not (has_logs := counts["failed"] and any(folder.iterdir())):
            shutil.rmtree(folder)
    out.print(", ".join(f"{counts[status]} {status}" for status in _STYLES) + ".", style="bold")
    if has_logs:
        out.print(printable(f"The logs are in {folder}"), soft_wrap=True)
    if counts["failed"]:
        raise typer.Exit(1)
