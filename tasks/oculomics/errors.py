"""The failures that users are expected to meet and mend."""


class BadInputError(Exception):
    """Input that no retry can mend. Commands exit with status 2.

    The message names the cause and the remedy, and holds no participant data. Whatever could
    identify someone goes in `details`, which is only ever written to a restricted file.
    """

    def __init__(self, message: str, *, details: str = "") -> None:
        super().__init__(message)
        self.details = details


class SetupError(Exception):
    """A program, server or download that the machine must provide is missing or failing."""


class RunError(RuntimeError):
    """A failure that a retry may mend. Unlike a library's, its message is safe to log."""
