"""Alembic migrations. They run when a process starts."""
