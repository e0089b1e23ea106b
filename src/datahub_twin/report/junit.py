"""JUnit XML: one test case for each experiment and each ML feature."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from datahub_twin.evidence.records import EMULATED, RowKind
from datahub_twin.ghosts.findings import FeatureStatus, Finding
from datahub_twin.phrases import counted, listed
from datahub_twin.report.content import Content
from datahub_twin.report.results import Result

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _Case(NamedTuple):
    group: str
    name: str
    seconds: float = 0
    element: str = ""
    """`failure`, `error` or `skipped`; empty when it passes."""
    type: str = ""
    message: str = ""
    rows: str = ""


def junit_xml(content: Content) -> str:
    nothing = _Case("twin", "experiments", element="skipped", message="No experiment has run. Run `twin sweep`.")
    suites = {"twin.experiments": list(map(_experiment, content.results)) or [nothing]}
    if content.scan and content.scan.features:
        suites["twin.ghosts"] = list(map(_feature, content.scan.features))
    everything = [case for cases in suites.values() for case in cases]
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', f"<testsuites{_attributes(name='twin', **_totals(everything))}>"]
    for name, cases in suites.items():
        lines += _suite(name, cases, content)
    return "\n".join([*lines, "</testsuites>\n"])


def _suite(name: str, cases: Sequence[_Case], content: Content) -> Iterator[str]:
    yield f"<testsuite{_attributes(name=name, timestamp=f'{content.made_at:%Y-%m-%dT%H:%M:%S}', **_totals(cases))}>"
    yield f"<properties><property{_attributes(name='local_catalog', value=str(content.local_catalog).lower())}/>"
    if any(EMULATED in result.copied for result in content.results):
        yield f"<property{_attributes(name='warehouse', value=EMULATED)}/>"
    yield "</properties>"
    for case in cases:
        kind = {"type": case.type} if case.type else {}
        inner = f"<{case.element}{_attributes(**kind, message=case.message)}/>" if case.element else ""
        if case.rows and case.rows != RowKind.FULL:
            inner += f"<system-out>It ran on {RowKind(case.rows).words}.</system-out>"
        head = _attributes(classname=case.group, name=case.name, time=f"{case.seconds:.3f}")
        yield f"<testcase{head}>{inner}</testcase>"
    yield "</testsuite>"


def _totals(cases: Sequence[_Case]) -> dict[str, object]:
    found = Counter(case.element for case in cases)
    counts = {"failures": found["failure"], "errors": found["error"], "skipped": found["skipped"]}
    return {"tests": len(cases), **counts, "time": f"{sum(case.seconds for case in cases):.3f}"}


def _experiment(result: Result) -> _Case:
    case = _Case(result.asset, result.label, result.seconds, rows=result.rows)
    if result.verdict == "error":
        return case._replace(name=f"{result.label}, last try", element="error", message=result.detail or "")
    if result.lapsed_by:
        return case._replace(element="skipped", message=f"Lapsed. Changed since: {listed(result.lapsed_by)}.")
    is_open = result.verdict in ("not_applicable", "not_shown", "unobserved")
    if is_open or (result.verdict == "unknown" and not result.missed):
        return case._replace(element="skipped", message=result.detail or "Not all that reads it could be observed.")
    problems = {}
    if result.verdict == "silent":
        problems["silent"] = f"It changes {counted(result.damaged, 'asset')}, and no build or test notices."
    if result.missed:
        problems["missed"] = f"The catalog's column lineage missed {listed(result.missed, 10)}."
    if problems:
        return case._replace(element="failure", type=",".join(problems), message=" ".join(problems.values()))
    return case


def _feature(finding: Finding) -> _Case:
    case = _Case("ml_features", finding.name)
    if finding.status is FeatureStatus.OK:
        return case
    if finding.status is FeatureStatus.UNVERIFIABLE:
        return case._replace(element="skipped", message=finding.detail)
    return case._replace(element="failure", type=finding.status, message=finding.detail)


def _attributes(**values: object) -> str:
    return "".join(f" {name}={quoteattr(_NOT_XML.sub(chr(0xFFFD), str(value)))}" for name, value in values.items())
