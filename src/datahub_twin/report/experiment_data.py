"""What the page holds of one experiment, for when it is picked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from datahub_twin.evidence.edges import proven_edges
from datahub_twin.evidence.records import Experiment, Observation, Outcome, rows_words
from datahub_twin.experiment.missing_edges import MissingEdge, replay_command
from datahub_twin.predict.model import PREDICTORS
from datahub_twin.report.results import Result
from datahub_twin.report.words import moment

_LATENT = "latent: the next incremental run would hide it"


class ExperimentData:
    """`ids` gives each name its number."""

    def __init__(self, ids: Mapping[str, int], missing: Iterable[MissingEdge]) -> None:
        self._ids = ids
        self._missing: dict[tuple[str, str], list[MissingEdge]] = defaultdict(list)
        for edge in missing:
            self._missing[edge.upstream, edge.downstream].append(edge)

    def of(self, result: Result, experiment: Experiment) -> dict[str, Any]:
        ids, grades = self._ids, experiment.grades
        marks = [
            dict.fromkeys(g.hits, "h") | dict.fromkeys(g.missed, "m") | dict.fromkeys(g.false_alarms, "f") if g else {}
            for g in map(grades.get, PREDICTORS)
        ]
        observed = [
            (ids[name], o.outcome, "".join([m.get(name, "-") for m in marks]), [ids[v] for v in o.via], *_happened(o))
            for name, o in experiment.observed.items()
        ]
        return {
            "at": moment(result.at),
            "rows": rows_words(result.copied) + (", masked" if "masked" in result.copied else ""),
            "replay": replay_command(experiment),
            "detail": result.detail,
            "observed": observed,
            "grades": {p: (*result.grades[p], grade.precision, grade.recall) for p, grade in grades.items()},
            "missing": list(dict.fromkeys(self._edges_behind_misses(result, experiment))),
            "rowsChanged": [ids[name] for name, seen in experiment.observed.items() if seen.rows],
            "stalled": [ids[name] for name in result.also_faulted],
            "caughtBy": result.caught_by,
            "atRisk": [ids[name] for name in result.at_risk],
            "lapsedBy": [ids[name] for name in result.lapsed_by],
            "notes": list(dict.fromkeys((*experiment.notes, *(n for g in grades.values() for n in g.notes)))),
        }

    def _edges_behind_misses(self, result: Result, experiment: Experiment) -> Iterator[tuple[int, str, int, str]]:
        """The catalog's missing edges that this damage took: from which asset and column, to where, and why."""
        for victim in result.missed:
            for proven in proven_edges(experiment, victim):
                for edge in self._missing.get((proven.upstream, victim), ()):
                    if edge.table_edge_missing or proven.column in edge.upstream_columns:
                        column = "" if edge.table_edge_missing else proven.column
                        yield self._ids[edge.upstream], column, self._ids[victim], edge.why


def _happened(seen: Observation) -> tuple[str, tuple[str, ...]]:
    """A phrase, and the columns that follow it."""
    if seen.outcome is Outcome.UNCHANGED:
        return "Not compared, being unstable:" if seen.unstable_columns else "", seen.unstable_columns
    if seen.outcome is Outcome.BLOCKED:
        return "", ()
    remarks = "; ".join(filter(None, (seen.detail if seen.columns else None, _LATENT if seen.latent else None)))
    aside = f" ({remarks})" if remarks else ""
    if seen.rows:
        return "{:,} rows became {:,}".format(*seen.rows) + aside, ()
    if seen.columns:
        return f"Columns{aside}:", seen.columns
    return (seen.error or seen.detail or seen.reason or "") + aside, ()
