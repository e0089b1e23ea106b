"""Seeded random dbt estates for DuckDB, each with one fault. Many of them fit into one project."""

import random
from dataclasses import dataclass

import yaml

ODD_NAMES = ("amt", "qty", "Net Total", "select", "größe", "a-b", "Tier", "2nd", "it's", "order", "%s")
# Each gives the columns id, {p} and {q} from the columns id, {x} and {y} of {one}, and id, {u} and {v} of {two}.
KEEPING_THE_KEY = (
    "select id, {x} as {p}, 1 as {q} from {one}",
    "from {one} select id, {x}.abs() as {p}, coalesce({y}, 0) as {q} where {y} is distinct from 1",
    "select id, {x} + 1 as {p}, {p} * 2 as {q} from {one}",
    "select id, list_sum([n + 1 for n in [{x}, 1]])::int as {p}, {{'k': {y}}}.k as {q} from {one}",
    "select coalesce({x}, 9) as id, count({y})::int as {p}, max(id) as {q} from {one} group by all",
    "select id, {x} as {p}, 0 as {q} from {one} qualify row_number() over (partition by {y} order by id) = 1",
    "select l.id, l.{x} as {p}, l.{y} as {q} from {one} l semi join {two} r on l.{x} = r.{u}",
    "select l.id, l.{x} as {p}, 0 as {q} from {one} l anti join {two} r on l.{y} = r.{v}",
    "select #1 as id, #3 as {p}, 0 as {q} from {one} order by all limit 3",
    "select distinct on ({x}) id, {x} as {p}, 2 as {q} from {one} order by {x}, id",
    "select id, z::int as {p}, o::int as {q} from (select id, {x} as k from {one})"
    " pivot (count(*) for k in (0 z, 1 o))",
)
LOSING_THE_KEY = (
    "select id, {x} as {p} from {one} union all by name select {u} as {q}, id from {two}",
    "select id, l.{x} as {p}, r.{v} as {q} from {one} l left join {two} r using (id)",
    "select id, n as {p}, 0 as {q} from (select id, unnest([{x}, {y}]) as n from {one})",
    "select max(id) as id, arg_max({x}, id) as {p}, count(*) filter ({y} > 1)::int as {q} from {one}",
    "select id, n as {p}, 1 as {q} from (unpivot {one} on {x}, {y} into name k value n)",
)
# These keep the names of their input's columns.
STARS = (
    "select * from {one}",
    "from {one} where {x} > 0",
    "select * replace (coalesce({x}, 0) as {x}) from {one}",
    "select * exclude ({y}), 1 as {y} from {one}",
    "select id, coalesce(columns(* exclude id), 7) from {one}",
)
# The same faults, as a person would write them.
BY_HAND = {
    "null_column": "update {table} set {column} = null",
    "scale_values": "update {table} set {column} = {column} * 100",
    "drop_column": "alter table {table} drop {column}",
    "rename_column": "alter table {table} rename {column} to other",
    "change_type": "alter table {table} alter {column} type text",
    "duplicate_rows": "insert into {table} from {table}",
    "drop_rows": "delete from {table}",
}
_PARAMETERS = {"rename_column": {"to": "other"}, "duplicate_rows": {"share": 1}, "drop_rows": {"share": 1}}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Input:
    name: str
    reference: str
    columns: tuple[str, str]
    has_key: bool


