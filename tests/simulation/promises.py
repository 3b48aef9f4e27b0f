"""The invariant that a kept promise stays kept, and a missed one stays missed."""

from datetime import timedelta

from dawnline.core.common.time_zones import day_of


class PromiseReferee:
    """Remembers each finish as the board first showed it."""

    def __init__(self, workspace, zone):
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
            if finish or day in self.finishes:
                assert self.finishes.setdefault(day, finish) == finish, (day, self.finishes[day], finish)

    def forget_future(self):
        """After the clock is set back, a finish at a time that has not come is not a record."""
        now = self._workspace.clock.now()
        self.finishes = {day: finish for day, finish in self.finishes.items() if finish[1] <= now}
