"""Reducing a result to counts and hashes on the executors."""

from collections.abc import Sequence

from pyspark.sql import types

from datahub_twin.runners.beside.statements import quoted
from datahub_twin.runners.summaries import SummarySql

# The order in which floats are added changes their last digits.
_DIGITS = {"double": 10, "float": 4}
_AS_THEY_ARE = (types.NumericType, types.BooleanType, types.BinaryType, types.DateType, types.TimestampType)
# The sum, of a part so small that it cannot overflow, keeps equal rows from cancelling out.
_TOTALS = ("sum(shiftright({0}, 40))", "bit_xor({0})")


def _hash(value: str, kind: types.DataType, depth: int = 0) -> str:
    """SQL for a 64-bit hash that is null only where the value is."""
    item = f"x{depth}"
    if digits := _DIGITS.get(kind.simpleString()):
        # The small addition gives 0.999... the exponent of 1.
        exponent = f"floor(log10(abs({value})) + 1e-{digits + 2})"
        rounded = f"xxhash64({exponent}, rint({value} / pow(10, {exponent} - {digits})))"
        hashed = f"if(abs({value}) between 1e-290 and 1e300, {rounded}, xxhash64({value} + 0d))"
    elif isinstance(kind, types.ArrayType):
        hashed = f"xxhash64(transform({value}, {item} -> {_combined([_hash(item, kind.elementType, depth + 1)])}))"
    elif isinstance(kind, types.MapType):
        entry = [_hash(f"{item}.key", kind.keyType, depth + 1), _hash(f"{item}.value", kind.valueType, depth + 1)]
        hashed = f"xxhash64(array_sort(transform(map_entries({value}), {item} -> {_combined(entry)})))"
    elif isinstance(kind, types.StructType):
        hashed = _combined([_hash(f"{value}.{quoted((f.name,), 'spark')}", f.dataType, depth) for f in kind.fields])
    elif isinstance(kind, types.VariantType):
        hashed = f"xxhash64(to_json({value}))"
    elif isinstance(kind, _AS_THEY_ARE):
        hashed = f"xxhash64({value})"
    else:
        # As bytes, so that no collation makes two texts equal.
        hashed = f"xxhash64(cast(cast({value} as string) as binary))"
    return f"if({value} is null, null, {hashed})"


def _combined(hashes: Sequence[str]) -> str:
    """Spark's hash passes over a null, which would hide in which place it stands."""
    return f"xxhash64({', '.join(['0', *(f'coalesce({each}, 0L)' for each in hashes)])})"


SUMMARY: SummarySql[types.DataType] = SummarySql(
    _hash,
    column_totals=_TOTALS,
    row_totals=lambda hashes: [total.format(_combined(hashes)) for total in _TOTALS],
    joint_hash=_combined,
    double="double",
    type_name=lambda kind: kind.simpleString(),
)
