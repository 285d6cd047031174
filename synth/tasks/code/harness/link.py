"""The pipe between the tests' process and the program's.

Data crosses as a copy, and any other object as a `Remote` that stands for it. So the program never
holds a test's expected value, and has no say in a comparison with one.
"""

import builtins
import json
import operator
import sys
import types
from _thread import RLock
from collections import deque, namedtuple
from collections.abc import Callable, Iterable, Set
from copy import copy
from typing import IO, Any

PROGRAM = "solution.py"
_ATOMS = {type(None), bool, int, float, str}
_DATA = (int, float, str, bytes, list, tuple, dict, set, frozenset)
_BASES = (*_DATA, types.GeneratorType)
_INNARDS = (types.FrameType, types.CodeType, types.TracebackType, types.ModuleType)
_CLOCK = ("hour", "minute", "second", "microsecond", "tzinfo")


def _fields(*names: str) -> Callable[[Any], list[Any]]:
    return lambda value: [getattr(value, name) for name in names]


# For each type that is copied, the arguments that make it again.
_COPIED: dict[str, Callable[[Any], list[Any]]] = {
    **dict.fromkeys(
        ("builtins.set", "builtins.frozenset", "builtins.bytes", "builtins.bytearray"),
        lambda value: [list(value)],
    ),
    "builtins.complex": _fields("real", "imag"),
    "builtins.range": _fields("start", "stop", "step"),
    "builtins.slice": _fields("start", "stop", "step"),
    "collections.deque": lambda value: [list(value), value.maxlen],
    "collections.Counter": lambda value: [dict(value)],
    "collections.OrderedDict": lambda value: [dict(value)],
    "collections.defaultdict": lambda value: [value.default_factory, dict(value)],
    "datetime.date": _fields("year", "month", "day"),
    "datetime.time": _fields(*_CLOCK),
    "datetime.datetime": _fields("year", "month", "day", *_CLOCK),
    "datetime.timedelta": _fields("days", "seconds", "microseconds"),
    "datetime.timezone": lambda value: [value.utcoffset(None)],
    "decimal.Decimal": lambda value: [str(value)],
    "fractions.Fraction": _fields("numerator", "denominator"),
    "pathlib.PosixPath": lambda value: [str(value)],
    "uuid.UUID": lambda value: [str(value)],
    "zoneinfo.ZoneInfo": _fields("key"),
    "array.array": lambda value: [value.typecode, value.tolist()],
    "numpy.array": lambda value: [value.tolist(), value.dtype.str],
}
_ALSO_NAMED = {"pathlib._local.PosixPath": "pathlib.PosixPath", "numpy.ndarray": "numpy.array"}


def _data(value: Any) -> list[Any]:
    """The plain data that an object of a derived type holds, if any."""
    bases = [base for base in _DATA if isinstance(value, base)] or [set] * isinstance(value, Set)
    return [str.__str__(value) if base is str else base(value) for base in bases]


def _discerning(relation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], bool]:
    """An object that equals anything, or contains anything, does so for nothing."""

    def holds(one: Any, other: Any) -> bool:
        try:
            indifferent = bool(relation(one, object()))
        except Exception:
            indifferent = False
        return not indifferent and bool(relation(one, other))

    return holds


def _run(coroutine: Any) -> Any:
    import asyncio

    return asyncio.run(coroutine)


_BINARY = ("add", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_ORDERS = ("lt", "le", "gt", "ge", "sub")
_FORWARDED: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (getattr, setattr, delattr, len, iter, next, reversed, hash)},
    **{f.__name__: f for f in (bool, int, float, str, repr, format, abs, round)},
    **{
        name: getattr(operator, f"__{name}__")
        for name in (*_BINARY, "call", "getitem", "setitem", "delitem", "neg", "index")
    },
    **{f"r{n}": lambda a, b, n=n: getattr(operator, f"__{n}__")(b, a) for n in _BINARY},
    "contains": _discerning(operator.contains),
    "instancecheck": lambda kind, value: isinstance(value, kind),
    "enter": lambda manager: manager.__enter__(),
    "exit": lambda manager, kind, error, _: manager.__exit__(kind, error, None),
}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **_FORWARDED,
    **{name: getattr(operator, name) for name in _ORDERS},
    "eq": _discerning(operator.eq),
    "data": _data,
    "base": lambda value: next((n for n, base in enumerate(_BASES) if isinstance(value, base)), -1),
    "run": _run,
}


class Gone(BaseException):
    """The other process has ended, or has stopped making sense."""


