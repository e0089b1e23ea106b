"""Which templates a changed macro or variable can reach."""

import pytest

from datahub_twin.check.differences import BUILDING, Differences, Version
from datahub_twin.check.jinja import Macros, jinja_words
from datahub_twin.dbt.manifest import Manifest


@pytest.mark.parametrize(
    "template",
    [
        "select {{ cut({'a': {'b': 1}}, var('least')) }} from orders",
        "{% set limits = [{'a': {'b': 1}}, var('least')] %} select 1 from orders",
        "select {{ cut('}}', var('least')) }} from orders {# {{ orders }} #}",
    ],
)
def test_a_tag_ends_where_jinja_ends_it(template):
    assert jinja_words(template) & {"least", "orders"} == {"least"}


@pytest.mark.parametrize(("search_order", "overrides"), [(["tools", "dbt"], True), (["dbt"], False)])
def test_a_package_replaces_a_macro_of_dbts_only_if_dispatch_leads_there(search_order, overrides):
    key = "macro.tools.postgres__create_table_as"
    macros = {"macro.dbt.default__create_table_as": {"package_name": "dbt"}, key: {"package_name": "tools"}}
    manifest = Manifest.model_validate({"nodes": {}, "macros": macros})
    settings = {"dispatch": [{"macro_namespace": "dbt", "search_order": search_order}]}
    building, _ = Macros(manifest, manifest, settings).overriding([key], same_target=True)
    assert bool(building) == overrides


def version(comment="a", latest=1):
    """`use` reads two versions of a model, one of them also as the latest."""
    nodes = {f"model.shop.v{n}": {"latest_version": latest} for n in (1, 2)}
    nodes["model.shop.use"] = {"depends_on": {"nodes": list(nodes)}}
    nodes = {key: {"unique_id": key, "name": key, "resource_type": "model", **each} for key, each in nodes.items()}
    document = {"nodes": nodes, "macros": {"macro.shop.comment": {"package_name": "shop", "macro_sql": comment}}}
    return Version(Manifest.model_validate(document), document, {"query-comment": "{{ comment() }}"})


def test_a_macro_reaches_every_model_through_the_projects_settings():
    assert [Differences(version(), version(comment=c)).of("model.shop.use") for c in "ab"] == [set(), {BUILDING}]


def test_the_latest_version_matters_although_the_inputs_stay_the_same():
    differ = [Differences(version(), version(latest=n)).may_compile_otherwise("model.shop.use") for n in (1, 2)]
    assert differ == [False, True]
