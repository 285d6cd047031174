"""The `recorded` kind: no gold. Each attempt was judged where it ran, and brings its reward."""

import json

from corrigo.storage.records.attempts import Verdict
from corrigo.storage.records.problems import Problem
from corrigo.synth.tasks.kind import Ruling, TaskKind
from corrigo.synth.tasks.trace import Episode


class Recorded(TaskKind):
    version = "recorded@1"
    instruction = ""
    needs_gold = False
    rewarded = True
    by_turn = True
    flags = {}
    error_types = {
        "question_misinterpretation": "does something other than what was asked",
        "rule_violation": "breaks a rule that it was given",
        "wrong_call": "calls the wrong tool, or with the wrong arguments",
        "output_misread": "ignores or misreads what a tool or the user said",
        "invented_information": "states or uses something that it was never told",
        "missing_step": "stops before the task is done, or skips a part of it",
        "nonsensical_output": "repeats itself or writes something with no meaning",
    }

    def judge(self, problem: Problem, episode: Episode) -> Ruling:
        reward = json.loads(episode.meta).get("reward")
        if not isinstance(reward, int | float):
            return Ruling(Verdict.UNDECIDED, feedback="No reward was recorded for it.")
        verdict = Verdict.CORRECT if reward >= self.limits.full_reward else Verdict.WRONG
        return Ruling(verdict, by="reward", score=float(reward))

    def final_answer(self, said: str) -> None:
        """The outcome lies in the environment, not in the text."""
