"""A few of the pull requests of `benchmarks/gate_mutation.py`, with real dbt as the oracle."""

import pytest

from benchmarks.gate_mutation import MODES, Bench, forked_dbt
from benchmarks.pull_requests.generator import pull_request
from datahub_twin.estate.model import Asset, Column
from datahub_twin.names import RelationName
from tests.support.experiments import estate_of, workspace_on, write_project
from tests.support.postgres import PASSWORD, SHOP, create_source

FILES = {
    "models/all.yml": """
sources: [{name: shop, schema: public, tables: [{name: orders}, {name: custs}]}]
models: [{name: paid, columns: [{name: id, data_tests: [unique]}]}]
""",
    "macros/money.sql": "{% macro cents(amount) %}{{ amount }} * 100{% endmacro %}",
    "models/paid.sql": """
with all_orders as (select * from {{ source('shop', 'orders') }})
select
    id,
    cust,
    {{ cents('amt') }} as cents
from all_orders where status = 'paid' and amt > {{ var('least') }}
""",
    "models/totals.sql": """
select c.region, sum(p.cents) as cents from {{ source('shop', 'custs') }} as c
left join {{ ref('paid') }} as p on p.cust = c.id group by c.region
""",
    "models/everything.sql": "select * from {{ ref('totals') }}",
}


@pytest.fixture(scope="module")
def bench(postgres, tmp_path_factory):
    source, root = create_source(postgres, SHOP), tmp_path_factory.mktemp("mutation")
    project = write_project(root / "base", FILES, project={"vars": {"least": 2}})
    with forked_dbt() as forked, workspace_on(source, root, dbt={"project_dir": project}) as workspace:
        bench = Bench(workspace, source.admin, PASSWORD, root, forked)
        workspace.estate = estate_of(
            others=[
                Asset(
                    name,
                    relation=RelationName(*name.split(".")),
                    columns=tuple(Column(c, c, t) for c, t in types.items()),
                )
                for name, types in bench.oracle.project.columns.items()
            ]
        )
        yield bench


def test_a_seed_gives_one_pull_request_and_the_seeds_give_every_sort_of_file(bench):
    requests = [pull_request(bench.oracle.project, seed) for seed in range(100)]
    assert requests[:10] == [pull_request(bench.oracle.project, seed) for seed in range(10)]
    assert {path for request in requests for path in request.files} >= {*FILES, "dbt_project.yml"}


@pytest.mark.parametrize(
    ("kind", "edited", "is_harmful"),
    [("add_column", "public.totals", True), ("rename_cte", "public.paid", False), ("folder_hook", None, True)],
)
def test_the_gate_agrees_with_dbt(bench, kind, edited, is_harmful):
    requests = (pull_request(bench.oracle.project, seed) for seed in range(1000))
    seed = next(request.seed for request in requests if (request.kind, request.edited) == (kind, edited))
    line = bench.verdicts(seed)
    assert [line["harmful"], *(line[mode]["exit"] for mode in MODES)] == [is_harmful] * 3, line
