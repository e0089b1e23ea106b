"""Snowflake, BigQuery, Databricks and Redshift without the warehouse: their SQL, run on DuckDB."""
