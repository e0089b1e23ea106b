"""`type: twin`, through DataHub's own `datahub actions` command. Kafka here is librdkafka's test broker."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
import yaml
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata import schema_classes as m
from datahub_actions.event.event_envelope import EventEnvelope
from datahub_actions.pipeline.pipeline import Pipeline, PipelineException

from datahub_twin import api
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.faults.scenario import Scenario
from datahub_twin.ghosts.findings import Scan
from datahub_twin.local import routes
from datahub_twin.local.changelog import VERSIONED
from datahub_twin.local.server import LocalCatalog
from datahub_twin.plugin.action import TwinActionConfig
from datahub_twin.processes import child_environment
from datahub_twin.watch.engine import Update
from datahub_twin.watch.queue import Queue
from datahub_twin.watch.upkeep import Upkeep
from tests.plugin.paths import python_path
from tests.support.actions import (
    SHIPPED,
    ChangeLog,
    RunningAction,
    change,
    mock_kafka,
    pipeline_like,
    run_action,
    until,
)
from tests.support.catalog import Catalog, schema
from tests.support.postgres import PASSWORD, SHOP, create_source
from tests.support.publishing import Shop

TOKEN = "marked-token-0815"
DYING = """
from datahub_twin.plugin.action import TwinAction
from datahub_twin.watch.upkeep import Upkeep

