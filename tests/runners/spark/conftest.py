"""One Spark for all these tests: a driver in this process, two executor processes, and Spark Connect on loopback."""

import itertools
import socket
from pathlib import Path

import pytest

from datahub_twin.conformance import Source, Traits

# They suit JVMs that live for minutes and tables of a few rows.
JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"
SMALL = {
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.files.minPartitionNum": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.locality.wait": "0",
}
NUMBERS = itertools.count()


class Cluster:
    def __init__(self, session, port, folder):
        self.session, self.folder = session, folder
        self.urls = {"local": "spark+local://", "connect": f"sc://127.0.0.1:{port}"}

    def sql(self, statement):
        return [tuple(row) for row in self.session.sql(statement).collect()]


class SparkSource(Source):
    traits = Traits(
        odd_table="order",
        odd_column="a b;--`é",
        case_tells_columns_apart=False,
        text_adds_up=True,
        json_type=None,  # sqlglot cannot write the suite's JSON for Spark, so VARIANT has a test of its own.
        hook="analyze table {{ this }} compute statistics",
        declares_keys=False,
    )

    def __init__(self, cluster, way):
        self._cluster, self._way = cluster, way
        self.schema = f"shop{next(NUMBERS)}"
        cluster.sql(f"create namespace {self.schema}")

    @property
    def warehouse(self):
        return {"type": "spark", "url": self._cluster.urls[self._way]}

    @property
    def dbt_output(self):
        return {"type": "spark", "method": "thrift", "host": "127.0.0.1", "schema": self.schema}

    def execute(self, sql):
        return self._cluster.sql(sql)

    def objects(self):
        folders = [path.name for path in self._cluster.folder.iterdir()]
        return [*(name for (name,) in self.execute("show namespaces")), *folders]

    def seal(self, table):
        files = list((self._cluster.folder / f"{table.schema}.db" / table.table).glob("*.parquet"))
        assert files
        for file in files:
            file.write_bytes(b"no longer Parquet")

    def kill_a_run(self, config, root, temporary):
        # Another process reaches this one's Spark through Connect.
        super().kill_a_run({"warehouse": {"type": "spark", "url": self._cluster.urls["connect"]}}, root, temporary)


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    import pyspark
    from pyspark.sql import SparkSession

    # The workers write into Spark's home.
    home, folder = tmp_path_factory.mktemp("spark-home"), tmp_path_factory.mktemp("spark-warehouse")
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        **SMALL,
        "spark.master": "local-cluster[2,1,1024]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        # Without its native library, Hadoop starts a process for each file and folder that it makes.
        "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
        "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
        "spark.local.dir": str(tmp_path_factory.mktemp("spark-local")),
        "spark.sql.warehouse.dir": str(folder),
        "spark.driver.extraJavaOptions": JAVA,
        "spark.executor.extraJavaOptions": JAVA,
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"SPARK_HOME": home, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SCALA_VERSION": "2.13"}.items():
            patch.setenv(name, str(value))
        session = SparkSession.builder.config(map=settings).getOrCreate()
    yield Cluster(session, port, folder)
    session.stop()
    gateway = pyspark.SparkContext._gateway
    gateway.shutdown()
    gateway.proc.stdin.close()
    gateway.proc.wait()


@pytest.fixture(scope="class")
def source(request, cluster):
    made = SparkSource(cluster, getattr(request.cls, "way", "connect"))
    yield made
    cluster.sql(f"drop namespace {made.schema} cascade")
