import pytest

from dawnline.core.model.polls import Poll, ProbeOutcome, ProbeStatus, deadline_of
from dawnline.core.tasks.check.definition import CheckTask
from tests.projects import at

ABSENT, DOWN = (
    ProbeOutcome(ProbeStatus.NOT_READY, "not there"),
    ProbeOutcome(ProbeStatus.COULD_NOT_TELL, "login refused"),
)


def there(fingerprint="same"):
    return ProbeOutcome(ProbeStatus.READY, "a file", fingerprint)


def play(readings, deadline=86400, **keys):
    """The times of the probes, and the poll. The last reading repeats."""
    check, poll, times = CheckTask(path="f", every=60, **keys), Poll(1, 1, "the file f", deadline, 0), []
    while poll.next_at is not None:
        times.append(poll.next_at)
        poll.take(readings[min(poll.probes, len(readings) - 1)], check, poll.next_at)
    return times, poll


@pytest.mark.parametrize(
    ("readings", "keys", "times", "finding"),
    [
        ([ABSENT, DOWN, there()], {}, [0, 60, 120], "ready"),
        ([ABSENT], {"max_checks": 2}, [0, 60], "not ready"),
        ([ABSENT], {"deadline": 150}, [0, 60, 120, 150], "not ready"),
        ([ABSENT], {"deadline": -1}, [0], "not ready"),
        ([there()], {"deadline": -1}, [0], "ready"),
        ([there()], {"unchanged_for": 100}, [0, 60, 120], "ready"),
        ([there("a"), there("b")], {"unchanged_for": 100}, [0, 60, 120, 180], "ready"),
        ([there(), ABSENT, there()], {"unchanged_for": 60}, [0, 60, 120, 180], "ready"),
        ([there(), DOWN, there()], {"unchanged_for": 60}, [0, 60, 120], "ready"),
        ([there(str(n)) for n in range(9)], {"unchanged_for": 1, "max_checks": 3}, [0, 60, 120], "not ready"),
        ([there()], {"unchanged_for": 600, "deadline": -1}, [0, 600], "ready"),
        ([there("a"), there("b")], {"unchanged_for": 600, "max_checks": 1}, [0, 600], "not ready"),
        ([ABSENT], {"unchanged_for": 600, "deadline": -1}, [0], "not ready"),
        ([there(None)], {"unchanged_for": 1, "max_checks": 2}, [0, 60], "could not tell"),
    ],
)
def test_when_it_probes_and_how_it_ends(readings, keys, times, finding):
    found, poll = play(readings, **keys)
    assert (found, poll.finding) == (times, finding)


def test_a_failure_names_what_kept_it_from_telling():
    _, poll = play([ABSENT, DOWN], max_checks=2)
    assert poll.failure == "gave up waiting for the file f after 2 probes; could not tell: login refused"


def test_an_extra_probe_uses_up_nothing():
    poll = Poll(1, 1, "f", 1000, 60, probes=1)
    poll.take(ABSENT, CheckTask(max_checks=2), 30, extra=True)
    assert (poll.probes, poll.next_at) == (1, 60)


@pytest.mark.parametrize(
    ("keys", "deadline"),
    [
        ({}, "2026-03-11T03:00"),
        ({"lasts": 7200}, "05:00"),
        ({"lasts": 3 * 86400}, "2026-03-11T03:00"),
        ({"until": 4 * 3600}, "04:00"),
        ({"until": 2 * 3600}, "02:00"),
        ({"until": 3600}, "2026-03-11T01:00"),
        ({"until": 4 * 3600, "lasts": 60}, "03:01"),
    ],
)
def test_the_deadline_of_one_scheduled_at_two_that_starts_at_three(keys, deadline):
    assert deadline_of(CheckTask(**keys), int(at("02:00")), "UTC", at("03:00")) == at(deadline)
