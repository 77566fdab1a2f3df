"""Choices and defaults that both the library and `--help` need. Help must not wait for NumPy."""

SQL_DIALECTS = ("duckdb", "postgres", "sqlite", "spark", "bigquery", "snowflake")
MOVE_LIMIT = 0.1
MAX_BAD_SHARE = 0.5
