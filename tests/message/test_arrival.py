from datetime import UTC, datetime

import pytest

from spamnb.message import arrival_time, parse

MOMENT = datetime(2020, 3, 3, 14, 15, tzinfo=UTC).timestamp()
RECEIVED = "Received: by a; id b;\n Tue, 3 Mar 2020 14:15:00 +0000\nReceived: by c; 1 Jan 2019 00:00 +0000\n"
DATE = "Date: Tue, 3 Mar 2020 14:14:00 +0000\n"
STAMP, MTIME = MOMENT + 1, MOMENT + 2


def arrival(headers, stamp=None):
    return arrival_time(parse(headers.encode()), stamp, MTIME)


def test_the_topmost_received_comes_first_then_the_container_then_date_then_mtime():
    assert arrival(RECEIVED + DATE, STAMP) == MOMENT
    assert arrival(DATE, STAMP) == STAMP
    assert arrival(DATE, 0.0) == MOMENT - 60
    assert arrival("Subject: a\n") == MTIME


@pytest.mark.parametrize(
    "written",
    [
        "Tue, 03 Mar 2020 15:45:00 +0130 (somewhere)",
        "3 Mar 20 09:15 EST",
        "3-March-2020 2:15:00 PM",
        "Tue Mar  3 14:15:00 2020",
        "Tue Mar 3 06:15:00 PST 2020",
        "March 3, 2020 14:15 GMT",
        "2020-03-03T13:15:00-01:00",
    ],
)
def test_dates_are_read_as_they_are_really_written(written):
    assert arrival(f"Date: {written}\n") == MOMENT


@pytest.mark.parametrize("day", ["1 Jan 1970", "1 Jan 2999", "31 Feb 2020", "1 Foo 2020", "1 Jan 0102", ""])
def test_absurd_dates_are_passed_over(day):
    assert arrival(f"Received: by a; {day} 10:00 +0000\nDate: {day} 10:00 +0000\n") == MTIME
