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
from collections.abc import Callable, Set
from typing import IO, Any

PROGRAM = "solution.py"
_ATOMS = {type(None), bool, int, float, str}
_DATA = (int, float, str, bytes, list, tuple, dict, set, frozenset)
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
        self.last_call: tuple[Any, list[Any], Any] | None = None
        """What was called, its arguments as they were sent, and what it returned or raised."""

    def ask(self, operation: str, handle: int, /, *arguments: Any, **named: Any) -> Any:
        with self._lock:
            sent = [self.encode(arguments), self.encode(named)]
            self._send({"operation": operation, "handle": handle, "arguments": sent})
            reply = self.listen()
            try:
                same = reply["same"]
                result = self.decode(reply["result"]) if same is None else arguments[same]
                for index, now in reply["changed"]:
                    _refill(arguments[index], self.decode(now))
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

    def _answer(self, operation: str, handle: int, sent: list[Any]) -> dict[str, Any]:
        arguments, named = map(self.decode, sent)
        before = [*map(self.encode, arguments)]
        try:
            if self._guarded and operation.endswith("attr") and _is_special(arguments[0]):
                raise AttributeError(arguments[0])
            result = _OPERATIONS[operation](self._lent[handle], *arguments, **named)
            same = (n for n, given in enumerate(arguments) if given is result)
            reply = {"raised": False, "result": self.encode(result), "same": next(same, None)}
        except BaseException as error:
            reply = {"raised": True, "result": self.encode(error), "same": None}
        after = enumerate(map(self.encode, arguments))
        return {**reply, "changed": [(n, now) for n, now in after if now != before[n]]}

    def _send(self, message: dict[str, Any]) -> None:
        line = json.dumps({**message, "printed": self.printed()}) + "\n"
        try:
            self._writing.write(line)
            self._writing.flush()
        except OSError:
            self.gone = True
            raise Gone from None

    def encode(self, value: Any) -> Any:
        kind: Any = type(value)
        if kind in _ATOMS:
            return value
        if kind is list or kind is tuple:
            return [kind.__name__, [v if type(v) in _ATOMS else self.encode(v) for v in value]]
        if kind is dict:
            return ["dict", [[self.encode(key), self.encode(item)] for key, item in value.items()]]
        if kind is Remote:
            return ["yours", value._handle]
        name = f"{kind.__module__}.{kind.__name__}"
        if (name := _ALSO_NAMED.get(name, name)) in _COPIED:
            return ["copy", name, self.encode(_COPIED[name](value))]
        if kind.__module__ == "numpy" and hasattr(value, "item"):
            return self.encode(value.item())
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return ["record", kind.__name__, self.encode([*kind._fields]), self.encode([*value])]
        if isinstance(value, BaseException):
            return ["error", self.encode([kind, value.args, str(value), _attributes(value)])]
        if isinstance(value, type) and getattr(builtins, name := value.__name__, 0) is value:
            return ["builtin", name]
        if isinstance(value, type) and issubclass(value, BaseException):
            about = [value.__module__, value.__name__, self.encode(value.__base__)]
            return ["error type", self._lend(value), *about]
        if kind is types.TracebackType or (self._guarded and isinstance(value, _INNARDS)):
            return None
        return ["coroutine" if kind is types.CoroutineType else "mine", self._lend(value)]

    def decode(self, sent: Any) -> Any:
        match sent:
            case ["list" | "tuple" as name, items]:
                found = [item if type(item) in _ATOMS else self.decode(item) for item in items]
                return found if name == "list" else tuple(found)
            case ["dict", pairs]:
                return {self.decode(key): self.decode(item) for key, item in pairs}
            case ["yours", handle]:
                return self._lent[handle]
            case ["mine", handle]:
                return self._borrowed.setdefault(handle, Remote(self, handle))
            case ["copy", name, arguments] if name in _COPIED:
                module, name = name.split(".")
                return getattr(__import__(module), name)(*self.decode(arguments))
            case ["record", name, fields, items]:
                return namedtuple(name, self.decode(fields), rename=True)(*self.decode(items))
            case ["builtin", name] if isinstance(getattr(builtins, name), type):
                return getattr(builtins, name)
            case ["error type", handle, module, name, base]:
                return self._borrowed.setdefault(handle, _error(module, name, self.decode(base)))
            case ["error", parts]:
                kind, arguments, text, attributes = self.decode(parts)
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


def _refill(given: Any, now: Any) -> None:
    """What a call did to its copy of an argument."""
    if isinstance(given, list | bytearray) or type(given).__name__ == "ndarray":
        given[:] = now
    elif isinstance(given, dict | set | deque):
        given.clear()
        given.extend(now) if isinstance(given, deque) else given.update(now)
