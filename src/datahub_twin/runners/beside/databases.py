"""Which databases a shadow stands for, and what it says of a name outside them."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from datahub_twin.errors import DbtError
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Check, Gap, ProjectDatabases, Refused, Relation, StatementError

_LOOK_UPS = "information_schema"
_OR_ALLOW = "; or, to read it live, add it to warehouse.allow"


class OutsideShadow(Refused):
    """The statement would read the live source, whose changes could be taken for damage."""


@dataclass
class NamedDatabases:
    """The databases that the user has named, as the warehouse stores their names."""

    configured: Collection[str]
    project: Callable[[], ProjectDatabases | None] = lambda: None

    def names(self) -> list[str]:
        """Those of `warehouse.databases` and of the project, which this parses."""
        project = self.project()
        return sorted({*self.configured, *(project.database_names() if project else ())})

    def names_for_doctor(self) -> list[str]:
        """As `names`, but without a project that does not parse: that has a check of its own."""
        with suppress(DbtError):
            return self.names()
        return sorted(self.configured)


@dataclass(frozen=True)
class Boundary:
    """What lies within a shadow. With one, a `BesideShadow` reads no row from anywhere else."""

    databases: Collection[str] = ()
    """Those that are shadowed besides the engine's own."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """For a database that was wanted and is not shadowed: why, and what helps."""
    reads_live: bool = True
    """Whether a table that `warehouse.allow` names may be read where it is."""

    def refusal(self, name: RelationName, gaps: Iterable[Gap]) -> StatementError:
        """The error for reading a relation that the shadow does not have."""
        if is_look_up(name):
            return OutsideShadow(f"it reads {name}, which describes the live source and would see no fault")
        if name.database and name.database not in self.databases:
            why = self.left_out.get(name.database, f"add {name.database} to warehouse.databases")
            why += _OR_ALLOW if self.reads_live else ""
            return OutsideShadow(f"it reads {name}, whose database is not shadowed: {why}")
        if gap := next((gap for gap in gaps if gap.relation == name), None):
            return OutsideShadow(f"it reads {name}, which is not in the shadow: {gap.why}")
        return missing(name)

    def gaps(self) -> list[Gap]:
        return [Gap(f"The database {name}", why) for name, why in sorted(self.left_out.items())]

    def checks(self, named: Collection[str]) -> list[Check]:
        """A line of `twin doctor` for each database that is left out. One that only a view reads is no failure."""
        checks = []
        for name, why in sorted(self.left_out.items()):
            fix = "Until then, whatever reads it is unobserved." if name in named else ""
            checks.append(Check(f"database {name}", not fix, f"{name} is not shadowed: {why}", fix))
        return checks


def missing(name: RelationName) -> StatementError:
    """The error for a name that the warehouse lists neither as a table nor as a view."""
    others = "or is hidden from Twin, or is something else, such as a stream or a file, which is never read"
    return StatementError(f'the table or view "{name}" does not exist, {others}', "42P01")


def is_look_up(name: RelationName) -> bool:
    """Whether it is one of the views in which a database lists its tables and columns."""
    return name.schema.casefold() == _LOOK_UPS


def databases_read_by(relations: Iterable[Relation]) -> list[str]:
    """The other databases that these views name."""
    inputs = (name for relation in relations for name in relation.inputs)
    return sorted({name.database for name in inputs if name.database and not is_look_up(name)})