Upkeep.update = lambda *_, **__: 1 / 0
"""


@contextmanager
def serve(folder, **options):
    with LocalCatalog(folder / "catalog.db", token=TOKEN, **options) as server:
        yield Catalog(server.url, TOKEN)


def configure(folder, catalog, **sections):
    settings = {"server": catalog.url, "token": TOKEN, "platform_instance": "eu", "fast_mcp": True}
    (folder / "twin.yml").write_text(yaml.safe_dump({"catalog": settings, **sections}))


@pytest.fixture
def shop(tmp_path):
    with serve(tmp_path) as catalog:
        configure(tmp_path, catalog)
        yield Shop(catalog, "eu")


def has(shop, urn, name, value):
    return lambda: shop.catalog.properties(urn).get(f"twin.{name}") == [value]


def proof_holds(folder):
    with api.Workspace.open(folder / "twin.yml") as workspace:
        return api.prove(workspace).holds


def test_the_shipped_pipeline_follows_a_change_and_not_its_own_writes(shop, tmp_path):
    with run_action(SHIPPED / "twin.yml", tmp_path, shop.catalog.url, TOKEN) as action:
        action.until(lambda: action.metric("twin_events_total", verdict="own") == len(shop.urns))
        action.until(lambda: action.metric("twin_ranks_total") == 1 and action.metric("twin_queue_depth") == 0)
        log = ChangeLog(shop.catalog)

        shop.catalog.owners(shop.orders, "ada", "bo")

        action.until(has(shop, shop.orders, "bus_factor", 2))
        action.logs(r"Read 1 changed entities in .*: ranked, and wrote \d+ values. Queue depth 0")
        own = len(shop.urns) + len(log.texts()) - 1
        action.until(lambda: action.metric("twin_events_total", verdict="own") == own)
        assert (action.metric("twin_queue_depth"), action.metric("twin_ranks_total")) == (0, 2)
        assert action.metric("twin_failures_total", stage="update") == 0
        assert action.metric("twin_last_success_timestamp_seconds", stage="update") > 0

        shop.catalog.feature("sales", "amt", shop.orders)
        action.until(lambda: action.metric("twin_features", status="OK") == 1)
        shop.catalog.emit(shop.orders, schema(["id", "status"]))
        action.logs("The ML feature sales.amt is GHOSTED")
        assert action.stop() == 0
    assert "Twin's local catalog, not a DataHub server" in action.log
    assert TOKEN not in action.log
    assert "Traceback" not in action.log


@pytest.mark.slow
def test_the_shipped_kafka_pipeline_follows_a_change_past_a_malformed_message(shop, tmp_path):
    with (
        mock_kafka() as kafka,
        run_action(SHIPPED / "twin-kafka.yml", tmp_path, shop.catalog.url, TOKEN, **kafka.environment) as action,
    ):
        action.logs("Reconciled")
        log = ChangeLog(shop.catalog)
        shop.catalog.owners(shop.orders, "ada", "bo")
        (text,) = log.texts()
        kafka.send([b"no Avro", *kafka.encode([text.replace(",PROD)", ""), text])])
        action.until(has(shop, shop.orders, "bus_factor", 2))
        action.logs("Read 1 changed entities")

        own = log.texts()
        kafka.send(kafka.encode(own))
        action.until(lambda: action.metric("twin_events_total", verdict="own") == len(own))
        action.logs("Ignored a malformed event")
        assert (action.metric("twin_queue_depth"), action.metric("twin_ranks_total")) == (0, 2)
        assert action.stop() == 0


@pytest.mark.slow
def test_a_dead_worker_fails_its_pipeline_with_no_event_to_prompt_it(tmp_path):
    (tmp_path / "dying.py").write_text(DYING)
    pipeline = pipeline_like("twin.yml", tmp_path, type="dying:TwinAction")
    with serve(tmp_path) as catalog:
        configure(tmp_path, catalog)
        with run_action(pipeline, tmp_path, catalog.url, TOKEN, PYTHONPATH=python_path(tmp_path)) as action:
            assert action.process.wait(300) == 1
    assert "Twin's update worker died" in action.log
    assert "ZeroDivisionError" in action.log


@pytest.mark.slow
def test_a_pipeline_in_the_same_process_outlives_twins_that_fail(shop, tmp_path):
    (tmp_path / "dying.py").write_text(DYING)
    shipped = yaml.safe_load((SHIPPED / "twin.yml").read_text())
    actions = {
        "misspelt": {"type": "twin", "config": {"reverfy": {}}},
        "dying": {**shipped["action"], "type": "dying:TwinAction"},
        "other": {"type": "hello_world"},
    }
    for name, action in actions.items():
        (tmp_path / f"{name}.yml").write_text(yaml.safe_dump({**shipped, "name": name, "action": action}))
    files = [tmp_path / f"{name}.yml" for name in actions]
    environment = {"PYTHONPATH": python_path(tmp_path), "PYTHONUNBUFFERED": "1"}
    with run_together(files, tmp_path, shop.catalog.url, **environment) as process:
        process.logs("running pipeline with name misspelt")
        process.logs("running pipeline with name dying")
        shop.catalog.owners(shop.orders, "still-heard")
        process.logs("still-heard")
        assert process.stop() == 0
    assert "Did you mean reverify?" in process.log
    assert "ZeroDivisionError" in process.log


@contextmanager
def run_together(pipelines, folder, url, **environment):
    command = [Path(sys.executable).with_name("datahub"), "actions", *(f"--config={file}" for file in pipelines)]
    settings = child_environment({"DATAHUB_GMS_URL": url, "DATAHUB_GMS_TOKEN": TOKEN, **environment})
    with (
        (folder / "together.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=settings, stdout=log, stderr=log) as process,
    ):
        try:
            yield RunningAction(process, folder / "together.log")
        finally:
            process.kill()


def shared_by_the_process():
    root = logging.getLogger()
    return {
        "environment": dict(os.environ),
        "folder": Path.cwd(),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)],
        "logging": (root.level, list(root.handlers), list(root.filters)),
        "hooks": (sys.excepthook, threading.excepthook),
    }


def test_a_running_action_leaves_the_process_as_it_was(shop, tmp_path):
    before, threads = shared_by_the_process(), set(threading.enumerate())
    with closing(create(shop.catalog, tmp_path, catalog={"platform_instance": "eu", "fast_mcp": True})):
        until(has(shop, shop.orders, "verification", "inferred"))
        assert shared_by_the_process() == before
        until(lambda: all(thread.daemon for thread in set(threading.enumerate()) - threads))


def create(catalog, folder, /, topic=VERSIONED, **config):
    return Pipeline.create(
        {
            "name": "twin",
            "datahub": {"server": catalog.url, "token": TOKEN},
            "source": {"type": "datahub-cloud", "config": {"topics": [topic]}},
            "action": {"type": "twin", "config": {"workspace_dir": str(folder), **config}},
            "options": {"failed_events_dir": str(folder / "failed")},
        }
    )


def refusal(caplog, *arguments, **config):
    with closing(create(*arguments, **config)) as pipeline, pytest.raises(PipelineException, match="has stopped"):
        pipeline.run()
    (record,) = (record for record in caplog.records if record.levelno >= logging.ERROR)
    return record.getMessage()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"reverfy": {}}, "unknown key reverfy. Did you mean reverify?"),
        ({"reconcile_every": "soon"}, "write it like 90s"),
        ({"metrics_port": 70_000}, "metrics_port"),
        ({"reverify": {"enabled": True}}, "names no warehouse"),
        ({"config_file": "twin.yml"}, "either config_file or the keys inline"),
        ({"topic": "PlatformEvent_v1"}, f"Set source.config.topics to [{VERSIONED}]"),
    ],
)
def test_bad_config_is_one_line_and_a_failed_pipeline(tmp_path, caplog, config, message):
    with serve(tmp_path) as catalog:
        assert message in refusal(caplog, catalog, tmp_path, **config)


def test_a_server_without_the_events_route_is_refused_at_the_start(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(routes, "_ROUTES", [route for route in routes._ROUTES if "events" not in route[1]])
    with serve(tmp_path) as catalog:
        assert "EVENTS_API_ENABLED=true" in refusal(caplog, catalog, tmp_path)


def test_an_old_server_is_refused_at_the_start(tmp_path, caplog):
    with serve(tmp_path, version="1.5.0") as catalog:
        assert "1.7 or later" in refusal(caplog, catalog, tmp_path)


def test_a_taken_metrics_port_is_named(tmp_path, caplog):
    with serve(tmp_path) as catalog, socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot serve metrics" in refusal(caplog, catalog, tmp_path, metrics_port=taken.getsockname()[1])


def test_every_event_is_acknowledged(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(Upkeep, "update", lambda *_, **__: Update(frozenset(), Scan(at=0, against="catalog")))
    events = [change(shop.orders, "status", {}), change(shop.orders, "unheard_of"), change(None, None), "no event"]
    with closing(create(shop.catalog, tmp_path, metrics_port="")) as pipeline:
        assert [pipeline.action.act(EventEnvelope("any", event, {})) for event in events] == [True] * len(events)


def test_every_key_is_described():
    schema = TwinActionConfig.model_json_schema()
    fields = {**schema["properties"], **schema["$defs"]["ReverifySettings"]["properties"]}
    assert [name for name, field in fields.items() if "description" not in field and "$ref" not in str(field)] == []


def reshuffle_owners(shop, count, *last):
    """Each of these writes is an event that matters. The last on every dataset gives it the `last` owners."""
    proposals = []
    for number in reversed(range(count)):
        names = last if number < len(shop.urns) else [f"user{number // len(shop.urns) % 5}"]
        owners = m.OwnershipClass([m.OwnerClass(f"urn:li:corpuser:{name}", "TECHNICAL_OWNER") for name in names])
        proposals.append(MetadataChangeProposalWrapper(entityUrn=shop.urns[number % len(shop.urns)], aspect=owners))
    for start in range(0, count, 200):
        shop.catalog.graph.emit_mcps(proposals[start : start + 200])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shipped", "burst"),
    [("twin.yml", 2000), ("twin-kafka.yml", 10_000), pytest.param("twin.yml", 10_000, marks=pytest.mark.repeats)],
)
def test_sigkill_in_a_burst_of_events_loses_none(shop, tmp_path, shipped, burst):
    before_kill, after_kill = burst // 5, burst * 4 // 5
    # On a busy machine the burst has long gaps.
    pipeline = pipeline_like(shipped, tmp_path, quiet="8s", max_delay="10m")
    with ExitStack() as stack:
        kafka = stack.enter_context(mock_kafka()) if "kafka" in shipped else None
        environment = kafka.environment if kafka else {}
        with run_action(pipeline, tmp_path, shop.catalog.url, TOKEN, **environment) as first:
            first.logs("Reconciled")
            log = ChangeLog(shop.catalog)
            reshuffle_owners(shop, 100 if kafka else before_kill, "ada", "bo")
            if kafka:
                messages = kafka.encode(log.texts())
                kafka.send(messages * (before_kill // 100))
            first.until(lambda: first.metric("twin_events_total", verdict="queued") > before_kill // 2)
            first.process.kill()
            assert first.process.wait() == -signal.SIGKILL
        with closing(Queue(next((tmp_path / ".twin").glob("action-*.db")))) as queue:
            assert set(queue.take().touched) == set(shop.urns)

        with run_action(pipeline, tmp_path, shop.catalog.url, TOKEN, **environment) as second:
            second.logs("Reconciled")
            assert all(has(shop, urn, "bus_factor", 2)() for urn in shop.urns)
            if kafka:
                log.texts()
                reshuffle_owners(shop, 100, "ada", "bo", "cy")
                kafka.send(kafka.encode(log.texts()[-100:]) * (after_kill // 100))
            else:
                reshuffle_owners(shop, after_kill, "ada", "bo", "cy")
            # Kafka may have stored the offset of the first part; polling replays it.
            handled = after_kill if kafka else burst
            second.until(lambda: second.metric("twin_events_total", verdict="queued") >= handled)
            second.until(lambda: second.metric("twin_queue_depth") == 0)
            second.until(lambda: all(has(shop, urn, "bus_factor", 3)() for urn in shop.urns))
            assert second.metric("twin_ranks_total") <= 5
    assert proof_holds(tmp_path)


@pytest.mark.slow
def test_it_outlasts_a_catalog_outage_and_then_reverifies_a_scenario(postgres, tmp_path):
    source = create_source(postgres, SHOP + "create view ids as select id from orders")
    fault = parse_fault({"kind": "null_column", "asset": "public.orders", "column": "status"})
    reverify = {"enabled": True, "quiet": "100ms"}
    pipeline = pipeline_like("twin.yml", tmp_path, reconcile_every="3s", reverify=reverify, incidents="observed")
    with ExitStack() as running, ExitStack() as serving:
        catalog = serving.enter_context(serve(tmp_path))
        shop = Shop(catalog, "eu", source.name)
        configure(tmp_path, catalog, warehouse=source.warehouse)
        with api.Workspace.open(tmp_path / "twin.yml") as workspace:
            api.run_scenarios(workspace, [Scenario(fault, "blank-status")])
        action = running.enter_context(run_action(pipeline, tmp_path, catalog.url, TOKEN))
        action.logs("Reconciled")
        assert shop.incidents() == {}

        serving.close()
        action.logs(r"The update failed \(2 in a row, last success: 20")
        serving.enter_context(serve(tmp_path, port=int(catalog.url.rpartition(":")[2])))
        source.execute("create or replace view ids as select id, status from orders")
        catalog.emit(shop.ids, schema(["id", "status"]))

        action.until(lambda: shop.active_on(shop.ids))
        assert has(shop, shop.orders, "verification", "tested")()
        assert action.metric("twin_failures_total", stage="update") >= 2
        assert action.metric("twin_experiments_run_total") == 1
        assert action.stop() == 0
    assert PASSWORD not in action.log
