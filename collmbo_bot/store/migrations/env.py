"""Alembic's entry point. `schema.py` holds the lock and the transaction."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="collmbo_format", transactional_ddl=True
)
context.run_migrations()
