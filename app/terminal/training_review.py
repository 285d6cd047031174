"""Say what a dry run of training found."""

from typing import TYPE_CHECKING

from corrigo.terminal.tables import print_table
from corrigo.terminal.text import console, printable

if TYPE_CHECKING:
    from corrigo.pipelines.training.dry_run import Review


def print_review(review: "Review") -> None:
    out = console()
    out.print(printable(f"Dry run on {review.hardware}. Nothing was trained."), style="bold")
    if review.version is None:
        out.print("No version is built yet, so the rows and the curriculum were not checked.")
    if review.stages:
        print_table(
            ["stage", "rows", "steps", "longest, in tokens", "least memory, GB"],
            [
                [
                    stage.name,
                    *("" if n is None else f"{n:,}" for n in (stage.rows, stage.steps)),
                    stage.tokens,
                    round(stage.memory / 2**30, 1),
                ]
                for stage in review.stages
            ],
        )
    for warning in review.warnings:
        out.print(printable(f"Warning: {warning}"), style="yellow")
