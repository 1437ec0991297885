"""Tables as people save them."""

import re

import numpy as np
import pytest

CLEAN = "time,height\n0.5,1200.25\n1.5,-3\n2.5,0.125\n"
NAN = np.nan
VALUES = [[0.5, 1200.25], [1.5, -3], [2.5, 0.125]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "a BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR alone": CLEAN.replace("\n", "\r"),
    "Python's line ends on Windows": CLEAN.replace("\n", "\r\r\n"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "a title in Latin-1": ("Höhe über Zeit\n" + CLEAN).encode("latin-1"),
    "semicolons": CLEAN.replace(",", ";"),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", " | "),
    "aligned by spaces": "# time  height\n  0.5  1200.25\n  1.5    -3\n  2.5     0.125",
    "decimal commas": GERMAN,
    "decimal commas and grouped thousands": GERMAN.replace("1200", "1.200"),
    "quoted decimal commas": 'time,height\n"0,5","1200,25"\n"1,5",-3\n"2,5","0,125"\n',
    "quoted thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "a true minus": CLEAN.replace("-", "\u2212"),
    "titles": "Flight 7,\nMeasured in 2024,\n,\n" + CLEAN,
    "a row of units": CLEAN.replace("height\n", "height\ns,m\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "a separator at each end": CLEAN.replace("\n", ",\n"),
    "a header in another case": CLEAN.replace("time,height", " Time , HEIGHT"),
    "decimal commas between spaces": GERMAN.replace(";", " "),
    "rows that are commented out": CLEAN.replace("height\n", "height\n# 7,8\n# 9,10\n# 11,12\n# 13,14\n"),
    "tabs and spaces mixed": "time height\n0.5\t1200.25\n1.5 -3\n2.5 \t 0.125\n",
    "Fortran's exponents": CLEAN.replace("1200.25", "1.20025D+03"),
    "NumPy's header and footer": "# " + CLEAN.replace("height\n", "height\n# run 3\n") + "# end\n",
    "a ruled line and a count, from psql": "time | height\n-----+---\n0.5|1200.25\n1.5|-3\n2.5|0.125\n(3 rows)\n\n",
    "pandas' row numbers": ",time,height\n0,0.5,1200.25\n1,1.5,-3\n7,2.5,0.125\n",
    "R's row numbers": '"","time","height"\n"1",0.5,1200.25\n"2",1.5,-3\n"3",2.5,0.125\n',
    "a total that adds up": "n,time,height\na,0.5,1200.25\nb,1.5,-3\nc,2.5,0.125\n,,\nGrand Total,4.5,1197.375\n",
    "a footer": CLEAN + "Source: the logbook\n",
    "dates and remarks": 'day,time,note,height\n2024-01-02,0.5,"a, b",1200.25\n'
    "2024-01-03,1.5,,-3\n2024-01-04,2.5,c,0.125",
}


@pytest.fixture
def load(run_cell, tmp_path):
    """Gives the values, or None, and the messages."""

    def load(text, labels="", ty="float64", name="in.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        ran = run_cell(f'save "out.npy" (load "{name}" {labels} : {ty} vector)')
        return None if ran.returncode else np.load(tmp_path / "out.npy").tolist(), ran.stderr

    return load


@pytest.mark.parametrize("how", SAVED)
def test_each_way_of_saving_gives_the_same_values(load, how):
    assert load(SAVED[how])[0] == VALUES
    assert load(SAVED[how], '~column:"height"')[0] == [height for _, height in VALUES]
    assert load(SAVED[how], '~columns:["height"; "time"]')[0] == [row[::-1] for row in VALUES]


DOUBTS = [
    ("a;b\n1.234;2\n", "`1.234` on line 2 could have decimals or thousands", '~decimal:","', [[1234, 2]]),
    ("a;b\n1,234;2\n", "say which with `~decimal", '~decimal:","', [[1.234, 2]]),
    ("a\n1,5\n2,5\n", "line 2 has two cells under one name", '~decimal:","', [[1.5], [2.5]]),
    ("1:2\n3:4\n", "give `~separator`", '~separator:":"', [[1, 2], [3, 4]]),
    ("a,b\n1,2\n3,oops\n5,6\n", "line 3 has `oops` in column `b`", '~columns:["a"]', [[1], [3], [5]]),
    ("a  b  c\n1  2\n3  4\n5  x\n6  7\n", "line 4 has `x` in column `2`", '~columns:["1"]', [[1], [3], [5], [6]]),
    ("7,8,9\n1,2\n3,4\n", "line 1 has 3 cells", "~skip:1", [[1, 2], [3, 4]]),
    ('n,note\n1,"\n2,"\n3,x\n', "line 2 opens a quote that closes on line 3", "~quotes:false", [[1], [2], [3]]),
    ('n,note\n1,"a\n2,b"\n3,x\n', "line 2 opens a quote", "~quotes:true", [[1], [3]]),
    ("a,b\n1,2\n#3,4\n5,6\n", "line 3 has `#3`", '~comment:"#"', [[1, 2], [5, 6]]),
    ("a,b\n1,2\n% c\n5,6\n", "line 3 has `% c`", '~comment:"%"', [[1, 2], [5, 6]]),
    ("dose,10,20,30\nrat,1,5,2\nmouse,4,3,1\n", "line 1, `dose,10,20,30`", "~header:true", [[1, 5, 2], [4, 3, 1]]),
    ("Bohr,1885,1962\nNewton,1643,1727\n", "could be a header or data", "~header:false", [[1885, 1962], [1643, 1727]]),
    ("Alice,,\nBob,2,1\nCy,3,1\n", "line 1 could be data", "~header:false", [[NAN, NAN], [2, 1], [3, 1]]),
    ("Trial,,\ndose,10,20\nrat,1,5\n", "line 1 could be data", "~skip:1 ~header:true", [[1, 5]]),
    ("x\nfailed\n1.5\n2.5", "if line 2 is data, it needs numbers or `NA`", "~units:true", [[1.5], [2.5]]),
    (",0.5,1.5\n10,3,4\n20,5,6\n", "could be a header or data", "~header:true", [[3, 4], [5, 6]]),
    ("0,1\n1.5,2.5\n3.0,4.5\n", "could be a header or data", "~header:true", [[1.5, 2.5], [3, 4.5]]),
    ("1,err\n2,3\n4,5\n", "could be a header or data", "~header:true", [[2, 3], [4, 5]]),
    ("2024-01-01,off\n2024-01-02,3\n", "could be a header or data", "~header:true", [[3]]),
    ("1,\nx,y\n2,3\n", "line 1 could be data", "~skip:1", [[2, 3]]),
    ("who,n\nbob,absent\nal,3\n", "line 2, `bob,absent`, has no numbers", "~units:true", [[3]]),
    ("x\noops\n1\n2\n", "line 2, `oops`, has no numbers", "~skip:1", [[1], [2]]),
    ("op,ms\nmap,1\nscan,2\nsum,3\n", "line 4, `sum,3`, could be a total", "~totals:false", [[1], [2], [3]]),
    ("k,n\na,1\nb,2\nTotal,9\n", "line 4, `Total,9`, could be a total", "~totals:true", [[1], [2]]),
    ("k,n\na,1\nb,2\nc,4\nYhteensä,7\n", "line 5, `Yhteensä,7`", "~totals:true", [[1], [2], [4]]),
    ("id,n\n1,5\n2,6\n,11\n", "line 4, `,11`, could be a total", "~totals:true", [[1, 5], [2, 6]]),
    ("k,n\na,1\nSubtotal,1\nb,2\nTotal,3\n", "line 3, `Subtotal,1`", "~totals:true", [[1], [2]]),
    ("k,n\na,1\nb,2\nAverage,1.5\n", "line 4, `Average,1.5`", "~totals:true", [[1], [2]]),
    ("id,k,n\n1,a,5\n2,b,7\n3,c,9\n4,Alle,21\n", "line 5", "~totals:true", [[1, 5], [2, 7], [3, 9]]),
    ('n,note\n1,"a\n2,b, c"\n3,x\n', "line 2 opens a quote", "~quotes:true", [[1], [3]]),
    ("a,b\n-,-\n1,2\n", "line 2, `-,-`, has no numbers", "~units:false", [[NAN, NAN], [1, 2]]),
    ("x\n1\n2\noops\n", "line 4 has `oops`", "~footer:1", [[1], [2]]),
    ("k,n\na,1\nb\n", "line 3, `b`, could be a footer", "~footer:0", [[1], [NAN]]),
    ("x\n1\n2\n\n", "empty from line 4", "~footer:0", [[1], [2], [NAN]]),
    ("a,b\n1,2\n,\n,\n", "empty from line 3", "~footer:2", [[1, 2]]),
    ("1,5\n2\n3,25\n4,5\n", "line 2 has 1 cell", '~decimal:","', [[1.5], [2], [3.25], [4.5]]),
    ("a b c\n1  3\n4 5 6\n7 8 9\n", "line 2 has 2 cells", '~separator:" "', [[1, NAN, 3], [4, 5, 6], [7, 8, 9]]),
    ("a,b\n1,5,2,5\n", "2 names on line 1 for 4 columns", "~skip:1", [[1, 5, 2, 5]]),
]


@pytest.mark.parametrize(("text", "cause", "labels", "values"), DOUBTS)
def test_a_doubt_names_the_label_that_settles_it(load, text, cause, labels, values):
    found, message = load(text)
    assert found is None
    assert cause in message
    assert labels.partition(":")[0] in message
    np.testing.assert_equal(load(text, labels)[0], values)


CERTAIN = {
    "a quote that nothing closes": ('id,n,note\n1,10,ok\n2,20,"big one\n3,30,ok\n', [[1, 10], [2, 20], [3, 30]]),
    "two such quotes": ('note,x\n"a,1\nb,2\n"c,3.4\nd,5\n', [[1], [2], [3.4], [5]]),
    "one before a quoted cell": ('note,x\n"a,1\n"b, c",2\n', [[1], [2]]),
    "one in the header": ('"a,b\n1,2\n3,4\n', [[1, 2], [3, 4]]),
    "a cell of several lines": ('note,x\n"one, ""two""\n\nthree",1\nb,2\n', [[1], [2]]),
    "MySQL's escapes": ('1,"say \\"hi\\", ok",\\N\n2,"C:\\\\",4\n', [[1, NAN], [2, 4]]),
    "data that starts as a comment": ("what,n\ncats,2\n# of dogs,3\nfish,4", [[2], [3], [4]]),
    "such data among sizes": ("size,n\n5%,1\n# 2,2\n7%,3\n", [[1], [2], [3]]),
    "only such data": ("what,n\n# of cats,2\n# of dogs,3\n", [[2], [3]]),
    "colours and a true comment": ("#ff0000,1\n# the rest, sorted\n#00ff00,2\n", [[1], [2]]),
    "polars' null": ("x\n1.5\n\n3.0\n", [[1.5], [NAN], [3]]),
    "polars' nulls at the ends": ("x\n\n1.5\n\n3.0\n\n", [[NAN], [1.5], [NAN], [3], [NAN]]),
    "pandas' null": ('x\n1.5\n""\n', [[1.5], [NAN]]),
    "a row of nulls": ("a,b\n1,2\n,\n3,4", [[1, 2], [NAN, NAN], [3, 4]]),
    "a first row of nulls": ("a\tb\n\t\n3\t4", [[NAN, NAN], [3, 4]]),
    "a column of nulls": ("1,,3\n4,,6\n", [[1, NAN, 3], [4, NAN, 6]]),
    "a spreadsheet's padding": ("k,n\na,1\n,\n,\n", [[1]]),
    "a list with a blank line after it": ("1\n2\n\n", [[1], [2]]),
    "pandas' default": (",0,1\n0,1.5,2.5\n1,4.5,5.5", [[1.5, 2.5], [4.5, 5.5]]),
    "pandas' integers, sorted": (",0,1\n1,5,6\n0,3,4\n", [[5, 6], [3, 4]]),
    "pandas' series": (",0\n0,1.5\n1,\n", [[1.5], [NAN]]),
    "pandas' series that ends in nulls": (",x\n0,3.0\n1,\n2,\n", [[3], [NAN], [NAN]]),
    "pandas' named index": ("id,0,1\n7,1.5,2.5\n", [[7, 1.5, 2.5]]),
    "pandas' default with text": (",0,1\n0,a,2.5\n1,b,5.5\n", [[2.5], [5.5]]),
    "a first value that is missing": (",2\n3.5,4\n", [[NAN, 2], [3.5, 4]]),
    "years for names": ("land,2019,2020\na,1.5,2.5\nb,4.5,5.5", [[1.5, 2.5], [4.5, 5.5]]),
    "decades for names": ("land,1990,2000,2010\na,1.5,2.5,3.1\nb,4.5,5.5,1.2", [[1.5, 2.5, 3.1], [4.5, 5.5, 1.2]]),
    "years above counts": (
        "country,1952,1957,1962\nA,8425333,9240934,10267083\nB,1282697,1476505,1728137",
        [[8425333, 9240934, 10267083], [1282697, 1476505, 1728137]],
    ),
    "first values that are missing": ("A,,\nB,2,1\nC,3,1", [[NAN, NAN], [2, 1], [3, 1]]),
    "a comment with too few cells": ("name,x,y\nA,1,2\n# checked by Smith, 2020\nB,2,3", [[1, 2], [2, 3]]),
    "years under a title": ("Harvest,,\nland,2021,2020\na,1,2\n", [[1, 2]]),
    "R's quoted numbers for names": ('"5","10"\n1,2\n', [[1, 2]]),
    "labels with no header": ("a,1,2\nb,3,4\n", [[1, 2], [3, 4]]),
    "codes": ("code,x\n1001,1.5\nA12,2\n77,3\nB9,4", [[1.5], [2], [3], [4]]),
    "a column that starts late": ("1,\n" * 1200 + "2,3\n", [[1, NAN]] * 1200 + [[2, 3]]),
    "one late code": ("code,x\n" + "7,1\n" * 1200 + "B9,1\n", [[1]] * 1201),
    "a film in the middle": ("film,n\nUp,1\nTotal Recall,5\nJaws,2\n", [[1], [5], [2]]),
    "a third row that happens to add up": ("k,n\na,1\nb,2\nc,3\n", [[1], [2], [3]]),
    "ids that happen to add up": ("id,k\n0,a\n1,b\n2,c\n3,d\n", [[0], [1], [2], [3]]),
    "a total under years": ("year,n\n2019,1\n2020,2\nTotal,3\n", [[2019, 1], [2020, 2]]),
}


@pytest.mark.parametrize("how", CERTAIN)
def test_what_is_certain_loads(load, how):
    text, values = CERTAIN[how]
    found, message = load(text)
    np.testing.assert_equal(found, values, message)


def test_each_spelling_of_a_missing_value_is_nan(load):
    spellings = ["#DIV/0!", "<NA>", "\\N", "#VALUE!", "#NAME?", "#N/A", "#WERT!", "Err:502", "NULL", "NaT", "-1.#IND"]
    rows = "".join(f"{cell},1\n" for cell in spellings) + "2,3\n"
    for header in ("", "a,b\n"):
        np.testing.assert_equal(load(header + rows)[0], [[NAN, 1]] * len(spellings) + [[2, 3]])


@pytest.mark.parametrize("name", ["table.dat", "iris.data", "results"])
def test_a_table_may_have_any_name(load, name):
    assert load("5.1,3.5,setosa\n4.9,3,setosa\n\n", name=name)[0] == [[5.1, 3.5], [4.9, 3]]


def test_other_formats_are_not_taken_for_tables(load, run_cell):
    assert "it is not text" in load(b"PK\x03\x04\0\0\n1,2\n", name="in.xlsx")[1]
    assert "does not read .json" in load("[1,2,3]", name="in.json")[1]
    assert "its name must end in" in run_cell('save "out.xlsx" (iota 2)').stderr


def test_many_columns_are_picked_from_many(load):
    names, picked = [f"c{number}" for number in range(20_000)], range(19_999, 0, -4)
    text = ",".join(names) + "\n" + ",".join(map(str, range(20_000)))
    assert load(text, "~columns:[" + "; ".join(f'"C{number}"' for number in picked) + "]")[0] == [list(picked)]


# Files in which a label settles one doubt and uncovers another fault.
SECOND_FAULTS = {
    ('n,note\n1,"\n2,"\n3,x\n', "~quotes:true"): "line 4 has `x` in column `note`",
    ('n,note\n1,"a\n2,b, c"\n3,x\n', "~quotes:false"): "line 3 has 3 cells",
    ('a,b,c\n1,"x, y,2\n3,z,4\n5,z,6\n', "~quotes:false"): "line 2 has 4 cells",
}
REFUSALS = [
    ("", "", "float32", "no column of numbers"),
    (CLEAN, '~column:"hieght"', "float32", "only `time`, `height`; did you mean `height`?"),
    ("a,a\n1,2\n", '~column:"a"', "float32", "several columns called `a`"),
    ("a,b\n1,\n2,3\n", "", "int32", "line 2 has `` in column `b`, and `int32` has no NaN"),
    ("a\n1\n300\n", "", "uint8", "line 3 has `300` in column `a`, which is no `uint8`"),
    (
        'a,b,c\n1,"x, y,2\n3,z,4\n5,z,6\n',
        "",
        "float32",
        "line 2 has 4 cells, and the table has 3; one starts with a quote",
    ),
    ("day,price\nA,$12.50\nB,$3\n", "", "float32", "line 2 has `$12.50`, which is not a plain number"),
    ("item,price\n1,1,200.50\n", '~column:"price"', "float32", "2 names on line 1 for 3 columns; with `~skip:1`"),
    ("item,price\nx,1,200.50\n", '~column:"price"', "float32", "2 names on line 1 for 3 columns"),
    ("Sample ID  Temp  Hum\n1  20  40\n", '~column:"Temp"', "float32", "4 names on line 1 for 3 columns"),
    ("a;b\n1.5;2,5\n", "", "float32", "its decimal mark is `.`"),
    (CLEAN, '~separator:";;"', "float32", "`~separator` takes one character"),
]


@pytest.mark.parametrize(("text", "labels", "ty", "cause"), REFUSALS)
def test_refusals(load, text, labels, ty, cause):
    assert cause in load(text, labels, ty)[1]


@pytest.mark.parametrize(
    ("text", "labels", "ty"), [(text, "", "float64") for text, *_ in DOUBTS] + [own[:3] for own in REFUSALS]
)
def test_each_label_that_a_refusal_offers_loads_the_file(load, text, labels, ty):
    for offer in re.findall(r"`(~\w+:[^`]+)`", load(text, labels, ty)[1]):
        # The columns then go by number, as the refusal says.
        kept = "" if offer.startswith("~skip") else labels
        found, message = load(text, f"{kept} {offer}", ty)
        if cause := SECOND_FAULTS.get((text, offer)):
            assert found is None and cause in message
        else:
            assert found is not None, f"{offer}: {message}"


@pytest.mark.parametrize("header", [",0,1", ",x,y", '"","x","y"'])
def test_the_row_numbers_load_as_the_note_says(load, header):
    text = header + "\n0,1.5,2.5\n1,4.5,5.5"
    assert '`~column:""` loads them' in load(text)[1]
    assert load(text, '~column:""')[0] == [0, 1]


def test_a_name_comes_before_a_position(load):
    assert load(",0,1\n0,1.5,2.5\n1,4.5,5.5", '~columns:["1"; ""]')[0] == [[2.5, 0], [5.5, 1]]
    assert load(",x,y\n0,1.5,2.5\n1,4.5,5.5", '~column:"1"')[0] == [0, 1]


@pytest.mark.parametrize(
    ("text", "labels", "values", "note"),
    [
        ("id,x\n# 1,2\n# 2,3\n7,4", "", [[7, 4]], "2 `#` lines that could be data, left out; the first is line 2"),
        ("# 1,2\n7,4\n", "", [[7, 4]], "1 `#` line that could be data, left out; the first is line 1"),
        ("# a,1\nk,n\nb,2\n", "", [[2]], "1 `#` line that could be data"),
        ("1 2\n# 3 4\n5 6\n", "", [[1, 2], [5, 6]], "1 `#` line that could be data"),
        ("x\n1\n# 2\n", "", [[1]], "1 `#` line that could be data"),
        ("k,x,y\na,1,2\n# of dogs,3\n", "", [[1, 2]], "1 `#` line that could be data"),
        ("what,n\ncats,2\n# of dogs,3\nfish,4", "", [[2], [3], [4]], 'line 3; `~comment:"#"` passes over'),
        ("0\n1.5\n2.5", "", [[0], [1.5], [2.5]], "if it has, give `~header:true`"),
        ("Rent,1900,1950\nFood,300,320\n", "", [[300, 320]], "names on line 1; `~header:false` takes them for data"),
        ("Alice,,\nBob,2,1\nCy,3,1", "~header:true", [[3, 1]], "header on line 2; the lines above are left out"),
    ],
)
def test_a_line_that_could_be_read_otherwise_is_named(load, text, labels, values, note):
    found, message = load(text, labels)
    assert found == values
    assert note in message


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("0\n1\n2\n", ""),
        ("0\n1.5\n", "~header:true"),
        ("# x y\n# by hand\n1 5\n", ""),
        ("a,b\n# 1,2\n7,4", '~comment:"#"'),
    ],
)
def test_a_plain_table_has_no_note(load, text, labels):
    found, message = load(text, labels)
    assert found and "in.csv" not in message


@pytest.mark.parametrize("cell", ["(20.00)", "$1200", "<0.1", "10-"])
@pytest.mark.parametrize("line", [2, 4, 7])
@pytest.mark.parametrize(("names", "day"), [("", ""), ("day,", "Monday,")])
def test_a_cell_that_stands_for_a_number_is_never_dropped(load, cell, line, names, day):
    rows = [f"{day}{cell if own == line else own}\n" for own in range(2, 8)]
    assert f"line {line} has `{cell}` in column `amount`" in load(f"{names}amount\n" + "".join(rows))[1]


@pytest.mark.parametrize("labels", ['"1" "2"', '"a" "b"', "a b"])
def test_r_has_no_name_for_its_rows_labels(load, labels):
    assert load('"x" "y"\n{} 1.5 7\n{} 2.5 8\n'.format(*labels.split()), '~column:"y"')[0] == [7, 8]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("0,1,2\n0.5,1.5,2.5\n", "seems to have no header; if it has, give `~header:true`"),
        (",2020,2021\n0,1.5,2\n", "has row numbers in an unnamed first column, left out"),
        ("code,x\n1001,1.5\nA12,2\n", "left out `code`"),
        ("day,t,v\n,°C,km/h\nx,5,6\n", "has units on line 2"),
        ("k,n\na,1\n# b,2\n", "has data that starts with `#`, as on line 3"),
        ("Measured at noon\n1 5\n3 7\n", "3 names on line 1 for 2 columns, so the columns go by number"),
    ],
)
def test_a_note_says_how_the_file_was_read(load, text, note):
    values, message = load(text)
    assert values and note in message


