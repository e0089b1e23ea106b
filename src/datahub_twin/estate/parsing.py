"""Turns DataHub's answers into facts. Empty lists and nulls are missing from them, so nothing is taken as present."""

import re
import sys
from collections.abc import Iterator, Mapping

from datahub_twin.estate import urns
from datahub_twin.estate.aspects import Aspects
from datahub_twin.estate.direct import Json
from datahub_twin.estate.facts import ColumnLink, DatasetFacts, Labels, QueryFacts, ViewDefinition
from datahub_twin.estate.model import Column

LABEL_ASPECTS = ("ownership", "globalTags", "glossaryTerms", "structuredProperties")

# Custom properties that only say when a source ran, and the postgres source's second copy of a view's SQL.
_NOT_CONTENT = re.compile(r"(^|_)(generated_at|ingested_at|invocation_id|lastDdlTime)$|^view_definition$")
_WRITES = re.compile(
    r"(?:\s|--[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*+(?:insert|create|update|merge|delete|alter|drop|truncate|refresh)\b",
    re.IGNORECASE,
)


def dataset(urn: str, aspects: Aspects) -> DatasetFacts:
    described, lineage = aspects.get("datasetProperties", {}), aspects.get("upstreamLineage", {})
    instance = aspects.get("dataPlatformInstance", {}).get("instance") or ""
    links = tuple(link for link in column_links(lineage) if link.downstream == urn)
    return DatasetFacts(
        title=described.get("name") or "",
        qualified_name=described.get("qualifiedName") or "",
        instance=sys.intern(instance.partition(",")[2].removesuffix(")")),
        siblings=tuple(sorted(aspects.get("siblings", {}).get("siblings", ()))),
        columns=columns(aspects.get("schemaMetadata", {}), aspects.get("editableSchemaMetadata", {})),
        upstreams=tuple(sorted({*upstreams(lineage), *(link.upstream for link in links)})),
        links=links,
        labels=labels(aspects, described.get("customProperties", {})),
    )


def upstreams(lineage: Json) -> tuple[str, ...]:
    return tuple(sorted({sys.intern(entry["dataset"]) for entry in lineage.get("upstreams", ())}))


def column_links(lineage: Json) -> Iterator[ColumnLink]:
    for entry in lineage.get("fineGrainedLineages") or ():
        for downstream in filter(None, map(urns.split_field, entry.get("downstreams") or ())):
            for upstream in filter(None, map(urns.split_field, entry.get("upstreams") or ())):
                yield ColumnLink(*upstream, *downstream)


def input_fields(urn: str, aspect: Json) -> Iterator[ColumnLink]:
    for entry in aspect.get("fields", ()):
        if column := urns.split_field(entry.get("schemaFieldUrn") or ""):
            yield ColumnLink(*column, urn, "")


def columns(schema: Json, edits: Json) -> tuple[Column, ...]:
    edited = {urns.plain_name(each["fieldPath"]): _tags(each) for each in edits.get("editableSchemaFieldInfo", ())}
    keys = set(schema.get("primaryKeys") or ())
    found: dict[str, Column] = {}
    for each in schema.get("fields", ()):
        path, native_type = sys.intern(each["fieldPath"]), sys.intern(each.get("nativeDataType") or "")
        name = urns.plain_name(path)
        tags = tuple(sorted({*_tags(each), *edited.get(name, ())}))
        # The members of a union share one plain name.
        found.setdefault(name, Column(name, path, native_type, bool(each.get("isPartOfKey")) or path in keys, tags))
    return tuple(found.values())


def labels(aspects: Aspects, custom: Mapping[str, str]) -> Labels:
    properties = {key: value for key, value in custom.items() if not _NOT_CONTENT.search(key)}
    for entry in aspects.get("structuredProperties", {}).get("properties", ()):
        values = (str(value) for wrapped in entry.get("values", ()) for value in wrapped.values())
        properties[urns.entity_id(entry["propertyUrn"])] = ", ".join(sorted(values))
    return Labels(
        owners=tuple(sorted({entry["owner"] for entry in aspects.get("ownership", {}).get("owners", ())})),
        tags=_tags(aspects),
        properties={key: properties[key] for key in sorted(properties) if not key.startswith(urns.OWN_PROPERTY)},
    )


def definition(entity: Json) -> ViewDefinition | None:
    view = entity.get("viewProperties")
    subtypes = {name.casefold() for name in entity.get("subTypes", {}).get("typeNames", ())}
    if view is None and not subtypes & {"view", "materialized view"}:
        return None
    view = view or {}
    return ViewDefinition(view.get("logic") or None, bool(view.get("materialized")) or "materialized view" in subtypes)


def title(entity: Json) -> str:
    return str(entity.get("properties", {}).get("name") or entity.get("name") or "")


def custom_properties(entity: Json) -> dict[str, str]:
    return {each["key"]: each.get("value", "") for each in entity.get("properties", {}).get("customProperties", ())}


def query(entity: Json) -> QueryFacts | None:
    """Return a consumer's query. A statement that builds or fills a table is lineage, not a consumer."""
    sql = entity.get("properties", {}).get("statement", {}).get("value", "")
    if not sql.strip() or _WRITES.match(sql):
        return None
    # A list of queries gives each subject as a URN, and `get_entities` as an object.
    given = entity.get("subjects", ())
    subjects = {each for each in given if isinstance(each, str)}
    subjects.update(each["dataset"]["urn"] for each in given if isinstance(each, dict) and "dataset" in each)
    return QueryFacts(title(entity), sql, tuple(sorted(subjects)))


def asserted(info: Json) -> str | None:
    """Return the entity that an `assertionInfo` tests. Each type of assertion keeps it under its own key."""
    for details in info.values():
        if isinstance(details, dict) and (entity := details.get("entity") or details.get("dataset")):
            return str(entity)
    return info.get("entityUrn")


def _tags(holder: Json) -> tuple[str, ...]:
    tags = {each["tag"] for each in (holder.get("globalTags") or {}).get("tags", ())}
    terms = {each["urn"] for each in (holder.get("glossaryTerms") or {}).get("terms", ())}
    return tuple(sorted(urn for urn in tags | terms if not urns.entity_id(urn).startswith(urns.OWN_PROPERTY)))
