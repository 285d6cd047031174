"""A user's plain Python function as a tool. It runs in the build's process, with no sandbox."""

import asyncio
import functools
import inspect
import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, PydanticUserError, ValidationError, create_model
from pydantic_core import to_jsonable_python

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.records.problems import Problem
from corrigo.storage.secrets import hide_keys
from corrigo.synth.engines.protocol import RequestFailed
from corrigo.synth.plugins import load_function
from corrigo.synth.tools.calls import Call
from corrigo.synth.tools.sandbox.cells import WAITING
from corrigo.synth.tools.toolbox import Used


class Function:
    """Its docstring describes it to the model, and its type hints check the arguments."""

    def __init__(self, name: str, seconds: float) -> None:
        self._source, self._function = name, load_function(name)
        self._patience = WAITING * seconds
        self._arguments, schema = _signature(name, self._function)
        described = {
            "name": name.partition(":")[2],
            "description": inspect.getdoc(self._function) or "",
            "parameters": schema,
        }
        self.declaration = {"type": "function", "function": described}

    async def run(self, call: Call, earlier: Sequence[Used], problem: Problem) -> str:
        try:
            given = self._arguments.model_validate(call.arguments)
        except ValidationError as error:
            faults = (f"`{'.'.join(map(str, e['loc']))}`: {e['msg']}." for e in error.errors())
            return f"TypeError: {' '.join(faults)}"
        fields = type(given).model_fields
        arguments = {str(fields[name].alias): value for name, value in given}
        try:
            bound = functools.partial(self._function, **arguments)
            result = _as_text(await called(bound, seconds=self._patience))
        except CorrigoError:
            raise
        except Exception as error:
            fault = hide_keys(f"{type(error).__name__}: {error}")
            if _is_outage(error):
                raise RequestFailed(f"The tool `{self._source}` raised {fault}") from error
            result = f"Error: {fault}"
        return result.encode(errors="replace").decode().strip() or "It returned nothing."


def _as_text(result: object) -> str:
    if isinstance(result, str):
        return result
    try:
        return json.dumps(to_jsonable_python(result, fallback=str), ensure_ascii=False)
    except (TypeError, ValueError):
        return str(result)


def _is_outage(error: Exception) -> bool:
    """A network's trouble is no mistake of the model's, and must not be journaled as one."""
    from httpx import TransportError

    is_refusal = isinstance(error, PermissionError | FileNotFoundError | FileExistsError)
    is_local = is_refusal or getattr(error, "filename", None)
    return isinstance(error, OSError | TransportError) and not is_local


async def called(
    function: Callable[..., Any], *arguments: object, seconds: float | None = None
) -> Any:
    """A function that is not async runs in a thread, so that it holds no other rollout up."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(function(*arguments))
        except (StopIteration, SystemExit) as error:
            # Out of a thread, the first would hang the build and the second would end it.
            outcome.set_exception(RuntimeError(f"the function ended on {error!r}"))
        except BaseException as error:
            outcome.set_exception(error)

    def wait() -> None:
        # A thread cannot be stopped, and one of the pool's would keep the process from ending.
        thread = threading.Thread(target=copy_context().run, args=(run,), daemon=True)
        thread.start()
        thread.join(seconds)

    await asyncio.to_thread(wait)
    if outcome.done():
        if not inspect.isawaitable(result := outcome.result()):
            return result
        try:
            async with asyncio.timeout(seconds) as limit:
                return await result
        except TimeoutError:
            if not limit.expired():
                raise
    raise TimeoutError(f"no result in {seconds:g} seconds. For more, raise `task.tools.seconds`")


@functools.cache
def _signature(name: str, function: Callable[..., Any]) -> tuple[type[BaseModel], dict[str, Any]]:
    """A model of its arguments, and their JSON schema."""
    try:
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {}
        for one in inspect.signature(function).parameters.values():
            if one.kind not in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
                raise TypeError(f"a call cannot give `{one}` by its name")
            # The prefix lets a parameter be called `json` or `copy`, as a model's methods are.
            default = ... if one.default is one.empty else one.default
            fields[f"given_{one.name}"] = hints.get(one.name, Any), default
        config = ConfigDict(
            extra="forbid",
            coerce_numbers_to_str=True,
            alias_generator=lambda field: field.removeprefix("given_"),
        )
        model = create_model("Arguments", __config__=config, **fields)
        schema = model.model_json_schema()
    except (TypeError, ValueError, NameError, PydanticUserError) as error:
        cause = str(error).split(". ")[0]
        raise UserError(
            f"task.functions: `{name}` cannot be a tool: {cause}. Give it named parameters of "
            "types that JSON can hold."
        ) from None
    # Titles only repeat the names, and every prompt would pay for them.
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    return model, schema
