"""Judges that nothing starts while it is held. It knows the pauses only from the answered requests."""

from dawnline.core.common.time_zones import local_time
from dawnline.core.model.requests import BeginPause, EndPause
from dawnline.core.model.states import State

# Each window, and whether a local time is inside it. None of them touches a change of the clocks.
WINDOWS = {
    "daily 04:00-07:00": lambda moment: 4 <= moment.hour < 7,
    "sat,sun 22:00-01:00": lambda moment: (
        (moment.weekday() in (5, 6) and moment.hour >= 22) or (moment.weekday() in (6, 0) and moment.hour < 1)
    ),
}


class PauseReferee:
    def __init__(self, judged):
        self._judged = judged
        self._ends = {}  # the end of each pause, by its scope and name

    def note_answer(self, request, ask):
        if request.state == "applied" and isinstance(ask, BeginPause):
            self._ends[ask.target.scope, ask.target.name] = ask.until or float("inf")
        elif request.state == "applied" and isinstance(ask, EndPause):
            self._ends.pop((ask.target.scope, ask.target.name), None)

    def check(self, commit):
        self._ends = {target: end for target, end in self._ends.items() if end > commit.now}
        for key, instance in commit.stored.items():
            if key in commit.begun and self._is_held(commit, commit.node(key)):
                # An instance whose condition cannot be evaluated fails at once, and starts no process.
                assert (instance.reason or "").startswith("could not start"), (
                    f"{commit.name(key)} began while held"
                )
            if instance.state is State.WAITING and instance.due <= commit.now:
                self._judged["held"] += self._is_held(commit, commit.node(key))

    def _is_held(self, commit, node):
        settings = commit.catalog.settings
        targets = [("all", ""), ("pool", node.pool), ("workflow", node.workflow)]
        targets += [("connection", name) for name in node.uses]
        windows = [window.text for name in node.uses for window in settings.maintenance.get(name, ())]
        in_window = any(WINDOWS[text](local_time(commit.now, settings.timezone)) for text in windows)
        return node.task is not None and (in_window or any(target in self._ends for target in targets))
