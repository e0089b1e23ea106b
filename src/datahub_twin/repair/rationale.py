"""The Markdown that goes with the patches: the whole rationale, and a pull request's title and body."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from datahub_twin.evidence.records import EMULATED, Noticed, RowKind, rows_text
from datahub_twin.experiment.missing_edges import grouped
from datahub_twin.experiment.shares import SMALL_SHARE
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.markdown import GITHUB_LIMIT, code, some_code, table
from datahub_twin.phrases import counted
from datahub_twin.repair.findings import FEW_ROWS, Figures, Findings, ProposedTest
from datahub_twin.repair.patches import Patch

_UNCAUGHT = {Noticed.SILENT: "Still silent", Noticed.UNKNOWN: "Still unknown"}


def title(findings: Findings) -> str:
    kinds = Counter[str](declaration.kind for declaration in findings.declarations)
    declared = " and ".join(counted(kinds[kind], kind) for kind in ("source", "column") if kinds[kind])
    parts = []
    if findings.tests:
        doubt = "" if all(test.confirmed for test in findings.tests) else " (not confirmed on real rows)"
        parts.append(f"catch {_newly_caught(findings)} with {counted(len(findings.tests), 'test')}{doubt}")
    if declared:
        parts.append(f"declare {declared}")
    if kinds["type"]:
        parts.append(f"correct {counted(kinds['type'], 'type')}")
    return "; ".join(parts).capitalize() or "Nothing to patch"


def _newly_caught(findings: Findings) -> str:
    figures = findings.figures
    if figures.caught_after == figures.caught_before:
        figures = findings.whole_nulls
    silent, unknown = figures.silent_before - figures.silent_after, figures.unknown_before - figures.unknown_after
    if not unknown:
        return counted(silent, "silent fault")
    if not silent:
        return f"{counted(unknown, 'fault')} that may be silent"
    return f"{counted(silent, 'silent fault')}, and {unknown:,} that may be silent,"


def rationale(findings: Findings, patches: Sequence[Patch]) -> str:
    lines = [f"# {title(findings)}", "", *_figures(findings)]
    if findings.not_patched:
        lines += [f"Twin cannot patch this project: {code(findings.not_patched)}", ""]
    if patches:
        lines += ["## Patches", "", "Run `git apply` at the dbt project's root, on any of them or on all.", ""]
        lines += table(("Patch", "Changes"), ((code(patch.name), some_code(patch.files)) for patch in patches))
    return "\n".join([*lines, *_changes(findings, None), *_left(findings, None), *_edges(findings)])


def pull_request_body(findings: Findings) -> str:
    """The rationale's tables, cut as short as GitHub's limit needs."""
    for rows in (50, 20, 5, 0):
        body = "\n".join([*_figures(findings), *_changes(findings, rows), *_left(findings, rows // 5)])
        if len(body.encode()) <= GITHUB_LIMIT:
            break
    return body


def cautions(findings: Findings) -> Iterator[str]:
    """Why a test that passed in the shadow may fail in the warehouse."""
    if findings.tests and EMULATED in findings.copied:
        yield "The tests have passed only in an emulated warehouse, on generated rows. Run `dbt test` before you merge."
    elif not all(test.confirmed for test in findings.tests):
        yield (
            "The tests have passed on generated rows only, and are not confirmed on real rows. "
            "Run `twin repair --rows sample`, or `dbt test`, before you merge."
        )
    elif findings.tests and findings.copied:
        yield f"The copy was not a full one ({', '.join(findings.copied)}). Run `dbt test` before you merge."
    if thin := sum(test.rows < FEW_ROWS for test in findings.tests):
        yield f"{counted(thin, 'test')} passed on fewer than {FEW_ROWS} rows, which may be chance."


def percent(share: float | None) -> str:
    """Rounded down, so that 100% means all."""
    return "-" if share is None else f"{int(round(share * 100, 6))}%"


def _figures(findings: Findings) -> Iterator[str]:
    total = findings.figures
    if not total.damaging:
        yield f"No damage was observed in {counted(findings.experiments, 'experiment')}, so no test could be judged."
    else:
        yield (
            f"Twin broke a copy of the warehouse in {counted(findings.experiments, 'way')}, and {total.damaging:,} did "
            f"damage. Of those, {total.silent_before:,} were silent: no build failed, and no test."
        )
    if total.unknown_before:
        unknown = counted(total.unknown_before, "other")
        yield f"For {unknown} it is unknown: nothing noticed, but something that could have was not run."
    if findings.rows.keys() - {RowKind.FULL}:
        yield f"The experiments ran on {rows_text(findings.rows)}."
    if findings.tests:
        unknown = f", and {total.unknown_after:,} unknown" if total.unknown_before else ""
        yield f"With the tests below, {total.silent_after:,} stay silent{unknown}."
    yield ""

    def cells(name: str, of: Figures) -> dict[str, object]:
        return {
            "Fault": name,
            "Damaging": of.damaging,
            "Loud": of.loud,
            "Caught": f"{of.caught_before} → {of.caught_after}",
            "Silent": f"{of.silent_before} → {of.silent_after}",
            **({"Unknown": f"{of.unknown_before} → {of.unknown_after}"} if total.unknown_before else {}),
            "Noticed": f"{percent(of.noticed_before)} → {percent(of.noticed_after)}",
            "Reach of the silent": f"{of.silent_reach_before} → {of.silent_reach_after}",
        }

    rows, last = [cells(code(kind), of) for kind, of in findings.figures_by_kind.items()], cells("All", total)
    if len(rows) > 1:
        rows.append(last)
    yield from table(list(last), (list(row.values()) for row in rows))
    if rows:
        yield "A fault's reach is the number of assets and known queries that it damages or puts at risk.\n"
    if (whole := findings.whole_nulls).damaging:
        yield (
            f"A column is seldom all null, so the table counts {SMALL_SHARE:.0%} of nulls in each. With whole columns "
            f"null, {percent(whole.noticed_before)} were noticed before and {percent(whole.noticed_after)} after.\n"
        )
    if findings.not_run:
        yield f"**Not covered:** {counted(findings.not_run, 'more fault')} in scope had no evidence.\n"
    if findings.local_catalog:
        yield "The catalog is Twin's local one, not a DataHub server.\n"
    yield from (f"> {code(note)}\n" for note in findings.notes[:5])


def _changes(findings: Findings, most: int | None) -> Iterator[str]:
    if findings.tests:
        yield "## Tests\n"
        yield "dbt parsed the patched project. In the copy, each test passed without a fault and failed under each"
        yield "fault that it is said to catch. Whether it always should hold is for you to judge. Those that guard"
        yield "the most consumers come first. A bound was derived from the older rows, and holds on the newer.\n"
        yield from (f"**Caution:** {caution}\n" for caution in cautions(findings))
    tests = (_test_row(test, 3 if most is not None else 12) for test in findings.tests)
    yield from table(("Test", "On", "Rows", "Would catch", "Who would have been hurt"), tests, most)
    columns = defaultdict(list)
    rows = []
    for found in findings.declarations:
        if found.kind == "column":
            columns[found.asset].append(found.column)
        elif found.kind == "source":
            rows.append((code(found.asset), f"a model reads it, so it becomes {code(found.value)}"))
        else:
            rows.append((code(found.asset), f"{code(found.column)} is {code(found.value)}, not {code(found.was)}"))
    rows += [(code(asset), f"models rely on {some_code(names, 30)}") for asset, names in columns.items()]
    if rows:
        yield "## Declarations\n\nAfter the patch, dbt says of these what the warehouse does.\n"
    yield from table(("Table", "Manifest"), rows, most)


def _test_row(test: ProposedTest, most: int) -> tuple[str, ...]:
    remarks = (" (warns)" if test.severity == "warn" else "") + ("" if test.confirmed else " (not confirmed)")
    place = f"{test.asset} ({', '.join(test.columns)})" if test.columns[1:] else ".".join((test.asset, *test.columns))
    elsewhere = sorted({fault["asset"] for fault in test.catches} - {test.asset})
    incidents = "; ".join(test.incidents) + (f", in {some_code(elsewhere, most)}" if elsewhere else "")
    hurt = some_code(test.hurt, most) or "no known consumer"
    owners = f", owned by {some_code(test.owners, most)}" if test.owners else ""
    return code(f"{test.kind} {test.detail}") + remarks, code(place), f"{test.rows:,}", incidents, hurt + owners


def _left(findings: Findings, most: int | None) -> Iterator[str]:
    rows = []
    for advice in findings.advice:
        subject = code(advice.subject)
        if advice.kind == "no_ref":
            instead = f"; write {code(advice.detail)}" if advice.detail else ""
            text = f"names {subject} without `ref()` or `source()`, so dbt may build it too early{instead}"
        elif advice.kind == "no_such_column":
            text = f"declares {subject}, which the warehouse does not have"
        else:
            text = f"{subject} was left out: {code(advice.detail)}"
        rows.append((code(advice.asset), text, code(advice.place) if advice.place else ""))
    if rows:
        yield "## To mend by hand\n"
    yield from table(("Table", "Finding", "Where"), rows, most)
    for noticed, heading in _UNCAUGHT.items():
        uncaught = [left for left in findings.uncaught if left.noticed is noticed]
        if uncaught:
            yield f"## {heading}\n"
        rows = [(code(parse_fault(left.fault)), str(left.reach), code(left.why)) for left in uncaught]
        yield from table(("Fault", "Reach", "Why"), rows, most)
    if findings.not_swept:
        yield "## Not swept\n"
    yield from table(("Source", "Why"), ((code(each.asset), code(each.reason)) for each in findings.not_swept), most)


def _edges(findings: Findings) -> Iterator[str]:
    if findings.missing_edges:
        yield "## Missing from the catalog's lineage\n\n`twin repair --write-lineage` adds these to DataHub.\n"
    for group, edges in grouped(findings.missing_edges).items():
        if edges:
            yield f"### {group.heading.capitalize()}\n"
        yield from table(("Edge", "Why", "Shown by"), ((code(edge), edge.why, code(edge.replay)) for edge in edges))
