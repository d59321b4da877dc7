"""Label selectors: checked before the API server sees them, and applied to saved files."""

import operator
import re
from collections.abc import Callable, Mapping

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_NAME}"
_EXISTS = re.compile(rf"(!?)\s*({LABEL_KEY})")
_EQUALS = re.compile(rf"({LABEL_KEY})\s*(==|=|!=)\s*({_NAME}|)")
_AMONG = re.compile(rf"({LABEL_KEY})\s+(in|notin)\s*\(([^()]*)\)")
_COMPARES = re.compile(rf"({LABEL_KEY})\s*([<>])\s*([0-9]{{1,18}})")
_OUTER_COMMA = re.compile(r",(?![^()]*\))")

_Requirement = Callable[[Mapping[str, str]], bool]


class LabelSelector:
    def __init__(self, text: str = "") -> None:
        self.text = text.strip()
        terms = _OUTER_COMMA.split(self.text) if self.text else []
        self._requirements = [_parse(term.strip()) for term in terms]

    def __bool__(self) -> bool:
        return bool(self.text)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement(labels) for requirement in self._requirements)


def is_label_key(text: str) -> bool:
    return re.fullmatch(LABEL_KEY, text) is not None


def _parse(term: str) -> _Requirement:
    if match := _EXISTS.fullmatch(term):
        negated, key = match.groups()
        return lambda labels: (key in labels) != bool(negated)
    if match := _EQUALS.fullmatch(term) or _AMONG.fullmatch(term):
        key, relation, listed = match.groups()
        values = {value.strip() for value in listed.split(",")}
        if all(re.fullmatch(f"{_NAME}|", value) for value in values):
            return lambda labels: (labels.get(key) in values) != (relation in ("!=", "notin"))
    elif match := _COMPARES.fullmatch(term):
        key, relation, bound = match.groups()
        holds = operator.lt if relation == "<" else operator.gt
        return lambda labels: (
            labels.get(key, "").isdecimal() and holds(int(labels[key]), int(bound))
        )
    raise ValueError(f"{term!r} is not a label requirement such as app=web or tier in (a,b)")
