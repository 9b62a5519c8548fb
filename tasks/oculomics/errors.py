"""The failures that users are expected to meet and mend."""


class BadInputError(Exception):
    """Input that no retry can mend. Commands exit with status 2.

    The message names the cause and the remedy, and holds no participant data. Whatever could
    identify someone goes in `details`, which is only ever written to a restricted file.
    """

    def __init__(self, message: str, *, details: str = "") -> None:
        super().__init__(message)
        self.details = details


class DriftError(BadInputError):
    """A release that differs too much from the previous one."""


class SetupError(Exception):
    """A program, server or download that the machine must provide is missing or failing."""


class RunError(RuntimeError):
    """A failure that a retry may mend. Unlike a library's, its message is safe to log."""


def safe_message(error: BaseException) -> str:
    """Our own message, or only the kind of a library's, which may quote an id or a value."""
    if isinstance(error, BadInputError | SetupError | RunError):
        return str(error)
    cause = error.strerror if isinstance(error, OSError) else None
    return type(error).__name__ + (f" ({cause})" if cause else "")
