"""Each study's settings, steps and plan."""
