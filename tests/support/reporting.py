"""Workspaces whose ledgers hold known evidence, and a webhook that keeps what it is sent."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from datahub_twin.api.workspace import Workspace
from datahub_twin.estate.model import Asset, AssetKind, Column, ColumnEdge, Estate, Owner, Scope, TableEdge
from datahub_twin.evidence.records import Experiment, Grade, Observation
from datahub_twin.ghosts.findings import Finding, Model, Scan, SourceCheck
from datahub_twin.ghosts.store import FeatureRecord, Store
from datahub_twin.names import RelationName
from datahub_twin.publish.identity import estate_id

BOLD, SCRIPT, FORMULA = "<b>x</b>", "</script><script>document.title='run'</script>", "=1+1"
MARKDOWN = "*a*|`b` [c](http://d.test) <!channel> &amp; _e_\x01"
HOSTILE = (BOLD, SCRIPT, FORMULA, MARKDOWN)


def dataset(name, columns=("id",), **facts):
    urn = f"urn:li:dataset:(urn:li:dataPlatform:postgres,shop.{name},PROD)"
    listed = tuple(Column(column, column, "text") for column in columns)
    schema, _, table = name.rpartition(".")
    return Asset(name, urns=(urn,), relation=RelationName(schema, table), columns=listed, **facts)


def estate(assets, edges, column_edges=()):
    by_name = {asset.name: asset for asset in sorted(assets, key=lambda asset: asset.name)}
    tables, columns = sorted(TableEdge(*e) for e in edges), sorted(ColumnEdge(*e) for e in column_edges)
    return Estate(Scope("postgres"), by_name, tuple(tables), tuple(columns))


def shop(revenue_sql="select sum(amt) from raw.orders"):
    """The catalog does not know that `marts.audit` reads `raw.orders`, nor that `status` filters the revenue."""
    return estate(
        [
            dataset("raw.orders", ("id", "amt", "status", "note"), owners=(Owner("urn:li:corpuser:ada"),)),
            dataset("marts.revenue", ("total",), sql=revenue_sql),
            dataset("marts.ids", sql="select id from raw.orders"),
            dataset("marts.audit", sql="select 1"),
            Asset("chart:Sales", AssetKind.CHART, ("urn:li:chart:(looker,sales)",)),
        ],
        [("raw.orders", "marts.revenue"), ("raw.orders", "marts.ids"), ("marts.revenue", "chart:Sales")],
        [("raw.orders", "amt", "marts.revenue", "total"), ("raw.orders", "id", "marts.ids", "id")],
    )


@contextmanager
def workspace_with(root, stated, **sections):
    """Its catalog and its warehouse are named nowhere, so whatever reached for them would fail."""
    root.mkdir(exist_ok=True)
    (root / "twin.yml").write_text(json.dumps({"version": 1, **sections}))
    with Workspace.open(root / "twin.yml") as workspace:
        workspace.estate = stated
        yield workspace


def record(workspace, kind, column=None, noticed=None, damaged=(), predicted=(), asset="raw.orders", **facts):
    """Add an experiment that changed `damaged`, where column lineage named `predicted`."""
    below = [*workspace.estate.children[asset], *damaged]
    observed = dict.fromkeys(below, Observation(outcome="unchanged"))
    observed |= dict.fromkeys(damaged, Observation(outcome="changed", columns=("total",), via=(asset,)))

    def grade(victims):
        hit, named = set(damaged), set(victims)
        return Grade(hits=sorted(hit & named), missed=sorted(hit - named), false_alarms=sorted(named - hit))

    basis = workspace.basis()
    fields = {
        "fault": {"kind": kind, "asset": asset, **({"column": column} if column else {})},
        "status": "ran",
        "at": datetime.now(UTC),
        "observed": observed,
        "noticed": noticed,
        "grades": {
            "table_lineage": grade(workspace.estate.children[asset]),
            "column_lineage": grade(predicted),
            "twin": grade(damaged),
        },
        "basis": {name: basis[name] for name in (asset, *observed)},
    }
    experiment = Experiment(**fields | facts)
    workspace.ledger.record(experiment)
    return experiment


def sweep_shop(workspace):
    """One experiment of every kind of result."""
    revenue, ids, nothing = ["marts.revenue"], ["marts.ids"], {"observed": {}, "grades": {}}
    record(workspace, "null_column", "status", "silent", [*revenue, "marts.audit"], ids, at_risk=["chart:Sales"])
    record(workspace, "null_column", "id", "caught", ids, ids, caught_by=["not_null_ids_id"])
    record(workspace, "drop_column", "amt", "loud", revenue, revenue)
    record(workspace, "drop_column", "note")
    record(workspace, "duplicate_rows", None, "silent", revenue, revenue)
    record(workspace, "null_column", "note", status="not_applicable", detail="it is all null", **nothing)
    record(workspace, "revoke", status="error", detail="the shadow ran out of time", **nothing)


def hostile_estate():
    """Each name is a table, a column, an owner and a reader of the other tables."""
    sources = [dataset(name, HOSTILE, owners=(Owner(f"urn:li:corpuser:{name}"),)) for name in HOSTILE]
    readers = [dataset(f"{name}.{name}", sql="select 1") for name in HOSTILE]
    edges = [(source.name, reader.name) for source in sources for reader in readers]
    return replace(estate([*sources, *readers], edges), warnings=HOSTILE)


def fill_with_hostile_names(workspace):
    for name in HOSTILE:
        facts = {"title": name, "notes": [name], "caught_by": [name], "at_risk": [name]}
        record(workspace, "null_column", name, "silent", [f"{name}.{name}"], asset=name, **facts)
        record(workspace, "revoke", asset=name, status="error", detail=name, observed={}, grades={})
    store_features(workspace, dict.fromkeys(HOSTILE, "GHOSTED"))


def store_features(workspace, statuses, models=()):
    """Store a check of the ML features that found these statuses, by name."""
    now, checked = datetime.now(UTC), {}
    for name, status in statuses.items():
        source = SourceCheck(dataset="raw.orders", column=name, status=status, detail=f"{name} is {status}.")
        model = Model(urn="urn:li:mlModel:(urn:li:dataPlatform:mlflow,fraud,PROD)", name="fraud", in_production=True)
        urn = f"urn:li:mlFeature:(risk,{name})"
        finding = Finding(feature=urn, name=name, status=status, since=now, sources=[source], models=models or [model])
        checked[urn] = FeatureRecord(finding=finding, baselines={})
    Store(workspace.ledger, estate_id(workspace.scope)).save(Scan(at=now, against="warehouse"), checked, ())


class Webhook:
    """It answers with each of `statuses` in turn, and then with 200. None hangs up without an answer."""

    SECRET = "marked-webhook-secret-4711"

    def __init__(self):
        self.url = None
        self.statuses = []
        self.texts = []
        self.requests = 0


@contextmanager
def webhook_server():
    hook = Webhook()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hook.requests += 1
            status = hook.statuses.pop(0) if hook.statuses else 200
            if status == 200 and self.path.endswith(hook.SECRET):
                hook.texts.append(body["text"])
            if status:
                self.send_response(status)
                self.send_header("Location", hook.url)
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hook.url = f"http://127.0.0.1:{server.server_address[1]}/services/{hook.SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hook
        finally:
            server.shutdown()
