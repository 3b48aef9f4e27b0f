"""Looks through the errors that led to an error."""


def is_caused_by(error: BaseException | None, *classes: type[BaseException]) -> bool:
    """Return whether the error is of one of the classes, or was raised while such an error was handled."""
    while error is not None:
        if isinstance(error, classes):
            return True
        error = error.__context__
    return False
