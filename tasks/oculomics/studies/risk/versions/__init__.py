"""Frozen model versions: what one holds, where it is kept, and which is current."""
