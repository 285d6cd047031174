"""Parse the longest arithmetic expression that starts at a token."""

from dataclasses import dataclass
from fractions import Fraction

from corrigo.synth.tasks.maths.equations import tokens as t
from corrigo.synth.tasks.maths.equations.tokens import Token
from corrigo.synth.tasks.maths.equations.trees import Incalculable, Leaf, Node, Tree, apply, leaves
from corrigo.synth.tasks.maths.units import UNITS

_MAX_UNIT_WORDS = 5
_MAX_ASIDE_TOKENS = 14
# These bound the depth of a tree, and so of every walk over it.
_MAX_DEPTH = 24
_MAX_TOKENS = 300
STARTERS = frozenset((t.NUMBER, "(", "-", t.FRACTION, t.ROOT, t.CHOOSE))


@dataclass(slots=True)
class Side:
    """An expression, and the tokens that it spans with its units."""

    tree: Tree
    first: int
    stop: int
    start: int
    end: int
    """Its place in the text, less any unit after the last number."""
    doubtful: bool
    """Whether the writer may have meant something else by it."""


class _NoExpression(Exception):
    pass


def parse(tokens: list[Token], first: int) -> Side | None:
    parser = _Parser(tokens, first)
    try:
        tree = parser.sum()
    except (_NoExpression, Incalculable):
        return None
    return Side(tree, first, parser.at, tokens[first].start, parser.end, parser.doubtful)


