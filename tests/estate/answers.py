"""Made-up answers of the MCP server, in the shapes that DataHub 1.5 gives. `test_captures.py` checks the shapes.

Each has the name of the capture that it stands for.
"""

from tests.support.catalog import dataset_urn

MODEL = dataset_urn("FLEET.marts.trips", "dbt")
TABLE = dataset_urn("fleet.marts.trips", "snowflake")
MEASURE = dataset_urn("fleet_report.distance", "powerbi")
JOB = "urn:li:dataJob:(urn:li:dataFlow:(spark,load,PROD),load_trips)"
DASHBOARD = "urn:li:dashboard:(looker,fleet)"
DEPLOYMENT = "urn:li:mlModelDeployment:(urn:li:dataPlatform:mlflow,arrival,PROD)"


def _dataset(urn, subtype, **more):
    return {"urn": urn, "name": "trips", "subTypes": {"typeNames": [subtype]}, **more}


def _row(entity, kind="DATASET", **more):
    return {"degree": 1, "entity": {**entity, "type": kind}, **more}


def _page(rows, total):
    return {"searchResults": rows, "total": total, "offset": 0, "returned": len(rows), "hasMore": False}


ANSWERS = {
    "lineage-table-ml-capped": {
        "downstreams": _page([_row(_dataset(MODEL, "Model")), _row(_dataset(TABLE, "Table"))], total=7)
    },
    "lineage-column-empty": {"downstreams": {"total": 0}},
    "lineage-column": {
        "downstreams": _page(
            [
                _row(_dataset(MODEL, "Model"), lineageColumns=["km"]),
                _row(_dataset(MEASURE, "Table"), lineageColumns=["KM"]),
            ],
            total=2,
        )
    },
    "lineage-data-job": {
        "downstreams": _page([_row({"urn": JOB, "properties": {"name": "Load trips"}}, "DATA_JOB")], total=1)
    },
    "entities": [
        _dataset(
            MODEL,
            "Model",
            properties={"name": "trips", "customProperties": [{"key": "materialization", "value": "table"}]},
            viewProperties={"language": "SQL", "logic": "select * from {{ ref('rides') }}", "materialized": True},
        ),
        _dataset(TABLE, "Table", properties={"name": "TRIPS"}),
        _dataset(MEASURE, "Table", viewProperties={"language": "dax", "logic": "SUM(km)", "materialized": False}),
        {"urn": DASHBOARD, "type": "DASHBOARD", "properties": {"name": "The fleet"}},
        {"urn": DEPLOYMENT, "error": f"Entity {DEPLOYMENT} is there, and its details are not"},
    ],
    "search": {
        "searchResults": [{"entity": {"urn": urn, "properties": {"name": "trips"}}} for urn in (MODEL, TABLE)],
        "start": 0,
        "count": 2,
        "total": 340,
    },
}
