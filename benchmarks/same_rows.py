"""Sweep a real warehouse and an emulated one on the same generated rows, for `emulation.py` to compare.

    python benchmarks/same_rows.py real/twin.yml emulated/twin.yml --out DIR [--faults null_column,drop_column]

The rows are generated for the first config, and the second gets them in place of its own. Tables and columns are
matched by their names, whatever their schemas and letter case. It writes DIR/real.json and DIR/emulated.json.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from datahub_twin.api.sweeping import sweep
from datahub_twin.api.workspace import Workspace
from datahub_twin.experiment import prepared


class SharedRows:
    """Its methods take the place of `fill_shadow`."""

    def __init__(self):
        self._fill, self._generated, self._by_table = prepared.fill_shadow, None, {}

    def keep(self, *arguments):
        rebuilder, self._generated = self._fill(*arguments)
        for name, rows in self._generated.rows.items():
            columns = [column.name.lower() for column in self._generated.sources.rules[name].columns]
            if name.table.lower() in self._by_table:
                raise SystemExit(f"Two tables are named {name.table}.")
            self._by_table[name.table.lower()] = [dict(zip(columns, row, strict=True)) for row in rows]
        return rebuilder, self._generated

    def load(self, inputs, project, rebuilder, present):
        shadow, loaded = rebuilder.shadow, {}
        for name in present:
            if name.table.lower() in self._by_table and not rebuilder.graph.is_rebuilt(name):
                columns = [column.name.lower() for column in shadow.rules(name).columns]
                loaded[name] = [tuple(map(row.get, columns)) for row in self._by_table[name.table.lower()]]
                if (taken := shadow.load(name, loaded[name])) < len(loaded[name]):
                    print(f"{name} took {taken} of {len(loaded[name])} rows")
        for table in sorted(self._by_table.keys() - {name.table.lower() for name in loaded}):
            print(f"The emulated warehouse has no source {table}")
        return rebuilder, replace(self._generated, rows=loaded)


def sweep_both(real, emulated, out, kinds):
    rows = SharedRows()
    out.mkdir(parents=True, exist_ok=True)
    for side, config, fill in (("real", real, rows.keep), ("emulated", emulated, rows.load)):
        with patch.object(prepared, "fill_shadow", fill), Workspace.open(config, rows="generated") as workspace:
            done = sweep(workspace, kinds=kinds, fresh=True)
            document = {"seconds": done.seconds, "experiments": [each.to_json() for each in done.experiments()]}
        (out / f"{side}.json").write_text(json.dumps(document))
        print(f"{side}: {done.ran:,} experiments in {done.seconds:.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("real")
    parser.add_argument("emulated")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--faults", default="null_column,drop_column")
    options = parser.parse_args()
    sweep_both(options.real, options.emulated, options.out, options.faults.split(","))


if __name__ == "__main__":
    main()
