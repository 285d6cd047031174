"""A corpus with rows for every section of the report, whose every text ends in a given string."""

import json
from dataclasses import replace

from corrigo.storage.history.manifest import ModelRevision
from corrigo.storage.ids import digest
from corrigo.storage.records.accounts import Failure, Usage
from corrigo.storage.records.attempts import Attempt
from corrigo.storage.records.corrections import Correction, Family, Rejection
from corrigo.storage.records.decisions import Decision
from corrigo.storage.records.diagnoses import Diagnosis, ErrorCluster, ErrorMember
from corrigo.storage.records.notes import Note, Status
from corrigo.storage.records.problems import Problem, SetAside
from corrigo.storage.records.training import Run, Score
from corrigo.storage.runs import save_run
from corrigo.synth.embeddings import Embedder, EmbeddingSettings
from tests.train.corpora import add_version, ladder, problem

PROBLEMS = 8
# Short enough to come through each cut, and it starts with what would break a chart's label.
HOSTILE = (
    "<u>$\\x{$\x00\ufffe漢\"'></text></svg></title></style></script><script>hacked=1</script>"
    "<img src=x onerror=hacked=1>{{7*7}}$\\text{<u>}$ \\(\\href{x}{y}\\)<!--"
)
FORMULA = r" Half of that is $\frac{7}{2}$, for $3 or $4."


def write_full_corpus(store, tail=""):
    """Two versions. It embeds the questions, so the embedding model must be a stand-in."""
    records = [[_with_tail(record, tail) for record in problem(n)] for n in range(PROBLEMS)]
    add_version(store, records[0], recipe={"select": {"where": f"true{tail}"}})
    rest = [record for some in records[1:] for record in some]
    add_version(
        store,
        [*rest, *_rulings(tail), *_lessons(tail), *_ladder(tail)],
        recipe={"screen": {"decontaminate": [f"test.jsonl{tail}"]}, f"key{tail}": tail},
        models={"policy": ModelRevision(model=f"tiny{tail}", revision=None, fingerprint="f")},
    )
    Embedder(EmbeddingSettings(), store).encode([some[0].question for some in records])
    for run in _runs(tail):
        save_run(store, run)


def _with_tail(record, tail):
    match record:
        case Problem():
            return replace(record, question=record.question + tail, source=f"train.jsonl{tail}")
        case Attempt():
            return replace(record, model=f"tiny{tail}", sampling="s")
        case Diagnosis():
            return replace(record, explanation=record.explanation + tail, locator=f"own{tail}")
        case Correction():
            *start, last = record.segments
            segments = (*start, replace(last, text=last.text + FORMULA + tail))
            return replace(record, method=record.method + tail, segments=segments, gates=(tail,))
    return record


def _rulings(tail):
    def drop(subject, stage, name, reason, **more):
        key = f"p{subject[-1]}"
        return Decision(
            subject_id=subject, problem_id=key, stage=stage, filter=name, kept=False,
            reason=reason + tail, **more,
        )  # fmt: skip

    leak = "It copies an evaluation question: Note: Ann has 3 pears."
    return [
        drop("p7", "screen", "contamination", leak, match_id=f"test.jsonl:4{tail}", score=0.91),
        drop("rollback1", "select", "budget", "No room."),
        drop("rollback2", "select", "budget", "No room."),
        drop("tried3", "correct", "leak", "It gives the answer away."),
        Rejection(
            id="tried3", attempt_id="wrong3", problem_id="p3", family=Family.REFLECTION,
            method=f"reflection{tail}", generated_tokens=700,
        ),
        SetAside(source="train.jsonl", line=9, reason=f"It has no answer.{tail}", excerpt="{"),
        Failure(stage="generate", subject_id="p1", problem_id="p1", cause=f"HTTP 500{tail}"),
        Usage(
            build="b", stage="generate", model=f"tiny{tail}", calls=16, prompt_tokens=400,
            completion_tokens=1234, reused_calls=0, reused_tokens=0, cost=1.5,
        ),
    ]  # fmt: skip


def _lessons(tail):
    return [
        ErrorCluster(
            id=1, name=f"Slip{tail}", examples=(f"adds wrongly{tail}",), centroid=(1.0,),
            min_similarity=0.5, embedder="e",
        ),
        ErrorMember(
            attempt_id="wrong1", problem_id="p1", cluster_id=1, description="", similarity=1.0
        ),
        Note(
            id="n", topic=f"Sums{tail}", trigger=f"When adding{tail}", action=f"Check it{tail}",
            origin="template", status=Status.ACCEPTED, reason=f"It won.{tail}",
            trial_problems=20, score_with=0.55, score_without=0.4,
        ),
    ]  # fmt: skip


def _ladder(tail):
    choice, cloze, open_form = ladder(1)
    return [
        replace(choice, samples=8, successes=6, chance=0.25),
        replace(cloze, samples=8, successes=3, format=f"{tail}cloze"),
        replace(open_form, samples=8, successes=0),
    ]


def _runs(tail):
    def run(stage, minute, metrics, history=(), **more):
        return Run(
            **{"version": "v2", "loop": f"loop{tail}", "round": 1, **more}, id=digest(minute),
            stage=stage, model=f"tiny{tail}", metrics=json.dumps(metrics),
            history=json.dumps(list(history)), finished=f"2026-01-01T00:0{minute}:00", seconds=1.0,
        )  # fmt: skip

    def evaluation(minute, rate, metrics=(), **more):
        rates = {"pass@1": rate, "pass@1_low": rate - 0.1, "pass@1_high": rate + 0.1}
        others = {"pass@4": 0.8, "pass@4_low": 0.7, "majority": 0.5, "branching_factor": 2.25}
        scores = (Score(problem_id="q", samples=4, successes=1),)
        metrics = {**rates, **others, **dict(metrics)}
        return run("eval", minute, metrics, problems=f"svamp{tail}", scores=scores, **more)

    gain = {"gain": 0.15, "gain_low": -0.01, "gain_high": 0.31, "against": digest(0)}
    losses = [{"step": step, "loss": 9 / (step + 4)} for step in range(1, 2001)]
    rewards = [
        {"step": s, "reward": s / 20, "no_signal": 0.5 - s / 50, "rung/open": s,
         f"rung/cloze{tail}": 10 - s}
        for s in range(1, 11)
    ]  # fmt: skip
    return [
        evaluation(0, 0.25, after="base", round=0, version=None),
        run("sft", 1, {"loss": 0.125}, [*losses, {"step": 2001, "loss": float("nan")}]),
        run("rl", 2, {"reward": 0.5, "rungs": {"open": 10}}, rewards, checkpoint=f"out{tail}"),
        evaluation(3, 0.4, {**gain, "gained": [*"abc"], "lost": ["d"]}, after=f"{tail}rl"),
    ]
