"""Outcomes, exclusions and the split."""
