"""Compare two sweeps pair by pair, such as one on a real warehouse and one in emulation, and list each difference.

    python benchmarks/emulation.py real.json emulated.json [--faults null_column,drop_column]

Each file is from `twin sweep --json` or `same_rows.py`.
A pair is a fault and an asset that either sweep shows as damaged. Names are compared without their letter case, and
with --by-table also without their schemas.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

DAMAGE = ("failed", "blocked", "changed")
NAMING = ("kind", "asset", "column")


def experiments_of(file, kinds, by_table):
    """By fault, what was observed of each asset."""

    def short(name):
        return (name.rpartition(".")[2] if by_table else name).lower()

    found = {}
    for experiment in json.loads(Path(file).read_text())["experiments"]:
        fault = experiment["fault"]
        if not kinds or fault["kind"] in kinds:
            options = (f"{key}={value}" for key, value in sorted(fault.items()) if key not in NAMING)
            key = " ".join([fault["kind"], short(fault["asset"]), fault.get("column", "").lower(), *options]).strip()
            found[key] = {short(name): seen for name, seen in experiment["observed"].items()}
    return found


def compare(first, second):
    """Return the pairs of the faults that both sweeps have, each with both observations."""
    pairs = []
    for fault in sorted(first.keys() & second.keys()):
        for victim in sorted(first[fault].keys() | second[fault].keys()):
            both = [side[fault].get(victim, {"outcome": "not below the fault"}) for side in (first, second)]
            if any(seen["outcome"] in DAMAGE for seen in both):
                pairs.append((fault, victim, *both))
    return pairs


def described(seen):
    why = seen.get("error") or seen.get("reason") or ", ".join(seen.get("columns", ())[:3])
    return f"{seen['outcome']} ({why})" if why else seen["outcome"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first")
    parser.add_argument("second")
    parser.add_argument("--faults", default="", help="the kinds to compare (default: all)")
    parser.add_argument("--by-table", action="store_true", help="for sweeps whose targets have other schemas")
    options = parser.parse_args()
    kinds = set(filter(None, options.faults.split(",")))
    first, second = (experiments_of(file, kinds, options.by_table) for file in (options.first, options.second))
    pairs = compare(first, second)
    if not pairs:
        raise SystemExit("The sweeps have no damaging fault in common.")
    differing = [pair for pair in pairs if pair[2]["outcome"] != pair[3]["outcome"]]
    for fault, victim, one, other in differing:
        print(f"{fault} -> {victim}: {described(one)} | {described(other)}")
    for file, own, other in ((options.first, first, second), (options.second, second, first)):
        for fault in sorted(own.keys() - other.keys()):
            print(f"{fault}: only in {file}")
    print(
        f"\n{len(first.keys() & second.keys()):,} faults in common, {len(first.keys() ^ second.keys()):,} in one only"
    )
    for (one, other), count in Counter((pair[2]["outcome"], pair[3]["outcome"]) for pair in differing).most_common():
        print(f"{count:7,} {one} | {other}")
    damaged = sum(one["outcome"] in DAMAGE and other["outcome"] in DAMAGE for *_, one, other in pairs)
    for words, count in (("are damaged in both", damaged), ("have the same outcome", len(pairs) - len(differing))):
        print(f"{count:,} of {len(pairs):,} pairs {words}: {count / len(pairs):.2%}")


if __name__ == "__main__":
    main()
