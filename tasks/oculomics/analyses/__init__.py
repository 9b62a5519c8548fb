"""Whole analyses from files to files, which the commands and the studies' steps share."""
