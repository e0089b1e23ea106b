"""Taking the sources' profile, which `twin why --now` compares with."""

import logging
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta

from datahub_twin.answers.symptom import Symptom
from datahub_twin.answers.symptoms import symptoms
from datahub_twin.api.knowing import contents_of, naming_of, workspace_outline
from datahub_twin.api.workspace import Workspace
from datahub_twin.errors import InputError, TwinError, WarehouseError
from datahub_twin.evidence.profile import (
    ProfiledChange,
    SourceProfile,
    TableProfile,
    Unprofiled,
    store_profile,
    stored_profile,
)
from datahub_twin.names import is_in
from datahub_twin.phrases import counted, listed
from datahub_twin.progress import slow_step
from datahub_twin.publish.identity import estate_id
from datahub_twin.runners.profiling import profile_table
from datahub_twin.runners.protocol import RelationKind, StatementError
from datahub_twin.runners.registry import facts_of

log = logging.getLogger(__name__)

_CHANGES_KEPT = timedelta(days=7)
_GONE = Unprofiled(reason="it is gone, or Twin's role can no longer see it", is_gone=True)
_DENIED = Unprofiled(reason="Twin's role may not read it", is_denied=True)


def profile(workspace: Workspace) -> SourceProfile:
    """Measure every source table in scope with one query each, and store that in place of the last profile."""
    with workspace.ledger.attempt("profile") as summary:
        taken = take_profile(workspace)
        if not taken.tables:
            why = listed(taken.unprofiled.items(), 3, lambda pair: f"{pair[0]} ({pair[1].reason})")
            raise WarehouseError("No source table could be profiled.", f"Left out: {why}." if why else "")
        store_profile(workspace.ledger, estate_id(workspace.scope), taken)
        summary.update(tables=len(taken.tables), unprofiled=len(taken.unprofiled))
        return taken


def profile_swept(workspace: Workspace, assets: Collection[str], *, has_news: bool) -> None:
    """Bring the stored profile of these sources up to date. A sweep without news only adds those that it lacks."""
    estate = estate_id(workspace.scope)
    try:
        earlier = stored_profile(workspace.ledger, estate) or SourceProfile(tables={})
        wanted = set(assets) if has_news else set(assets) - earlier.tables.keys()
        if wanted and (taken := take_profile(workspace, only=wanted, earlier=earlier)).tables:
            changes = _recent_changes(earlier, symptoms(earlier, taken, workspace_outline(workspace).loaders))
            store_profile(
                workspace.ledger, estate, SourceProfile(tables=earlier.tables | taken.tables, changes=changes)
            )
    except TwinError as error:
        log.warning("The sources' profile was not stored. %s", error)


def _recent_changes(earlier: SourceProfile, since: Iterable[Symptom]) -> tuple[ProfiledChange, ...]:
    """The latest sign of each fault, of those that `earlier` holds and those found `since`."""
    now = datetime.now(UTC)
    kept = (change for change in earlier.changes if now - change.at < _CHANGES_KEPT)
    found = (ProfiledChange(**vars(symptom), at=now) for symptom in since)
    return tuple({(each.kind, each.asset, each.column): each for each in (*kept, *found)}.values())


def take_profile(
    workspace: Workspace, *, only: Collection[str] | None = None, earlier: SourceProfile | None = None
) -> SourceProfile:
    """Measure `only` these source tables; or else those of the `earlier` profile that it is for; or else all."""
    require_source(workspace)
    runner, contents = workspace.runner, contents_of(workspace)
    relations = runner.describe()
    naming, nodes = naming_of(workspace, relations), {node.relation: node for node in contents.nodes}
    if earlier and only is None:
        places = {asset: naming.relations.get(asset) or naming.find(asset) for asset in earlier.tables}
    else:
        outline = workspace_outline(workspace).assets
        places = {
            asset: name
            for asset, name in naming.relations.items()
            if name in relations and relations[name].kind is RelationKind.TABLE
            if (asset not in outline or outline[asset].is_source) and (only is None or asset in only)
            if name in nodes or is_in(workspace.scope.schemas, name)
        }
    log.info("Profiling %s", counted(len(places), "source table"))
    tables: dict[str, TableProfile] = {}
    unprofiled: dict[str, Unprofiled] = {}
    now = datetime.now(UTC)
    with runner.reader() as reader, slow_step("Profiling") as step:
        for asset, name in step.over(sorted(places.items())):
            if name is None or name not in relations or not relations[name].readable:
                unprofiled[asset] = _DENIED if name in relations else _GONE
                continue
            try:
                tables[asset] = profile_table(
                    reader,
                    runner.dialect,
                    relations[name],
                    now,
                    location=contents.file_sources.get(name),
                    loaded_at=nodes[name].loaded_at if name in nodes else None,
                    earlier=earlier.tables.get(asset) if earlier else None,
                )
            except StatementError as error:
                unprofiled[asset] = Unprofiled(reason=str(error))
    return SourceProfile(tables=tables, unprofiled=unprofiled)


def require_source(workspace: Workspace) -> None:
    if not facts_of(workspace.runner).has_source:
        cause = "This workspace has no warehouse whose rows could be profiled."
        raise InputError(cause, "Use one whose `warehouse` section connects to the real one.")
