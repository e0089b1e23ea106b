"""Which of DataHub's platforms a config stands for."""

from datahub_twin.config import WarehouseConfig
from datahub_twin.runners.emulated.dialects import dialect_named

_WITHOUT_A_WAREHOUSE = "postgres"
OWN_RUNNERS = {"duckdb": "duckdb", "postgres": "postgres", "snowflake": "snowflake", "spark": "hive"}
"""The platforms that Twin's own runners state. Loading one to ask would take longer than most commands do."""


def platform_of(warehouse: WarehouseConfig | None) -> str:
    """The platform that the warehouse's runner states. A config without a warehouse gets the default runner's."""
    if warehouse and warehouse.dialect:
        return dialect_named(warehouse.dialect).platform
    if warehouse is None:
        return _WITHOUT_A_WAREHOUSE
    if warehouse.type in OWN_RUNNERS:
        return OWN_RUNNERS[warehouse.type]
    from datahub_twin.runners.registry import runner_class

    return runner_class(warehouse.type).platform
