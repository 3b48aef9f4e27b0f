"""The invariants of promises: a finish never changes, and there is none while a failure stands above it."""

from datetime import timedelta

from dawnline.core.common.time_zones import day_of
from tests.simulation.commits import is_scheduled


class PromiseReferee:
    """Remembers each finish as the board first showed it."""

    def __init__(self, workspace, zone, referee):
        self._referee = referee
        self._workspace, self._zone = workspace, zone
        self.finishes = {}  # by day

    def check(self, *, all_days=False):
        today = day_of(self._workspace.clock.now(), self._zone)
        for day in {today - timedelta(1), today, *(self.finishes if all_days else ())}:
            finish = None
            for row in self._workspace.baselines.board(day).rows:
                baseline_view = row.baseline_view
                if baseline_view.finished:
                    finish = (
                        baseline_view.status,
                        baseline_view.estimate,
                        baseline_view.committed,
                        baseline_view.alert_time,
                    )
            if day not in self.finishes:
                self._check_failures(day, finish)
            if finish or day in self.finishes:
                assert self.finishes.setdefault(day, finish) == finish, (day, self.finishes[day], finish)

    def _check_failures(self, day, finish):
        commit = self._referee.commit
        if commit is None or not commit.catalog.settings.baselines:
            return
        names = commit.catalog.settings.baselines["morning"].nodes
        numbers = {commit.catalog.numbers[name] for name in names}
        for key, each in commit.stored.items():
            if each.node_number in numbers and each.day == day and is_scheduled(each) and not each.dry_run:
                failures = self._referee.conditions.standing_failures(commit, key)
                assert not (failures and finish), f"{day} is kept, but {commit.name(failures[0])} has failed"
                self._referee.judged["promises_behind_a_failure"] += bool(failures)

    def forget_future(self):
        """After the clock is set back, a finish at a time that has not come is not a record."""
        now = self._workspace.clock.now()
        self.finishes = {day: finish for day, finish in self.finishes.items() if finish[1] <= now}
