"""The gate against real dbt, on seeded pull requests to the project of any workspace that has a Postgres dump.

    python benchmarks/gate_mutation.py demo/twin.yml --seeds 300 --out commerce.jsonl [--shard 0/2]
    python benchmarks/gate_mutation.py --summary commerce.jsonl

A pull request is harmful if `dbt build` fails, or if a model other than the edited one changes. Each gets that verdict,
the gate's, and the gate's with --verify, as one line of the file. Seeds that the file has are skipped, so a run can be
taken up again, and shards can share a file. The base is built and parsed once. It exits 1 if a harmful one passes.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from psycopg.sql import SQL, Identifier
from pydantic import SecretStr

from datahub_twin.api.checking import gate_of
from datahub_twin.api.workspace import Workspace
from datahub_twin.check.opening import Opening
from datahub_twin.dbt import worker_client
from datahub_twin.errors import TwinError
from datahub_twin.processes import collect_seldom, silence_telemetry
from datahub_twin.runners.postgres.connection import Address
from datahub_twin.runners.postgres.dump_source import restored

if not __package__:
    sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.pull_requests.forked_dbt import ForkedDbt
from benchmarks.pull_requests.generator import pull_request
from benchmarks.pull_requests.oracle import Oracle, check_out

MODES = {"predicted": False, "verified": True}


class Bench:
    """`workspace` has the base as its project, and as its warehouse the database that `admin` connects to."""

    def __init__(self, workspace, admin, password, scratch, forked):
        """`password` is that of the role in the project's profile."""
        self._workspace, self._scratch, self._forked, dbt = workspace, scratch, forked, workspace.dbt
        user, database = dbt.profile.output["user"], admin.parameters["dbname"]
        place = {"host": admin.parameters["host"], "port": int(admin.parameters["port"])}
        output = {"type": "postgres", "user": user, "schema": dbt.profile.output["schema"], "dbname": database, **place}
        output["password"] = password
        profile = {dbt.profile.name: {"target": dbt.profile.target, "outputs": {dbt.profile.target: output}}}
        connection = {**place, "user": admin.parameters["user"], "password": admin.password}
        self.oracle = Oracle(forked, connection, database, profile, dbt.folder, scratch, workspace.config.dbt.vars)
        self._base = Opening("base", ExitStack(), dbt, None).side()

    def verdicts(self, seed):
        request = pull_request(self.oracle.project, seed)
        started = _cpu_seconds() + self._forked.cpu_seconds
        truth = self.oracle.truth_of(request)
        line = {
            "seed": seed,
            "kind": request.kind,
            "meant_neutral": request.is_meant_neutral,
            "files": list(request.files),
        }
        line |= {"failed": truth.failed, "changed": truth.changed}
        line["harmful"] = bool(truth.failed or set(truth.changed) - {request.edited})
        line |= self._of_the_gate(request)
        return line | {"cpu_seconds": round(_cpu_seconds() + self._forked.cpu_seconds - started, 1)}

    def _of_the_gate(self, request):
        folder, found = self._scratch / "head", {}
        shutil.rmtree(folder, ignore_errors=True)
        check_out(self._workspace.dbt.folder, request.files, folder)
        with ExitStack() as stack:
            head = Opening("head", stack, self._workspace.dbt, folder)
            for mode, verify in MODES.items():
                try:
                    result = gate_of(self._workspace, verify=verify).between(self._base, head.side())
                    reasons = [f"{each.victim}: {each.why}" for each in result.blocking]
                    found[mode] = {"exit": 1 if reasons else 0, "why": reasons[:3]}
                except TwinError as error:
                    found[mode] = {"exit": 2, "why": [error.cause]}
        return found


def _cpu_seconds():
    """Of this process and of the children that have ended. The Postgres servers are not among them."""
    return sum(os.times()[:4])


@contextmanager
def forked_dbt():
    """Twin's own dbt workers, too, are forked while this lasts."""
    with closing(ForkedDbt()) as forked, patch.object(worker_client, "start_worker", forked.start_worker):
        yield forked


