"""Carrying out a fault in the shadow."""

from datahub_twin.errors import InputError, suggest
from datahub_twin.faults.changes import Change, Deny, Drop, NotApplicable, Replace
from datahub_twin.runners.postgres.families import Family
from datahub_twin.runners.postgres.replacing import Replacement
from datahub_twin.runners.postgres.roles import WORKER, Roles
from datahub_twin.runners.postgres.session import Session
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import Relation

# All but the role, its members, and the roles whose privileges it inherits.
_STILL_ALLOWED = f"""
select rolname from pg_roles
where rolname !~ '^pg_' and rolname <> '{WORKER}' and not rolsuper
  and not pg_has_role(%s, oid, 'usage') and not pg_has_role(oid, %s, 'usage') order by 1
"""
_VIEW_OWNERS = """
select pg_get_userbyid(c.relowner) from pg_depend d
join pg_rewrite r on d.classid = 'pg_rewrite'::regclass and r.oid = d.objid join pg_class c on c.oid = r.ev_class
where d.refobjid = to_regclass(%s) and c.oid <> d.refobjid group by 1 order by count(distinct c.oid) desc, 1
"""


class FaultApplier:
    """One change to one relation."""

    def __init__(self, session: Session, roles: Roles, relation: Relation, change: Change, builder: str | None) -> None:
        self._session, self._roles, self._relation, self._builder = session, roles, relation, builder
        self._change = change
        self._target = change.partition or relation.name
        self._name = quoted(*self._target)
        self.family = Family.of(session, relation.name)

    def statements(self) -> list[str]:
        """The statements of the fault, with retiring shown as the drop that it stands for."""
        if isinstance(self._change, Drop):
            return [f"drop {self._relation.kind.replace('_', ' ')} {self._name}"]
        if isinstance(self._change, Deny):
            return [f"revoke select on {self._name} from {quoted(self._denied(self._change))}"]
        return self._replacement(self._change).statements()

    def apply(self) -> list[str]:
        """Carry it out, and return any remarks."""
        if isinstance(self._change, Deny):
            return self._deny(self._denied(self._change))
        return self._replacement(None if isinstance(self._change, Drop) else self._change).apply()

    def _replacement(self, change: Replace | None) -> Replacement:
        return Replacement(self._session, self._relation, self.family, self._target, change)

    def _deny(self, role: str) -> list[str]:
        # An owner cannot lose a privilege for good, so the table is first delivered anew, as Twin's own.
        self._replacement(Replace()).apply()
        local = self._roles.local(role)
        allowed = ", ".join(quoted(name) for (name,) in self._session.rows(_STILL_ALLOWED, local, local))
        # A table that inherits is an asset with privileges of its own, which a partition is not.
        for name in self.family.at_or_below(self._target) if self.family.is_partitioned else [self._target]:
            self._session.run(f"revoke select on {quoted(*name)} from public")
            self._session.run(f"grant select on {quoted(*name)} to {allowed}")
        remarks = [f"SELECT was revoked from the role {role}."]
        if role in self._roles.superusers:
            remarks.append(f"{role} is a superuser in the source, where a revoke would not stop it; here it is not.")
        return remarks

    def _denied(self, change: Deny) -> str:
        if role := change.role or self._builder:
            if role not in self._roles.names:
                raise InputError(f"The warehouse has no role named {role}.", suggest(role, self._roles.names))
            return role
        by_local_name: dict[str, str] = {self._roles.local(name): name for name in self._roles.names}
        for (owner,) in self._session.rows(_VIEW_OWNERS, self._name):
            if owner in by_local_name:
                return by_local_name[owner]
        raise NotApplicable("no role builds anything on it; name one with `role`")
