"""Hold a sweep on generated rows against one on real rows, of the same estate.

twin sweep --json > real.json && twin sweep --rows generated --json > generated.json
python benchmarks/generated_rows.py real.json generated.json [--lost]
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

DAMAGE = ("failed", "blocked", "changed")


def pairs_by_kind(sweep):
    """For each kind of fault that was swept, its (asset, column, victim) triples."""
    pairs = defaultdict(set)
    for experiment in sweep["experiments"]:
        fault = experiment["fault"]
        victims = (name for name, seen in experiment["observed"].items() if seen["outcome"] in DAMAGE)
        pairs[fault["kind"]].update((fault["asset"], fault.get("column") or "", victim) for victim in victims)
    return pairs


def share(part, whole):
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "none"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("real", type=Path)
    parser.add_argument("generated", type=Path)
    parser.add_argument("--lost", action="store_true", help="list the pairs that only real rows show")
    arguments = parser.parse_args()
    sweep = json.loads(arguments.generated.read_text())
    real, generated = pairs_by_kind(json.loads(arguments.real.read_text())), pairs_by_kind(sweep)
    for kind in sorted(real.keys() & generated.keys()):
        both, more = real[kind] & generated[kind], generated[kind] - real[kind]
        print(f"{kind}: {share(len(both), len(real[kind]))} are shown, and {len(more)} that real rows do not show")
        for asset, column, victim in sorted(real[kind] - both) if arguments.lost else ():
            print(f"    {asset} {column} -> {victim}")
    coverage = sweep["coverage"]
    print(f"models with rows: {share(coverage['with_rows'], coverage['models'])}")
    print(f"the predictor's null victims with a witness: {share(coverage['shown'], coverage['dependencies'])}")


if __name__ == "__main__":
    main()
