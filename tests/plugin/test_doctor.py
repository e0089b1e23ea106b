"""What `twin doctor` says about the catalog."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from datahub_twin.api.workspace import Workspace
from datahub_twin.cli.setup import doctor
from datahub_twin.estate.model import Asset, AssetKind
from datahub_twin.local import routes
from datahub_twin.local.graphql import queries
from datahub_twin.local.server import LocalCatalog
from datahub_twin.local.wire import Refusal
from tests.support.catalog import dataset_urn
from tests.support.experiments import estate_of
from tests.support.relay import dead_proxy

TOKEN = "marked-token-0815"
ORDERS = Asset("public.orders", urns=(dataset_urn("shop.public.orders"),))


@pytest.fixture
def examine(tmp_path, monkeypatch):
    monkeypatch.setattr(Workspace, "estate", estate_of(others=[ORDERS]))

    def examine(token=TOKEN, documents=True, **options):
        """Return the exit status, and the checks by name."""
        with LocalCatalog(tmp_path / "catalog.db", token=TOKEN, **options) as server:
            publish = {"incidents": "missed", "documents": documents}
            config = {"catalog": {"server": server.url, "token": token}, "publish": publish}
            (tmp_path / "twin.yml").write_text(json.dumps(config))
            result = CliRunner().invoke(doctor, ["--config", str(tmp_path / "twin.yml"), "--json"])
        assert TOKEN not in result.output
        return result.exit_code, {check["name"]: check for check in json.loads(result.stdout)["checks"]}

    return examine


@pytest.fixture
def policies(monkeypatch):
    """The local catalog has no policies. This stands in for DataHub's answer, by type of resource."""
    granted = dict.fromkeys(["DATASET", "STRUCTURED_PROPERTY", "ASSERTION", "DOCUMENT", "INCIDENT"], ("EDIT_ENTITY",))
    granted[None] = ("MANAGE_STRUCTURED_PROPERTIES",)

    def answer(_, arguments):
        return {"privileges": list(granted[arguments["input"].get("resourceSpec", {}).get("resourceType")])}

    monkeypatch.setitem(queries._FIELDS, "me", lambda *_: {"corpUser": "urn:li:corpuser:robot"})
    monkeypatch.setitem(queries._FIELDS, "getGrantedPrivileges", answer)
    return granted


def test_a_token_with_every_privilege_passes(examine, policies):
    status, checks = examine()
    assert (status, list(checks)) == (0, ["catalog", "catalog version", "estate", "privileges", "events route"])
    written = "datasets, structured properties, assertions, documents, incidents"
    assert checks["privileges"]["detail"].endswith(f"may write {written}")


def test_each_missing_privilege_is_named(examine, policies):
    policies |= {"DATASET": ("EDIT_ENTITY_PROPERTIES",), "INCIDENT": (), None: ()}
    status, checks = examine()
    lacking = "lacks Edit Entity on datasets, Edit Entity on incidents, Manage Structured Properties"
    assert (status, checks["privileges"]["detail"]) == (1, f"to write, urn:li:corpuser:robot {lacking}")


def test_an_estate_with_features_needs_documents_too(examine, policies, monkeypatch):
    feature = Asset("ml_feature:spend", AssetKind.ML_FEATURE, ("urn:li:mlFeature:(shop,spend)",))
    monkeypatch.setattr(Workspace, "estate", estate_of(others=[ORDERS, feature]))
    policies["DOCUMENT"] = ()
    assert examine(documents=False)[1]["privileges"]["detail"].endswith("lacks Edit Entity on documents")


def test_the_documents_of_datasets_need_their_privilege_unless_they_are_off(examine, policies):
    policies["DOCUMENT"] = ()
    assert (examine()[0], examine(documents=False)[0]) == (1, 0)


def test_an_estate_that_search_gave_only_in_part_is_a_warning(examine, policies, monkeypatch):
    monkeypatch.setattr(Workspace, "estate", replace(estate_of(others=[ORDERS]), shortfalls=("Some are missing.",)))
    status, checks = examine()
    assert (status, checks["search"]["verdict"], checks["search"]["detail"]) == (0, "warning", "Some are missing.")


def test_a_proxy_and_a_login_meant_for_elsewhere_do_not_get_in_the_way(examine, policies, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login somebody password else")
    with dead_proxy() as proxy:
        for name, value in {**proxy, "NETRC": str(tmp_path / "netrc")}.items():
            monkeypatch.setenv(name, value)
        assert {check["verdict"] for check in examine()[1].values()} == {"ok"}


def test_privileges_that_cannot_be_asked_about_do_not_pass(examine, policies, monkeypatch):
    monkeypatch.delitem(queries._FIELDS, "getGrantedPrivileges")
    assert "would not say" in examine()[1]["privileges"]["detail"]


def test_an_old_server_fails(examine):
    status, checks = examine(version="1.5.0")
    assert (status, [name for name, check in checks.items() if not check["ok"]]) == (1, ["catalog version"])


def test_a_wrong_token_is_said_once(examine):
    status, checks = examine(token="wrong")
    assert (status, list(checks)) == (1, ["catalog"])


@pytest.mark.parametrize(("refusal", "fix"), [(403, "Get Metadata Change Log Events"), (404, "EVENTS_API_ENABLED")])
def test_a_closed_events_route_is_a_warning_with_its_fix(examine, monkeypatch, refusal, fix):
    def refuse(*_):
        raise Refusal("No", refusal)

    monkeypatch.setattr(routes, "_ROUTES", [("GET", "/openapi/v1/events/poll", "", refuse), *routes._ROUTES])
    status, checks = examine()
    assert (status, checks["events route"]["verdict"]) == (0, "warning")
    assert fix in checks["events route"]["fix"]


def test_an_empty_local_catalog_is_told_its_next_step(tmp_path):
    (tmp_path / "twin.yml").write_text("catalog: {server: local, platform: postgres}")
    result = CliRunner().invoke(doctor, ["--config", str(tmp_path / "twin.yml"), "--json"])
    (open_point,) = (check for check in json.loads(result.stdout)["checks"] if not check["ok"])
    assert (result.exit_code, open_point["verdict"]) == (0, "warning")
    assert "twin catalog ingest" in open_point["fix"]
