"""The methods' progress, as plain lines on standard error."""

import logging
import sys


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A live progress bar replaces sys.stderr, to keep lines above itself.
        print(f"    {record.getMessage()}", file=sys.stderr)


def show_progress_lines() -> None:
    """Print what the methods log about their progress, and nothing from libraries."""
    logger = logging.getLogger("oculomics")
    logger.handlers, logger.propagate = [_Lines()], False
    logger.setLevel(logging.INFO)