class Remote:
    __slots__ = ("_handle", "_link")
    _handle: int
    _link: "Link"

    def __init__(self, link: "Link", handle: int) -> None:
        object.__setattr__(self, "_link", link)
        object.__setattr__(self, "_handle", handle)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this where the real type says no."""
        return (*_BASES, Remote)[int(self._link.ask("base", self._handle))]

    def __rsub__(self, other: Any) -> Any:
        data = self._link.ask("data", self._handle)
        return other - data[0] if data else NotImplemented


def _forwarding(name: str) -> Callable[..., Any]:
    return lambda self, /, *given, **named: self._link.ask(name, self._handle, *given, **named)


def _comparing(name: str) -> Callable[..., Any]:
    """Subtraction is among these, for `abs(result - expected) < tolerance`."""

    def compare(self: Remote, other: Any) -> Any:
        if type(other) is Remote:
            return self._link.ask(name, self._handle, other)
        data = self._link.ask("data", self._handle)
        return getattr(operator, name)(data[0], other) if data else NotImplemented

    return compare


for _name in (*_FORWARDED, *_ORDERS, "eq"):
    setattr(Remote, f"__{_name}__", (_forwarding if _name in _FORWARDED else _comparing)(_name))


class Met:
    """One call's containers, numbered alike at both ends, so that one met twice is still one."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self.values = list(values)
        self.places = {id(value): place for place, value in enumerate(self.values)}

    def add(self, value: Any) -> Any:
        self.places[id(value)] = len(self.values)
        self.values.append(value)
        return value


class Link:
    """Either end may ask, and each answers the other while it waits for its own answer."""

    def __init__(self, reading: IO[str], writing: IO[str], root: object = None) -> None:
        """The end with a `root` is the program's. The other end knows that as `Remote(link, 0)`."""
        self._reading, self._writing, self._guarded = reading, writing, root is None
        self._lent: list[Any] = [root]
        self._handles: dict[int, int] = {}
        self._borrowed: dict[int, Any] = {}
        self._lock = RLock()
        self.gone = False
        self.printed: Callable[[], str] = str
        self.last_call: tuple[Any, Any, Any] | None = None
        """What was called, its arguments as they were sent, and what it returned or raised."""

    def ask(self, operation: str, handle: int, /, *arguments: Any, **named: Any) -> Any:
        with self._lock:
            sent = self.encode((arguments, named), met := Met())
            self._send({"operation": operation, "handle": handle, "arguments": sent})
            reply = self.listen()
            try:
                result, changed = self.decode(reply["result"], met)
                for place, now in changed:
                    _refill(met.values[place], now)
            except Exception:
                self.gone = True
                raise Gone from None
        if operation == "call":
            self.last_call = Remote(self, handle), sent, result
        if reply["raised"]:
            raise result
        return result

    def listen(self) -> Any:
        """Answer questions until a reply comes."""
        while True:
            try:
                message = json.loads("" if self.gone else self._reading.readline())
                sys.stdout.write(message["printed"])
                if "operation" not in message:
                    return message
                reply = self._answer(message["operation"], message["handle"], message["arguments"])
            except Exception:
                self.gone = True
                raise Gone from None
            self._send(reply)

    def _answer(self, operation: str, handle: int, sent: Any) -> dict[str, Any]:
        arguments, named = self.decode(sent, met := Met())
        before = [*map(_members, met.values)]

        def reply(result: Any, *, raised: bool) -> dict[str, Any]:
            changed = [
                (place, copy(value))
                for place, (value, old) in enumerate(zip(met.values, before, strict=True))
                if [*map(id, _members(value))] != [*map(id, old)]
            ]
            return {"raised": raised, "result": self.encode((result, changed), Met(met.values))}

        try:
            if self._guarded and operation.endswith("attr") and _is_special(arguments[0]):
                raise AttributeError(arguments[0])
            result = _OPERATIONS[operation](self._lent[handle], *arguments, **named)
            return reply(result, raised=False)
        except BaseException as error:
            return reply(error, raised=True)

    def _send(self, message: dict[str, Any]) -> None:
        line = json.dumps({**message, "printed": self.printed()}) + "\n"
        try:
            self._writing.write(line)
            self._writing.flush()
        except OSError:
            self.gone = True
            raise Gone from None

    def encode(self, value: Any, met: Met) -> Any:
        kind: Any = type(value)
        if kind in _ATOMS:
            return value
        if id(value) in met.places:
            return ["again", met.places[id(value)]]
        if kind is list or kind is dict:
            # Numbered before its members, for it may be one of them.
            members = _members(met.add(value))
            items = [v if type(v) in _ATOMS else self.encode(v, met) for v in members]
            return [kind.__name__, items]
        if kind is Remote:
            return ["object", not self._guarded, value._handle]
        name = f"{kind.__module__}.{kind.__name__}"
        if (name := _ALSO_NAMED.get(name, name)) in _COPIED or kind is tuple:
            parts = [self.encode(part, met) for part in _COPIED.get(name, list)(value)]
            met.add(value)
            return ["copy", name, parts]
        if kind.__module__ == "numpy" and hasattr(value, "item"):
            return self.encode(value.item(), met)
        # The program's own stay with it, for the tests may call their methods.
        if self._guarded and isinstance(value, tuple) and hasattr(kind, "_fields"):
            return ["record", kind.__name__, [*kind._fields], self.encode([*value], met)]
        if isinstance(value, BaseException):
            return ["error", self.encode([kind, value.args, str(value), _attributes(value)], met)]
        if isinstance(value, type) and getattr(builtins, name := value.__name__, 0) is value:
            return ["builtin", name]
        if isinstance(value, type) and issubclass(value, BaseException):
            about = [value.__module__, value.__name__, self.encode(value.__base__, met)]
            return ["error type", self._lend(value), *about]
        if kind is types.TracebackType or (self._guarded and isinstance(value, _INNARDS)):
            return None
        if kind is types.CoroutineType:
            return ["coroutine", self._lend(value)]
        return ["object", self._guarded, self._lend(value)]

    def decode(self, sent: Any, met: Met) -> Any:
        match sent:
            case ["again", place]:
                return met.values[place]
            case ["list" | "dict" as name, items]:
                value = met.add([] if name == "list" else {})
                found = [item if type(item) in _ATOMS else self.decode(item, met) for item in items]
                is_list = name == "list"
                _refill(value, found if is_list else zip(found[::2], found[1::2], strict=True))
                return value
            case ["object", owner, handle] if owner == self._guarded:
                return self._lent[handle]
            case ["object", _, handle]:
                return self._borrowed.setdefault(handle, Remote(self, handle))
            case ["copy", "builtins.tuple", parts]:
                return met.add(tuple([self.decode(part, met) for part in parts]))
            case ["copy", name, parts] if name in _COPIED:
                module, name = name.split(".")
                arguments = [self.decode(part, met) for part in parts]
                return met.add(getattr(__import__(module), name)(*arguments))
            case ["record", name, fields, items]:
                return namedtuple(name, fields, rename=True)(*self.decode(items, met))
            case ["builtin", name] if isinstance(getattr(builtins, name), type):
                return getattr(builtins, name)
            case ["error type", handle, module, name, base]:
                kind = _error(module, name, self.decode(base, met))
                return self._borrowed.setdefault(handle, kind)
            case ["error", parts]:
                kind, arguments, text, attributes = self.decode(parts, met)
                error = kind.__new__(kind)
                error.args = arguments
                vars(error).update(attributes, wording=text)
                return error
            case ["coroutine", handle]:
                return self._awaiting(handle)
        if type(sent) not in _ATOMS:
            raise ValueError("not a value")
        return sent

    async def _awaiting(self, handle: int) -> Any:
        return self.ask("run", handle)

    def _lend(self, value: Any) -> int:
        if id(value) not in self._handles:
            self._handles[id(value)] = len(self._lent)
            self._lent.append(value)
        return self._handles[id(value)]


