"""From a trial to an outcome for every asset, including those that Twin could not see."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

import networkx as nx

from datahub_twin.estate.model import AssetKind, Estate
from datahub_twin.evidence.records import Observation, Outcome, Reason
from datahub_twin.experiment.file_readers import readers_of_same_files
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.question import TooNarrow
from datahub_twin.experiment.trial import Trial
from datahub_twin.graphs import reachable
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.model import NodeKind


def _unobserved(reason: Reason, detail: str) -> Observation:
    return Observation(outcome=Outcome.UNOBSERVED, reason=reason, detail=detail)


class Outcomes:
    """The catalog's edges serve here only to withhold judgement. They never make or unmake damage."""

    def __init__(self, prepared: PreparedShadow, estate: Estate, naming: Naming) -> None:
        self._prepared, self._estate, self._naming = prepared, estate, naming
        self._keys: dict[str, Key] = {naming.asset(key): key for key in prepared.graph.order() if _is_asset(key)}
        rebuilt: list[Key] = [*prepared.graph.models, *prepared.graph.views, *prepared.graph.consumers]
        self._left_out = {naming.asset(key) for key in rebuilt if _is_asset(key)} - self._keys.keys()
        self._inlined = {naming.asset(node.relation) for node in prepared.contents.nodes if node.is_inlined}
        self._inlined |= {asset.name for asset in estate.datasets if asset.is_inlined}
        self._inlined -= self._keys.keys()
        self._partial = {gap.relation: gap for gap in prepared.shadow.gaps if gap.relation}
        self._edges: nx.DiGraph[str] = nx.DiGraph((edge.upstream, edge.downstream) for edge in estate.table_edges)
        for name, key in self._keys.items():
            self._edges.add_edges_from((naming.asset(read), name) for read in prepared.graph.inputs(key))
        self._by_path = readers_of_same_files(prepared)
        for table, keys in self._by_path.items():
            self._edges.add_edges_from((naming.asset(table), naming.asset(key)) for key in keys if _is_asset(key))
        self._not_in_sql = set()
        for node in prepared.contents.nodes:
            if node.kind in (NodeKind.MODEL, NodeKind.SNAPSHOT) and not node.is_built and not node.is_inlined:
                self._not_in_sql.add(naming.asset(node.relation))
                self._edges.add_edges_from((naming.asset(read), naming.asset(node.relation)) for read in node.inputs)
        self._columns_read: dict[tuple[str, str], set[str]] = defaultdict(set)
        for edge in estate.column_edges:
            if estate.assets[edge.downstream].kind is not AssetKind.DATASET:
                self._columns_read[edge.upstream, edge.downstream].add(edge.upstream_column.split(".")[0].casefold())
        self._on_partial = {key: gap for name, gap in self._partial.items() for key in prepared.graph.below([name])}

    def observed(self, trial: Trial, predicted: Iterable[str]) -> dict[str, Observation]:
        faulted = self._faulted(trial)
        below = {name for each in faulted for name in self._below(each)} - faulted
        observed = {name: self._own(name, trial) for name in sorted((below | set(predicted)) - faulted)}
        opaque = {
            name
            for name in below - self._inlined
            if observed[name].reason in (Reason.BROKEN, Reason.NOT_EXECUTABLE)
            and (self._keys.get(name) not in trial.observed or self._reads_by_path(name, trial))
        }
        in_sight = {name for each in faulted for name in self._below(each, avoiding=opaque)}
        behind = defaultdict(list)
        for name in sorted(opaque):
            for hidden in self._below(name):
                behind[hidden].append(name)
        for name, obstacles in behind.items():
            if name in observed and observed[name].outcome is Outcome.UNCHANGED:
                if name in in_sight:
                    observed[name] = observed[name].model_copy(update={"behind": tuple(obstacles)})
                else:
                    reason = observed[obstacles[0]].reason or Reason.NOT_EXECUTABLE
                    observed[name] = _unobserved(reason, f"the fault could reach it only through {obstacles[0]}")
        return observed

    def not_built(self, trial: Trial, observed: Mapping[str, Observation]) -> dict[str, str]:
        """The datasets that read what an ordinary run damages, and whose own build Twin could not try; and why."""
        damaged = [name for name, seen in observed.items() if seen.damaged and not seen.latent]
        readers = reachable(
            (reader for name in (*sorted(self._faulted(trial)), *damaged) for reader in self._readers(name)),
            lambda name: self._readers(name) if name in self._inlined else (),
        )
        found = {
            name: observed[name].detail or ""
            for name in readers
            if name in observed and name not in self._inlined and not self._is_consumer(name)
            if observed[name].reason in (Reason.BROKEN, Reason.NOT_EXECUTABLE)
        }
        return found | {self._naming.asset(name): why for name, why in trial.only_in_full.items()}

    def queries(self, trial: Trial) -> dict[str, Observation]:
        return {str(key): self._explained(key, trial) for key in trial.observed if not _is_asset(key)}

    def at_risk(self, trial: Trial, observed: Mapping[str, Observation]) -> tuple[str, ...]:
        """The consumers that were damaged, and those that Twin cannot run but that read what was."""
        column = trial.fault.hit_column
        own: Collection[str] = [column.split(".")[0]] if column else []
        columns = dict.fromkeys(self._faulted(trial), own)
        columns |= {name: () if o.rows else o.columns for name, o in observed.items() if o.damaged}

        def unseen_readers(parent: str) -> Iterator[str]:
            """Those that Twin cannot run, and that read a damaged column or may read any."""
            hit = {name.casefold() for name in columns.get(parent, ())}
            for child in filter(self._is_consumer, self._estate.children.get(parent, ())):
                read = self._columns_read.get((parent, child))
                is_unseen = child in observed and observed[child].outcome is Outcome.UNOBSERVED
                if is_unseen and (not read or not hit or read & hit):
                    yield child

        return tuple(sorted(filter(self._is_consumer, reachable(columns, unseen_readers))))

    def _faulted(self, trial: Trial) -> set[str]:
        return set(map(self._naming.asset, (trial.relation, *trial.also_faulted)))

    def _is_consumer(self, name: str) -> bool:
        return name in self._estate.assets and self._estate.assets[name].kind is not AssetKind.DATASET

    def _below(self, name: str, avoiding: Collection[str] = ()) -> set[str]:
        """All that lies below an asset, without going on from those in `avoiding`."""
        found = reachable(self._readers(name), lambda asset: () if asset in avoiding else self._readers(asset))
        return set(found) - {name}

    def _readers(self, name: str) -> Iterable[str]:
        return self._edges.successors(name) if name in self._edges else ()

    def _own(self, name: str, trial: Trial) -> Observation:
        if name in self._left_out:
            raise TooNarrow(f"{name} is predicted to be hit")
        key = self._keys.get(name)
        if key is None:
            return _unobserved(Reason.NOT_EXECUTABLE, self._why_not_rebuilt(name))
        if key in self._prepared.control.broken:
            return _unobserved(Reason.BROKEN, f"it fails without the fault too: {self._prepared.control.broken[key]}")
        if self._reads_by_path(name, trial) and not (key in trial.observed and trial.observed[key].damaged):
            return _unobserved(Reason.NOT_EXECUTABLE, "it reads the faulted source's file by its path")
        if key in trial.observed:
            return self._explained(key, trial)
        baseline = self._prepared.control.baselines[key]
        if not baseline.summary.rows:
            return baseline.judge(baseline.summary)
        return Observation(outcome=Outcome.UNCHANGED, detail="it does not read the faulted asset")

    def _reads_by_path(self, name: str, trial: Trial) -> bool:
        return any(
            self._keys.get(name) in self._by_path.get(each, ()) for each in (trial.relation, *trial.also_faulted)
        )

    def _explained(self, key: Key, trial: Trial) -> Observation:
        observation = trial.observed[key]
        if not observation.damaged:
            gap = self._on_partial.get(key)
            return _unobserved(Reason.NOT_EXECUTABLE, str(gap)) if gap else observation
        graph = self._prepared.graph
        causes: set[Key] = {k for k in graph.inputs(key) if k in trial.observed and trial.observed[k].damaged}
        for faulted in (trial.relation, *trial.also_faulted):
            if faulted in graph.inputs(key):
                causes.update(graph.read_as(key, faulted))
        return observation.model_copy(update={"via": tuple(sorted(map(self._naming.asset, causes)))})

    def _why_not_rebuilt(self, name: str) -> str:
        if name in self._inlined:
            return "an ephemeral model has nothing to inspect"
        if self._is_consumer(name):
            return "Twin has no SQL for it"
        relation = self._naming.relations.get(name)
        if (emulation := self._prepared.emulation) and str(relation) in emulation.not_built:
            return emulation.not_built[str(relation)]
        if name in self._not_in_sql:
            return "Twin runs a Python model only on DuckDB, and with dbt.run_python"
        if relation in self._partial:
            return str(self._partial[relation])
        return (
            "it is filled by something other than dbt's SQL or a view" if relation else "the warehouse does not have it"
        )


def _is_asset(key: Key) -> bool:
    return not isinstance(key, Consumer) or key.is_asset
