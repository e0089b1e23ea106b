"""Functions of texts and bytes."""

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT
from datahub_twin.runners.emulated.translation.calls import EVERY, Call, Functions
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.coercion import wanted
from datahub_twin.runners.emulated.translation.functions.arguments import require_at_least
from datahub_twin.runners.emulated.translation.operators import concatenated
from datahub_twin.runners.emulated.translation.values import TEXT, Kind, NoEquivalent, Value, compose, slots, text
from datahub_twin.runners.emulation import SESSION_FUNCTIONS, SESSION_NAME

FUNCTIONS = Functions()
_sql, _code = FUNCTIONS.sql, FUNCTIONS.code

_sql(EVERY, "lower upper ascii", "text", "{name}({0})")
_sql("databricks", "lcase ucase", "text", "{name}({0})")
_sql("snowflake bigquery redshift", "ltrim rtrim", "text text=' '", "{name}({0}, {1})")
_sql("databricks", "ltrim rtrim", "text", "{name}({0})")
_sql("databricks", "ltrim rtrim", "text text", "{name}({1}, {0})")
_sql("redshift databricks", "btrim", "text text=' '", "trim({0}, {1})")
_sql(EVERY, "repeat", "text integer", "repeat({0}, {1})")
# DuckDB counts a negative length from the other end.
_sql(EVERY, "left right", "text integer", "{name}({0}, case when {1} < 0 then 0 else {1} end)")
_sql(EVERY, "lpad rpad", "text integer text=' '", "{name}({0}, cast({1} as integer), {2})")
_sql(EVERY, "replace", "text text text=''", "replace({0}, {1}, {2})")
_sql(EVERY, "translate", "text text text", "translate({0}, {1}, {2})")
_sql("snowflake bigquery redshift", "reverse", "text", "reverse({0})")
_sql(
    "snowflake bigquery databricks",
    "substr",
    "text integer integer=2147483647",
    "substr({0}, case {1} when 0 then 1 else {1} end, case when {2} < 0 then 0 else {2} end)",
)
# Places before the first character count toward the length.
_sql(
    "redshift",
    "substr",
    "text integer integer=2147483647",
    "substr({0}, case when {1} < 1 then 1 else {1} end,"
    " case when {2} + least({1} - 1, 0) < 0 then 0 else {2} + least({1} - 1, 0) end)",
)
_sql(EVERY, "startswith starts_with", "text text", "starts_with({0}, {1})")
_sql(EVERY, "endswith ends_with", "text text", "ends_with({0}, {1})")
_sql("snowflake databricks", "contains", "text text", "contains({0}, {1})")
_sql("bigquery", "contains_substr", "any text", "contains(lower(cast({0} as varchar)), lower({1}))")
_sql("bigquery redshift databricks", "strpos instr", "text text", "strpos({0}, {1})")
_sql("snowflake redshift databricks", "charindex locate", "text text", "strpos({1}, {0})")
_sql(
    "snowflake databricks",
    "charindex locate",
    "text text integer",
    "case strpos(substr({1}, {2}), {0}) when 0 then 0 else strpos(substr({1}, {2}), {0}) + {2} - 1 end",
)
_sql(
    "snowflake databricks redshift",
    "split_part",
    "text text integer",
    "case when {0} || {1} || {2} is not null then split_part({0}, {1}, case {2} when 0 then 1 else {2} end) end",
)
_PARTS = "case when {1} is not null then string_split({0}, {1}) end"
_sql("bigquery", "split", "text text=','", _PARTS)
_sql("snowflake redshift", "split split_to_array", "text text=','", f"cast(to_json({_PARTS}) as json[])")
_TOKENS = "regexp_extract_all({0}, '[^' || regexp_escape({1}) || ']+')"
_sql("snowflake", "strtok", "text text=' ' integer=1", _TOKENS + "[{2}]")
_sql("snowflake", "strtok_to_array", "text text=' '", f"cast(to_json({_TOKENS}) as json[])")
_sql(
    "databricks",
    "substring_index",
    "text text integer",
    "array_to_string(case when {2} >= 0 then string_split({0}, {1})[:{2}] else string_split({0}, {1})[{2}:] end, {1})",
)
_sql("snowflake databricks", "space", "integer", "repeat(' ', {0})")
_sql(EVERY, "editdistance edit_distance levenshtein", "text text", "levenshtein({0}, {1})")
_sql(EVERY, "octet_length byte_length", "text", "strlen({0})")
_sql("bigquery", "to_hex", "binary", "lower(hex({0}))")
_sql("bigquery databricks", "from_hex unhex", "text", "unhex({0})")
_sql("bigquery databricks", "to_base64 base64", "binary", "to_base64({0})")
_sql("bigquery databricks", "from_base64 unbase64", "text", "from_base64({0})")
_sql("bigquery", "safe_convert_bytes_to_string", "binary", "decode({0}, 'replace')")
_sql("snowflake", "base64_encode", "text", "to_base64(encode({0}))")
_sql("snowflake", "hex_encode", "text", "hex({0})")
_sql("databricks", "url_decode url_encode", "text", "{name}({0})")
_sql(
    "bigquery", "net.host", "text", r"nullif(regexp_extract({0}, '^(?:[\w+.-]+://|//)?(?:[^@/]*@)?([^:/?#]*)', 1), '')"
)
_sql("bigquery", "normalize", "text", "nfc_normalize({0})")