def test_what_is_not_loaded_as_written_is_named(load):
    values, message = load("Year,2024\nname,a,b\nx,1,\ny,NA,16777217\nz,3,4\nTotal,4,16777221\n", ty="float32")
    np.testing.assert_array_equal(values, [[1, np.nan], [np.nan, 16777216], [3, 4]])
    assert "its header on line 2; the lines above are left out" in message
    for note in (
        "left out `name`",
        "2 empty cells, loaded as NaN",
        "as in 16777217 on line 4",
        "totals, left out; the first is line 6",
    ):
        assert note in message


def test_a_saved_matrix_comes_back_with_the_same_bits(run_cell):
    cell = 'let m = reshape 50 4 (map (fun x -> exp (40. *. x)) (random_normal 200))\nsave "m.csv" m\n'
    assert run_cell(cell + 'print (sum (map2 (fun a b -> if a = b then 0 else 1) m (load "m.csv")))').stdout == "0\n"


# As version 0.1 wrote them, with commas under every name.
WRITTEN_BY_SAVE = {
    "0,1,2\n0.5,1.5,2.5\n": [[0, 1, 2], [0.5, 1.5, 2.5]],
    "2019,2020\n1.5,2\n": [[2019, 2020], [1.5, 2]],
    "0\n1.5\nnan\n-inf\n1e-7\n": [[0], [1.5], [NAN], [-np.inf], [1e-7]],
    "nan,nan\n1,234\nnan,nan\n": [[NAN, NAN], [1, 234], [NAN, NAN]],
    "1,234,567\n": [[1, 234, 567]],
    "total,inf\n1,2\n2,3\n4,5\n7,10\n": [[1, 2], [2, 3], [4, 5], [7, 10]],
}


@pytest.mark.parametrize("text", WRITTEN_BY_SAVE)
@pytest.mark.parametrize("name", ["in.csv", "in.tsv", "in.txt"])
def test_what_save_has_written_loads_whole(load, text, name):
    np.testing.assert_equal(load(text, name=name)[0], WRITTEN_BY_SAVE[text])


@pytest.mark.parametrize(("name", "separator"), [("t.tsv", "\t"), ("T.TAB", "\t"), ("t.txt", ","), ("t.dat", ",")])
def test_the_name_gives_the_separator_that_is_saved(run_cell, tmp_path, name, separator):
    assert run_cell(f'save "{name}" (reshape 2 2 (iota 4))\nprint (sum (load "{name}"))').stdout == "6\n"
    assert (tmp_path / name).read_text() == "0,1\n2,3\n".replace(",", separator)


def test_records_are_saved_under_their_fields(run_cell, tmp_path):
    run_cell('type p = { x : float; n : int }\nsave "p.csv" [| { x = 0.1; n = 2 } |]')
    assert (tmp_path / "p.csv").read_text() == "x,n\n0.1,2\n"
