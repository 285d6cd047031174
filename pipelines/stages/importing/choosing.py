"""Choose a file's layout from the usual names, its first rows and the recipe's `columns:`."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from string import ascii_lowercase, digits
from typing import Any

from corrigo.pipelines.stages.importing.declarations import read_tools
from corrigo.pipelines.stages.importing.golds import Unusable, gold_text, is_prose, marked_gold
from corrigo.pipelines.stages.importing.layout import Columns, Layout, how_to_settle, last_reply
from corrigo.pipelines.stages.importing.options import first_position, read_options
from corrigo.pipelines.stages.importing.settings import Source
from corrigo.storage.errors import UserError, did_you_mean
from corrigo.storage.ids import digest
from corrigo.storage.readers.chats import as_chat, has_parts
from corrigo.storage.readers.columns import (
    Column,
    Sample,
    dotted,
    first_value,
    structured,
    value_at,
)
from corrigo.storage.readers.names import PROMPT_NAMES, QUESTION_NAMES, plain_name
from corrigo.storage.readers.questions import QuestionColumns, find_question
from corrigo.storage.readers.rows import Fields
from corrigo.synth.tasks.kind import TaskKind

_GOLDS = (
    *("ground_truth", "gt", "gold", "gold_answer", "gt_answer", "golden_answer", "target"),
    *("expected_answer", "correct_answer", "reference_answer", "true_answer", "answer_key"),
    *("reward_model.ground_truth", "ground_truth.answer", "final_answer", "answer", "answers"),
)
# Beside a gold under a usual name these may mean something else, so they only stand in for one.
_OTHER_GOLDS = (
    *("gts", "golden_answers", "answer_number", "numeric_answer", "answer_value", "short_answer"),
    *("extra_info.ground_truth", "metadata.answer", "metadata.expected_answer"),
)
_REFERENCES = (
    *("solution", "reference", "reference_solution", "worked_solution", "rationale", "gt_cot"),
    *("explanation", "ground_truth.solution", "extra_info.solution", "extra_info.answer"),
)
_RESPONSES = (
    *("response", "responses", "completion", "completions", "generation", "generations"),
    *("output", "outputs", "rollout", "rollouts", "attempt", "attempts", "model_response"),
    *("model_output", "model_solution", "generated_solution", "generated_text"),
)
_THOUGHTS = ("reasoning_content", "thinking", "thinking_content", "thinking_trajectory")
# These may as well be a judge's, or the data set's own.
_PERHAPS_THOUGHTS = ("reasoning", "reasoning_trace", "thought", "thoughts")
_HARNESS_PROMPTS = ("arguments.gen_args_0.arg_0.0", "arguments.gen_args_0.arg_0", "arguments.0.0")
_SYSTEMS = ("responses_create_params.instructions", "body.instructions", "params.system")
_LIKE_A_RESPONSE = re.compile(
    r"(?:^|_)(?:response|completion|generation|output|reply)s?(?:_text)?$"
)
_WRONG = re.compile(r"(?:(?:incorrect|wrong)_(?:answer|option|choice)|distractor)s?_?\d?")
_TOOLS = (
    *("tools", "functions", "tool_defs", "oai_tools", "tool_definitions", "tools_info"),
    *("responses_create_params.tools", "body.tools", "params.tools", "request.tools"),
    "response.tools",
)
_REWARDS = (
    *("reward", "total_reward", "final_reward", "reward_info.reward", "rewards", "score", "scores"),
    *("success", "resolved", "passed", "is_correct", "correct"),
)
# A bare `id` may as well be the attempt's.
_TASK_IDS = (
    *("task_id", "problem_id", "question_id", "instance_id", "example_id", "task_name"),
    "_ng_task_index",
)
_LOGS = ("traj", "trajectory", "trace", "transcript", "scratchpad")
_CHATS = (*QUESTION_NAMES[2], "prompt")


def choose_layout(
    sample: Sample, source: Source, name: str, kind: TaskKind, *, attempts: bool
) -> Layout:
    chooser = _Chooser(sample, source, name, kind)
    question = chooser.question()
    options = () if kind.rewarded else chooser.options()
    answer, worked = ((), ()) if kind.rewarded else chooser.golds(bool(options))
    reference = chooser.given("reference")
    if reference is None:
        named = (*sample.named(*_REFERENCES), *chooser.usual("reference"))
        replies = chooser.usual_responses() if attempts else []
        reference = (*worked, *(c for c in named if chooser.texts(c) and c not in replies))
    marked = len(answer) == 1 and chooser.ends_in_golds(answer[0])
    if not answer and "answer" not in source.columns and kind.needs_gold:
        answer, marked = chooser.gold_in(reference, attempts)
    if not answer and not attempts and kind.needs_gold:
        raise chooser.lacking("answer", "gold answer", question.columns)
    if kind.one_of and not (answer or attempts or sample.named(*kind.one_of)):
        raise UserError(
            f"{name} has none of the columns of which `task.kind` needs one: "
            f"{', '.join(kind.one_of)}."
        )
    spec = chooser.spec(required=bool(answer) or not attempts)
    known = [*answer, *reference, *spec.values()]
    layout = Layout(
        name=name,
        source=source,
        question=question,
        answer=answer,
        answer_is_marked=marked,
        reference=tuple(column for column in reference if marked or column not in answer),
        equation=() if "reference" in source.columns else tuple(sample.named("equation")),
        options=options,
        distractors=() if options or "options" in source.columns else chooser.distractors(answer),
        kind=kind,
        spec=spec,
        first_position=chooser.first_position(answer, options),
        task_id=chooser.task_id(),
        environment=chooser.environment() if kind.rewarded else "",
        **(chooser.of_attempts(question.columns, known) if attempts else {}),
    )
    chooser.refuse_parts([*question.columns, *layout.response])
    return layout


@dataclass(frozen=True)
class _Chooser:
    sample: Sample
    source: Source
    name: str
    kind: TaskKind

    def given(self, role: str) -> Columns | None:
        """The columns that the recipe names for a role, or None if it does not speak of it."""
        if role not in self.source.columns:
            return None
        names = self.source.columns[role] or ()
        return tuple(self._one(n, role) for n in ([names] if isinstance(names, str) else names))

    def usual(self, role: str) -> list[Column]:
        """The columns that hold text under the kind's own names for a role."""
        named = self.sample.named(*self.kind.usual_columns.get(role, ()))
        return [column for column in named if self.texts(column)]

    def usual_responses(self) -> list[Column]:
        """Beside a response, such a column is the reference, unless it is cut from the response."""
        others = self.given("response") or self._outer(*_RESPONSES)
        others = [*others, *filter(self._is_answered, self._outer(*_CHATS))]

        def is_cut(column: Column, row: Fields) -> bool:
            part = json.dumps(str(value_at(row, column)).strip())[1:-1]
            return any(part in json.dumps(value_at(row, other), default=str) for other in others)

        return [
            column
            for column in self.usual("response")
            if not others or _mostly([is_cut(column, row) for row in self.sample.rows])
        ]

    def question(self) -> QuestionColumns:
        if given := self.given("question"):
            return QuestionColumns(tuple((column,) for column in given))
        if found := find_question(self.sample):
            # A `context` that the kind keeps in the spec, as passages to search, is not shown.
            kept = self.sample.named(*self.kind.optional)
            bodies = (part for part in found.parts[:-1] if part[0] not in kept)
            return QuestionColumns((*bodies, found.parts[-1]))
        if own := self.usual("question"):
            return QuestionColumns(((own[0],),))
        raise self.lacking("question", "question", [])

    def spec(self, *, required: bool) -> dict[str, Column]:
        found = {name: self.sample.named(name) for name in (*self.kind.spec, *self.kind.optional)}
        for name in (name for name in self.kind.spec if required and not found[name]):
            raise UserError(
                f"{self.name} has no column `{name}`, which `task.kind` needs. "
                f"{did_you_mean(name, self._all_names()[:100])}"
            )
        return {name: columns[0] for name, columns in found.items() if columns}

    def options(self) -> Columns:
        if (given := self.given("options")) is not None:
            return given
        for column in self.sample.named("options", "choices", "answer_choices"):
            # An API's reply keeps its completions under `choices`.
            if not self._holds_replies(column):
                return (column,)
        lettered = product(("", "option_", "choice_", "option", "op"), [ascii_lowercase])
        numbered = product(("option_", "choice_", "option", "choice"), (digits, digits[1:]))
        for prefix, labels in (*lettered, *numbered):
            found = [self.sample.named(prefix + label) for label in labels]
            count = found.index([]) if [] in found else len(found)
            if count >= (2 if len(prefix) > 2 else 4):
                return tuple(columns[0] for columns in found[:count])
        return ()

    def distractors(self, answer: Columns) -> Columns:
        """GPQA's `Incorrect Answer 1` and the like."""
        found = tuple((name,) for name in self.sample.names if _WRONG.fullmatch(plain_name(name)))
        lists = any(isinstance(structured(v), list) for c in found for v in self.sample.values(c))
        # Beside a plain `answer`, wrong answers may as well be models' mistakes.
        names = " ".join(plain_name(column[-1]) for column in (*answer, *found))
        as_options = len(answer) == 1 and (names.startswith("correct") or "distractor" in names)
        return found if as_options and (len(found) > 1 or lists) else ()

    def golds(self, has_options: bool) -> tuple[Columns, Columns]:
        """The columns that hold golds, and those that have a gold's name but hold working."""
        if (given := self.given("answer")) is not None:
            return given, ()
        names = (*_GOLDS, "correct", "correct_option", "label", "cop") if has_options else _GOLDS
        texts = {column: self.texts(column) for column in self.sample.named(*names)}
        texts = {column: values for column, values in texts.items() if values}
        if not texts or all(self._is_working(values) for values in texts.values()):
            texts |= {c: v for c in self.sample.named(*_OTHER_GOLDS)[:1] if (v := self.texts(c))}
        if self.sample.is_evaluation_log and ("target",) in texts:
            # The harness has already worked its `target` out of the data set's own columns.
            worked = [c for c in texts if c[0] == "doc" and self.ends_in_golds(c)]
            return (("target",),), tuple(worked)
        if has_options and len(texts) > 1:  # Beside a gold, `correct` is an attempt's score.
            texts = {c: v for c, v in texts.items() if not {*v} <= {"True", "False"}} or texts
        working = tuple(column for column, values in texts.items() if self._is_working(values))
        golds = tuple(column for column in texts if column not in working)
        return (golds, working) if golds else (working, ())

    def gold_in(self, references: Columns, attempts: bool) -> tuple[Columns, bool]:
        """With no column for the gold: a solution that ends in it, or that is nothing else."""
        others = () if attempts else self.sample.named(*_RESPONSES, *_CHATS)
        for column in (*references, *others):
            texts = self.texts(column)
            if _mostly([marked_gold(text) is not None for text in texts]):
                return (column,), True
            if _mostly([len(text) < 80 and not is_prose(text) for text in texts]):
                return (column,), False
        return (), False

    def ends_in_golds(self, column: Column) -> bool:
        golds = map(marked_gold, self.texts(column))
        return _mostly([gold is not None and gold.worked is not None for gold in golds])

    def first_position(self, answer: Columns, options: Columns) -> int | None:
        rows = []
        for row in self.sample.rows if options else ():
            with suppress(Unusable):
                if texts := read_options(row, options):
                    rows.append((gold_text(first_value(row, answer)), texts))
        return first_position(rows)

    def of_attempts(self, question: list[Column], known: list[Column]) -> dict[str, Columns]:
        taken = [*question, *known]
        endings = ("status",) if "incomplete_details" in self.sample.names else ("done_reason",)
        usual = {
            "steps": ("steps",),
            "thinking": (*_THOUGHTS, *(_PERHAPS_THOUGHTS if self.kind.task.thinking else ())),
            "system": ("system", "system_prompt", *_SYSTEMS),
            "model": () if self.source.model else ("model", "model_name", "model_id"),
            "finish_reason": ("finish_reason", "finish_reasons", "stop_reason", *endings),
            "response": _RESPONSES,
        }
        chosen = {
            role: given
            if (given := self.given(role)) is not None
            else tuple(c for c in self._outer(*names) if self._has_text(c, role, taken))
            for role, names in usual.items()
        }
        if "steps" in self.source.columns and "response" not in self.source.columns:
            chosen["response"] = () if chosen["steps"] else chosen["response"]
        if not chosen["response"] and not chosen["steps"]:
            chosen["response"] = self._other_response(taken)
        elif not {"response", "steps"} & {*self.source.columns}:
            chosen["response"] = self._traces_of(chosen["response"]) or chosen["response"]
        revision = self.given("revision")
        sent = self._outer(*QUESTION_NAMES[1], *PROMPT_NAMES, *_HARNESS_PROMPTS)
        return chosen | {
            "revision": self._revisions() if revision is None else revision,
            "tools": self._first("tools", _TOOLS, read_tools),
            "reward": self._reward(),
            "prompt": tuple(dict.fromkeys([*(c for c in question[:1] if self._chats(c)), *sent])),
        }

    def task_id(self) -> Columns:
        return self._first("task_id", _TASK_IDS) if self.kind.rewarded else ()

    def environment(self) -> str:
        """Environments all number their tasks from 0. Their system messages tell them apart."""
        columns = self._outer(*_CHATS, *PROMPT_NAMES)
        chats = (as_chat(value) for column in columns for value in self.sample.values(column))
        systems = {chat[0].text.strip() for chat in chats if chat and chat[0].role == "system"}
        return digest(*systems)[:8] if len(systems) == 1 else ""

    def _reward(self) -> Columns:
        found = self._first("reward", _REWARDS)
        if not found and self.kind.rewarded:
            raise self.lacking("reward", "reward", [])
        return found

    def _first(
        self, role: str, names: tuple[str, ...], fits: Callable[[Any], object] = str
    ) -> Columns:
        if (given := self.given(role)) is not None:
            return given
        return tuple(c for c in self._outer(*names) if any(map(fits, self.sample.values(c))))[:1]

    def _other_response(self, taken: list[Column]) -> Columns:
        """With no usual name: a log's replies, a conversation, or the one name like a response."""
        if self.sample.is_evaluation_log:
            if self.sample.named("arguments.gen_args_1") or self.sample.named("resps.0.0.1"):
                raise UserError(
                    f"{self.name} is from a task that scores given answers by their likelihood, "
                    "so the model wrote nothing. Run a `generate_until` task, or name the file "
                    "under `problems`."
                )
            return tuple(self.sample.named("resps.0"))
        replies = [c for c in self._outer("choices", "result") if self._holds_replies(c)]
        chats = [c for c in self._outer(*_CHATS, "text") if self._is_answered(c)]
        logs = [c for c in self._outer(*_LOGS) if self._has_text(c, "response", taken)]
        if logs and not (replies or chats or self._chats(logs[0])):
            self._refuse_list(logs[0])
        alike = [
            (name,)
            for name in self.sample.names
            if _LIKE_A_RESPONSE.search(plain_name(name))
            and not re.search(_NO_RESPONSE, name, re.I)
            and self._has_text((name,), "response", taken)
        ]
        # In a batch's file of errors, every response is null.
        failures = self._outer("response") if self._outer("error") else []
        own = [column for column in self.usual("response") if column not in taken]
        if found := replies or chats or logs or (alike if len(alike) == 1 else own or failures):
            return (found[0],)
        raise self.lacking("response", "response or steps", taken)

    def _refuse_list(self, log: Column) -> None:
        """Each step of the log, a tool's output too, would be taken for an attempt."""
        if any(isinstance(structured(value), list) for value in self.sample.values(log)):
            raise UserError(
                f"{self.name}: `{dotted(log)}` is a list, but not of messages. If it is one trace, "
                "save it as one text, or give each item a `role` and `content`. If each item is a "
                f"whole attempt, add `columns: {{response: {dotted(log)}}}`."
            )

    def _revisions(self) -> Columns:
        steps = self._outer("global_step", "training_step", "train_step", "step")
        counts = [c for c in steps if all(_is_count(value) for value in self.sample.values(c))]
        named = self._outer("model_revision", "checkpoint", "ckpt")
        return tuple(column for column in (*counts, *named) if self.sample.values(column))[:1]

    def _outer(self, *names: str) -> list[Column]:
        """What a data set's row says of itself is not about the attempt."""
        return [column for column in self.sample.named(*names) if column[0] != "doc"]

    def _chats(self, column: Column) -> bool:
        return any(map(as_chat, self.sample.values(column)))

    def _traces_of(self, responses: Columns) -> Columns:
        """An agent's whole conversation, where the response is only its last word again."""
        for column in self._outer(*QUESTION_NAMES[2]):
            rows = [row for row in self.sample.rows if as_chat(value_at(row, column))]
            chats = [value_at(row, column) for row in rows]
            repeats = [
                last_reply(chat) == first_value(row, responses)
                for chat, row in zip(chats, rows, strict=True)
            ]
            if _mostly(repeats) and any(m.calls for chat in chats for m in as_chat(chat) or ()):
                return (column,)
        return ()

    def _is_answered(self, column: Column) -> bool:
        """An agent's conversation may end on a tool's or a user's message."""
        messages = (m for value in self.sample.values(column) for m in as_chat(value) or ())
        return any(m.role == "assistant" and (m.text or m.calls) for m in messages)

    def _holds_replies(self, column: Column) -> bool:
        """Whether it has a completion's choices, or the results of Anthropic's batch."""
        if column == ("result",):
            return "custom_id" in self.sample.names
        return any("finish_reason" in str(value) for value in self.sample.values(column)[:1])

    def _is_working(self, texts: list[str]) -> bool:
        return _mostly([is_prose(text) and not marked_gold(text) for text in texts])

    def texts(self, column: Column) -> list[str]:
        """A column's values as text. For a conversation, that is the assistant's last word."""
        texts = []
        for value in self.sample.values(column):
            with suppress(Unusable):
                own = self.kind.read_gold(last_reply(value))
                texts.append(own[0] if own else gold_text(last_reply(value)))
        return texts

    def refuse_parts(self, columns: list[Column]) -> None:
        if column := next((c for c in columns if has_parts(self.sample.values(c))), None):
            raise UserError(
                f"{self.name}: the messages in `{dotted(column)}` have `parts`, as Gemini's do, "
                "and those are not read. Save them with `role` and `content`, or give the path to "
                "each text in `columns:`, as in `question: contents.0.parts.0.text`."
            )

    def lacking(self, role: str, noun: str, taken: list[Column]) -> UserError:
        if role in ("question", "response"):
            self.refuse_parts([(name,) for name in self.sample.names])
        usual = _USUAL[role]
        empty = [c for c in self.sample.named(*usual) if not self.sample.values(c)]
        why = f"`{dotted(empty[0])}` is empty in the first rows, and no other" if empty else "no"
        names = self._all_names()
        like, unlike = _HINTS[role]
        likely = [
            name
            for name in names
            if re.search(like, name, re.I)
            and not re.search(
                unlike if role == "reward" else f"{_NO_TEXT}|{unlike}", plain_name(name)
            )
            and not any(column in taken for column in self.sample.named(name))
            and (role in ("answer", "reward") or any(map(self._has_words, self.sample.named(name))))
        ]
        return UserError(
            f"{self.name}: {why} column with a usual name holds the {noun}. The columns are: "
            f"{', '.join(name[:60] for name in names[:40]) or 'none'}. "
            f"{how_to_settle(self.source, role, likely[:4] or ['COLUMN'])}"
        )

    def _has_text(self, column: Column, role: str, taken: list[Column]) -> bool:
        values = [structured(value) for value in self.sample.values(column)]
        kinds = list if role == "steps" else (str, list, dict)
        return column not in taken and any(isinstance(value, kinds) for value in values)

    def _has_words(self, column: Column) -> bool:
        return any(
            " " in str(value) or not str(value).isascii() for value in self.sample.values(column)
        )

    def _one(self, name: str, role: str) -> Column:
        found = self.sample.named(name)
        if not found:
            raise UserError(
                f"{self.name} has no column `{name}`, which `columns:` names for the {role}. "
                f"{did_you_mean(name, self._all_names()[:100])}"
            )
        return next((column for column in found if dotted(column) == name), found[0])

    def _all_names(self) -> list[str]:
        names = []
        for name in self.sample.names:
            objects = [value for value in self.sample.values((name,)) if isinstance(value, dict)]
            names += [f"{name}.{key}" for key in objects[0]] if objects else [name]
        return names


_NO_TEXT = r"(?:^|_)(?:is|hash|id|len|length|tokens|count|score|reward|type|format)s?(?:_|$)"
_NO_RESPONSE = r"ref|gold|truth|(?<![a-z])gt|expected|target|correct|canonical|prompt|tool|exec"
_USUAL = {
    "question": QUESTION_NAMES[0],
    "answer": _GOLDS,
    "response": _RESPONSES,
    "reward": _REWARDS,
}
_HINTS = {
    "reward": (r"reward|score|success|pass|correct|solved|outcome|grade|label", "model"),
    "question": (r"quest|prompt|problem|(?<!con)text|^q$", "system|resp|generat|output"),
    "answer": (r"ans|gold|label|result|reference|^a$", "correct|pred|extracted|model|parsed"),
    "response": (
        r"solution|code|pred|resp|(?<!con)text|history|output|generat|compl|traj|model_ans",
        _NO_RESPONSE,
    ),
}
"""For each role, the names that suggest it and those that rule it out."""


def _is_count(value: object) -> bool:
    return bool(re.fullmatch(r"\d+(?:\.0+)?", str(value)))


def _mostly(findings: list[bool]) -> bool:
    return sum(findings) > len(findings) / 2
