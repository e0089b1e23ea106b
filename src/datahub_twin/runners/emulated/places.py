"""Where an emulated warehouse's relations lie in the one DuckDB database that holds them all.

DuckDB reserves names that warehouses use, such as `main`, and cannot write to two databases in one transaction. So the
schema `shop` of another database `lake` is DuckDB's schema `lake.shop`.
"""

from collections.abc import Iterator

from sqlglot import exp

from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.text import Token, quoted, tokens

DATABASE = "twin_emulated"


class Places:
    """A shadow shares it with its clones."""

    def __init__(self, own: str) -> None:
        self.own = own
        self._schemas: dict[str, tuple[str | None, str]] = {}
        self._paths: set[str] = set()

    def add(self, name: RelationName) -> str:
        """Note a relation, and return the statement that makes its schema."""
        self._paths.add(self.path(name).lower())
        schema = self.held(name).schema
        self._schemas.setdefault(schema.lower(), (name.database, name.schema))
        return f"create schema if not exists {quoted(DATABASE, schema)}"

    def has_had(self, name: RelationName) -> bool:
        """Whether a relation was ever made, though a fault or a change may have removed it since."""
        return self.path(name).lower() in self._paths

    def held(self, name: RelationName) -> RelationName:
        """A relation's name in DuckDB."""
        name = name.in_database(name.database, self.own)
        return RelationName(f"{name.database}.{name.schema}", name.table) if name.database else name

    def path(self, name: RelationName) -> str:
        return quoted(DATABASE, *self.held(name))

    def named(self, held: RelationName) -> RelationName:
        """The opposite of `held`."""
        database, schema = self._schemas.get(held.schema.lower(), (None, held.schema))
        return RelationName(schema, held.table, database)

    def relocated(self, sql: str) -> str:
        """Return DuckDB's SQL with the place in DuckDB for each `database.schema` that stands before a name."""
        for parts in reversed(list(dotted_names(sql))):
            if len(parts) > 2:
                schema = self.held(RelationName(part_text(parts[1]), "", part_text(parts[0]))).schema
                if schema.lower() in self._schemas:
                    sql = sql[: parts[0].start] + quoted(DATABASE, schema) + sql[parts[1].end :]
        return sql

    def relocated_tree(self, expression: exp.Expr) -> exp.Expr:
        """The same for the tables in an expression, which is left as it is."""

        def relocated(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Table) or not node.catalog:
                return node
            schema, table = self.held(RelationName(node.db, node.name, node.catalog))
            return exp.table_(table, schema, DATABASE, quoted=True, alias=node.alias or None)

        return expression.transform(relocated)


def dotted_names(sql: str) -> Iterator[list[Token]]:
    """Yield the parts of each name in DuckDB's SQL that has several."""
    parts: list[Token] = []
    follows_dot = False
    for token in (*tokens(sql), Token(len(sql), ";", 0)):
        is_name = token.text[0] == '"' or token.text.isidentifier()
        if is_name and follows_dot:
            parts.append(token)
        elif token.text != ".":
            if len(parts) > 1:
                yield parts
            parts = [token] if is_name else []
        follows_dot = token.text == "." and bool(parts)


def part_text(token: Token) -> str:
    return token.content or token.text
