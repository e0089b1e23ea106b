"""What the Snowflake runner sends, as seen by the stand-in."""

import json
import time
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from datahub_twin.conformance.harness import open_harness
from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.estate.scope import Place
from datahub_twin.ghosts.schemas import Present, WarehouseSchemas
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.marker import Marker
from datahub_twin.runners.protocol import Needs, StatementError
from datahub_twin.runners.snowflake import engine

ORDERS = RelationName("PUBLIC", "ORDERS")


def test_a_key_pair_logs_in(open_runner, server, tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    encryption = serialization.BestAvailableEncryption(b"open sesame")
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
    (tmp_path / "twin.p8").write_bytes(pem)
    with open_runner("&private_key_file=twin.p8", password="open sesame") as runner:
        assert ORDERS in runner.inventory().columns
    login = server.logins[-1]
    assert jwt.decode(login["TOKEN"], key.public_key(), ["RS256"])["sub"] == "TEST.TWIN"
    assert "open sesame" not in json.dumps(login)
    with open_runner("&private_key_file=twin.p8") as runner, pytest.raises(InputError, match="passphrase"):
        runner.inventory()


def test_each_session_is_tagged_limited_and_has_one_role(runner, server):
    server.statements.clear()
    with runner.shadow(Needs()):
        (name,) = server.databases
        parameters = server.logins[-1]["SESSION_PARAMETERS"]
    assert json.loads(parameters["QUERY_TAG"]).items() >= {"app": "datahub-twin", "for": name.lower()}.items()
    assert (parameters["STATEMENT_TIMEOUT_IN_SECONDS"], parameters["ABORT_DETACHED_QUERY"]) == (120, True)
    assert server.statements[0] == "use secondary roles none"
    assert server.databases == {}


@pytest.mark.parametrize(
    ("holder", "grant"),
    [
        ('role "TWIN"', ("INSERT", "TABLE", "{}.PUBLIC.ORDERS")),
        ('role "PUBLIC"', ("CREATE TABLE", "SCHEMA", "{}.PUBLIC")),
        ('role "a.b"', ("OWNERSHIP", "DATABASE", "{}")),
        ('database role "OTHER"."WRITER"', ("DELETE", "VIEW", '{}."x y".V')),
        ('role "TWIN"', ("MANAGE GRANTS", "ACCOUNT", "TEST")),
    ],
)
def test_a_role_that_could_write_gets_no_clone(runner, server, source, holder, grant):
    server.grants['role "TWIN"'] += [("USAGE", "ROLE", '"a.b"'), ("OWNERSHIP", "TABLE", "ELSEWHERE.PUBLIC.T")]
    server.grants['role "a.b"'] += [("USAGE", "DATABASE_ROLE", "OTHER.WRITER"), ("OPERATE", "WAREHOUSE", source.name)]
    assert all(check.ok for check in runner.checks())
    server.statements.clear()
    server.grants[holder].append((*grant[:2], grant[2].format(source.name)))
    with pytest.raises(WarehouseError, match=f"could change the source: it has {grant[0]}"), runner.shadow(Needs()):
        pass
    assert not any(" clone " in statement for statement in server.statements)
    assert [check.name for check in runner.checks() if not check.ok] == ["warehouse privileges"]


def test_views_that_name_the_source_see_the_fault_and_only_the_clone_is_written(source, server, tmp_path):
    at = f"{source.name}.public"
    source.send(f"create view {at}.named (n) as select {at}.orders.amt from {at}.orders")
    source.send(f"create materialized view {at}.total as select sum(n) as total from named")
    source.send(f"create dynamic table {at}.fresh target_lag = '1 hour' warehouse = w as select * from public.total")
    source.send(f"create secure view {at}.hidden as select amt from {at}.orders")
    source.send(f"create view {at}.behind as select * from {at}.hidden")
    source.send(f"create view {at}.words as select '{at}.orders' as word from {at}.custs")
    server.statements.clear()
    with open_harness(source, tmp_path) as harness:
        (name,) = server.databases
        assert harness.damage(harness.run("null_column", "orders", "amt")) == dict.fromkeys(
            ("named", "total", "fresh"), "changed"
        )
        assert [gap.relation.table for gap in harness.experimenter.prepared.shadow.gaps] == ["HIDDEN"]
        assert "cannot see its definition" in harness.experimenter.prepared.control.broken["PUBLIC", "BEHIND"]
        assert harness.experimenter.prepared.shadow.ask("select word from words").rows[0] == (f"{at}.orders",)
    written = [s for s in server.statements if s.split()[0].lower() not in ("select", "with", "show", "use")]
    written = [s for s in written if not s.startswith("alter session")]
    assert len(written) > 10
    assert [s for s in written if not s.partition('"')[2].startswith(f'{name}"')] == []


def test_the_cap_ends_the_work_and_the_clone_is_still_dropped(open_runner, server, monkeypatch):
    with open_runner("&max_warehouse_time=10m") as runner, runner.shadow(Needs()) as shadow:
        assert shadow.summarise(ORDERS).rows == 3
        later = time.monotonic() + 601
        monkeypatch.setattr(engine, "time", type("Clock", (), {"monotonic": lambda: later}))
        with pytest.raises(WarehouseError, match="600 s of warehouse time"):
            shadow.summarise(ORDERS)
    assert server.databases == {}


@pytest.mark.parametrize(
    ("number", "state", "raised"),
    [(630, "57014", StatementError), (606, "57P03", WarehouseError), (90073, "22000", WarehouseError)],
)
def test_trouble_with_the_warehouse_is_not_damage(runner, server, number, state, raised):
    with runner.shadow(Needs()) as shadow:
        server.failures["hash_agg"] = ("It stopped", number, state)
        with pytest.raises(raised, match="It stopped"):
            shadow.summarise(ORDERS)


def test_a_failed_teardown_is_told_and_cleaning_drops_only_twins_own(runner, server, caplog):
    server.failures["drop database"] = ("Not now", 1, "XX000")
    with runner.shadow(Needs()):
        (name,) = server.databases
    assert f"{name} may be left" in caplog.text
    server.failures.clear()
    gone = Marker.model_validate_json(server.databases[name][0]).model_copy(update={"started": -100})
    foreign = gone.model_copy(update={"name": "twin_shadow_foreign"})
    spared = {
        "TWIN_SHADOW_MINE": ("made by hand", "TWIN"),
        "TWIN_SHADOW_COPY": (gone.text, "TWIN"),
        "TWIN_SHADOW_FOREIGN": (foreign.text, "SYSADMIN"),
    }
    server.databases |= {**spared, name: (gone.text, "TWIN")}
    assert runner.clean() == [f"database {name}"]
    assert server.databases == spared


def test_a_large_database_is_listed_a_schema_at_a_time(runner, server):
    whole = runner.inventory()
    server.failures["columns where table_schema <>"] = (
        "Information schema query returned too much data.",
        90030,
        "22000",
    )
    assert runner.inventory() == whole
    assert [column.type for column in whole.columns[ORDERS][1:4]] == ["NUMBER(38,0)", "NUMBER(10,2)", "VARCHAR"]


def test_a_feature_on_a_view_that_no_longer_compiles_is_not_called_present(source, runner):
    def state(table):
        place = Place(source.name, RelationName("PUBLIC", table))
        return WarehouseSchemas([runner]).look(SimpleNamespace(name=table, place=place))

    source.execute("create table public.visits as select 1 as id, 2 as seconds")
    source.execute("create view public.durations as select seconds from public.visits")
    assert isinstance(state("DURATIONS"), Present)
    source.execute("alter table public.visits drop column seconds")
    assert state("DURATIONS").why.startswith("Twin cannot read the columns of DURATIONS")
    assert list(state("VISITS").columns) == ["ID"]
