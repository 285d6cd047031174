"""The methods by name, and what an entry of `correct.methods` stands for."""

from collections.abc import Collection
from dataclasses import replace

from corrigo.storage.errors import UserError, did_you_mean
from corrigo.storage.records.corrections import Family
from corrigo.synth.corrections.method import Method
from corrigo.synth.corrections.methods.drop_calls import drop_calls
from corrigo.synth.corrections.methods.finish_thought import finish_thought
from corrigo.synth.corrections.methods.fix_and_continue import fix_and_continue
from corrigo.synth.corrections.methods.fresh_restart import fresh_restart
from corrigo.synth.corrections.methods.purify import purify
from corrigo.synth.corrections.methods.recover import recover
from corrigo.synth.corrections.methods.reflect_and_call import reflect_and_call
from corrigo.synth.corrections.methods.reflect_retry import reflect_retry
from corrigo.synth.corrections.methods.replace_call import replace_call
from corrigo.synth.corrections.methods.resample import resample
from corrigo.synth.corrections.methods.resample_with_tools import resample_with_tools
from corrigo.synth.corrections.methods.retry_call import retry_call
from corrigo.synth.corrections.methods.self_explanation import self_explanation
from corrigo.synth.corrections.methods.self_intervention import self_intervention
from corrigo.synth.corrections.methods.sibling_splice import sibling_splice
from corrigo.synth.corrections.methods.step_patch import step_patch
from corrigo.synth.corrections.methods.teacher_repair import teacher_repair
from corrigo.synth.corrections.methods.teacher_step import teacher_step
from corrigo.synth.plugins import load_function
from corrigo.synth.tasks.kind import TaskKind

# A family tries its methods in this order, after the task kind's: cheapest first, but a restart
# only after the methods that keep the attempt's own work, and a model's text before a borrowed
# step, which selection drops by default.
FOR_TEXT: tuple[Method, ...] = (
    sibling_splice,
    fix_and_continue,
    fresh_restart,
    reflect_retry,
    teacher_repair,
    teacher_step,
    self_intervention,
    self_explanation,
    step_patch,
    resample,
    finish_thought,
)
FOR_TRACES = (
    purify,
    drop_calls,
    retry_call,
    resample_with_tools,
    replace_call,
    recover,
    reflect_and_call,
)
METHODS = (*FOR_TEXT, *FOR_TRACES)


def methods_for(entry: str, models: Collection[str], kind: TaskKind) -> tuple[Method, ...]:
    """The methods to try in turn for one entry. `models` are the roles that the recipe fills."""
    known = [*kind.methods, *METHODS]
    if entry in set(Family):
        # A method for text runs no call, so where the task needs tools it cannot succeed.
        suited = () if kind.by_turn and "tools" in models else kind.text_methods
        for_text = (m for m in FOR_TEXT if suited is None or m.name in suited)
        usable = [*kind.methods, *for_text, *FOR_TRACES]
        return tuple(m for m in usable if m.family == entry and m.needs in (None, *models))
    found = _own(entry) if ":" in entry else _built_in(entry, known)
    if found.needs == "tools" and "tools" not in models:
        raise UserError(
            f"correct.methods: `{entry}` needs a policy that can run code. "
            "Give the recipe a `policy` and `task: {tools: {}}`."
        )
    if found.needs not in (None, *models):
        raise UserError(
            f"correct.methods: `{entry}` needs a {found.needs} model. "
            f"Add `{found.needs}: {{engine: ..., model: ...}}` to the recipe, or name the family "
            f"`{found.family}` to use those of its methods that can do without."
        )
    return (found,)


def _built_in(name: str, known: list[Method]) -> Method:
    by_name = {one.name: one for one in known}
    if name not in by_name:
        raise UserError(
            f"correct.methods: no method or family is named `{name}`. "
            f"{did_you_mean(name, [*by_name, *Family])}"
        )
    return by_name[name]


def _own(name: str) -> Method:
    function = load_function(name)
    if not isinstance(function, Method):
        raise UserError(
            f"correct.methods: `{name}` does not say which family it is of. Decorate it with "
            "`@method(Family...)` from `corrigo.synth.corrections.method`."
        )
    return replace(function, name=name)
