"""Describes what an advice would gain, for the console and for commands."""

from dawnline.core.workspace.advice import AdviceView
from dawnline.core.workspace.baselines import BaselineView
from dawnline.tui.formatting.span_text import short_duration


def gain_text(advice: AdviceView, promise: BaselineView) -> str:
    """Return the gain in a few words, such as "saves 36m, finish 05:02"."""
    if advice.instead_of is None:
        return f"saves {short_duration(advice.saves)}, finish {promise.clock(advice.estimate)}"
    if advice.saves < 1:
        return "needed to finish"
    later = promise.clock(advice.instead_of)
    return f"needed; waiting until {later} costs {short_duration(advice.saves)}"


def gain_sentence(advice: AdviceView, promise: BaselineView) -> str:
    """Return the gain in whole sentences, for a preview."""
    saves = short_duration(advice.saves)
    estimate = promise.clock(advice.estimate)
    if advice.instead_of is None:
        return f"This saves about {saves}: the estimate for {promise.title} becomes {estimate}."
    needed = f"{promise.title} cannot finish without this. Its estimate of {estimate} assumes it is done now."
    if advice.saves < 1:
        return needed
    return f"{needed} Waiting until {promise.clock(advice.instead_of)} would cost {saves}."
