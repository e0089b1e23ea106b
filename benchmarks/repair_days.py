"""Whether the tests that `twin repair` proposes stay true on further days of healthy data.

    python benchmarks/repair_days.py WORKSPACE NEW_FOLDER --days 30 --step 5

It takes a Postgres workspace with a `warehouse.dump` and a dbt project, and works on copies in the new folder. The
newest days of all sources are held back, as `stall_source` does it, and the project is repaired on the rest: by
default, and with `--all --on-few-rows`. Then the patches of the latter are applied, the days arrive, and real
`dbt build` runs after each step.
"""

import argparse
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from datahub_twin.api import Workspace
from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.repairing import repair
from datahub_twin.faults.changes import NotApplicable
from datahub_twin.faults.stall import StallSource
from datahub_twin.processes import silence_telemetry
from datahub_twin.repair.rationale import percent

SETTINGS = {"default": {}, "all": {"all_faults": True, "on_few_rows": True}}


def holding_back(prepared, days):
    """The changes that take the newest days from all sources, in the order in which they must be made."""
    seeds = {seed.relation for seed in prepared.contents.seeds} - prepared.contents.source_of.keys()
    names = [name for name in sorted(prepared.relations) if not prepared.graph.is_rebuilt(name) and name not in seeds]
    tables = sorted(map(prepared.table, names), key=lambda table: -table.rows)
    for largest in tables:
        fault = StallSource(asset=str(largest.name), window=f"{days}d")
        with suppress(NotApplicable):
            others = [table for table in tables if table is not largest]
            return {**fault.other_changes(largest, others), largest.name: fault.change(largest)}
    raise SystemExit("No source has a time column.")


def repair_on_earlier_rows(folder, days):
    with Workspace.open(folder / "twin.yml") as workspace, open_experimenter(workspace) as experimenter:
        prepared, dump = experimenter.prepared, workspace.config.warehouse.dump
        deletions = [
            f"delete from {prepared.shadow.name_of(name)} where not ({change.keep.sql('postgres')});\n"
            for name, change in holding_back(prepared, days).items()
        ]
    with dump.open("a", encoding="utf-8") as file:
        file.write("\nset session_replication_role = replica;\n" + "".join(deletions))
    with Workspace.open(folder / "twin.yml") as workspace:
        for name, options in SETTINGS.items():
            made = repair(workspace, folder / name, settings=workspace.config.repair.model_copy(update=options))
            print_figures(name, made.findings)
    return made


def print_figures(name, findings):
    warning = sum(test.severity == "warn" for test in findings.tests)
    print(f"{name}: {len(findings.tests)} tests, of which {warning} warn")
    for kind, figures in (*findings.figures_by_kind.items(), ("all", findings.figures)):
        noticed = f"{percent(figures.noticed_before)} noticed before and {percent(figures.noticed_after)} after"
        print(f"  {kind}: of {figures.damaging} damaging faults, {noticed}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--step", type=int, default=5, help="how many days arrive between two builds")
    options = parser.parse_args()
    silence_telemetry()
    earlier, later = (shutil.copytree(options.workspace, options.folder.resolve() / n) for n in ("earlier", "later"))
    made = repair_on_earlier_rows(earlier, options.days)
    with Workspace.open(later / "twin.yml") as workspace:
        project, known = workspace.config.dbt.project_dir, {test.id for test in workspace.dbt.contents.tests}
    for patch in made.patches:
        subprocess.run(["git", "apply", made.folder / patch.name], cwd=project, check=True)
    with Workspace.open(later / "twin.yml") as workspace, open_experimenter(workspace, "dbt") as experimenter:
        prepared = experimenter.prepared
        program = workspace.dbt.program(prepared.shadow)
        for left in [*range(options.days - options.step, 0, -options.step), 0]:
            for name, change in holding_back(prepared, left).items() if left else ():
                prepared.shadow.apply(name, change, prepared.role)
            prepared.shadow.commit()
            results = program.run(["build", "--full-refresh", "--exclude-resource-type=seed"], ["fqn:*", "source:*"])
            bad = sorted(key for key, result in results.items() if result.status in ("fail", "warn", "error"))
            new = [key for key in bad if key.startswith("test.") and key not in known]
            skipped = sum(result.status == "skipped" for result in results.values())
            print(f"After {options.days - left} days: {len(new)} proposed tests fail or warn, of {len(results)} nodes")
            print(f"  {len(bad) - len(new)} of the project's own do, and {skipped} are skipped", *new, sep="\n  ")
            prepared.shadow.reset()


if __name__ == "__main__":
    main()
