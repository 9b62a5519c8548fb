"""Postgres: the private server, migrations and publishing."""
