"""Edits of one model's text. Each takes the random numbers and the model, and returns its new text."""

import re

from .project import DoesNotApply, one_of, quoted

_NUMBERS = ("integer", "bigint", "numeric", "double precision")
_NOT_SQL = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|--[^\n]*|/\*.*?\*/|'[^']*'|\"[^\"]*\"", re.DOTALL)


def _found(text, pattern):
    """The matches that lie in the SQL itself: in no Jinja tag, comment or string."""
    blanked = _NOT_SQL.sub(lambda match: "\0" * len(match[0]), text)
    return list(re.finditer(pattern, blanked, re.IGNORECASE))


def _replace(rng, text, pattern, by):
    match = one_of(rng, _found(text, pattern))
    return text[: match.start()] + (by(match) if callable(by) else by) + text[match.end() :]


def _replace_all(text, pattern, by):
    for match in reversed(_found(text, pattern)):
        text = text[: match.start()] + by(match) + text[match.end() :]
    return text


def _swap(rng, text, pairs):
    pattern = "|".join(pairs)
    return _replace(rng, text, pattern, lambda m: next(v for k, v in pairs.items() if re.fullmatch(k, m[0], re.I)))


def _around(model, columns=None, rest=""):
    listed = ", ".join(columns or map(quoted, model.columns))
    return f"select {listed}\nfrom (\n{model.text}\n) as earlier\n{rest}\n"


def _with_column(model, name, expression):
    columns = [f"{expression} as {quoted(each)}" if each == name else quoted(each) for each in model.columns]
    return _around(model, columns)


def _column(rng, model, types=None):
    return one_of(rng, (name for name, kind in model.columns.items() if types is None or kind in types))


def _configured(model, settings):
    return f"{model.text}\n{{{{ config({settings}) }}}}\n"


def comment(rng, model):
    return _replace(rng, model.text, r"\b(select|from|where)\b", lambda m: f"{m[0]} /* as agreed */")


def jinja_comment(_rng, model):
    return "{# Owned by the platform team. #}\n" + model.text


def layout(_rng, model):
    return _replace_all(model.text, r",[ \n]+|\n +", lambda match: match[0].strip() + "\n\t")


def keyword_case(_rng, model):
    return _replace_all(model.text, r"\b(select|from|where|join|as|on|and|case|when|end|sum)\b", lambda m: m[0].upper())


def rename_cte(rng, model):
    name = one_of(rng, _found(model.text, r"\b(\w+)\s+as\s*\("))[1]
    return _replace_all(model.text, rf"(?<![\w.]){name}\b", lambda _: f"{name}_step")


def rename_alias(rng, model):
    name = one_of(rng, _found(model.text, r"\b(?:from|join)\s+[\w\0]+\s+as\s+(\w+)"))[1]
    return _replace_all(model.text, rf"(?<=as ){name}\b|(?<![\w.]){name}(?=\.)", lambda _: f"{name}_t")


def final_cte(_rng, model):
    return f"with finished as (\n{model.text}\n)\nselect * from finished\n"


def list_columns(_rng, model):
    return _around(model)


def table_or_view(_rng, model):
    other = {"table": "view", "view": "table"}.get(model.config["materialized"])
    if not other:
        raise DoesNotApply
    return _configured(model, f"materialized='{other}'")


def tag(_rng, model):
    return _configured(model, "tags=['nightly'], meta={'steward': 'finance'}")


def analyze_hook(_rng, model):
    return _configured(model, "post_hook='analyze {{ this }}'")


def comparison(rng, model):
    return _swap(rng, model.text, {" >= ": " < ", " <= ": " > ", " > ": " <= ", " < ": " >= ", " = ": " <> "})


def null_check(rng, model):
    return _swap(rng, model.text, {r"\bis not null\b": "is null", r"\bis null\b": "is not null"})


def aggregate(rng, model):
    return _swap(
        rng, model.text, {r"\bsum\(": "max(", r"\bmax\(": "min(", r"\bmin\(": "max(", r"\bcount\(distinct ": "count("}
    )


def arithmetic(rng, model):
    return _swap(rng, model.text, {r" \+ ": " - ", r" - ": " + ", r" \* (?!from)": " / ", r" / ": " * "})


