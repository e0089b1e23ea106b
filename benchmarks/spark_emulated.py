"""Sweep a dbt project in Spark's SQL on real Spark, and as an emulated Databricks, on the same generated rows.

python benchmarks/spark_emulated.py NEW_FOLDER
python benchmarks/emulation.py NEW_FOLDER/real.json NEW_FOLDER/emulated.json --by-table
"""

import logging
import sys
from pathlib import Path

import yaml
from pyspark.sql import SparkSession
from same_rows import sweep_both

from datahub_twin.api import Workspace, ingest_catalog
from datahub_twin.processes import silence_telemetry

SOURCES = {
    "users": {"id": "bigint", "email": "string", "signed_up": "date", "address": "struct<city:string,zip:string>"},
    "events": {
        "id": "bigint",
        "user_id": "bigint",
        "kind": "string",
        "sent_at": "timestamp",
        "payload": "string",
        "tags": "array<string>",
    },
    "orders": {"id": "bigint", "user_id": "bigint", "amount": "decimal(10,2)", "coupon": "string", "day": "date"},
}
MODELS = {
    "people": """select id, substring_index(lower(email), '@', -1) as domain, address.city as city,
        date_format(signed_up, 'yyyy-MM') as cohort from <users>""",
    "clicks": """select id, user_id, to_date(sent_at) as day, unix_timestamp(sent_at) as seconds, tags,
        get_json_object(payload, '$.page') as page from <events> where kind rlike '^(click|view)'""",
    "tagged": """select tag, count(*) as clicks, count(distinct user_id) as people
        from [clicks] lateral view explode(tags) exploded as tag group by tag""",
    "pages": """select user_id, concat_ws(',', sort_array(collect_set(page))) as pages, max(size(tags)) as most_tags
        from [clicks] group by user_id""",
    "pauses": """select id, seconds - lag(seconds) over (partition by user_id order by seconds, id) as pause
        from [clicks]""",
    "spend": """select user_id, sum(amount) as total, count_if(coupon is not null) as with_coupon,
        datediff(max(day), min(day)) as days from <orders> group by user_id""",
    "idle": "select p.id, p.domain from [people] p left anti join [spend] s on s.user_id = p.id",
    "cities": """select nvl(p.city, 'none') as city, p.cohort, sum(s.total) as total, max(s.days) as days,
        sum(if(s.with_coupon > 0, 1, 0)) as savers
        from [people] p left join [spend] s on s.user_id = p.id group by all""",
}


def write_project(folder):
    tables = [
        {"name": name, "columns": [{"name": column, "data_type": kind} for column, kind in columns.items()]}
        for name, columns in SOURCES.items()
    ]
    output = {"type": "spark", "method": "session", "host": "none", "schema": "marts"}
    files = {
        "dbt_project.yml": {"name": "shop", "profile": "shop", "version": "1.0"},
        "profiles.yml": {"shop": {"target": "a", "outputs": {"a": output}}},
        "models/sources.yml": {"sources": [{"name": "raw", "tables": tables}]},
    }
    (folder / "models").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content))
    for name, sql in MODELS.items():
        for source in SOURCES:
            sql = sql.replace(f"<{source}>", f"{{{{ source('raw', '{source}') }}}}")
        for model in MODELS:
            sql = sql.replace(f"[{model}]", f"{{{{ ref('{model}') }}}}")
        (folder / f"models/{name}.sql").write_text(sql)


def make_workspace(folder, warehouse, dbt):
    folder.mkdir()
    config = {"version": 1, "catalog": {"server": "local"}, "warehouse": warehouse}
    (folder / "twin.yml").write_text(yaml.safe_dump({**config, "dbt": {"project_dir": "../dbt", **dbt}}))
    with Workspace.open(folder / "twin.yml") as workspace:
        ingest_catalog(workspace)
    return folder / "twin.yml"


def main(folder):
    logging.basicConfig(format="[%(relativeCreated)7.0f ms] %(message)s")
    logging.getLogger("datahub_twin").setLevel(logging.INFO)
    silence_telemetry()
    write_project(folder / "dbt")
    settings = {"spark.sql.warehouse.dir": str(folder / "warehouse"), "spark.sql.shuffle.partitions": 1}
    spark = SparkSession.builder.master("local[1]").config(map={**settings, "spark.ui.enabled": False}).getOrCreate()
    spark.sql("create namespace raw")
    for name, columns in SOURCES.items():
        listed = ", ".join(f"{column} {kind}" for column, kind in columns.items())
        spark.sql(f"create table raw.{name} ({listed}) using parquet")
    on_spark = {"type": "spark", "url": "spark+local://", "rows": {"effort": 1}}
    real = make_workspace(folder / "real", on_spark, {"profiles_dir": "../dbt"})
    emulated = make_workspace(folder / "emulated", {"type": "emulated", "dialect": "databricks"}, {})
    sweep_both(real, emulated, folder, ["null_column", "drop_column"])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