class RandomProject:
    """Two sources and some models. All columns are integers, and no result depends on ties."""

    def __init__(self, seed, models=5):
        self.dice, self.prefix = random.Random(seed), f"e{seed}_"
        self.tables, self.files, self.edges = [], {}, []
        self._inputs, self._properties = [], {"sources": [{"name": self.prefix, "schema": "main", "tables": []}]}
        self.sources = [self._source(number) for number in range(2)]
        for number in range(models):
            self._model(f"{self.prefix}m{number}")
        self.files[f"models/{self.prefix}.yml"] = yaml.safe_dump(self._properties)
        read = [source for source in self.sources if any(up == source.name for up, _ in self.edges)]
        self.faults = [
            self._fault(source, kind, c) for source in read for kind in BY_HAND for c in self._hit(source, kind)
        ]
        self.fault = self.dice.choice(self.faults)

    @property
    def fault_by_hand(self):
        table, column = self.fault["asset"].removeprefix("main."), self.fault["column"] or ""
        return BY_HAND[self.fault["kind"]].format(table=quoted(table), column=quoted(column))

    def _hit(self, source, kind):
        return [None] if kind.endswith("_rows") else ["id", *source.columns]

    def _fault(self, source, kind, column):
        return {"kind": kind, "asset": f"main.{source.name}", "column": column, **_PARAMETERS.get(kind, {})}

    def _source(self, number):
        name, columns = self.prefix + self.dice.choice(["raw", "Raw Data", "läuft-"]) + str(number), self._names()
        rows = ", ".join(f"({i}, {', '.join(self.dice.choices(['null', *'01123'], k=2))})" for i in range(1, 6))
        listed = ", ".join(f"{quoted(column)} int" for column in ("id", *columns))
        self.tables.append(
            f"create table {quoted(name)}({listed}); insert into {quoted(name)} values {rows}, (6, 2, 2)"
        )
        self._properties["sources"][0]["tables"].append({"name": f"t{number}", "identifier": name})
        self._inputs.append(Input(name, f"{{{{ source('{self.prefix}', 't{number}') }}}}", columns, has_key=True))
        return self._inputs[-1]

    def _names(self):
        return tuple(self.dice.sample(ODD_NAMES, 2))

    def _model(self, name):
        pick = self.dice.choice
        one, two = pick(self._inputs + self._inputs[2:]), pick(self._inputs)
        form = pick(pick([KEEPING_THE_KEY, KEEPING_THE_KEY, LOSING_THE_KEY, STARS, STARS]))
        # New names, since DuckDB takes an alias for the input's column if that has the same name.
        fresh = tuple(self.dice.sample([each for each in ODD_NAMES if each not in one.columns + two.columns], 2))
        columns, has_key = one.columns if form in STARS else fresh, one.has_key and form not in LOSING_THE_KEY
        names = dict(zip("xyuvpq", map(quoted, (*one.columns, *two.columns, *fresh)), strict=True))
        query = form.format(one=one.reference, two=two.reference, **names)
        self.edges += [(one.name, name), *([(two.name, name)] if "{two}" in form else [])]
        properties = {"name": name, "columns": [{"name": "id"}]}
        kind = pick(["view", "table", "contract", *(["incremental", "incremental", "snapshot"] if has_key else [])])
        if kind == "snapshot":
            query, config = self._snapshot(name, query, columns), {"materialized": "view"}
        elif kind == "incremental":
            query, config = self._incremental(query, columns)
        elif kind == "contract":
            config = {"materialized": "table", "contract": {"enforced": True}}
            properties["columns"] = [{"name": c, "data_type": "int", "quote": True} for c in ("id", *columns)]
            if has_key:
                properties["columns"][0]["constraints"] = [{"type": pick(["not_null", "unique", "primary_key"])}]
        else:
            config = {"materialized": kind}
        if has_key and self.dice.random() < 0.4:
            properties["columns"][0]["data_tests"] = [pick(["unique", "not_null"])]
        if self.dice.random() < 0.3:
            failing = f"select 1 from {{{{ ref('{name}') }}}} where {quoted(pick(columns))}::int > 99"
            self.files[f"tests/{name}_is_small.sql"] = failing
        self._properties.setdefault("models", []).append(properties | {"config": config})
        self.files[f"models/{name}.sql"] = query
        self._inputs.append(Input(name, f"{{{{ ref('{name}') }}}}", columns, has_key))

    def _incremental(self, query, columns):
        """Without a fault, its ordinary run leaves it as it was."""
        changes = self.dice.choice(["ignore", "fail", "append_new_columns", "sync_all_columns"])
        config = {"materialized": "incremental", "on_schema_change": changes}
        if self.dice.random() < 0.5:
            return query, config | {"unique_key": "id"}
        new = self.dice.choice(["id > (select max(id) from {{ this }})", f"{quoted(columns[0])} > 99"])
        return f"select * from ({query}) {{% if is_incremental() %}} where {new} {{% endif %}}", config

    def _snapshot(self, name, query, columns):
        """Add a snapshot of the query, and return the query of its current rows."""
        history, checked = f"{name}_history", self.dice.choice(["all", [quoted(columns[0])]])
        config = f"unique_key='id', strategy='check', check_cols={checked!r}, target_schema='main'"
        self.files[f"snapshots/{history}.sql"] = (
            f"{{% snapshot {history} %}}{{{{ config({config}) }}}} {query} {{% endsnapshot %}}"
        )
        self.edges = [(up, history if down == name else down) for up, down in self.edges] + [(history, name)]
        listed = ", ".join(map(quoted, columns))
        return f"select id, {listed} from {{{{ ref('{history}') }}}} where dbt_valid_to is null"
