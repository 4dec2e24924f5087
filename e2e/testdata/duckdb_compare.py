"""Checks that DuckDB finds in a directory of Parquet files the rows that dump printed.

Usage: duckdb_compare.py DIR < ROWS. Prints how many rows it compared, and how many had an overflow.
"""

import base64
import collections
import datetime
import json
import pathlib
import struct
import sys

import duckdb

DAYS_IN_400_YEARS = 146097


def date_text(days):
    cycles, days = divmod(days, DAYS_IN_400_YEARS)  # Python's own years end at 9999.
    date = datetime.date(1970, 1, 1) + datetime.timedelta(days)
    year = date.year + 400 * cycles
    sign = "-" if year < 0 else "+" if year > 9999 else ""
    return f"{sign}{abs(year):04}-{date:%m-%d}"


def time_text(nanos):
    seconds, fraction = divmod(nanos, 10**9)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:09}"
    return text.rstrip("0").rstrip(".")


def timestamp_text(nanos):
    days, nanos = divmod(nanos, 86400 * 10**9)
    return f"{date_text(days)}T{time_text(nanos)}"


def float_value(text):
    return {"nan": "NaN", "-nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(text) or float(text)


def single_value(text):
    """DuckDB prints some floats with a digit more than it takes to read them back."""
    value = float_value(text)
    if isinstance(value, float) and abs(value) < 1e38:
        shorter = float(f"{value:.8g}")
        return shorter if struct.pack("f", shorter) == struct.pack("f", value) else value
    return value


# For each type: SQL that gives it to Python with nothing lost, and the way from there to a row's JSON.
SCALARS = {
    "blob": ("{}", lambda v: base64.b64encode(v).decode()),
    "float": ("{}::VARCHAR", single_value),
    "double": ("{}::VARCHAR", float_value),
    "decimal": ("{}", lambda v: f"{v:f}"),
    "date": ("({} - DATE '1970-01-01')", date_text),
    "time": ("epoch_us({})", lambda v: time_text(1000 * v)),
    "time_ns": ("epoch_ns({})", time_text),
    "timestamp": ("epoch_us({})", lambda v: timestamp_text(1000 * v)),
    "timestamp_ns": ("epoch_ns({})", timestamp_text),
    "timestamp with time zone": ("epoch_us({})", lambda v: timestamp_text(1000 * v) + "Z"),
    "timestamptz_ns": ("epoch_ns({})", lambda v: timestamp_text(v) + "Z"),
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def reader(kind, expr, depth=0):
    """Returns the SQL that selects expr, and the function that turns its result into JSON."""
    item = f"item{depth}"
    if kind.id == "struct":
        fields = {name: reader(child, f"{expr}.{quoted(name)}", depth) for name, child in kind.children}
        members = ", ".join(f"{quoted(name)} := {sql}" for name, (sql, _) in fields.items())
        sql = f"CASE WHEN {expr} IS NOT NULL THEN struct_pack({members}) END"
        names = {"bytes": "base64"} if "$opaque" in fields else {}
        convert = lambda v: {names.get(name, name): fields[name][1](v[name]) for name in fields}
    elif kind.id == "list":
        inner, element = reader(kind.children[0][1], item, depth + 1)
        sql, convert = f"list_transform({expr}, lambda {item}: {inner})", lambda v: [element(e) for e in v]
    elif kind.id == "map":
        inner, element = reader(kind.children[1][1], f"{item}.value", depth + 1)
        sql = f"list_transform(map_entries({expr}), lambda {item}: struct_pack(k := {item}.key, v := {inner}))"
        convert = lambda v: {e["k"]: element(e["v"]) for e in v}
    elif str(kind) == "JSON":
        sql, convert = expr, json.loads
    else:
        sql, convert = SCALARS.get(kind.id, ("{}", lambda v: v))
        sql = sql.format(expr)
    return sql, lambda v: None if v is None else convert(v)


def rows_of(path):
    table = duckdb.read_parquet(str(path))
    columns = [reader(kind, quoted(name)) for name, kind in zip(table.columns, table.types)]
    for values in table.query("t", f"SELECT {', '.join(sql for sql, _ in columns)} FROM t").fetchall():
        yield {name: convert(v) for name, (_, convert), v in zip(table.columns, columns, values)}


def normal(v):
    """A struct cannot tell a null field from one that this variant lacks, nor JSON 1.0 from 1."""
    if isinstance(v, dict):
        return {name: normal(field) for name, field in v.items() if field is not None}
    if isinstance(v, list):
        return [normal(element) for element in v]
    return int(v) if isinstance(v, float) and v.is_integer() else v


def main():
    want = collections.Counter(json.dumps(normal(json.loads(line)), sort_keys=True) for line in sys.stdin.buffer)
    got, overflowed = collections.Counter(), 0
    for path in pathlib.Path(sys.argv[1]).glob("*.parquet"):
        for row in rows_of(path):
            overflow = row.pop("overflow") or {}
            if isinstance(overflow, str):  # It holds a lone surrogate, and so is not declared as JSON.
                overflow = json.loads(overflow)
            overflowed += bool(overflow)
            got[json.dumps(normal(row | overflow), sort_keys=True)] += 1
    if got != want:
        sys.exit(f"only in dump:\n{sorted(want - got)[:2]}\nonly in DuckDB:\n{sorted(got - want)[:2]}")
    print(got.total(), overflowed)


main()
