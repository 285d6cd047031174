"""What a build says when it ends: the funnel, one corrected example, and what to try next."""

from rich.console import Console

from corrigo.pipelines.stages.commit import Outcome
from corrigo.pipelines.stages.diagnosing.coverage import trust_in
from corrigo.pipelines.stages.importing.tally import counted
from corrigo.pipelines.stages.verify import answers_in_thought
from corrigo.storage import sql
from corrigo.terminal.text import print_next_steps, printable
from corrigo.terminal.turns import show_segments

# A short correction of a surely located error shows best what one is.
_EXAMPLE = """
SELECT id, method, prompt, segments, replaced
FROM sft JOIN (SELECT id, replaced FROM corrections) USING (id)
ORDER BY replaced IS NULL, NOT finished, family <> 'reflection', len(segments::VARCHAR), id
LIMIT 1
"""


def print_summary(out: Console, outcome: Outcome, corpus: str) -> None:
    usage = outcome.usage
    funnel, failed, cause = outcome.counts
    examples = []
    if funnel["corrections kept"]:
        with sql.connect(outcome.store, outcome.manifest.tables, _EXAMPLE) as database:
            examples = database.sql(_EXAMPLE).fetchall()

    out.print(f"\n{outcome.news} in {printable(corpus)}", style="bold")
    for step, count in funnel.items():
        out.print(f"  {step:<17}{count:>10,}")
    cost = f", cost {usage['cost']:,.2f}" if usage["cost"] else ""
    out.print(
        f"{counted(int(usage['calls']), 'model call')}, "
        f"{counted(int(usage['completion_tokens']), 'token')} generated{cost}; "
        f"{counted(int(usage['reused_calls']), 'call')} reused from the journal."
    )
    if unsaid := answers_in_thought(outcome.store, outcome.manifest):
        out.print(unsaid)
    if trust := trust_in(outcome.store, outcome.manifest):
        out.print(trust)
    if failed:
        out.print(
            f"{failed:,} requests failed, and the next build will retry them (see the table "
            f"`failures`). The commonest cause: {printable(cause)}",
            style="yellow",
        )
    if outcome.stopped:
        out.print(f"Stopped early: {outcome.stopped}", style="yellow")

    commands = ["report", 'sql "SELECT verdict, count(*) FROM attempts GROUP BY ALL"']
    for row_id, method, prompt, segments, replaced in examples:
        out.print(f"\nOne correction ({method})", style="bold")
        out.print(printable(prompt))
        out.print(show_segments(segments))
        if replaced and all(segment["kind"] != "error" for segment in segments):
            out.print(f"  in place of: {printable(replaced).strip()}", style="red")
        commands.append(f"show {row_id}")
    tokenizer = "" if outcome.manifest.recipe.get("policy") else " --tokenizer MODEL"
    commands.append(f"export trl-sft --out sft.jsonl{tokenizer}")
    print_next_steps(out, commands, corpus)
