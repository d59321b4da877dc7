import pytest

from kube_resize_exporter.kube.selector import LabelSelector

LABELS = {"app": "web", "example.com/tier": "3", "empty": ""}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("app=web, example.com/tier == 3", True),
        ("app=web,absent", False),
        ("app!=web", False),
        ("absent!=web", True),
        ("empty=", True),
        ("absent=", False),
        ("app in (db, web),!absent", True),
        ("app notin (db,web)", False),
        ("example.com/tier>2", True),
        ("app<2", False),
    ],
)
def test_matching(text, matches):
    assert LabelSelector(text).matches(LABELS) is matches


@pytest.mark.parametrize("text", ["=web", "app=a b", "app in web", "app in (a b)", "a,,b", "a=~b"])
def test_a_malformed_selector_is_refused(text):
    with pytest.raises(ValueError, match="is not a label requirement"):
        LabelSelector(text)
