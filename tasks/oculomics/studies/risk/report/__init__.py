"""The `risk` report."""
