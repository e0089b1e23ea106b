"""A feature is OK only if it can be read. Postgres says whether a source's query still runs."""

import psycopg
import pytest
from datahub.metadata import schema_classes as m

from datahub_twin.api import publishing
from datahub_twin.api.ghosts import check_features
from datahub_twin.ghosts import feast_repository
from datahub_twin.ghosts.feast_views import registry_claims

TABLES = """
create table t (uid bigint, seen timestamp, made timestamp, x float8, y float8, live boolean, ref int, tags text[]);
create table u (like t);
create table d (ref int, label text, weight int, spare int);
grant select on t, u, d to reader;
"""
QUERIES = {
    "filter": "select uid, seen, x from t where live",
    "sibling": "select uid, seen, x, y * 2 as z from t",
    "joined": "select uid, seen, x from t join d on d.ref = t.ref and weight > 0",
    "using": "select * from t join d using (ref) where ref > 0",
    "crossed": "select t.* from t, d",
    "grouped": "select uid, max(seen) as seen, sum(x) as x from t group by uid, ref having min(y) > 0",
    "aliases": "select uid, seen, x, y as z from t group by 1, 2, 3, z order by z",
    "window": "select distinct on (made) uid, seen, x, rank() over w from t window w as (partition by ref order by y)",
    "unused_cte": "with c as (select label from d) select uid, seen, x from t",
    "cte_star": "with c as (select * from t) select uid, seen, x from c where live",
    "cte_names": "with t(uid, seen, x) as (select ref, made, y from t) select * from t",
    "recursive": "with recursive r(n) as (select weight from d union select n + 1 from r where n < 3) "
    "select uid, seen, x from t, r where n = 1",
    "correlated": "select uid, seen, x from t where exists (select from d where ref = 1 and weight > y and t.live)",
    "scalar": "select uid, seen, x, (select max(label) from d) as top from t where uid in (select uid from u)",
    "lateral": "select uid, seen, x from t, lateral (select label from d where weight = y) l where l.label > ''",
    "unnested": "select uid, seen, x, tag, n from t, unnest(tags) as tag, (values (1)) v(n)",
    "self_named": "select uid, seen, x from t, unnest(tags) as tags",
    "three": "select t.* from t join d on y > weight join u on u.uid = t.uid",
    "unioned": "select uid, seen, x from t union all select ref, made, y from u order by seen",
    "stars": "select * from t union all select * from u",
    "constants": "select 1 as uid, now() as seen, x, age(made) from t",
    "nested": "select s.uid, seen, x from (select * from t where y > 0) s left join d on label = ''",
}


def view(query=None, **stated):
    source = {"platform": "postgres", "kind": "PostgreSQLSource", "quotes_table": False, "query": query}
    fields = {"features": {"x": "Float64"}, "field_mapping": {}, "keys": ["uid"], "timestamp": "seen", "created": ""}
    return {**source, **fields, "schema": "public", **stated}


@pytest.fixture
def feast(store, monkeypatch):
    """Takes views as the program that reads a registry describes them, and returns a workspace for their features."""
    store.source.execute(TABLES)

    def register(derived=None, **views):
        views = {name: {"database": store.name, **each} for name, each in views.items()}
        registry = {"project": store.name, "views": views, "derived": derived or {}}
        monkeypatch.setattr(feast_repository, "_registry", lambda *_, **__: registry)
        for name in (*views, *registry["derived"]):
            store.catalog.emit(f"urn:li:mlFeature:({store.name}.{name},x)", m.MLFeaturePropertiesClass(sources=[]))
        return store.workspace(ghosts={"feast": "."})

    return register


def by_view(workspace, **options):
    return {finding.name.split(".")[1]: finding for finding in check_features(workspace, **options).features}


def runs(store, query):
    try:
        store.source.execute(f"select uid, seen, x from ({query}) as sub")
    except psycopg.ProgrammingError:
        return False
    return True


@pytest.mark.slow
def test_a_feature_is_ok_exactly_while_its_query_runs(store, feast):
    workspace = feast(**{name: view(query) for name, query in QUERIES.items()})
    assert {name: f.detail for name, f in by_view(workspace).items() if f.status != "OK"} == {}
    columns = {"t": "uid seen made x y live ref tags", "u": "uid y", "d": "ref label weight spare"}
    changes = [
        (f"alter table {table} rename {column} to moved", f"alter table {table} rename moved to {column}")
        for table, names in columns.items()
        for column in names.split()
    ]
    changes += [("alter table d rename to e", "alter table e rename to d")]
    changes += [("alter table d add x int", "alter table d drop x")]
    for change, undo in changes:
        store.source.execute(change)
        found = {name for name, finding in by_view(workspace).items() if finding.status != "OK"}
        broken = {name for name, query in QUERIES.items() if not runs(store, query)}
        # These still run, but a union's names no longer agree, or a subquery's column is now the outer query's.
        doubtful = {"stars"} if change.startswith(("alter table t", "alter table u")) else set()
        if change.startswith("alter table d rename ref"):
            doubtful.add("correlated")
        if change.startswith("alter table u rename uid"):
            doubtful.add("scalar")
        assert found == broken | doubtful, change
        store.source.execute(undo)


