import pytest

from kube_resize_exporter.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90s", 90),
        ("5m", 300),
        ("1h30m", 5400),
        ("1.5h", 5400),
        ("250ms", 0.25),
        ("2d", 172800),
        ("0", 0),
    ],
)
def test_parsing(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "5", "m", "-5m", "5 m", "5M", "30m1h", "1e3s", "9" * 400 + "s"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.9, "0s"), (61, "1m1s"), (3600, "1h"), (7830, "2h10m"), (90000, "1d1h")]
)
def test_formatting(seconds, text):
    assert format_duration(seconds) == text