def line_of(error: BaseException) -> int | None:
    """The program's last line in the traceback."""
    line, step = getattr(error, "lineno", None) if isinstance(error, SyntaxError) else None, None
    while step := step.tb_next if step else error.__traceback__:
        line = step.tb_lineno if step.tb_frame.f_code.co_filename == PROGRAM else line
    return line


def _attributes(error: BaseException) -> dict[str, Any]:
    return {**vars(error), "program_line": line_of(error)}


def _is_special(name: str) -> bool:
    """Such as a test's function's `__globals__`."""
    return name.startswith("__") and name not in ("__name__", "__qualname__", "__doc__")


def _error(module: str, name: str, base: type) -> type:
    """A library's exception is itself at both ends, unless it would tell a test runner to skip."""
    known = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    is_error = isinstance(known, type) and issubclass(known, Exception)
    if is_error and not module.startswith(("unittest", "_pytest", "pytest")):
        return known  # type: ignore[return-value]
    return type(name, (base,), {"__str__": lambda self: vars(self).get("wording", "")})


def _members(container: Any) -> list[Any]:
    """While these are the same objects, it has not changed."""
    if isinstance(container, dict):
        return [part for item in container.items() for part in item]
    if type(container).__name__ in ("ndarray", "array"):
        return [*container.tobytes()]
    return [*container] if isinstance(container, list | bytearray | set | deque) else []


def _refill(given: Any, now: Any) -> None:
    """What a call did to its copy of an argument."""
    if isinstance(given, list | bytearray) or type(given).__name__ in ("ndarray", "array"):
        given[:] = now
    elif isinstance(given, dict | set | deque):
        given.clear()
        given.extend(now) if isinstance(given, deque) else given.update(now)
