"""Expressions such as `qty * quote.last`. Python parses them, and simpleeval evaluates them in exact fractions."""

import ast
import operator
from collections.abc import Callable
from decimal import ROUND_05UP, Context, Decimal
from fractions import Fraction
from typing import Any

from collmbo_bot.guard.policy.arguments import fold, read_amount
from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.guard.policy.operands import Unknown, as_number, items, number, present
from collmbo_bot.locales.phrases import phrase

MAX_LENGTH = 500
# Rounding this way never gives a shorter number, so a value just past a bound stays past it.
_DECIMALS = Context(prec=34, rounding=ROUND_05UP)
_WORDS = {"true": True, "false": False}
# No expression can spell this name.
_ITEMS = "<items>"


def _on_numbers(work: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: work(*map(number, operands))


def _on_many(work: Callable[[list[Fraction]], Any]) -> Callable[..., Any]:
    """Let a function take either one list or several numbers."""
    return lambda *given: work([number(each) for each in (items(given[0]) if len(given) == 1 else given)])


def _multiply(one: Fraction, other: Fraction) -> Fraction:
    # Feeds give a price of 0 when they have none, which would make any order worth nothing.
    if not (one and other):
        raise Unknown(phrase("it multiplies by zero"))
    return one * other


def _divide(one: Fraction, other: Fraction) -> Fraction:
    if not other:
        raise Unknown(phrase("it divides by zero"))
    return one / other


def _equal(one: Any, other: Any) -> bool:
    first, second = as_number(present(one)), as_number(present(other))
    if first is not None and second is not None:
        return first == second
    if isinstance(one, bool) and isinstance(other, bool):
        return one == other
    # A server may well take "BUY" for "buy".
    if isinstance(one, str) and isinstance(other, str) and (one == other or fold(one) != fold(other)):
        return one == other
    raise Unknown(phrase("it compares things that may or may not mean the same"))


def _among(one: Any, choices: Any) -> bool:
    return any(_equal(one, choice) for choice in items(choices))


_OPERATORS = {
    ast.Add: _on_numbers(operator.add),
    ast.Sub: _on_numbers(operator.sub),
    ast.Mult: _on_numbers(_multiply),
    ast.Div: _on_numbers(_divide),
    ast.USub: _on_numbers(operator.neg),
    ast.Lt: _on_numbers(operator.lt),
    ast.LtE: _on_numbers(operator.le),
    ast.Gt: _on_numbers(operator.gt),
    ast.GtE: _on_numbers(operator.ge),
    ast.Eq: _equal,
    ast.NotEq: lambda one, other: not _equal(one, other),
    ast.In: _among,
    ast.NotIn: lambda one, choices: not _among(one, choices),
    ast.Not: operator.not_,
}
_FUNCTIONS = {
    "abs": _on_numbers(abs),
    "min": _on_many(min),
    "max": _on_many(max),
    "sum": _on_many(lambda numbers: sum(numbers, Fraction())),
    "len": lambda given: Fraction(len(items(given))),
}
_SYNTAX = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.And, ast.Or, ast.IfExp, *_OPERATORS),
    *(ast.Subscript, ast.List, ast.Load),
)


class Expression:
    def __init__(self, text: str) -> None:
        """Raises ValueError, whose text completes a sentence that begins with the expression's key."""
        if len(text) > MAX_LENGTH:
            raise ValueError(
                phrase("is longer than {most} characters. Split it into several values.", most=MAX_LENGTH)
            )
        # The brackets let it run over several lines.
        source = f"({text}\n)"
        preparer = _Preparer(source)
        try:
            self._tree = preparer.visit(ast.parse(source, mode="eval").body)
        except SyntaxError as error:
            raise ValueError(phrase("is not a valid expression: {problem}.", problem=error.msg)) from None
        except (RecursionError, MemoryError):
            raise ValueError(phrase("is nested too deeply. Split it into several values.")) from None
        self.text = text
        # The arguments, facts and values that it refers to.
        self.names = frozenset(preparer.names)

    def evaluate(self, look_up: Callable[[str], Any]) -> Fraction | str | bool:
        """Raises Unknown."""
        from simpleeval import EvalWithCompoundTypes, InvalidExpression

        functions = {**_FUNCTIONS, _ITEMS: items}
        evaluator = EvalWithCompoundTypes(_OPERATORS, functions, lambda node: look_up(node.id))
        try:
            result = present(evaluator.eval(self.text, self._tree))
        except (InvalidExpression, TypeError, ValueError, LookupError, RecursionError):
            raise Unknown(phrase("the data does not have the shape that it expects")) from None
        if not isinstance(result, Fraction | str | bool):
            raise Unknown(phrase("it comes to a list or an object"))
        return str(result) if isinstance(result, str) else result


def as_decimal(fraction: Fraction) -> Decimal:
    return _DECIMALS.divide(fraction.numerator, fraction.denominator)


class _Preparer(ast.NodeTransformer):
    """Refuses what an expression may not use, makes its numbers exact, and reads `a.b` as `a["b"]`."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._variables: list[str] = []
        self.names: set[str] = set()

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, _SYNTAX):
            raise self._refusal(node)
        return super().generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in _WORDS:
            return ast.Constant(_WORDS[node.id])
        if node.id not in self._variables:
            self.names.add(node.id)
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str | bool):
            return node
        if (amount := read_amount(ast.get_source_segment(self._source, node))) is None:
            raise self._refusal(node)
        exact: Any = Fraction(amount)
        return ast.Constant(exact)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Subscript(self.visit(node.value), ast.Constant(node.attr), ast.Load())

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (
            not (isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS and node.args)
            or node.keywords
        ):
            raise self._refusal(node)
        return ast.Call(node.func, [self.visit(argument) for argument in node.args], [])

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.AST:
        loop, *others = node.generators
        if others or loop.is_async or not isinstance(loop.target, ast.Name):
            raise self._refusal(node)
        loop.iter = ast.Call(ast.Name(_ITEMS, ast.Load()), [self.visit(loop.iter)], [])
        self._variables.append(loop.target.id)
        node.elt, loop.ifs = self.visit(node.elt), [self.visit(test) for test in loop.ifs]
        self._variables.pop()
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        return self.visit_ListComp(node)

    def _refusal(self, node: ast.AST) -> ValueError:
        part = ast.get_source_segment(self._source, node) if isinstance(node, ast.expr) else None
        return ValueError(
            phrase(
                "cannot use {part}. An expression has plain numbers, quoted text, + - * /, "
                "comparisons, and, or, not, if and else, and {functions}.",
                part=quoted(part) if part else phrase("that operator"),
                functions=", ".join(_FUNCTIONS),
            )
        )
