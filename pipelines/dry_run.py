"""A dry run: the prompts that a build would send, and what it would be likely to cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from textwrap import indent

from corrigo.pipelines.build import Build
from corrigo.pipelines.stages.diagnosing.coverage import warn_if_no_locator_fits
from corrigo.pipelines.stages.generate import next_round
from corrigo.pipelines.workload import later_work, templates
from corrigo.storage.errors import UserError
from corrigo.synth.engines.budget import Budget
from corrigo.synth.engines.chat_template import load_tokenizer, render_prompt
from corrigo.synth.engines.journaled import recorded
from corrigo.synth.engines.protocol import Request
from corrigo.synth.engines.server.settings import OpenAISettings
from corrigo.synth.engines.settings import ModelSettings
from corrigo.synth.generation import GenerateSettings
from corrigo.synth.tasks.task import chat

# So many problems are looked at one by one. The rest are taken to be like them.
_EXAMINED = 2000
_SHOWN = 2
_USUAL_REPLY = {False: 300, True: 4000}  # by `task.thinking`
_USUAL_WRONG_SHARE = 0.5
_BYTES_A_TOKEN, _TEMPLATE_TOKENS = 4, 10

_SO_FAR = """
SELECT avg(completion_tokens) AS length, avg((verdict = 'wrong')::INT) AS wrong
FROM attempts WHERE purpose = 'plain' AND model = $model AND completion_tokens IS NOT NULL
"""


@dataclass(frozen=True, kw_only=True)
class Line:
    stage: str
    model: str
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None


@dataclass(frozen=True, kw_only=True)
class Estimate:
    problems: int
    prompts: dict[str, str]
    """By title."""
    lines: tuple[Line, ...]
    notes: tuple[str, ...]
    reply_length: float

    def render(self) -> str:
        parts = [f"{title}\n{indent(text, '  | ', bool)}" for title, text in self.prompts.items()]
        parts.append(f"Dry run over {self.problems:,} problems. No model was asked.")
        parts.append(_table(self.lines) if self.lines else "The build would make no model calls.")
        return "\n\n".join([*parts, "\n".join(self.notes)]).rstrip()


def dry_run(build: Build) -> Estimate:
    warn_if_no_locator_fits(build)
    recipe, draft = build.recipe, build.draft
    settings = recipe.generate or GenerateSettings()
    (so_far,) = draft.rows(_SO_FAR, model=recipe.policy.model if recipe.policy else "")
    length = min(so_far["length"] or _USUAL_REPLY[recipe.task.thinking], settings.max_tokens)
    wrong = _USUAL_WRONG_SHARE if so_far["wrong"] is None else so_far["wrong"]
    basis = "as in the corpus so far" if so_far["length"] else "a guess"
    prompts: dict[str, str] = {}
    lines, notes = [], list(build.models.unreachable)
    attempts, prompt_tokens = 0, 0.0

    if recipe.generate and recipe.policy:
        show, count = _reader(recipe.policy)
        for number, request in enumerate(_first_requests(build), 1):
            prompts[f"Prompt for problem {number}"] = show(request)
        attempts, calls, prompt_tokens = _generation(build, count)
        lines.append(_line("generate", recipe.policy, calls, prompt_tokens, length))
        worst = _line("", recipe.policy, calls, prompt_tokens, settings.max_tokens)
        notes.append(
            f"generate: replies are taken to be {length:,.0f} tokens ({basis}). If all ran to "
            f"`max_tokens`: {worst.completion_tokens:,} tokens, cost {_money(worst.cost)}."
        )
        if attempts > calls:
            notes.append(f"generate: {attempts - calls:,} more come free from the journal.")
        if settings.adaptive:
            notes.append(
                "generate: this is adaptive sampling's next round. A problem ends with "
                f"{settings.rounds()[0]} to {settings.rounds()[2]} samples."
            )

    later = list(later_work(build, new_wrong=attempts * wrong))
    for stage, work in later:
        # Such a prompt holds the problem, a solution or two, and instructions.
        size = (prompt_tokens or 100) + 1.5 * length
        lines.append(_line(stage, getattr(recipe, work.role), work.calls, size, length))
        prompts |= templates(build, work.prompts)
    if later:
        notes.append(
            f"Later stages are rough: they take {wrong:.0%} of attempts to be wrong ({basis}). "
            "Build with --limit, then read the table `usage`, for a closer figure."
        )
    lines = [line for line in lines if line.calls]
    if any(line.cost is None for line in lines):
        notes.append("For a cost, give each model `price: {prompt: ..., completion: ...}`.")
    notes += _over_budget(recipe.budget, lines)
    problems = draft.value("SELECT count(*) FROM scope")
    return Estimate(
        problems=problems,
        prompts=prompts,
        lines=tuple(lines),
        notes=tuple(notes),
        reply_length=length,
    )


def _request(build: Build, question: str, sample: int) -> Request:
    task, settings = build.recipe.task, build.recipe.generate or GenerateSettings()
    return Request(
        messages=chat(task.prompt(question), task.system),
        sampling=settings.sampling(),
        thinking=task.thinking,
        purpose="plain",
        sample=sample,
    )


def _first_requests(build: Build) -> Iterator[Request]:
    query = f"SELECT question FROM scope ORDER BY source, line, id LIMIT {_SHOWN}"
    return (_request(build, row["question"], 0) for row in build.draft.rows(query))


def _generation(build: Build, count: Callable[[Request], int]) -> tuple[int, int, float]:
    """The attempts to be made, the calls that those need, and the mean size of a prompt."""
    work, fingerprint = next_round(build), build.models.identities["policy"].fingerprint
    attempts = build.draft.value(
        f"SELECT coalesce(sum(len(missing)), 0) FROM ({work.subjects})", **work.parameters
    )
    seen = calls = tokens = 0
    examined = f"FROM ({work.subjects}) ORDER BY problem_id LIMIT {_EXAMINED}"
    for row in build.draft.rows(examined, **work.parameters):
        requests = [_request(build, row["question"], index) for index in row["missing"]]
        unpaid = sum(recorded(build.journal, fingerprint, r) is None for r in requests)
        seen, calls = seen + len(requests), calls + unpaid
        tokens += unpaid * count(requests[0])
    return attempts, round(attempts * calls / max(seen, 1)), tokens / max(calls, 1)


def _reader(model: ModelSettings) -> tuple[Callable[[Request], str], Callable[[Request], int]]:
    """How to show a prompt and count its tokens: exactly, if the tokenizer can be had."""

    def messages(request: Request) -> str:
        return "\n".join(f"[{message.role}]\n{message.content}" for message in request.messages)

    def guess(request: Request) -> int:
        return _TEMPLATE_TOKENS + len(messages(request).encode()) // _BYTES_A_TOKEN

    def rendered(request: Request) -> str:
        return render_prompt(tokenizer, request.messages, thinking=request.thinking)

    def exact(request: Request) -> int:
        return len(tokenizer(rendered(request), add_special_tokens=False)["input_ids"])

    name, revision = model.model, model.revision
    if isinstance(model, OpenAISettings):
        if model.tokenizer is None:
            return messages, guess
        name, revision = model.tokenizer, None
    try:
        tokenizer = load_tokenizer(name, revision)
    except UserError:
        return messages, guess
    return rendered, exact


def _line(stage: str, model: ModelSettings, calls: float, prompt: float, reply: float) -> Line:
    prompt_tokens, completion_tokens = round(calls * prompt), round(calls * reply)
    return Line(
        stage=stage,
        model=model.model,
        calls=round(calls),
        prompt_tokens=prompt_tokens,
        completion_tokens=completion_tokens,
        cost=model.cost(prompt_tokens, completion_tokens),
    )


def _total(lines: tuple[Line, ...] | list[Line]) -> Line:
    costs = [line.cost for line in lines if line.cost is not None]
    return Line(
        stage="total",
        model="",
        calls=sum(line.calls for line in lines),
        prompt_tokens=sum(line.prompt_tokens for line in lines),
        completion_tokens=sum(line.completion_tokens for line in lines),
        cost=sum(costs) if costs else None,
    )


def _over_budget(budget: Budget, lines: list[Line]) -> Iterator[str]:
    total = _total(lines)
    for name, cap, need in (
        ("tokens", budget.tokens, total.prompt_tokens + total.completion_tokens),
        ("cost", budget.cost, total.cost or 0),
    ):
        if cap is not None and need > cap:
            yield f"`budget.{name}` would stop the build after about {cap / need:.1%} of this."


def _money(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"{cost:.4f}" if 0 < cost < 1 else f"{cost:,.2f}"


def _table(lines: tuple[Line, ...]) -> str:
    rows = [("stage", "model", "calls", "prompt tokens", "generated tokens", "cost")]
    for line in (*lines, _total(lines)):
        counts = line.calls, line.prompt_tokens, line.completion_tokens
        calls, prompt, completion = (f"{count:,}" for count in counts)
        rows.append((line.stage, line.model, calls, prompt, completion, _money(line.cost)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{side}{w}}" for cell, side, w in zip(row, "<<>>>>", widths, strict=True))
        for row in rows
    )