_URL_PARTS = {
    "HOST": r"^[\w+.-]+://(?:[^@/]*@)?([^:/?#]+)",
    "PATH": r"^[\w+.-]+://[^/?#]*([^?#]*)",
    "QUERY": r"\?([^#]*)",
    "REF": r"#(.*)",
    "PROTOCOL": r"^([\w+.-]+)://",
}


@_code(EVERY, "length len char_length character_length")
def _length(call: Call) -> Value:
    if call.value(0).kind is Kind.BINARY:
        return compose("octet_length({0})", call.value(0))
    return compose("length({0})", call.value(0, "text"))


@_code(EVERY, " ".join(SESSION_FUNCTIONS))
def _session_name(call: Call) -> Value:
    call.scope.context.stand_ins.add(call.name.upper())
    return text(SESSION_NAME)


@_code(EVERY, "concat")
def _concat(call: Call) -> Value:
    require_at_least(call, 1)
    return concatenated(call.scope, call.values(), "CONCAT")


@_code("snowflake databricks", "concat_ws")
def _concat_ws(call: Call) -> Value:
    """Databricks passes nulls over, and takes arrays too. Snowflake gives null if any argument is null."""
    parts = []
    for value in call.values(start=1):
        if value.kind is Kind.ARRAY and call.dialect is DATABRICKS:
            parts.append(cast(DATABRICKS, value, "VARCHAR[]"))
        else:
            parts.append(compose("[{0}]", wanted(call.scope, value, "text", "CONCAT_WS")))
    listed = compose(f"flatten([{slots(len(parts))}])", *parts)
    template = "list_reduce({1}, lambda a, b: a || {0} || b)"
    if call.dialect is DATABRICKS:
        joined = "list_aggregate([{0} || e for e in {1}], 'string_agg', '')"
        template = f"substr(coalesce({joined}, ''), length({{0}}) + 1)"
    return compose(f"case when {{0}} is not null then {template} end", call.value(0, "text"), listed, type=TEXT)


@_code(EVERY, "md5 sha1 sha sha2 sha256")
@_code("snowflake", "md5_hex sha1_hex sha2_hex md5_binary sha1_binary sha2_binary")
@_code("redshift", "func_sha1")
def _digest(call: Call) -> Value:
    value = call.value(0) if call.value(0).kind is Kind.BINARY else call.value(0, "text")
    word = call.name.removeprefix("func_").partition("_")[0]
    if call.constant(1, "256") not in ("0", "256"):
        raise NoEquivalent
    result = compose(f"{ {'sha': 'sha1', 'sha2': 'sha256'}.get(word, word) }({{0}})", value)
    return compose("unhex({0})", result) if call.dialect is BIGQUERY or call.name.endswith("binary") else result


@_code("bigquery databricks", "format format_string printf")
def _format(call: Call) -> Value:
    pattern, values = call.constant(0), call.values(start=1)
    if "%t" in pattern.lower() or "%'" in pattern:
        raise NoEquivalent
    return compose(f"printf({slots(len(values) + 1)})", text(pattern), *values)


@_code("databricks", "parse_url try_parse_url")
def _url_part(call: Call) -> Value:
    url, pattern = call.value(0, "text"), _URL_PARTS.get(call.constant(1).upper())
    if pattern is None:
        raise NoEquivalent
    part = compose("regexp_extract_all({0}, {1}, 1)[1]", url, text(pattern))
    if len(call) < 3:
        return part
    return compose("regexp_extract_all({0}, '(?:^|&)' || {1} || '=([^&]*)', 1)[1]", part, call.value(2, "text"))


@_code("redshift", "strtol")
def _strtol(call: Call) -> Value:
    prefix = {"16": "0x", "2": "0b", "10": ""}.get(call.constant(1))
    if prefix is None:
        raise NoEquivalent
    return cast(REDSHIFT, compose("{0} || {1}", text(prefix), call.value(0, "text")), "BIGINT")
