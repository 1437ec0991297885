"""Names, dates and records in tables, as pandas, Polars and pyarrow write them."""

import datetime as dt
from inspect import cleandoc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

CITIES = ["Oslo", "São Paulo", 'The "Big", Apple', "NA", "a name that is too long for a view", "Oslo", None, "007"]
TIMES = ["2024-02-29 12:30:01.250", "1969-12-31", "2262-01-01", None, "2001-09-09 01:46:40", *["1970-01-01"] * 3]
FRAME = pd.DataFrame({"city": CITIES, "when": pd.to_datetime(TIMES, format="ISO8601"), "x": np.arange(8) / 4 + 10})
TABLE = pa.Table.from_pandas(FRAME)


def delta(encoding):
    return lambda path: pq.write_table(TABLE, path, use_dictionary=False, column_encoding={"city": encoding})


WRITERS = {
    "pandas.csv": lambda path: FRAME.to_csv(path),
    "excel.csv": lambda path: FRAME.to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "wide.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "no-numbers.csv": lambda path: FRAME[["city", "when"]].to_csv(path, index=False),
    "polars.csv": lambda path: pl.from_arrow(TABLE).write_csv(path),
    "pandas.parquet": lambda path: FRAME.to_parquet(path, row_group_size=3),
    "spark.parquet": lambda path: pq.write_table(TABLE, path, use_deprecated_int96_timestamps=True),
    "prefixes.parquet": delta("DELTA_BYTE_ARRAY"),
    "lengths.parquet": delta("DELTA_LENGTH_BYTE_ARRAY"),
    "polars.parquet": lambda path: pl.from_arrow(TABLE).write_parquet(path),
    "pandas.feather": lambda path: FRAME.to_feather(path, chunksize=3),
    "small.feather": lambda path: pa.feather.write_feather(
        TABLE.set_column(0, "city", pa.array(CITIES)), path, "uncompressed"
    ),
    "categories.feather": lambda path: FRAME.astype(
        {"city": pd.CategoricalDtype([*set(CITIES) - {None}, "unused"])}
    ).to_feather(path),
    "polars.arrow": lambda path: pl.from_arrow(TABLE).write_ipc(path, compression="zstd"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_names_and_times(run_cell, tmp_path, name):
    WRITERS[name](tmp_path / name)
    ran = run_cell(
        cleandoc(f"""let cities = load_names "{name}" ~column:"city"
        for city in cities do print city done
        save "codes.npy" (load "{name}" ~column:"city" ~codes:cities)
        save "times.npy" (load "{name}" ~column:"when")""")
    )
    names, codes = np.unique([city or "" for city in CITIES], return_inverse=True)
    assert ran.stdout.splitlines() == list(names), ran.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "codes.npy"), codes.astype(np.int32), strict=True)
    seconds = (FRAME["when"] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    np.testing.assert_array_equal(np.load(tmp_path / "times.npy"), seconds, strict=True)


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("2024-03-01", 1709251200),
        ("2024-03", 1709251200),
        ("2024-03-01T00:01", 1709251260),
        ("2024-03-01T00:00:00.5Z", 1709251200.5),
        ("2024-03-01 02:00:00+02:00", 1709251200),
        ("2024-02-29 19:00:00-05", 1709251200),
        ("2024-03-01T05:30:00+0530", 1709251200),
        ("2024-03-01 00:00:00 UTC", 1709251200),
        ("1969-12-31T23:59:59.75", -0.25),
        ("01:02:03", 3723),
    ],
)
@pytest.mark.parametrize("table", ["t\n{0}\n{0}\n", "x,t\n1.5,{0}\n2.5,{0}\n"])
def test_iso_times(run_cell, tmp_path, table, cell, seconds):
    (tmp_path / "t.csv").write_text(table.format(cell))
    ran = run_cell('print (load "t.csv" ~column:"t")')
    assert [float(own) for own in ran.stdout.split()] == [seconds] * 2, ran.stderr


def test_days_and_times_of_day_in_typed_files(run_cell, tmp_path):
    table = pa.table({"day": [dt.date(1970, 1, 3)], "clock": [dt.time(0, 1, 2)], "zip": [123]})
    pq.write_table(table, tmp_path / "t.parquet")
    pa.feather.write_feather(table, tmp_path / "t.arrow")
    for file in ['"t.parquet"', '"t.arrow"']:
        ran = run_cell(f'print (to_list (load {file} ~columns:["day"; "clock"]), load_names {file} ~column:"zip")')
        assert ran.stdout == '([172800; 62], ["123"])\n', ran.stderr


