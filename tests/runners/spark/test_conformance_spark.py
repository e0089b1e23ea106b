"""The Spark runner, held to the promises of every runner: in a session of this process, and over Spark Connect.

Each promise is checked in one of the two ways. With TWIN_SPARK_BOTH_WAYS=1 it is checked in both.
"""

import os

import psutil
import pytest

from datahub_twin.conformance import (
    CleanupConformance,
    DbtConformance,
    FaultConformance,
    GeneratedConformance,
    LoadingConformance,
    ProfileConformance,
)

pytestmark = pytest.mark.spark
second_way = pytest.mark.skipif(not os.environ.get("TWIN_SPARK_BOTH_WAYS"), reason="TWIN_SPARK_BOTH_WAYS is not set")


def test_the_executors_are_processes_of_their_own(cluster):
    cluster.sql("select sum(id) from range(0, 10, 1, 2)")
    ours = set(psutil.Process().children(recursive=True))
    commands = [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]) if each in ours]
    assert sum("CoarseGrainedExecutorBackend" in command for command in commands) == 2


class TestFaults(FaultConformance):
    way = "local"


@second_way
class TestCleanup(CleanupConformance):
    way = "local"


@second_way
class TestDbt(DbtConformance):
    way = "local"


@second_way
class TestFaultsOverConnect(FaultConformance):
    way = "connect"


class TestCleanupOverConnect(CleanupConformance):
    way = "connect"


class TestDbtOverConnect(DbtConformance):
    way = "connect"


@second_way
class TestLoading(LoadingConformance):
    way = "local"


class TestLoadingOverConnect(LoadingConformance):
    way = "connect"


class TestGenerated(GeneratedConformance):
    way = "local"


@second_way
class TestGeneratedOverConnect(GeneratedConformance):
    way = "connect"


class TestProfile(ProfileConformance):
    way = "local"
