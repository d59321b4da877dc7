import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kube_resize_exporter.resources.quantity import (
    QuantityError,
    parse_quantity,
    spell,
)
from kube_resize_exporter.vocabulary import Resource


@pytest.mark.parametrize(
    ("spellings", "thousandths"),
    [
        (["0.1", "100m", "1e-1", "100000u", ".1", "+0.1", " 100m ", 0.1], 100),
        (["1", "1.", 1, "1000m"], 1000),
        (["1E"], 10**21),
        (["1E3", "1k", "1e+3"], 10**6),
        (["1Ei"], 1000 << 60),
        (["1.5Gi", "1536Mi"], 1536000 << 20),
        (["0.1Gi", "107374182400m"], 107374182400),
        (["0.1m", "1n", "1e-4294967296"], 1),
        (["0", "0e4294967296", "0Gi"], 0),
        (["9223372036854775807"], 9223372036854775807000),
    ],
)
def test_valid(spellings, thousandths):
    assert {parse_quantity(spelling) for spelling in spellings} == {thousandths}


@pytest.mark.parametrize(
    "text",
    [
        *["", "1K", "1ki", "1KB", "1 Gi", "1e", "1e1.5", "1e3m", "1_000", "NaN", "0x10"],
        *[".", "+", "Ki", "m", "-1", "\u0661", "1\n1", float("inf")],
        *["16Ei", "1e4294967296", "9223372036854775808", "9" * 5000],
    ],
)
def test_invalid_or_absurd_is_refused_and_never_clamped(text):
    with pytest.raises(QuantityError):
        parse_quantity(text)


SUFFIXES = {"n": Fraction(1, 10**9), "m": Fraction(1, 1000), "": 1, "M": 10**6, "Gi": 2**30}


@given(st.decimals(0, 10**6, places=7), st.sampled_from(list(SUFFIXES)))
def test_parsing_is_exact(number, suffix):
    exact = Fraction(number) * SUFFIXES[suffix]
    assert parse_quantity(f"{abs(number):f}{suffix}") == math.ceil(exact * 1000)


@given(st.integers(0, 10**6), st.sampled_from([1, 1000, 1000 << 20, 10**9]))
def test_what_we_print_reads_back(count, unit):
    assert parse_quantity(spell(Resource.MEMORY, count * unit)) == count * unit
    assert parse_quantity(spell(Resource.CPU, count)) == count
