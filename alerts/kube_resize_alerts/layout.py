"""Breaks a long PromQL expression into indented lines, changing only its white space."""

import re

WIDTH = 90
INDENT = "  "

_STRING = r'"(?:[^"\\]|\\.)*"'
_MATCHING = r"(?: on \([^)]*\))?(?: group_(?:left|right) \(\))?"
# Loosest first, so that lines break where the meaning does.
_OPERATORS = ("or", "and|unless", "(?:[<>]=?|[=!]=)(?: bool)?", "[-+]", "[*/]")


def lay_out(expr: str) -> str:
    return "\n".join(_lines(expr, ""))


def _lines(expr: str, indent: str) -> list[str]:
    if len(indent + expr) <= WIDTH:
        return [indent + expr]
    outline = _outline(expr)
    for operators in _OPERATORS:
        if found := re.search(rf" (?:{operators}){_MATCHING} ", outline):
            left, right = expr[: found.start()], expr[found.end() :]
            return _operation(left, expr[found.start() : found.end()].strip(), right, indent)
    if call := re.search(r"\((_+)\)$", outline):
        return _call(expr[: call.start(1)], expr[call.start(1) : -1], indent)
    return [indent + expr]


def _operation(left: str, operator: str, right: str, indent: str) -> list[str]:
    if " " not in left and len(left) <= len("time()"):
        first, *rest = _lines(right, indent)
        return [f"{indent}{left} {operator} {first.lstrip()}", *rest]
    if len(f"{indent}{operator} {right}") <= WIDTH:
        return [*_lines(left, indent), f"{indent}{operator} {right}"]
    return [*_lines(left, indent), indent + operator, *_lines(right, indent)]


def _call(opening: str, body: str, indent: str) -> list[str]:
    if re.fullmatch(r"\(_+\)", _outline(body)):
        *lines, last = _call(opening + "(", body[1:-1], indent)
        return [*lines, last + ")"]
    if re.fullmatch(r"\w+\{_+\}\[_+\]", _outline(body)):  # A range stays beside its function.
        return [f"{indent}{opening}{body})"]
    return [indent + opening, *_lines(body, indent + INDENT), indent + ")"]


def _outline(expr: str) -> str:
    """`expr` with whatever is inside strings and brackets blanked out, place for place."""
    outline, depth = [], 0
    for character in re.sub(_STRING, lambda string: "_" * len(string[0]), expr):
        depth -= character in ")}]"
        outline.append("_" if depth else character)
        depth += character in "({["
    return "".join(outline)
