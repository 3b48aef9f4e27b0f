"""Lays out the answer of `diff` and `versions --diff`, for a terminal or as Markdown."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import first_names
from dawnline.tui.formatting.change_lines import (
    MOST_NAMES,
    StyledLine,
    diff_blocks,
    diff_lines,
    summary_lines,
)

if TYPE_CHECKING:
    from dawnline.core.baselines.forecast.assessment import BaselineForecast
    from dawnline.core.workspace.change_review import ChangeReview
    from dawnline.core.workspace.forecast_changes import ForecastChange

_LIST_WIDTH = 78
_NO_CHANGES = "No node or setting differs."
_VERDICTS = {
    "made_late": ("this change makes it late", "bold red"),
    "already_late": ("it is late, and was late before this change", "magenta"),
    "unknown": ("cannot tell whether it is late", "yellow"),
    "in_time": ("it is in time", "green"),
}


@dataclass(frozen=True, slots=True)
class ReviewReport:
    """Holds everything that is shown about a change."""

    old: str  # the names of the two sides, such as "main" and "the files"
    new: str
    review: "ChangeReview"
    warnings: Sequence[str] = ()
    forecasts: Sequence["ForecastChange"] = ()
    has_history: bool = False

    def text_lines(self) -> list[StyledLine]:
        review = self.review
        body = [(f"! {literal_text(warning)}", "bold magenta") for warning in self.warnings]
        body += summary_lines(review) or [(_NO_CHANGES, "dim")]
        lines = [(f"Changes {literal_text(self._sides)}", "bold"), *_indented([*body, *diff_lines(review)])]
        for heading, names in self._reached:
            listed = literal_text(first_names(names, MOST_NAMES))
            wrapped = textwrap.wrap(listed, _LIST_WIDTH, break_long_words=False, break_on_hyphens=False)
            lines += [("", ""), (heading, "bold"), *((f"  {text}", "") for text in wrapped)]
        if self.forecasts:
            lines += [("", ""), (self._forecast_heading, "bold")]
        for change in self.forecasts:
            verdict, style = _VERDICTS[change.verdict]
            lines.append((f"  {literal_text(change.baseline)}: {verdict}", style))
            lines += [(f"    {literal_text(fact)}", "") for fact in self._forecast_facts(change)]
        return lines

    def markdown(self) -> str:
        """Return Markdown in which every text from the user is inside a code span or a code block."""
        review = self.review
        summary = summary_lines(review)
        parts = [f"## Changes {_code(self._sides)}"]
        parts += [f"> **Warning:** {_code(warning)}" for warning in self.warnings]
        parts.append(_code_block(summary) if summary else _NO_CHANGES)
        for heading, names in self._reached:
            parts += [f"### {heading}", _code_list(names)]
        if self.forecasts:
            parts.append(f"### {self._forecast_heading}")
        for change in self.forecasts:
            verdict, _ = _VERDICTS[change.verdict]
            facts = "".join(f"\n  - {_code(fact)}" for fact in self._forecast_facts(change))
            parts.append(f"- {_code(change.baseline)}: **{verdict}**{facts}")
        for names, block in diff_blocks(review):
            parts += [f"### Task of {_code_list(names)}", _code_block(block)]
        return "\n\n".join(parts)

    @property
    def _sides(self) -> str:
        environment = self.review.project.settings.environment
        sides = f"from {self.old} to {self.new}"
        return f"{sides}, in the environment {environment}" if environment else sides

    @property
    def _reached(self) -> list[tuple[str, list[str]]]:
        sections = [
            ("Nodes downstream", self.review.downstream),
            ("Baselines affected", self.review.baselines),
        ]
        return [(heading, names) for heading, names in sections if names]

    @property
    def _forecast_heading(self) -> str:
        return "Forecast, from the history" if self.has_history else "Forecast, from `expected` (no history)"

    def _forecast_facts(self, change: "ForecastChange") -> list[str]:
        if change.after is None:
            return ["none of its nodes runs in the coming month"]
        after = change.after
        committed = self._time_text(after.promise.committed, after)
        before = self._forecast_text(change.before) if change.before else "no forecast"
        facts = [f"{after.promise.day}, committed {committed}: {before} → {self._forecast_text(after)}"]
        if change.unknown:
            facts.append(f"no history and no expected duration: {first_names(change.unknown)}")
        if change.hazard:
            facts.append(change.hazard)
        elif after.status == "blocked":
            facts.append("it waits for a missing or paused node")
        return facts

    def _forecast_text(self, forecast: "BaselineForecast") -> str:
        if forecast.estimate is None or forecast.status in ("unknown", "blocked"):
            return forecast.status
        time = self._time_text(forecast.estimate, forecast)
        return f"{forecast.status} {time} or later" if forecast.unknown else f"{forecast.status} {time}"

    def _time_text(self, instant: float, forecast: "BaselineForecast") -> str:
        moment = local_time(instant, self.review.project.settings.timezone)
        return f"{moment:%H:%M}" if moment.date() == forecast.promise.day else f"{moment:%Y-%m-%d %H:%M}"


def _indented(lines: Sequence[StyledLine]) -> list[StyledLine]:
    return [(f"  {text}" if text else "", style) for text, style in lines]


def _backticks_around(text: str, fewest: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(fewest, longest + 1)


def _code(text: str) -> str:
    text = literal_text(text)
    marks = _backticks_around(text, 1)
    return f"{marks} {text} {marks}" if "`" in text else f"`{text}`"


def _code_list(names: Sequence[str]) -> str:
    return first_names([_code(name) for name in names], MOST_NAMES)


def _code_block(lines: Sequence[StyledLine]) -> str:
    text = "\n".join(text for text, _ in lines)
    fence = _backticks_around(text, 3)
    return f"{fence}diff\n{text}\n{fence}"
