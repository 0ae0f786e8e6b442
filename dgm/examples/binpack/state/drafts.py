"""Source text made ready for editing."""

import ast
from collections.abc import Callable
from itertools import accumulate, starmap
from math import isfinite
from random import Random

Choice = list[tuple[int, ...]]
"""The arguments of several calls, of which the first with the highest result is chosen."""


class Draft:
    """Python text and the expressions in it."""

    def __init__(self, text: str, rng: Random) -> None:
        self.text = text
        self.rng = rng
        self.line_starts = [0, 0, *accumulate(map(len, text.splitlines(keepends=True)))]
        self.nodes = expressions(ast.parse(text))
        self.operations = [node for node in self.nodes if operands(node)]

    def span(self, node: ast.expr) -> slice:
        """Locate a node in the text."""
        start = self.line_starts[node.lineno] + node.col_offset
        return slice(start, self.line_starts[node.end_lineno or 0] + (node.end_col_offset or 0))

    def quote(self, node: ast.expr) -> str:
        """Return a node's text, fit to be an operand."""
        return bracket(self.text[self.span(node)])

    def replace(self, node: ast.expr, new: str) -> str:
        """Return the whole text with one node replaced."""
        span = self.span(node)
        return "".join((self.text[: span.start], bracket(new), self.text[span.stop :]))


class Function:
    """A function that returns one expression of its arguments, with examples of its use."""

    def __init__(self, source: str, choices: list[Choice]) -> None:
        self.head, _, body = source.rpartition("return ")
        self.expression = " ".join(body.split())
        self.variables = [n.arg for n in ast.walk(ast.parse(self.head)) if isinstance(n, ast.arg)]
        self.choices = choices
        self.calls = [choice[at % len(choice)] for at, choice in enumerate(choices)]
        self.known_values: dict[str, list[float]] = {}

    def returning(self, expression: str) -> Callable[..., float]:
        """Compile the function with another expression."""
        parameters = ", ".join(self.variables)
        function: Callable[..., float] = eval(f"lambda {parameters}: {expression}", {})
        return function

    def decisions(self, expression: str) -> list[int]:
        """Return the call chosen in each example, or nothing if a call has no finite result."""
        function = self.returning(expression)
        try:
            results = [list(starmap(function, choice)) for choice in self.choices]
        except ArithmeticError:
            return []
        if not isfinite(sum(map(sum, results))):
            return []
        return [values.index(max(values)) for values in results]

    def source(self, expression: str) -> str:
        """Write the function out, with one term of a sum on each line."""
        node = ast.parse(expression, mode="eval").body
        terms: list[str] = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            terms.insert(0, bracket(ast.unparse(node.right)))
            node = node.left
        lines = "\n        + ".join([bracket(ast.unparse(node)), *terms])
        return f"{self.head}return (\n        {lines}\n    )\n"


class Expression(Draft):
    """A draft of what a function returns, whose parts can be tried on the examples."""

    def __init__(self, text: str, function: Function, rng: Random) -> None:
        super().__init__(text, rng)
        self.function = function
        self.parts = [self.nodes[0], *(part for n in self.operations for part in operands(n))]

    def values(self, term: str) -> list[float]:
        """Return a term's values on one call from each example, in rising order."""
        function = self.function
        if term not in function.known_values:
            function.known_values[term] = sorted(starmap(function.returning(term), function.calls))
        return function.known_values[term]


def expressions(tree: ast.AST) -> list[ast.expr]:
    """List the expressions in a tree, outermost first. This is twice as fast as `ast.walk`."""
    nodes = [tree]
    for node in nodes:
        for field in vars(node).values():
            if isinstance(field, ast.expr):
                nodes.append(field)
            elif isinstance(field, list):
                nodes += [item for item in field if isinstance(item, (ast.expr, ast.stmt))]
    return [node for node in nodes if isinstance(node, ast.expr)]


def operands(node: ast.expr) -> list[ast.expr]:
    """Return the parts of an operation that could stand in its place."""
    match node:
        case ast.BinOp():
            return [node.left, node.right]
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.BoolOp():
            return node.values
        case ast.Call(func=ast.Name("min" | "max" | "abs")):
            return node.args
    return []


def bracket(text: str) -> str:
    """Put brackets around anything but a name or a plain number."""
    return text if text.replace(".", "").isalnum() else f"({text})"


def size(text: str) -> int:
    """Count the operands and operators of an expression."""
    return len(text.split())