@pytest.mark.parametrize(
    ("change", "status", "detail"),
    [
        ("t drop uid", "GHOSTED", "public.t.uid is gone. Needed for: the entity key."),
        ("t drop made", "GHOSTED", "public.t.made is gone. Needed for: the created timestamp."),
        ("t drop live", "GHOSTED", "public.t.live is gone. Needed for: a filter of the source's query."),
        ("t drop x", "GHOSTED", "public.t.x is gone."),
        ("t alter seen type date", "OK", ""),
        ('t rename seen to "Seen"', "GHOSTED", "public.t.seen is gone. Needed for: the event timestamp."),
        ("t alter seen type text", "TYPE_CHANGED", "declared as timestamp. Needed for: the event timestamp."),
        ("u drop tags", "GHOSTED", "public.u.tags is gone. Needed for: a union of the source's query."),
        ("u alter y type text", "UNVERIFIABLE", "have different types. Needed for: a union of the source's query."),
        ("d rename to e", "GHOSTED", "The table public.d is gone. Needed for: the source's query."),
        ("t alter uid type numeric", "OK", ""),
    ],
)
def test_a_finding_says_what_is_gone_and_what_it_is_needed_for(store, feast, change, status, detail):
    query = "select t.* from t, d where live"
    if change.startswith("u "):
        query = QUERIES["stars"]
    mapped = {"field_mapping": {"uid": "who", "made": "written"}, "keys": ["who"], "created": "written"}
    workspace = feast(v=view(query, **mapped), derived={"od": {"features": ["x"], "inputs": [("v", "x")]}})
    assert {finding.status for finding in by_view(workspace).values()} == {"OK"}
    store.source.execute(f"alter table {change}")

    for finding in by_view(workspace).values():
        (source,) = [source for source in finding.sources if source.status != "OK"] or finding.sources
        assert (finding.status, source.detail) == (status, finding.detail)
        assert finding.detail.endswith(detail)


def test_what_twin_cannot_follow_is_unverifiable_with_the_reason(feast):
    reasons = {
        "selec nonsense from": "cannot be parsed",
        "select uid, seen, x from public.t, other.t": "cannot be parsed",
        "select uid, seen, x from t natural join d": "has a natural join",
        "select uid, seen, x from t where allowed(uid)": "calls allowed, a function that Twin does not know",
        "select * from features()": "reads rows whose columns it does not name",
        "select uid, seen, x, to_jsonb(t) from t": "may be a whole row",
        "select uid, x from t": "does not seem to have a column seen",
        "select * from t as r(a, b)": "by their position",
        "select uid, seen, x from t union select * from u": "a union of a star with other columns",
        "select t.*, n.* from t, nowhere n": "There is no table public.nowhere",
        "select t.*, n.* from t, other.public.n": "cannot see other.public.n",
    }
    views = {f"v{number}": view(query) for number, query in enumerate(reasons)}
    views |= {kind: view(platform=None, kind=kind) for kind in ("OwnSource", "FileSource", "BigQuerySource")}
    mixed = {"features": ["x"], "inputs": [("plain", "x"), ("BigQuerySource", "x")]}

    found = by_view(feast(**views, plain=view(table="t"), derived={"mixed": mixed}))

    assert found.pop("plain").status == "OK"
    expected = dict(zip(views, [*reasons.values(), "follow a OwnSource", "follow a FileSource"], strict=False))
    expected["mixed"] = "does not follow a BigQuerySource"
    assert {name: finding.status for name, finding in found.items()} == dict.fromkeys(expected, "UNVERIFIABLE")
    for name, reason in expected.items():
        assert reason in found[name].detail


@pytest.mark.parametrize(
    ("platform", "entries", "columns"),
    [
        ("snowflake", "y * 2 as twice, twice + 1 as x", {"y"}),
        ("snowflake", "y as a, a as b, b + ref as x", {"y", "ref"}),
        ("snowflake", "y * 2 as y, y + 1 as x", {"y"}),
        ("snowflake", "y as twice, t.twice as x", {"y", "twice"}),
        ("postgres", "y * 2 as twice, twice + 1 as x", {"y", "twice"}),
    ],
)
def test_only_snowflake_takes_a_name_for_an_earlier_alias(platform, entries, columns):
    views = {"v": view(f"select uid, seen, {entries} from t", platform=platform, database="shop")}
    [claims] = registry_claims({"project": "p", "views": views, "derived": {}}, platform).values()
    assert {claim.column.lower() for claim in claims if claim.column} == {"uid", "seen", *columns}


def test_a_need_reaches_the_json_and_the_document_and_an_event_on_its_table_checks_it(store, feast):
    dimension = store.dataset("d", {"ref": "INTEGER", "weight": "INTEGER"})
    workspace = feast(v=view(QUERIES["joined"]))
    check_features(workspace)
    store.source.execute("alter table d drop weight")

    finding = by_view(workspace, touched=[dimension])["v"]
    publishing.write_findings(workspace)

    assert [(each["column"], each["needed_for"]) for each in finding.to_json()["sources"]] == [
        ("x", []),
        ("weight", ["a join of the source's query"]),
    ]
    (document,) = (each["documentInfo"].contents.text for each in store.own("document").values())
    assert "`weight` of `public.d` is gone. Needed for: a join of the source's query." in document
    assert "make the Feast view and its source do without it" in document


def test_a_retyped_need_can_be_accepted(store, feast):
    workspace = feast(v=view(table="t"))
    check_features(workspace)
    store.source.execute("alter table t alter uid type text")
    assert by_view(workspace)["v"].status == "TYPE_CHANGED"
    check_features(workspace, accept=["x"])
    assert by_view(workspace)["v"].status == "OK"
