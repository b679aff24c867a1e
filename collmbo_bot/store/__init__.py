"""What is stored: SQLAlchemy tables and queries, and Alembic migrations."""
