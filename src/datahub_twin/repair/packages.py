"""The tests of dbt_utils and dbt_expectations that stand for one of Twin's, where a project has them."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from datahub_twin.dbt.manifest import Manifest
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest


class GenericTest(NamedTuple):
    name: str
    arguments: dict[str, Any]


def packaged_test(test: CandidateTest, manifest: Manifest, spelt: Callable[[str], str]) -> GenericTest | None:
    """`spelt` writes a column as SQL needs it."""
    for found in _equivalents(test, spelt):
        package, name = found.name.split(".")
        if f"macro.{package}.test_{name}" in manifest.macros:
            return found
    return None


def _equivalents(test: CandidateTest, spelt: Callable[[str], str]) -> Iterator[GenericTest]:
    named = (("min_value", test.least), ("max_value", test.most))
    bounds = {name: _number(bound) for name, bound in named if bound is not None}
    if test.kind is CandidateKind.ACCEPTED_RANGE:
        yield GenericTest("dbt_utils.accepted_range", bounds)
        yield GenericTest("dbt_expectations.expect_column_values_to_be_between", bounds)
    elif test.kind is CandidateKind.NOT_NULL_PROPORTION:
        yield GenericTest("dbt_utils.not_null_proportion", {"at_least": bounds["min_value"]})
    elif test.kind is CandidateKind.ROW_COUNT:
        yield GenericTest("dbt_expectations.expect_table_row_count_to_be_between", bounds)
    elif test.kind is CandidateKind.UNIQUE_COMBINATION:
        columns = tuple(map(spelt, test.columns))
        yield GenericTest("dbt_utils.unique_combination_of_columns", {"combination_of_columns": columns})


def _number(bound: Decimal) -> int | float:
    return int(bound) if bound == int(bound) else float(bound)
