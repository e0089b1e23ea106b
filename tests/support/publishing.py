"""A small shop in a real local catalog, and a relay that shows or refuses what is sent to it."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
from datahub.metadata import schema_classes as m

from datahub_twin.evidence.records import Experiment, Grade, Observation


class Shop:
    """`orders` feeds `rev`, which has a dbt sibling, and `ids`. Only `rev.total` and `ids.id` have column edges."""

    def __init__(self, catalog, instance, database="shop"):
        self.catalog = catalog
        self.instance = instance
        self.orders = catalog.dataset(f"{database}.public.orders", ["id", "amt", "status"], instance=instance)
        self.ids = catalog.dataset(f"{database}.public.ids", ["id"], instance=instance)
        self.rev = catalog.dataset(f"{database}.public.rev", ["total"], instance=instance)
        self.model = catalog.dataset(f"{database}.public.rev", ["total"], platform="dbt", instance=instance)
        catalog.lineage(self.ids, [self.orders], {"id": [(self.orders, "id")]})
        catalog.lineage(self.model, [self.orders], {"total": [(self.orders, "amt")]})
        catalog.lineage(self.rev, [self.model], {"total": [(self.model, "total")]})
        catalog.owners(self.orders, "ada")
        self.urns = (self.orders, self.ids, self.rev, self.model)

    def own(self, entity_type):
        """The aspects of every incident, assertion or Document that is about this shop, by URN."""
        graph = self.catalog.graph
        found = {urn: graph.get_entity_semityped(urn) for urn in graph.list_all_entity_urns(entity_type, 0, 10_000)}
        return {urn: aspects for urn, aspects in found.items() if not set(self.urns).isdisjoint(_about(aspects))}

    def incidents(self, state=None):
        infos = {urn: aspects["incidentInfo"] for urn, aspects in self.own("incident").items()}
        return {urn: info for urn, info in infos.items() if state in (None, info.status.state)}

    def runs(self, assertion):
        return self.catalog.graph.get_timeseries_values(assertion, m.AssertionRunEventClass, {}, limit=100)

    def active_on(self, urn):
        summary = self.catalog.graph.get_aspect(urn, m.IncidentsSummaryClass)
        return [details.urn for details in summary.activeIncidentDetails] if summary else []


def _about(aspects):
    if "incidentInfo" in aspects:
        return aspects["incidentInfo"].entities
    if "documentInfo" in aspects:
        return [related.asset for related in aspects["documentInfo"].relatedAssets]
    return [aspects["assertionInfo"].customAssertion.entity]


def drill(scenario="lost-status", column="status", **facts):
    """Evidence in which `rev` changed unpredicted, and `ids` failed as predicted."""
    observed = {
        "public.rev": Observation(outcome="changed", columns=("total",), rows=(2, 0), via=("public.orders",)),
        "public.ids": Observation(outcome="failed", error='column "id" does not exist', via=("public.orders",)),
    }
    defaults = {
        "fault": {"kind": "null_column", "asset": "public.orders", "column": column},
        "status": "ran",
        "at": datetime.now(UTC),
        "observed": observed,
        "noticed": "loud",
        "grades": {"column_lineage": Grade(hits=("public.ids",), missed=("public.rev",))},
    }
    return Experiment(**{**defaults, "scenario": scenario, **facts})


class Relay:
    """Stands before a catalog. `answer(batch)` may return a status with which a write is answered, and not stored."""

    def __init__(self):
        self.url = None
        self.requests = []
        self.answer = lambda batch: None

    @property
    def writes(self):
        return [body for path, body in self.requests if "action=ingestProposal" in path]

    @property
    def proposals(self):
        return [proposal for body in self.writes for proposal in _batch(body)]


def _batch(body):
    return body.get("proposals") or [body["proposal"]]


@contextmanager
def relay_to(target):
    relay = Relay()

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = json.loads(raw) if raw else None
            relay.requests.append((self.path, body))
            status = relay.answer(_batch(body)) if "action=ingestProposal" in self.path else None
            content = b'{"message": "The relay said no"}'
            if status is None:
                headers = {name: self.headers[name] for name in ("Authorization",) if name in self.headers}
                response = requests.request(self.command, target + self.path, data=raw, headers=headers, timeout=60)
                status, content = response.status_code, response.content
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        relay.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield relay
        finally:
            server.shutdown()


def touching(aspect, status):
    """An answer for the relay: `status` for every batch that holds this aspect."""
    return lambda batch: status if any(proposal["aspectName"] == aspect for proposal in batch) else None