class _Parser:
    def __init__(self, tokens: list[Token], first: int) -> None:
        self.tokens, self.at, self.limit = tokens, first, first + _MAX_TOKENS
        self.end = self.depth = 0
        self.doubtful = False

    def sum(self) -> Tree:
        tree = self.product()
        while (kind := self.tokens[self.at].kind) in ("+", "-"):
            mark = self.at, self.end
            # In `6 after -14` the sign belongs to the number.
            signed = kind == "-" and self.tokens[self.at].end == self.tokens[self.at + 1].start
            spaced = self.tokens[self.at - 1].end < self.tokens[self.at].start
            self.doubtful |= signed and spaced and not self._follows_directly()
            self.at += 1
            try:
                tree = apply(kind, tree, self.product())
            except _NoExpression:
                self.at, self.end = mark
                break
        return tree

    def product(self) -> Tree:
        tree = self.signed()
        divided = False
        while True:
            mark = self.at, self.end
            token = self.tokens[self.at]
            kind = token.kind
            if kind in ("*", "/"):
                self.at += 1
            elif token.text == "of" and _is_share(tree) and self._follows_directly():
                self.at += 2 if self.tokens[self.at + 1].text == "the" else 1
                kind = "*"
            elif kind in ("(", t.FRACTION, t.ROOT, t.CHOOSE) and token.start <= self.end + 1:
                # `6/2(1+2)` has two readings, and `12 (3 + 9)` may be a remark.
                self.doubtful |= divided or token.start > self.end
                kind = "*"
            elif kind == t.NUMBER and self.tokens[self.at - 1].kind == "!":
                kind = "*"
            else:
                return tree
            try:
                right = self.signed()
                if token.text in ("÷", r"\div") or token.end - token.start > 4 or self._wide(token):
                    right = self._tight_fraction(right)
            except _NoExpression:
                self.at, self.end = mark
                return tree
            divided = kind == "/"
            tree = apply(kind, tree, right)

    def signed(self) -> Tree:
        self.depth += 1
        try:
            if self.depth > _MAX_DEPTH or self.at > self.limit:
                raise _NoExpression
            if self.tokens[self.at].kind == "-":
                self.at += 1
                return apply("neg", self.signed())
            tree = self.atom()
            if self.tokens[self.at].kind == "^":
                self.at += 1
                return apply("^", tree, self.signed())
            return tree
        finally:
            self.depth -= 1

    def atom(self) -> Tree:
        tree = self._bare_atom()
        token = self.tokens[self.at]
        if token.kind == "%":
            self._take()
            if isinstance(tree, Leaf):
                tree.percent = True
            else:
                tree = apply("*", tree, Leaf(Fraction(1), token.start, token.start, percent=True))
        elif token.kind == "!" and _is_factorial(token, self.tokens[self.at + 1]):
            self._take()
            tree = apply("!", tree)
        if self.tokens[self.at].kind in (t.WORD, "(", "/"):
            self._units(tree)
        return tree

    def _bare_atom(self) -> Tree:
        token = self._take()
        if token.kind == t.NUMBER:
            leaf = Leaf(token.value, token.start, token.end, bool(token.text))
            return self._mixed_number(leaf) if self.tokens[self.at].kind == t.FRACTION else leaf
        if token.kind == "(":
            tree = self.sum()
            if self._take().kind != ")":
                raise _NoExpression
            return tree
        if token.kind in (t.FRACTION, t.CHOOSE) and self.tokens[self.at].text == "{":
            operator = "/" if token.kind == t.FRACTION else "choose"
            return apply(operator, self._bare_atom(), self._bare_atom())
        if token.kind == t.ROOT and self.tokens[self.at].text != "[":
            if self.tokens[self.at].kind == t.ROOT:
                raise _NoExpression
            return apply("sqrt", self._bare_atom())
        raise _NoExpression

    def _take(self) -> Token:
        token = self.tokens[self.at]
        if token.kind == t.END:
            raise _NoExpression
        self.at, self.end = self.at + 1, token.end
        return token

    def _mixed_number(self, whole: Leaf) -> Tree:
        r"""`2\frac{1}{2}` is two and a half."""
        shape = self.tokens[self.at + 1 : self.at + 7]
        if [token.kind for token in shape] != ["(", t.NUMBER, ")"] * 2:
            return whole
        self.doubtful |= shape[1].value >= shape[4].value
        part = self._bare_atom()
        return Leaf(whole.number + part.value, whole.start, self.end, whole.currency)

    def _follows_directly(self) -> bool:
        return self.tokens[self.at - 1].end == self.end

    def _wide(self, token: Token) -> bool:
        return token.kind == "/" and self.tokens[self.at - 1].start > token.end

    def _tight_fraction(self, above: Tree) -> Tree:
        """The divisor of `6 ÷ 1/2` is a half."""
        slash, below = self.tokens[self.at], self.tokens[self.at + 1]
        tight = slash.start == self.end and slash.end == below.start
        if slash.text == "/" and tight and below.kind == t.NUMBER:
            self.at += 1
            return apply("/", above, self.atom())
        return above

    def _units(self, tree: Tree) -> None:
        """Pass over `apples`, `miles/hour` or `(the red ones)`."""
        tokens = self.tokens
        words: list[str] = []
        while len(words) < _MAX_UNIT_WORDS:
            token, following = tokens[self.at], tokens[self.at + 1]
            if token.kind == t.WORD:
                share = following.kind in STARTERS or following.text == "the"
                if token.text == "of" and share and not words:
                    break
                words.append(token.text)
                self.at += 1
            elif token.kind == "/" and following.kind == t.WORD:
                priced = isinstance(tree, Leaf) and tree.currency
                self.doubtful |= not (words or priced or following.text in UNITS)
                words.append("per")
                self.at += 1
            elif token.text == "(" and (stop := self._aside()):
                self.doubtful |= token.start == self.end
                self.at = stop
            else:
                break
        if words:
            last = leaves(tree)[-1]
            last.words = last.words or tuple(words)

    def _aside(self) -> int | None:
        """Where a remark in brackets ends, if one starts here."""
        wordy = False
        for at in range(self.at + 1, min(self.at + _MAX_ASIDE_TOKENS, len(self.tokens))):
            token = self.tokens[at]
            if token.kind == ")":
                return at + 1 if wordy else None
            if token.kind in ("(", t.EQUALS) or (token.kind in t.OPERATORS and token.kind != "/"):
                return None
            wordy |= token.kind in (t.WORD, t.LINK)
        return None


def _is_share(tree: Tree) -> bool:
    """Whether `of` after it means times, as after `15%` or `2/3`."""
    if isinstance(tree, Node):
        return tree.operator == "/"
    return tree.percent or (tree.number.denominator > 1 and not tree.currency)


def _is_factorial(mark: Token, following: Token) -> bool:
    """Whether `!` is more than an exclamation mark."""
    if following.kind in (t.NUMBER, "("):
        return following.start == mark.end
    return following.kind in (*t.OPERATORS, t.EQUALS, ")")
