"""Seeded pull requests to any dbt project, and what real dbt makes of each. Nothing here imports Twin."""
