"""Gives the front ends the board, key paths and advice, and runs their forecasts."""

from collections.abc import Sequence
from datetime import date

from dawnline.core.baselines.live.baseline_view import BaselineView
from dawnline.core.baselines.live.forecast_process import ForecastProcess
from dawnline.core.workspace.advice import AdviceView
from dawnline.core.workspace.board import Board, forecast_board, read_last_board
from dawnline.core.workspace.key_path import KeyPath, PromiseChoice, forecast_advice, forecast_key_path
from dawnline.core.workspace.state import ProjectState

__all__ = ["BaselineView", "Baselines"]


class Baselines:
    """Answers questions about baselines. Without `in_process`, large forecasts run in a child process."""

    def __init__(self, state: ProjectState, *, in_process: bool = False) -> None:
        self._state = state
        self._forecast_process = ForecastProcess(state, in_process=in_process)
        # Advice takes several forecasts. It has its own process, so that the board never waits for it.
        self._advice_process = ForecastProcess(state, in_process=in_process)

    def last_board(self) -> Board | None:
        """Return today's board from the engine's last forecast, with no history.

        Only large projects have one.
        """
        return read_last_board(self._state)

    def board(self, day: date | None = None, at: float | None = None, *, pessimistic: bool = True) -> Board:
        """Return the day's board. With no day, it has today's promises and recent unfinished ones.

        With `at`, it uses only what was known at that time. `pessimistic` costs a second simulation.
        """
        return self._forecast_process.call(forecast_board, day, at, pessimistic)

    def key_path(
        self,
        name: str,
        day: date | None = None,
        at: float | None = None,
        *,
        hour: int | None = None,
        what_if: Sequence[str] = (),
        whole: bool = False,
        pessimistic: bool = True,
        with_advice: bool = False,
    ) -> KeyPath:
        """Return a baseline's key path.

        For an hourly baseline with no `hour`, it takes the worst unfinished cycle, or else the last one.
        With `whole`, the result also has a bar for each instance in the scope. A what-if gets no advice.
        """
        choice = PromiseChoice(name, day, at, hour)
        return self._forecast_process.call(
            forecast_key_path,
            choice,
            tuple(what_if),
            whole=whole,
            pessimistic=pessimistic,
            with_advice=with_advice,
        )

    def advice(self, name: str, day: date | None = None, *, hour: int | None = None) -> list[AdviceView]:
        """Return the actions that would help a promise most. The promise is chosen as in `key_path`."""
        return self._advice_process.call(forecast_advice, PromiseChoice(name, day, None, hour))

    def close(self) -> None:
        self._forecast_process.close()
        self._advice_process.close()
