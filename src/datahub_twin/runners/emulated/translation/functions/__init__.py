"""The functions that Twin translates itself."""

from datahub_twin.runners.emulated.dialects import BIGQUERY, Dialect
from datahub_twin.runners.emulated.translation.calls import Function
from datahub_twin.runners.emulated.translation.functions import (
    aggregates,
    arrays,
    conversions,
    dates,
    documents,
    instants,
    lambdas,
    patterns,
    scalars,
    texts,
)
from datahub_twin.runners.emulated.translation.functions.safe import honouring_safe

FUNCTIONS: dict[tuple[str, str], list[Function]] = {}
"""By dialect and name. The first that takes a call's arguments translates it."""
for _module in (aggregates, arrays, conversions, dates, documents, instants, lambdas, patterns, scalars, texts):
    for _key, _functions in _module.FUNCTIONS.known.items():
        if _key[0] == BIGQUERY.name and not _module.FUNCTIONS.are_aggregates:
            _functions = [Function(honouring_safe(each.body)) for each in _functions]
        FUNCTIONS.setdefault(_key, []).extend(_functions)

_RESULT_TYPES = {
    "BIGINT": "farm_fingerprint hash xxhash64 crc32 fnv_hash checksum murmur3_32_hash hash_agg hll_count.extract"
    " hll_count.merge hll_estimate hll_cardinality regexp_instr",
    "DOUBLE": "st_distance st_area st_length st_x st_y haversine",
    "BOOLEAN": "st_contains st_within st_intersects st_dwithin st_covers is_role_in_session is_member",
    "BLOB": "sha512 hll_count.init hll_count.merge_partial compress encrypt net.ip_from_string net.safe_ip_from_string",
    "JSON": "parse_url parse_ip parse_xml xmlget approx_top_k",
    "VARCHAR": "soundex sha2 net.reg_domain net.public_suffix",
}


def result_type(dialect: Dialect, name: str) -> str | None:
    """The type of a built-in function that is stood in for, where it is known."""
    if (dialect.name, name) == ("databricks", "hash"):
        return "INTEGER"
    return next((type for type, names in _RESULT_TYPES.items() if name in names.split()), None)
