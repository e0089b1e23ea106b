"""Finding the asset and the column that a fault names."""

from contextlib import suppress

from datahub_twin.column_types import family_of
from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.estate.model import AssetKind, Estate
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.experiment.partitions import on_parent, with_partition_spelt
from datahub_twin.faults.base import Fault, find_column
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName, matching
from datahub_twin.runners.indirect import ReadsIndirectly
from datahub_twin.runners.protocol import Runner


def resolve_fault(estate: Estate, fault: Fault) -> Fault:
    """Return the fault with its asset and column spelt as the catalog spells them. The warehouse is not asked."""
    asset = estate.find(fault.asset)
    if asset.kind is not AssetKind.DATASET:
        raise InputError(f"{asset.name} is a {asset.kind.replace('_', ' ')}.", "A fault hits a table or a view.")
    columns = tuple(TableColumn(c.name, c.native_type, family_of(c.native_type)) for c in asset.columns)
    return spelt_as(fault, asset.name, columns)


def resolve_with_partition(estate: Estate, runner: Runner, fault: Fault) -> Fault:
    """As `resolve_fault`. The catalog knows no partitions, so the warehouse is asked if the fault may name one."""
    if fault.partition is None:
        try:
            return resolve_fault(estate, fault)
        except InputError:
            with suppress(WarehouseError):
                if isinstance(runner, ReadsIndirectly) and (narrowed := on_parent(fault, runner.describe())).partition:
                    return resolve_with_partition(estate, runner, narrowed)
            raise
    relations = runner.describe()
    fault = resolve_fault(estate, on_parent(fault, relations))
    relation = Naming(estate, own_database(runner), relations).relation(fault.asset)
    return with_partition_spelt(fault, relations[relation])


def locate(runner: Runner, estate: Estate, naming: Naming, fault: Fault) -> tuple[str, RelationName]:
    """Find a fault's asset and its relation. It may be one that the warehouse has and the catalog lacks."""
    if fault.kind in runner.unsupported_faults:
        raise InputError(f"The {runner.platform} runner cannot apply {fault.kind}.")
    relation = naming.find(fault.asset) or naming.relation(estate.find(fault.asset).name)
    return naming.asset(relation), relation


def spelt_as(fault: Fault, asset: str, columns: tuple[TableColumn, ...]) -> Fault:
    """Return the fault on `asset`, with its column spelt as in `columns`; an unknown schema checks nothing."""
    names = {"asset": asset}
    if columns and (column := getattr(fault, "column", None)):
        head, dot, path = column.partition(".")
        nested = dot and not matching(column, (c.name for c in columns)) and matching(head, (c.name for c in columns))
        names["column"] = (
            f"{find_column(head, columns, asset).name}.{path}" if nested else find_column(column, columns, asset).name
        )
    return fault.model_copy(update=names)
