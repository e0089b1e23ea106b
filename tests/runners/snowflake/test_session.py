"""One login for a command, each way to log in, and the roles that a session has."""

import json
import os
import signal

import pytest
from snowflake.connector.connection import DEFAULT_CONFIGURATION

from datahub_twin.config import WarehouseConfig
from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Needs, StatementError
from datahub_twin.runners.snowflake.account import Account

ORDERS = RelationName("PUBLIC", "ORDERS")


def test_one_login_serves_every_task_and_the_teardown(open_runner, server):
    server.logins.clear()
    with open_runner("&authenticator=oauth") as runner:
        runner.describe()
        server.refuses_logins = True
        with runner.reader() as reader, runner.shadow(Needs()) as shadow:
            (clone,) = server.databases
            # Each finds its own database current, whichever ran last.
            assert reader.execute("select current_database()", None).rows == [(runner.database,)]
            assert shadow.summarise(ORDERS).rows == 3
            assert [s for s in server.statements if s.startswith("use database")][-1] == f'use database "{clone}"'
            assert clone.lower() in [s for s in server.statements if s.startswith("alter session")][-1]
        assert server.databases == {}
        assert runner.clean() == []
    (login,) = server.logins
    assert login["SESSION_PARAMETERS"]["CLIENT_SESSION_KEEP_ALIVE"] is True


def test_the_teardown_logs_in_again_only_if_the_session_is_lost(runner, server):
    server.logins.clear()
    with runner.shadow(Needs()) as shadow:
        server.end_sessions()
        with pytest.raises(WarehouseError, match="Session no longer exists"):
            shadow.summarise(ORDERS)
    assert (server.databases, len(server.logins)) == ({}, 2)


def test_a_signal_during_the_cloning_cancels_it_and_drops_the_clone(runner, server, monkeypatch):
    translated = server.translated

    def signalling(cursor, sql):
        result = translated(cursor, sql)
        if " clone " in sql:
            server.refuses_logins = True
            os.kill(os.getpid(), signal.SIGTERM)
        return result

    monkeypatch.setattr(server, "translated", signalling)
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), runner.shadow(Needs()):
            pass
    finally:
        signal.signal(signal.SIGTERM, usual)
    cloning = next(index for index, sql in enumerate(server.statements) if " clone " in sql)
    assert "cancel_all_queries" in server.statements[cloning + 1]
    assert server.databases == {}


@pytest.mark.parametrize(
    ("roles", "value", "writer"),
    [("", "", None), ("READER,LOADER", "READER,LOADER", 'role "LOADER"'), ("READER", "ALL", 'user "ME"')],
)
def test_secondary_roles_that_cannot_be_left_are_held_to_the_same_rule(runner, server, roles, value, writer):
    server.secondary_roles = json.dumps({"roles": roles, "value": value})
    with runner.shadow(Needs()) as shadow:
        assert shadow.summarise(ORDERS).rows == 3
    if writer:
        server.grants[writer].append(("INSERT", "TABLE", f"{runner.database}.PUBLIC.ORDERS"))
        with pytest.raises(WarehouseError, match="cannot leave, could change the source"), runner.shadow(Needs()):
            pass


def test_secondary_roles_that_cannot_be_named_stop_the_run(runner, server):
    server.secondary_roles = "something new"
    with pytest.raises(WarehouseError, match="cannot leave its secondary roles"), runner.shadow(Needs()):
        pass


def test_a_database_role_without_its_database_passes_only_if_snowflake_granted_it(runner, server):
    server.grants['role "PUBLIC"'] += [("USAGE", "DATABASE_ROLE", name, "") for name in ("CORTEX_USER", "SNOWFLAKE.A")]
    assert all(check.ok for check in runner.checks())
    server.grants['role "PUBLIC"'].append(("USAGE", "DATABASE_ROLE", "WRITER"))
    with pytest.raises(WarehouseError, match="database role WRITER, whose database"):
        runner.checks()


def test_an_error_keeps_its_cause_and_loses_the_values_of_rows(runner, server):
    server.failures["hash_agg"] = ("SQL execution error: Cannot parse 'secret' here", 100, "22000")
    with runner.shadow(Needs()) as shadow, pytest.raises(StatementError) as failure:
        shadow.summarise(ORDERS)
    assert str(failure.value) == "SQL execution error: Cannot parse <value>"
    server.failures[" clone "] = ("SQL execution error: Table 'BIG' has 2 locks", 100, "22000")
    with pytest.raises(WarehouseError, match="Table 'BIG' has 2 locks"), runner.shadow(Needs()):
        pass


@pytest.mark.parametrize("authenticator", ["oauth", "programmatic_access_token"])
def test_a_token_is_read_from_its_file(open_runner, server, tmp_path, authenticator):
    with open_runner(f"&authenticator={authenticator}&token_file_path=token", password=None) as runner:
        with pytest.raises(InputError, match="Cannot read the token"):
            runner.inventory()
        (tmp_path / "token").write_text("a-token\r\n", encoding="utf-8-sig")
        runner.inventory()
    assert (server.logins[-1]["AUTHENTICATOR"], server.logins[-1]["TOKEN"]) == (authenticator.upper(), "a-token")


@pytest.mark.parametrize(
    ("start", "options", "expected"),
    [
        ("", "workload_identity&workload_identity_provider=OIDC", {"workload_identity_provider": "OIDC", "token": "s"}),
        (
            "",
            "workload_identity&workload_identity_impersonation_path=a,b",
            {"workload_identity_impersonation_path": ["a", "b"]},
        ),
        ("", "oauth_client_credentials&oauth_client_id=id", {"oauth_client_id": "id", "oauth_client_secret": "s"}),
        ("me@", "externalbrowser&client_store_temporary_credential=true", {"client_store_temporary_credential": True}),
    ],
)
def test_other_logins_become_arguments_that_the_connector_has(start, options, expected):
    """The connector sends a workload's identity to Snowflake's hosts only, and the others need a third party."""
    url = f"snowflake://{start}account/shop?authenticator={options}"
    login = Account.of(WarehouseConfig(type="snowflake", url=url, password="s")).login()
    assert login.items() >= expected.items()
    assert login.keys() <= DEFAULT_CONFIGURATION.keys()
