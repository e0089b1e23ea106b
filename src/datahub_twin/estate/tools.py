"""The MCP server's search, entity and lineage tools. Each function returns a whole answer, notes a loss, or raises."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from datahub_twin.errors import CatalogError
from datahub_twin.estate.direct import Json
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.shortfalls import Note, logged
from datahub_twin.estate.urns import is_well_formed

VALUES_A_FILTER = 100

PAGE = 50
_ENTITIES_A_CALL = 10
_WINDOW = 10_000
_MOST_LINEAGE_ROWS = 10_000
_CUT_OFF = "... [truncated]"
_LOGGED = logged("entities")


@dataclass(frozen=True)
class Neighbour:
    """One row of a lineage answer."""

    urn: str
    entity: Json
    columns: tuple[str, ...]


def batches(urns: Iterable[str], size: int) -> Iterator[Sequence[str]]:
    ordered = sorted(set(urns))
    return (ordered[start : start + size] for start in range(0, len(ordered), size))


def quoted(*values: str) -> str:
    """Write values for a search filter, with commas between them."""
    return ", ".join('"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"' for value in values)


def search_page(mcp: McpClient, condition: str, after: str = "", offset: int = 0) -> tuple[list[str], int]:
    """Return a page of the matches whose URN sorts after `after`, and how many such matches the index counts."""
    bounded = f"({condition}) AND urn > {quoted(after)}" if after else condition
    answer = mcp.call("search", filter=bounded, num_results=PAGE, offset=offset, sort_by="urn", sort_order="asc")
    return [row["entity"]["urn"] for row in answer.get("searchResults", ())], answer.get("total", 0)


def search(mcp: McpClient, condition: str, note: Note = _LOGGED) -> set[str]:
    """Return the URN of every match that the catalog gives. `note` is told how many it counts beyond those."""
    found, missing = _search_once(mcp, condition)
    if missing:
        # A deletion between two pages also leaves the count short, but not twice running.
        found, missing = _search_once(mcp, condition)
    note(condition, missing)
    return found


def _search_once(mcp: McpClient, condition: str) -> tuple[set[str], int]:
    """Return the matches, and how many at least are missing. Paging by URN passes the index's window."""
    found: set[str] = set()
    after, offset, expected, dropped = "", 0, 0, 0
    while offset + PAGE <= _WINDOW:
        page, total = search_page(mcp, condition, after, offset)
        if found.intersection(page):
            raise CatalogError("The catalog's search does not page by URN, so it cannot be read whole.")
        expected = max(expected, len(found) + total)
        if total >= _WINDOW:
            # The total may stop at the window, and then only a short page shows a loss.
            dropped = max(dropped, offset + PAGE - len(page))
        found.update(page)
        if page and total > offset + len(page):
            after, offset = page[-1], 0
        elif not page and total > offset + PAGE:
            # Every hit of this page was dropped, so there is no URN to go on from.
            offset += PAGE
        else:
            return found, max(expected - len(found), dropped)
    cause = f"The catalog's search counted {_WINDOW:,} matches in a row that it did not return."
    raise CatalogError(cause, "Let the token view them, or have DataHub restore its search index.")


def search_among(mcp: McpClient, condition: str, field: str, values: Iterable[str], note: Note = _LOGGED) -> set[str]:
    """Return the matches whose `field` has one of `values`."""
    conditions = (among(condition, field, batch) for batch in batches(values, VALUES_A_FILTER))
    return {urn for found in mcp.each(lambda each: search(mcp, each, note), conditions) for urn in found}


def among(condition: str, field: str, values: Sequence[str]) -> str:
    return f"({condition}) AND {field} IN ({quoted(*values)})"


def older_versions(mcp: McpClient, graphql_type: str, note: Note) -> set[str]:
    """Return what search hides because it has a newer version. No MCP tool can ask for those."""
    found, total = mcp.direct.older_versions(graphql_type)
    note(f"older versions of {graphql_type}", total - len(found))
    return found


def entities(mcp: McpClient, urns: Iterable[str]) -> Iterator[tuple[str, Json | None]]:
    """Yield each URN with its details, or with None if it does not exist or the tool would refuse its URN."""
    wanted = set(urns)
    refused = {urn for urn in wanted if not is_well_formed(urn)}
    yield from dict.fromkeys(sorted(refused)).items()

    def read(batch: Sequence[str]) -> Iterable[tuple[str, Json]]:
        return zip(batch, mcp.call("get_entities", entities_problem, urns=list(batch)), strict=True)

    for pairs in mcp.each(read, batches(wanted - refused, _ENTITIES_A_CALL)):
        yield from ((urn, None if "error" in entity else entity) for urn, entity in pairs)


def entities_problem(answer: list[Json]) -> str | None:
    for entity in answer:
        if "error" in entity and entity["error"] != f"Entity {entity['urn']} not found":
            return f"{entity['urn']}: {entity['error']}"
        statement = entity.get("properties", {}).get("statement", {}).get("value", "")
        if statement.endswith(_CUT_OFF) or entity.get("viewProperties", {}).get("logic", "").endswith(_CUT_OFF):
            return f"it cut off the SQL of {entity['urn']}"
    return None


def neighbours(
    mcp: McpClient, urn: str, *, upstream: bool, condition: str | None = None, note: Note = _LOGGED
) -> list[Neighbour]:
    """Return what lies one hop from an entity or a schema field. DataHub caches this for ten minutes."""
    # The tool's `offset` and `hasMore` do not work, so everything is asked for at once.
    arguments = {"urn": urn, "upstream": upstream, "filter": condition, "max_results": _MOST_LINEAGE_ROWS}
    answer = mcp.call("get_lineage", lineage_problem, **arguments)
    if missing_rows(answer):
        answer = mcp.call("get_lineage", lineage_problem, **arguments)
    note(str(arguments), missing_rows(answer))
    return lineage_rows(answer)


def lineage_rows(answer: Json) -> list[Neighbour]:
    return [
        Neighbour(row["entity"]["urn"], row["entity"], tuple(row.get("lineageColumns", ())))
        for row in _direction(answer).get("searchResults", ())
    ]


def lineage_problem(answer: Json) -> str | None:
    """Return why an answer is cut short by a limit. Rows that DataHub dropped from it are no such reason."""
    rows = _direction(answer)
    returned, total = len(rows.get("searchResults", ())), rows.get("total", 0)
    is_cut = total > _MOST_LINEAGE_ROWS or rows.get("truncatedDueToTokenBudget")
    return f"it returned {returned} of {total} neighbours" if is_cut and returned < total else None


def missing_rows(answer: Json) -> int:
    """Return how many neighbours a lineage answer counts and does not hold."""
    rows = _direction(answer)
    return max(int(rows.get("total", 0)) - len(rows.get("searchResults", ())), 0)


def _direction(answer: Json) -> Json:
    return answer.get("upstreams") or answer.get("downstreams") or {}
