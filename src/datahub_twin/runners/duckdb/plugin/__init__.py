"""What the dbt program loads. It imports nothing of Twin, since dbt may run in another environment."""