@contextmanager
def bench_for(config_file):
    with forked_dbt() as forked, Workspace.open(config_file) as original, tempfile.TemporaryDirectory() as scratch:
        warehouse = original.config.warehouse
        if warehouse.type != "postgres" or not warehouse.dump:
            sys.exit("The oracle builds in a copy of warehouse.dump, which this workspace lacks.")
        with restored(warehouse.dump, Address.parse(warehouse.url, None, "warehouse.url")) as (reader, admin):
            live = warehouse.model_copy(
                update={"url": reader.url, "password": SecretStr(reader.password), "dump": None}
            )
            with Workspace(original.config.model_copy(update={"warehouse": live}), Path(scratch)) as workspace:
                workspace.estate = original.estate
                _let_in(workspace.dbt.profile.output["user"], admin)
                yield Bench(workspace, admin, admin.password, Path(scratch), forked)


def _let_in(role, admin):
    """A dump without owners lacks the role that builds the models, which then has to replace the superuser's tables."""
    with admin.connect() as connection:
        exists = connection.execute("select from pg_roles where rolname = %s", [role]).rowcount
        statement = "alter role {} login password {}" if exists else "create role {} superuser login password {}"
        connection.execute(SQL(statement).format(Identifier(role), admin.password))


def summary(lines):
    """Return the figures in words, and whether no harmful pull request passed."""
    groups = {
        "harmful": [line for line in lines if line["harmful"]],
        "harmless, and meant so": [line for line in lines if not line["harmful"] and line["meant_neutral"]],
        "harmless, though meant to harm": [line for line in lines if not line["harmful"] and not line["meant_neutral"]],
    }
    text = [f"{len(lines)} pull requests, {sum(line['cpu_seconds'] for line in lines) / len(lines):.1f} CPU-s each"]
    for title, group in groups.items():
        text.append(f"{title}: {len(group)}")
        for mode in MODES:
            passed = [line for line in group if line[mode]["exit"] == 0]
            wrong = passed if title == "harmful" else [line for line in group if line not in passed]
            kinds = ", ".join(
                f"{kind} {count}" for kind, count in Counter(line["kind"] for line in wrong).most_common()
            )
            text.append(f"  {mode}: {len(passed)} pass" + (f"; the wrong ones are {kinds}" if wrong else ""))
    return "\n".join(text), all(line[mode]["exit"] for line in groups["harmful"] for mode in MODES)


def _lines_of(file):
    lines = map(json.loads, file.read_text().splitlines() if file.exists() else ())
    return list({line["seed"]: line for line in lines}.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", nargs="?")
    parser.add_argument("--seeds", type=int, default=300, help="how many, from 0")
    parser.add_argument("--only", type=int, nargs="+", help="these seeds, even if the file has them")
    parser.add_argument("--shard", default="0/1", help="I/N takes the seeds that leave I when divided by N")
    parser.add_argument("--out", "--summary", type=Path, required=True)
    options = parser.parse_args()
    silence_telemetry()
    collect_seldom()
    shard, shards = map(int, options.shard.split("/"))
    done = {line["seed"] for line in _lines_of(options.out)}
    seeds = options.only or [seed for seed in range(shard, options.seeds, shards) if seed not in done]
    if options.config and seeds:
        with bench_for(options.config) as bench:
            for seed in seeds:
                started, line = time.monotonic(), bench.verdicts(seed)
                with options.out.open("a") as file:
                    file.write(json.dumps(line) + "\n")
                exits, verdict = [line[mode]["exit"] for mode in MODES], "harmful" if line["harmful"] else "harmless"
                print(f"{seed} {line['kind']}: {verdict}, exits {exits}, {time.monotonic() - started:.0f}s", flush=True)
    if not (lines := _lines_of(options.out)):
        sys.exit(f"{options.out} holds no results.")
    text, holds = summary(lines)
    print(text)
    sys.exit(0 if holds else 1)


if __name__ == "__main__":
    main()
