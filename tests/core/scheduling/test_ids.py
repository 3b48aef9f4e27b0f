import pytest

from dawnline.core.common.errors import UsageError
from dawnline.core.model.ids import instance_id, parse_reference

ZONE = "America/New_York"
FIRST = 1730610000  # 2024-11-03 01:00, which comes twice
INSTANTS = [FIRST, FIRST + 3600, FIRST + 7230]


def test_an_id_has_seconds_and_an_offset_only_where_it_needs_them():
    assert [instance_id("日报", instant, ZONE) for instant in INSTANTS] == [
        "日报@2024-11-03T01:00-04:00",
        "日报@2024-11-03T01:00-05:00",
        "日报@2024-11-03T02:00:30",
    ]


@pytest.mark.parametrize(
    ("text", "matched"),
    [
        ("a", INSTANTS),
        ("a@20241103", INSTANTS),
        ("a@2024-11-04", []),
        ("a@2024-11-03 1:00", INSTANTS[:2]),
        ("a@2024-11-03T01:00-05:00", INSTANTS[1:2]),
    ],
)
def test_a_reference_matches_what_it_could_mean(text, matched):
    assert [instant for instant in INSTANTS if parse_reference(text).matches(instant, ZONE)] == matched


@pytest.mark.parametrize(
    "text", ["", "a@", "@2026-03-01", "a@2026-02-30", "a@2026-03-01T25:00", "a@0001-01-01"]
)
def test_a_malformed_reference_is_refused(text):
    with pytest.raises(UsageError):
        parse_reference(text)
