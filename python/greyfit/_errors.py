"""What goes wrong, in the command's own words."""


class GreyfitError(Exception):
    """`str(error)` is what the command prints. `message` is the cause, `place` its file and line, `hint` what to do."""

    def __init__(
        self, text: str, message: str | None = None, place: str | None = None, hint: str | None = None
    ) -> None:
        super().__init__(text)
        self.message = message or text
        self.place = place
        self.hint = hint


class InputError(GreyfitError, ValueError):
    """The model, the data or the study cannot be used as it is. The command exits with 2."""


class ComputationError(GreyfitError, RuntimeError):
    """The input is well formed, but the computation failed. The command exits with 1."""


class GreyfitWarning(UserWarning):
    """A fit did not converge, or a simulation broke an assertion or a range."""
