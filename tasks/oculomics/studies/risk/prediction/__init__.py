"""Scoring people outside any run, from a frozen version. It leaves nothing in the workspace."""