def number(rng, model):
    return _replace(rng, model.text, r"(?<![\w.])\d+(?![\w.])", lambda match: str(int(match[0]) + 1))


def join(rng, model):
    return _swap(rng, model.text, {r"\bleft join\b": "join", r"\binner join\b": "full join", r"\bunion all\b": "union"})


def sort_order(rng, model):
    return _swap(rng, model.text, {r" desc\b": " asc", r" asc\b": " desc"})


def misspell(rng, model):
    return _replace(rng, model.text, rf"\b{re.escape(_column(rng, model))}\b", lambda match: f"{match[0]}x")


def stray_punctuation(rng, model):
    return rng.choice([f"{model.text.rstrip()};\n", _replace(rng, model.text, r"\s+from\b", ",\nfrom")])


def drop_line(rng, model):
    return _replace(rng, model.text, r"(?<=\n) +\w[^\n()\0]*,\n", "")


def other_input(rng, model):
    calls = list(dict.fromkeys(re.findall(r"(?:ref|source)\([^()]*\)", model.text)))
    old = one_of(rng, calls)
    return model.text.replace(old, one_of(rng, (call for call in calls if call != old)), 1)


def drop_column(rng, model):
    gone = _column(rng, model)
    return _around(model, [quoted(name) for name in model.columns if name != gone] or ["1 as one"])


def rename_column(rng, model):
    old = _column(rng, model)
    return _around(model, [f"{quoted(name)} as renamed" if name == old else quoted(name) for name in model.columns])


def add_column(rng, model):
    name = rng.choice(["added", "id", "status", "name", "created_at", "amount"])
    return _around(model, [*map(quoted, model.columns), f"1 as {name}"])


def move_columns(_rng, model):
    return _around(model, list(map(quoted, reversed(model.columns))))


def retype(rng, model):
    name = _column(rng, model)
    return _with_column(model, name, f"cast({quoted(name)} as {rng.choice(['text', 'integer'])})")


def retype_without_a_cast(rng, model):
    name = _column(rng, model, _NUMBERS)
    return _with_column(model, name, f"concat({quoted(name)}, '')")


def reserved_word(rng, model):
    word = rng.choice(["user", "order", "end", "window"])
    return f"with {word} as (\n{model.text}\n)\nselect * from {word}\n"


def scale(rng, model):
    name = _column(rng, model, _NUMBERS)
    return _with_column(model, name, rng.choice(["{} * 100", "-{}", "1 / ({0} - {0})"]).format(quoted(name)))


def null_column(rng, model):
    name = _column(rng, model)
    return _with_column(model, name, f"nullif({quoted(name)}, {quoted(name)})")


def lose_rows(rng, model):
    return _around(model, rest=rng.choice(["where 1 = 0", "limit 1", f"where {quoted(_column(rng, model))} is null"]))


def double_rows(_rng, model):
    return _around(model, rest="cross join (select 1 as copy union all select 2) as copies")


def incremental(_rng, model):
    return _configured(model, "materialized='incremental'")


def index(rng, model):
    column, unique = rng.choice([_column(rng, model), "absent"]), rng.choice([True, False])
    return _configured(model, f"materialized='table', indexes=[{{'columns': ['{column}'], 'unique': {unique}}}]")


def hook(rng, model):
    sql = rng.choice(
        ["delete from {{ this }}", "select absent from {{ this }}", "insert into {{ this }} table {{ this }}"]
    )
    return _configured(model, f"materialized='table', post_hook='{sql}'")


def grant(_rng, model):
    return _configured(model, "grants={'+select': ['a_role_that_is_not_there']}")


NEUTRAL = (
    *(comment, jinja_comment, layout, keyword_case, rename_cte, rename_alias, final_cte, list_columns, table_or_view),
    *(tag, analyze_hook),
)
HARMFUL = (
    *(comparison, null_check, aggregate, arithmetic, number, join, sort_order, misspell, stray_punctuation, drop_line),
    *(other_input, drop_column, rename_column, add_column, move_columns, retype, scale, null_column, lose_rows),
    *(double_rows, incremental, index, hook, grant, retype_without_a_cast, reserved_word),
)
