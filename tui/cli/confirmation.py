"""Asks the user to confirm an operation after its preview."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, NoReturn, TextIO

import typer

from dawnline.tui.cli.environment import environment_fields, environment_label
from dawnline.tui.cli.output import note, print_json, say, warn
from dawnline.tui.formatting.changed_values import changed_value_lines

if TYPE_CHECKING:
    from dawnline.core.workspace.views import ChangedValue

_MOST_LINES = 20


@dataclass(frozen=True, slots=True)
class ConfirmationFlags:
    """Holds the flags that every operation takes, such as --yes and --dry-run."""

    yes: bool
    dry_run: bool
    message: str | None
    json: bool

    @property
    def stream(self) -> TextIO:
        """Return the stream for the preview. The preview is never mixed with JSON."""
        return sys.stderr if self.json else sys.stdout

    @property
    def wants_preview(self) -> bool:
        """Whether to print the preview as text. With --json, --yes and --dry-run print only the JSON."""
        return not (self.json and (self.yes or self.dry_run))

    @property
    def will_ask(self) -> bool:
        is_terminal = sys.stdin.isatty() and (sys.stderr.isatty() or self.stream.isatty())
        return is_terminal and not (self.yes or self.dry_run)

    def confirm(self, document: dict[str, object]) -> None:
        """Return if the operation may go ahead. Otherwise end the command, with `document` as its JSON."""
        self._name_environment(document)
        if self.dry_run:
            self._stop(document, 0, "This was only a preview. Nothing was changed.")
        if self.yes:
            return
        if not self.will_ask:
            self._stop(document, 2, "Nothing was changed. Without a terminal, add --yes to go ahead.")
        if not typer.confirm("Go ahead?", err=sys.stderr.isatty()):
            self._stop(document, 1, "Nothing was changed.")

    def confirm_with_params(
        self, document: dict[str, object], changes: Sequence["ChangedValue"], *, fresh_params: bool
    ) -> bool:
        """Confirm a rerun or a backfill, as `confirm` does. Return whether to use the live parameter values.

        `changes` are the parameters whose values a deploy has changed since the instances first ran.
        """
        document["changed_params"] = [asdict(change) for change in changes]
        if self.wants_preview:
            for line in changed_value_lines(changes, _MOST_LINES):
                say((f"  ! {line}", "magenta"), stream=self.stream)
        if changes and not fresh_params and self.will_ask:
            return self._ask_which_values(document)
        if changes and not fresh_params:
            names = ", ".join(dict.fromkeys(change.name for change in changes))
            warn(f"the old values of {names} are used again; add --fresh-params to use the live ones")
        elif changes and self.wants_preview:
            say("  The live values will be used.", stream=self.stream)
        self.confirm(document)
        return fresh_params

    def _name_environment(self, document: dict[str, object]) -> None:
        """End the preview with the environment, directly above the question, and add it to `document`."""
        fields = environment_fields()
        document.update(fields)
        if fields and self.wants_preview:
            label = environment_label(str(fields["environment"]), is_protected=bool(fields["protected"]))
            say("Environment: ", label, stream=self.stream)

    def _ask_which_values(self, document: dict[str, object]) -> bool:
        self._name_environment(document)
        question = "Go ahead with the live values? (o keeps the old ones) [y/o/N]"
        while True:
            answer = typer.prompt(question, default="n", show_default=False, err=sys.stderr.isatty())
            match answer.strip().lower():
                case "y" | "yes":
                    return True
                case "o" | "old":
                    return False
                case "n" | "no":
                    self._stop(document, 1, "Nothing was changed.")

    def _stop(self, document: dict[str, object], code: int, text: str) -> NoReturn:
        if self.json:
            print_json({**document, "applied": False})
        note(text)
        raise typer.Exit(code)
