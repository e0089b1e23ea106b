"""All that a comparison says may go wrong, before anything is built."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from datahub_twin.check.changes import Comparison
from datahub_twin.check.checks import checks_at_risk
from datahub_twin.check.edits import Edit
from datahub_twin.check.model import ChangeKind, Doubt, Finding, Problem, ProjectChange
from datahub_twin.check.readers import Harmed, Readers
from datahub_twin.check.victims import Victims, merged, that_matter
from datahub_twin.dbt.constraints import enforced_on
from datahub_twin.estate.model import Asset, Estate
from datahub_twin.evidence.records import Outcome
from datahub_twin.graphs import reachable
from datahub_twin.phrases import listed
from datahub_twin.predict.model import Code, Constraints, Definition
from datahub_twin.predict.sql.unmodelled import words
from datahub_twin.project.declared import Declared

log = logging.getLogger(__name__)

_READ_BY_NOTHING = ("test.", "unit_test.", "operation.", "exposure.")


def predict(
    comparison: Comparison, estate: Estate, code_of_head: Callable[[], Code]
) -> tuple[list[Finding], list[str]]:
    """The findings, and what the predictor said about its limits."""
    own = [*(found for edit in comparison.edits for found in _of_itself(edit)), *checks_at_risk(comparison)]
    own += (found for edit in comparison.edits for found in _of_columns_not_stored(comparison, edit))
    upstream = (change for change, edit in comparison.changes.items() if not edit.key.startswith(_READ_BY_NOTHING))
    if all(change.kind is ChangeKind.EDITED for change in upstream) and not any(found.breaks for found in own):
        return own, []
    log.info("Following the changes through the head's SQL")
    estate, code = _after_the_change(comparison, estate, code_of_head())
    victims, findings = Victims(estate, code), list[Finding]()
    datasets = comparison.base.relations.keys() | comparison.head.relations.keys()
    for edit in comparison.edits:
        failure = next((problem for problem in edit.problems if not problem.doubt), None)
        for change in edit.changes if edit.key in datasets else ():
            if edit.key.startswith("source.") and comparison.has_moved(edit.key):
                findings += _of_moved_source(comparison, edit, change, victims)
            else:
                findings += _of_change(edit, change, victims)
            if failure:
                findings += victims.below_a_failure(edit.asset, change)
        if edit.key in code.declared.names:
            findings += _of_dependants(comparison, edit, code.declared)
    worst = {found.victim: False for found in findings} | {found.victim: True for found in findings if found.breaks}
    for harmed in Readers(comparison, estate, code).harmed():
        # The predictor knows better which change is to blame.
        if harmed.reader not in worst or (harmed.fails and not worst[harmed.reader]):
            findings += _of_reader(harmed, victims)
    return [*that_matter(merged(findings), comparison.changes, estate), *own], sorted(victims.notes)


def without_the_needless(findings: Iterable[Finding]) -> list[Finding]:
    """A change that has a victim fails the gate anyway, so what merely may happen to its own model is left out."""

    def is_about_itself(found: Finding) -> bool:
        return found.may_fail or (found.victim == found.change.asset and not found.breaks)

    every = list(findings)
    with_victims = {found.change for found in every if not is_about_itself(found)}
    return merged(found for found in every if not (is_about_itself(found) and found.change in with_victims))


def _of_itself(edit: Edit) -> Iterator[Finding]:
    problem = next((problem for problem in edit.problems if not problem.doubt), None)
    if edit.problems and not problem:
        doubt = Doubt.VALUES if any(each.doubt is Doubt.VALUES for each in edit.problems) else Doubt.BUILD
        problem = Problem(listed(dict.fromkeys(each.why for each in edit.problems), 2), doubt)
    for change in edit.changes:
        if problem:
            yield Finding.of_problem(change, edit.asset, problem)
        if edit.is_indirect and change.kind is not ChangeKind.EDITED:
            why = "its own file is not edited"
            yield Finding(change=change, victim=edit.asset, outcome=Outcome.CHANGED, why=why)


def _of_change(edit: Edit, change: ProjectChange, victims: Victims) -> list[Finding]:
    findings = victims.of(change)
    if change.column in edit.of_unknown_type:
        harmed = {found.victim for found in findings}
        findings += (found for found in victims.naming(change) if found.victim not in harmed)
    return findings


def _of_columns_not_stored(comparison: Comparison, edit: Edit) -> Iterator[Finding]:
    """An incremental model ignores a new column unless it is told otherwise, so the edits that read one may fail."""
    for reader in comparison.edits if edit.not_stored else ():
        if edit.key in comparison.inputs(reader.key):
            node, resource = comparison.head.manifest.datasets.get(reader.key), comparison.head.version.resources
            text = comparison.head_sql(node, at_any_cost=True) if node else str(resource[reader.key])
            for change in edit.changes:
                if change.column in edit.not_stored and (not text or words(change.column) <= words(text)):
                    why = f"it names {change.subject}, which that table gets only in a full refresh"
                    yield Finding.of_problem(change, reader.asset, Problem(why, Doubt.BUILD))


def _of_moved_source(comparison: Comparison, edit: Edit, change: ProjectChange, victims: Victims) -> Iterator[Finding]:
    """The table that it now names is as it was, so only those who read it as this source are harmed."""
    for key, node in comparison.head.manifest.datasets.items():
        if not node.is_ephemeral and edit.key in comparison.inputs(key):
            reader = comparison.naming.asset(comparison.head.relations[key])
            whole = [ProjectChange(kind=ChangeKind.CHANGED, asset=reader)]
            yield from _of_reader(Harmed(reader, [change], (), f"now reads {edit.asset}", passes_on=whole), victims)


def _of_dependants(comparison: Comparison, edit: Edit, declared: Declared) -> Iterator[Finding]:
    """The metrics, saved queries and exposures that rest on a changed semantic model or metric."""
    for change in (change for change in edit.changes if change.kind is ChangeKind.CHANGED):
        for key, name in declared.names.items():
            if key != edit.key and edit.key in reachable([key], comparison.differences.parents):
                why = f"depends on {edit.asset}"
                yield Finding(change=change, victim=name, outcome=Outcome.CHANGED, why=why, doubt=Doubt.TABLE_EDGE)


def _of_reader(harmed: Harmed, victims: Victims) -> Iterator[Finding]:
    outcome = Outcome.FAILED if harmed.fails else Outcome.CHANGED
    for cause in harmed.causes:
        own = Finding(change=cause, victim=harmed.reader, outcome=outcome, why=harmed.why, doubt=harmed.doubt)
        yield own.model_copy(update={"via": harmed.via})
        if harmed.fails:
            yield from victims.below_a_failure(harmed.reader, cause)
        for found in (found for change in harmed.passes_on for found in victims.of(change, cause)):
            yield (
                found.model_copy(update={"outcome": Outcome.CHANGED, "doubt": harmed.doubt}) if harmed.doubt else found
            )


def _after_the_change(comparison: Comparison, estate: Estate, code: Code) -> tuple[Estate, Code]:
    """Victims are predicted from the new SQL, so a reader that the same pull request adapts is none."""
    head, asset_of = comparison.head, comparison.naming.asset
    touched = {edit.key for edit in comparison.edits}
    assets, definitions = dict(estate.assets), dict(code.definitions)
    for key, node in head.manifest.datasets.items():
        name = asset_of(head.relations[key])
        earlier = comparison.base.relations.get(key)
        if name not in assets:
            columns = assets[asset_of(earlier)].columns if earlier and asset_of(earlier) in assets else ()
            materialization = node.config.get("materialized")
            database, relation = head.relations[key].database, head.relations[key].in_database(None)
            assets[name] = Asset(
                name, database=database, relation=relation, materialization=materialization, columns=columns
            )
        is_stale = not head.is_checkout and (
            key in touched or not touched.isdisjoint(_moved(comparison, node.depends_on.nodes))
        )
        if (
            node.resource_type in ("model", "snapshot")
            and not node.is_ephemeral
            and (is_stale or name not in definitions)
        ):
            definitions.pop(name, None)
            if sql := comparison.head_sql(node, at_any_cost=is_stale):
                definitions[name] = Definition(
                    statements=(sql,),
                    materialization=node.config.get("materialized"),
                    template=node.raw_code,
                    declared_inputs=tuple(asset_of(head.relations[parent]) for parent in comparison.inputs(key)),
                    constraints=Constraints(**enforced_on(node).model_dump()),
                )
    estate = replace(estate, assets=dict(sorted(assets.items())))
    declared = Declared.of(comparison.head_consumers(), estate, asset_of)
    definitions = {name: each for name, each in definitions.items() if name not in code.declared.statements}
    definitions |= {name: Definition(statements) for name, statements in declared.statements.items()}
    return declared.added_to(estate), replace(code, definitions=definitions, declared=declared)


def _moved(comparison: Comparison, keys: Iterable[str]) -> Iterator[str]:
    return (key for key in keys if comparison.base.relations.get(key) != comparison.head.relations.get(key))
