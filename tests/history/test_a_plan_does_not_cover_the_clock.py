"""A playbook that stamps the present time into what it writes can still be approved."""

import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from statebook.history.clock_readings import without_clock_readings
from tests.history.previews import changed, preview

NOW = datetime(2031, 3, 4, 5, 6, 7, 890000, UTC)


def blanked(diff):
    return without_clock_readings(diff, NOW.timestamp() - 0.1, NOW.timestamp() + 0.1)


@pytest.mark.parametrize(
    "stamp",
    [
        "2031-03-04T05:06:07Z",
        "2031-03-04 05:06:07.890000",
        NOW.astimezone(timezone(timedelta(hours=2))).isoformat(),
        "Tue Mar  4 05:06:07 UTC 2031",
        "Tue Mar  4 05:06:07 2031",
        str(int(NOW.timestamp())),
        str(NOW.timestamp()),
    ],
)
def test_the_present_time_is_blanked_only_where_it_is_added(stamp):
    assert blanked(f'-at: {stamp}\n+at: "{stamp}" by me\n') == f'-at: {stamp}\n+at: "(now)" by me\n'


@pytest.mark.parametrize(
    "text",
    ["2031-03-04T05:06:06Z", "2031-03-04T05:06:08Z", "2031-13-45 99:00:00", "0001-01-01 00:00:00"],
)
def test_any_other_time_stays(text):
    assert blanked(f"+restore: {text}\n") == f"+restore: {text}\n"


async def test_two_previews_that_differ_only_by_the_clock_have_one_digest(monkeypatch):
    def digest(now, stamp):
        monkeypatch.setattr(time, "time", lambda: now)
        return preview(A=changed("a", f"+at: {stamp}\n"))[0].digest

    early, late = 1_900_000_000, 1_900_000_060
    assert digest(early, early) == digest(late, late)
    assert digest(early, early - 5) != digest(late, late - 5)


async def test_a_touched_file_has_one_digest_whatever_its_hosts_clock_says(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_900_000_000)
    stamps = (1_900_000_000, 1_899_999_998.5)
    same, behind = (preview(A=changed("a", f'+  "mtime": {at},\n'))[0].digest for at in stamps)
    assert same == behind
