"""A dbt project whose warehouse is emulated. It describes that warehouse too, since nothing else can."""
