"""General edits to arithmetic. Each takes a draft and returns its new text.

None knows what the code is for. New constants take their scale from the values that occur.
"""

import ast
from math import isfinite

from drafts import Draft, Expression, bracket, operands, size

PLAIN_RATE = 0.25
REUSE_RATE = 0.7
ROOT_RATE = 0.6
MAX_TERM_SIZE = 7

ARITHMETIC = ("{} + {}", "{} - {}", "{} * {}", "{} / {}")
LIMITS = ("min({}, {})", "max({}, {})")
OFFSETS = ("{} - {}", "abs({} - {})")


def nudge(draft: Draft) -> str:
    """Change a constant by a small or a large fraction of itself. Whole 0 and 1 are left alone."""
    constants = [
        (node, node.value)
        for node in draft.nodes
        if isinstance(node, ast.Constant)
        if type(node.value) is float or (type(node.value) is int and node.value > 1)
    ]
    node, old = draft.rng.choice(constants)
    new = draft.rng.gauss(old, (old or 1) * 10 ** draft.rng.uniform(-1.5, 0.2))
    return draft.replace(node, number(new) if isinstance(old, float) else str(round(new)))


def swap_operator(draft: Draft) -> str:
    """Join two operands with another operator."""
    node = draft.rng.choice([n for n in draft.operations if isinstance(n, ast.BinOp)])
    form = draft.rng.choice((*ARITHMETIC, *LIMITS))
    return draft.replace(node, form.format(draft.quote(node.left), draft.quote(node.right)))


def prune(draft: Draft) -> str:
    """Replace an operation with one of its operands."""
    node = draft.rng.choice(draft.operations)
    return draft.replace(node, draft.text[draft.span(draft.rng.choice(operands(node)))])


def freeze(draft: Expression) -> str:
    """Replace an operation with a value that it takes."""
    node = draft.rng.choice(draft.operations)
    return draft.replace(node, landmark(draft, draft.quote(node)))


def substitute(draft: Expression) -> str:
    """Replace a part with a copy of another, or with a new term."""
    return draft.replace(draft.rng.choice(draft.parts), term(draft, depth=2))


def graft(draft: Expression) -> str:
    """Add a term to a part, or multiply or divide the part by it."""
    node = site(draft)
    old, new = draft.quote(node), term(draft, depth=2)
    if draft.rng.random() < 0.7:
        return draft.replace(node, f"{old} + {weight(draft, new, old)} * {new}")
    return draft.replace(node, " ".join((old, draft.rng.choice("*/"), new)))


def branch(draft: Expression) -> str:
    """Add a constant or a term to a part, only where a new condition holds."""
    node = site(draft)
    old = draft.quote(node)
    if draft.rng.random() < 0.25:
        extra = weight(draft, "1", old)
    else:
        new = term(draft)
        if draft.rng.random() < 0.5:
            new = f"({new} - {landmark(draft, new)})"
        extra = f"{weight(draft, new, old)} * {new}"
    return draft.replace(node, f"{old} + ({extra} if {condition(draft)} else 0)")


def recondition(draft: Expression) -> str:
    """Replace a condition, narrow it or widen it."""
    node = draft.rng.choice([n.test for n in draft.operations if isinstance(n, ast.IfExp)])
    form = draft.rng.choice(("{new}", "{new}", "{old} and {new}", "{old} or {new}"))
    return draft.replace(node, form.format(old=draft.quote(node), new=condition(draft)))


def tilt(draft: Expression) -> str:
    """Let the threshold of a comparison lean a little with another term."""
    node = draft.rng.choice([n for n in draft.nodes if isinstance(n, ast.Compare)])
    threshold, new = node.comparators[0], term(draft)
    share = draft.rng.choice((-1, 1)) * 10 ** draft.rng.uniform(-1.5, 0.0)
    slope = number(share * spread(draft, draft.quote(node.left)) / spread(draft, new))
    lean = f"{slope} * ({new} - {landmark(draft, new)})"
    return draft.replace(threshold, f"{draft.quote(threshold)} + {lean}")


def site(draft: Expression) -> ast.expr:
    """Pick a part to build on: mostly the whole expression."""
    return draft.parts[0] if draft.rng.random() < ROOT_RATE else draft.rng.choice(draft.parts)


def term(draft: Expression, depth: int = 1) -> str:
    """Return a short expression: a plain one, one already in use, or else a new one.

    Plain ones keep coming, so that a simple term is not lost for good when edits have buried it.
    """
    rng, variables = draft.rng, draft.function.variables
    if rng.random() < PLAIN_RATE:
        first, second = rng.sample(variables, 2)
        return bracket(rng.choice(("{}", "{}", *ARITHMETIC)).format(first, second))
    if rng.random() < REUSE_RATE:
        for node in rng.sample(draft.operations, len(draft.operations)):
            text = draft.quote(node)
            if size(text) <= MAX_TERM_SIZE and any(name in text for name in variables):
                return text
    if depth <= 0 or rng.random() < 0.3:
        return rng.choice(variables)
    left = term(draft, depth - 1)
    if rng.random() < 0.25:
        return bracket(rng.choice((*OFFSETS, *LIMITS)).format(left, landmark(draft, left)))
    right = term(draft, depth - 1)
    return bracket(rng.choice(ARITHMETIC).format(left, right))


def condition(draft: Expression) -> str:
    """Return a comparison that holds for some of the examples."""
    left = term(draft)
    return " ".join((left, draft.rng.choice(("<=", ">=")), landmark(draft, left)))


def landmark(draft: Expression, text: str) -> str:
    """Return a value that a term takes, favouring the ends, where special cases tend to lie."""
    values = draft.values(text)
    return number(values[round(draft.rng.betavariate(0.5, 0.5) * (len(values) - 1))])


def weight(draft: Expression, new: str, old: str) -> str:
    """Return a factor that makes a new term matter, a little or a lot, when added to an old one."""
    share = draft.rng.choice((-1, 1)) * 10 ** draft.rng.uniform(-1.5, 1.0)
    return number(share * spread(draft, old) / spread(draft, new))


def spread(draft: Expression, text: str) -> float:
    """Return a term's mean distance from its median, or its magnitude if it is constant."""
    values = draft.values(text)
    median = values[len(values) // 2]
    return sum(abs(value - median) for value in values) / len(values) or abs(median) or 1


def number(value: float) -> str:
    """Write a float with three significant digits."""
    if not isfinite(value):
        raise OverflowError(value)
    return repr(float(f"{value:.3g}"))
