"""The `repair` and `check` sections."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from datahub_twin.settings import LocalPath, Settings, as_list
from datahub_twin.yaml_files import fold_word


class RepairConfig(Settings):
    """What a repair may propose."""

    allow_values: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """The columns whose values may be listed in an `accepted_values` test, such as `raw.*.status`. Default: none."""
    max_tests: int | None = Field(default=None, ge=0)
    """Propose only this many tests, those that guard the most. Default: all that help."""
    all_faults: bool = False
    """Also propose the tests for faults that reach no consumer."""
    on_few_rows: bool = False
    """Also propose the tests that rest on fewer than 30 rows."""
    declare_columns: bool = False
    """Also declare each source column that a model relies on, even if it gets no test."""
    write_lineage: bool = False
    """Write the missing lineage edges to DataHub."""


class CheckConfig(Settings):
    """The gate for a pull request."""

    baseline: LocalPath | None = None
    """The committed file of accepted findings. Default: `twin-baseline.json` beside this file."""
    fail_on: Annotated[Literal["breaks", "changes"], BeforeValidator(fold_word)] = "changes"
    """`changes` fails on any victim; `breaks` only on those whose build or query fails."""
