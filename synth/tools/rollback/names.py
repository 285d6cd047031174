"""Which of a notebook's variables one statement reads and writes."""

import ast
from dataclasses import dataclass, field

_MUTATORS = frozenset(
    [
        "append",
        "extend",
        "insert",
        "remove",
        "pop",
        "clear",
        "sort",
        "reverse",
        "add",
        "discard",
        "update",
        "setdefault",
        "popitem",
        "popleft",
        "appendleft",
        "fill",
        "resize",
        "heappush",
        "heappop",
        "heapify",
        "shuffle",
        "next",
    ]
)
_PRINTERS = frozenset({"print", "pprint", "display"})
_SETTERS = frozenset(
    {"seed", "var", "init_printing", "setrecursionlimit", "set_int_max_str_digits"}
)
_WRITERS = frozenset({"write", "write_text", "write_bytes", "writelines", "dump", "save", "to_csv"})
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass
class Names:
    reads: set[str] = field(default_factory=set)
    """Those whose value it may take from earlier statements."""
    writes: set[str] = field(default_factory=set)
    """Those that it may bind or change."""
    defines: set[str] = field(default_factory=set)
    """Those that it is sure to bind."""
    prints: bool = False
    acts: bool = False
    """Whether it changes what no name shows: a setting, a file, or all of a module's names."""


def names_of(statement: ast.stmt) -> Names:
    names = Names()
    _walk(statement, names)
    return names


def _walk(node: ast.AST, names: Names) -> None:
    """In the order of evaluation, so that a loop's own variable is not taken for an input."""
    match node:
        case ast.Name(id=name, ctx=ast.Store()):
            _bind(name, names)
        case ast.Name(id=name):
            names.reads |= {name} - names.defines
        case ast.alias(name="*"):
            names.acts = True
        case ast.alias(name=name, asname=alias):
            _bind(alias or name.partition(".")[0], names)
        case ast.Assign(value=value, targets=targets):
            _each([value, *targets], names)
        case ast.AugAssign(target=target, value=value):
            names.reads |= _root(target) - names.defines
            _each([value, target], names)
        case ast.For(iter=items, target=target, body=body, orelse=otherwise):
            _walk(items, names)
            _perhaps([target, *body, *otherwise], names)
        case ast.If(test=test, body=body) | ast.While(test=test, body=body):
            _walk(test, names)
            sure = _perhaps(body, names) & _perhaps(node.orelse, names)
            names.defines |= sure
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Lambda():
            if not isinstance(node, ast.Lambda):
                _bind(node.name, names)
            own = {argument.arg for argument in ast.walk(node) if isinstance(argument, ast.arg)}
            inner = Names(defines=names.defines | own)
            _each(list(ast.iter_child_nodes(node)), inner)
            names.reads |= inner.reads
        case _ if isinstance(node, _Comprehension):
            inner = Names(defines=set(names.defines))
            loops = [part for g in node.generators for part in (g.iter, g.target, *g.ifs)]
            _each([*loops, *ast.iter_child_nodes(node)], inner)
            names.reads |= inner.reads
            names.writes |= inner.writes - inner.defines
            names.prints |= inner.prints
        case _:
            _note_effects(node, names)
            _each(list(ast.iter_child_nodes(node)), names)


def _note_effects(node: ast.AST, names: Names) -> None:
    match node:
        case ast.Subscript(ctx=ast.Store() | ast.Del()):
            names.writes |= _root(node)
        case ast.Attribute(ctx=ast.Store()):
            names.writes |= _root(node)
            names.acts = True
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)):
            names.prints |= called in _PRINTERS
            names.acts |= called in _SETTERS | _WRITERS
            if called in _MUTATORS:
                on_module = isinstance(node.func, ast.Name) or "heap" in called or "shuf" in called
                names.writes |= _root(node.args[0] if on_module and node.args else node.func)
        # A call whose value is thrown away is there for what it changes.
        case ast.Expr(value=ast.Call(func=function, args=arguments)):
            if getattr(function, "id", getattr(function, "attr", None)) not in _PRINTERS:
                changed = [function] if isinstance(function, ast.Attribute) else arguments
                names.writes |= {name for part in changed for name in _root(part)}


def _each(nodes: list[ast.AST], names: Names) -> None:
    for node in nodes:
        _walk(node, names)


def _perhaps(nodes: list[ast.AST] | list[ast.stmt], names: Names) -> set[str]:
    """Walk a branch that may not run, and give what would be defined after it."""
    sure = set(names.defines)
    _each([*nodes], names)
    after, names.defines = names.defines, sure
    return after


def _bind(name: str, names: Names) -> None:
    names.writes.add(name)
    names.defines.add(name)


def _root(node: ast.AST) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
