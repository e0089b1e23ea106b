"""Telling dbt's selectors, such as `source:shop+`, from Twin's own patterns, such as `raw.*`."""

import re

_METHODS = (
    "access|config|exposure|file|fqn|group|metric|package|path|resource_type|result|saved_query|selector"
    "|semantic_model|source|source_status|state|tag|test_name|test_type|unit_test|version"
)
_SELECTOR = re.compile(rf"(^|\s)(@|\d*\+|({_METHODS})(\.\w+)*:)|\+\d*(\s|$)")


def looks_like_selector(word: str) -> bool:
    """Whether it has one of dbt's methods, or `+` or `@` where dbt takes them: `tag:a` and `a+2`, but not `a:b+c`.

    Several that are joined by commas are one selector, as in dbt.
    """
    return all(_SELECTOR.search(part.strip()) for part in word.split(","))