def test_codes_are_shared_and_line_up_with_the_numbers(run_cell, tmp_path):
    (tmp_path / "a.csv").write_text("Sales by city\n\ncity,sold\nRome,1\nOslo,2\nRome,4\nTotal,7\n")
    (tmp_path / "b.csv").write_text("from,to\nRome,Oslo\n")
    ran = run_cell(
        cleandoc("""let cities = load_names "a.csv" ~column:"city"
        let sold = reduce_by_key (+.) 0. 2 (load "a.csv" ~column:"city" ~codes:cities) (load "a.csv" ~column:"sold")
        print (cities, to_list sold, to_list (load "b.csv" ~columns:["from"; "to"] ~codes:cities))""")
    )
    assert ran.stdout == '(["Oslo"; "Rome"], [2; 5], [1; 0])\n', ran.stderr


@pytest.mark.parametrize(
    ("table", "call", "message"),
    [
        (
            b"c,x\nOslo,1\nRoma,2\n",
            '~column:"c" ~codes:["Oslo"; "Rome"]',
            "line 3 has `Roma` in column `c`, which is not in `~codes`; the list has `Rome`",
        ),
        (b"c,x\nS\xe3o,1\n", '~column:"c" ~codes:["a"]', "not UTF-8"),
        (b"c,x\nOslo,1\n", '~codes:["Oslo"]', "`~codes` needs `~column`"),
        (b"c,x\nOslo,1\n", '~column:"c"', "`load_names` and `~codes` load text"),
        (b"c,d\nOslo,a\n", '~column:"e" ~codes:["a"]', "it has no column `e`, only `c`, `d`"),
        (b"Oslo\nRome\n", '~column:"1" ~codes:["a"]', "could be a header or data"),
        (b"c,d\na,b\na,b,c\n", '~column:"c" ~codes:["a"]', "line 3 has 3 cells"),
        (
            b"t,x\n2024-01-01,1\n2023-02-29,2\n",
            '~column:"t"',
            "line 3 has `2023-02-29` in column `t`, which is not an ISO date",
        ),
        (b"t,x\n2024-01-01,1\n45000,2\n", '~column:"t"', "not an ISO date"),
        (b"t,x\n01/02/2024,1\n", '~column:"t"', "not a number or an ISO date"),
        (b"t,x\n2024-01-01,1\n", '~column:"t" : float32 vector', "`float32` cannot hold seconds since 1970"),
    ],
)
def test_refusals(run_cell, tmp_path, table, call, message):
    (tmp_path / "t.csv").write_bytes(table)
    assert message in run_cell(f'print (load "t.csv" {call})').stderr


@pytest.mark.parametrize("ending", ["csv", "tsv", "parquet", "arrow", "npy", "npz"])
def test_saved_records_load_again(run_cell, ending):
    ran = run_cell(
        cleandoc(f"""type body = {{ id : int64; mass : float32; alive : bool; x : float64;
          kind : uint8; half : float16 }}
        let bodies = init 500 (fun i -> {{ id = 0x7000_0000_0000_0001L + int64 i; mass = 1. /. float (i + 1);
          alive = i mod 3 = 0; x = sqrt (float64 i); kind = uint8 (i mod 200); half = float16 (float i /. 7.) }})
        let pairs = init 9 (fun i -> i, float i /. 3.)
        save "bodies.{ending}" bodies
        save "pairs.{ending}" pairs
        let again : body vector = load "bodies.{ending}"
        print (to_list again = to_list bodies, to_list (load "pairs.{ending}") = to_list pairs)""")
    )
    assert ran.stdout == "(true, true)\n", ran.stderr


def test_an_accent_is_the_same_however_it_is_written(run_cell, tmp_path):
    (tmp_path / "t.csv").write_text("city,x\nMa\u0301laga,1\nOslo,2\nM\u00e1laga,3\n")
    codes = 'print (to_list (load "t.csv" ~column:"city" ~codes:["Oslo"; "Ma\u0301laga"]))'
    ran = run_cell(f'print (load_names "t.csv" ~column:"city"); {codes}')
    assert ran.stdout.splitlines() == ['["M\u00e1laga"; "Oslo"]', "[1; 0; 1]"], ran.stderr
