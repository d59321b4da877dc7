"""Kubernetes quantities, held exactly as integer thousandths: millicores and millibytes."""

import functools
import re

from kube_resize_exporter.kube.schema import Quantity
from kube_resize_exporter.vocabulary import RESOURCES, Resource

_QUANTITY = re.compile(
    r"\+?(?=\.?[0-9])(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*))?"
    r"(?:(?P<binary>[KMGTPE]i)|[eE](?P<exponent>[+-]?[0-9]+)|(?P<decimal>[numkMGTPE]?))"
)
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}

_LARGEST = (2**63 - 1) * 1000  # The most that Kubernetes itself can add up.
_LONGEST = 100


class QuantityError(ValueError):
    pass


def parse_quantity(quantity: Quantity) -> int | None:
    """Thousandths, rounded up as the API server does. None stays None."""
    if quantity is None:
        return None
    text = str(quantity).strip()
    if len(text) > _LONGEST:
        raise QuantityError(f"{text[:20]!r}... is too long for a quantity")
    return _parse(text)


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> int:
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise QuantityError(f"{text!r} is not a quantity of zero or more")
    fraction = match["fraction"] or ""
    digits = int(match["whole"] + fraction) << _BINARY.get(match["binary"], 0)
    exponent = int(match["exponent"] or _DECIMAL[match["decimal"] or ""]) - len(fraction) + 3
    # The API server stores 1e4294967296. Beyond these bounds the result no longer changes.
    scale: int = 10 ** min(abs(exponent), 2 * _LONGEST)
    value = digits * scale if exponent >= 0 else -(-digits // scale)
    if value > _LARGEST:
        raise QuantityError(f"{text!r} is too large for a quantity")
    return value


def round_up(resource: Resource, thousandths: int) -> int:
    """To whole units, if the resource has no parts."""
    return thousandths if RESOURCES[resource].divisible else thousandths + -thousandths % 1000


def in_units(resource: Resource, thousandths: int) -> float:
    """Cores, or whole bytes."""
    return thousandths / 1000 if RESOURCES[resource].divisible else -(-thousandths // 1000)


def spell(resource: Resource, thousandths: int) -> str:
    """The shortest exact spelling, which can be pasted into a patch."""
    if thousandths % 1000:
        return f"{thousandths}m"
    size = thousandths // 1000
    if RESOURCES[resource].divisible:
        return str(size)
    units = {suffix: 1 << bits for suffix, bits in _BINARY.items()}
    units |= {suffix: 10**power for suffix, power in _DECIMAL.items() if power >= 0}
    return min((f"{size // n}{suffix}" for suffix, n in units.items() if size % n == 0), key=len)
