"""The types in which a table is delivered anew."""

from datahub_twin.runners.type_checks import TypeRules, parsed_type


def type_rules(dialect: str) -> TypeRules:
    def spelt(text: str) -> str | None:
        # A fault that widens a column means a decimal with room to spare, which a bare one is not everywhere.
        return parsed_type("decimal(38, 9)" if text == "decimal" else text, dialect)

    return TypeRules(spelt)
