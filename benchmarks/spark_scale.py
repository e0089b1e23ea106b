"""Time experiments on Spark, with two executor processes, and watch the driver's memory.

Usage: python benchmarks/spark_scale.py ROWS
"""

import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pyspark
from pyspark.sql import SparkSession

from datahub_twin.config import ExperimentConfig, WarehouseConfig, parse_config
from datahub_twin.estate.model import Estate, Scope
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.prepared import prepare_shadow
from datahub_twin.experiment.trial import try_fault
from datahub_twin.faults.rows import DropRows
from datahub_twin.faults.schema import DropColumn
from datahub_twin.faults.values import NullColumn
from datahub_twin.names import RelationName
from datahub_twin.project.empty import EmptyProject
from datahub_twin.runners.spark.runner import SparkRunner
from datahub_twin.scratch import scratch_folder

ESTATE = """
create namespace shop;
create table shop.orders using parquet as
    select id, id % 1000 as cust, cast(id % 9973 / 100 as decimal(10, 2)) as amt, id % 89 / 7 as weight,
           if(id % 10 = 0, 'void', 'paid') as status, timestamp_seconds(1700000000 + id) as loaded_at
    from range(0, {rows}, 1, 4);
create table shop.custs using parquet as select id, concat('region ', id % 7) as region from range(1000);
create view shop.paid as select id, cust, amt, weight, loaded_at from shop.orders where status = 'paid';
create view shop.revenue as
    select region, sum(amt) as total from shop.paid p join shop.custs c on c.id = p.cust group by region;
create view shop.daily as select date(loaded_at) as day, sum(weight) as weight from shop.paid group by 1
"""
FAULTS = (
    NullColumn(asset="shop.orders", column="amt"),
    DropRows(asset="shop.orders"),
    DropColumn(asset="shop.orders", column="status"),
)


@contextmanager
def timed(what: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    print(f"{what}: {time.monotonic() - started:.1f} s", flush=True)


def peak_megabytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def main(rows: int, scratch: Path) -> None:
    # The workers write into Spark's home.
    for part in ("bin", "jars", "python"):
        (scratch / part).symlink_to(Path(pyspark.__file__).parent / part)
    os.environ.update(SPARK_HOME=str(scratch), SPARK_LOCAL_IP="127.0.0.1", SPARK_SCALA_VERSION="2.13")
    url = f"spark+local://?master=local-cluster[2,1,1024]&spark.sql.warehouse.dir={scratch / 'warehouse'}"
    with closing(SparkRunner(WarehouseConfig(type="spark", url=url), ExperimentConfig())) as runner:
        with timed(f"starting Spark and writing {rows:,} rows"):
            runner.describe()
            for statement in ESTATE.format(rows=rows).split(";"):
                SparkSession.builder.getOrCreate().sql(statement)
        started = time.monotonic()
        config = parse_config({"warehouse": {"type": "spark", "url": url}}, scratch, "the benchmark")
        inputs = ExperimentInputs(config, runner, EmptyProject(), Estate(Scope("spark"), {}, (), ()), scratch)
        with prepare_shadow(inputs, None) as prepared:
            orders = RelationName("shop", "orders")
            assert prepared.table(orders).rows == rows
            print(f"shadow and control: {time.monotonic() - started:.1f} s", flush=True)
            for fault in FAULTS:
                trial = try_fault(prepared, fault, orders)
                outcomes = ", ".join(f"{key} {seen.outcome}" for key, seen in trial.observed.items())
                print(f"{fault}: {trial.seconds:.1f} s ({outcomes or trial.detail})", flush=True)
        (driver,) = (child for child in psutil.Process().children() if child.name() == "java")
        own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"peak memory: Twin {own} MB, Spark's driver {peak_megabytes(driver)} MB")


if __name__ == "__main__":
    with scratch_folder("benchmark") as folder:
        main(int(sys.argv[1]), folder)
