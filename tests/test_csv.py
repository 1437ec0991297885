"""Tables as people save them."""

import numpy as np
import pytest

CLEAN = "time,height\n0.5,1200.25\n1.5,-3\n2.5,0.125\n"
VALUES = [[0.5, 1200.25], [1.5, -3], [2.5, 0.125]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "a BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR alone": CLEAN.replace("\n", "\r"),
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
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,\n"),
    "a separator at each end": CLEAN.replace("\n", ",\n"),
    "a header in another case": CLEAN.replace("time,height", " Time , HEIGHT"),
    "decimal commas between spaces": GERMAN.replace(";", " "),
    "rows that are commented out": CLEAN.replace("height\n", "height\n# 7,8\n# 9,10\n# 11,12\n# 13,14\n"),
    "a footer": CLEAN + "Source: the logbook\n",
    "dates and remarks": 'day,time,note,height\n2024-01-02,0.5,"a, b",1200.25\n'
    "2024-01-03,1.5,,-3\n2024-01-04,2.5,c,0.125",
}


@pytest.fixture
def load(run_cell, tmp_path):
    """Gives the values, or None, and the messages."""

    def load(text, labels="", ty="float64"):
        (tmp_path / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        ran = run_cell(f'save "out.npy" (load "in.csv" {labels} : {ty} vector)')
        return None if ran.returncode else np.load(tmp_path / "out.npy").tolist(), ran.stderr

    return load


@pytest.mark.parametrize("how", SAVED)
def test_each_way_of_saving_gives_the_same_values(load, how):
    assert load(SAVED[how])[0] == VALUES
    assert load(SAVED[how], '~column:"height"')[0] == [height for _, height in VALUES]
    assert load(SAVED[how], '~columns:["height"; "time"]')[0] == [row[::-1] for row in VALUES]


@pytest.mark.parametrize(
    ("text", "cause", "labels", "values"),
    [
        ("a;b\n1.234;2\n", "`1.234` on line 2 could have decimals or thousands", '~decimal:","', [[1234, 2]]),
        ("a;b\n1,234;2\n", "say which with `~decimal", '~decimal:","', [[1.234, 2]]),
        ("a\n1,5\n2,5\n", "line 2 has two cells under one name", '~decimal:","', [[1.5], [2.5]]),
        ("1:2\n3:4\n", "give `~separator`", '~separator:":"', [[1, 2], [3, 4]]),
        ("a,b\n1,2\n3,oops\n5,6\n", "line 3 has `oops` in column `b`", '~columns:["a"]', [[1], [3], [5]]),
        ("a  b  c\n1  2\n3  4\n5  x\n6  7\n", "line 4 has `x` in column `2`", '~columns:["1"]', [[1], [3], [5], [6]]),
        ("7,8,9\n1,2\n3,4\n", "line 1 has 3 cells", "~skip:1", [[1, 2], [3, 4]]),
    ],
)
def test_a_doubt_names_the_label_that_settles_it(load, text, cause, labels, values):
    found, message = load(text)
    assert found is None
    assert cause in message
    assert load(text, labels)[0] == values


@pytest.mark.parametrize(
    ("text", "labels", "ty", "cause"),
    [
        ("", "", "float32", "no column of numbers"),
        (CLEAN, '~column:"hieght"', "float32", "only `time`, `height`; did you mean `height`?"),
        ("a,a\n1,2\n", '~column:"a"', "float32", "several columns called `a`"),
        ("a,b\n1,\n2,3\n", "", "int32", "line 2 has `` in column `b`, and `int32` has no NaN"),
        ("a\n1\n300\n", "", "uint8", "line 3 has `300` in column `a`, which is no `uint8`"),
        ("#DIV/0!,2\n3,4\n5,6\n", "", "float32", "line 1 has `#DIV/0!` in column `1`"),
        ("day,price\nA,$12.50\nB,$3\n", "", "float32", "line 2 has `$12.50`, which is not a plain number"),
        ("item,price\n1,1,200.50\n", '~column:"price"', "float32", "2 names on line 1 for 3 columns; with `~skip:1`"),
        ("item,price\nx,1,200.50\n", '~column:"price"', "float32", "2 names on line 1 for 3 columns"),
        ("Sample ID  Temp  Hum\n1  20  40\n", '~column:"Temp"', "float32", "4 names on line 1 for 3 columns"),
        ("a;b\n1.5;2,5\n", "", "float32", "its decimal mark is `.`"),
        (CLEAN, '~separator:";;"', "float32", "`~separator` takes one character"),
    ],
)
def test_refusals(load, text, labels, ty, cause):
    assert cause in load(text, labels, ty)[1]


@pytest.mark.parametrize("cell", ["(20.00)", "$1200", "<0.1", "10-", "#DIV/0!"])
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
        ("0,1,2\n0.5,1.5,2.5\n", "seems to have no header; if it has, give `~skip:1`"),
        (",2020,2021\n0,1.5,2\n", "seems to have no header"),
        ("a,b\n1,2\n,\n4,5\n,\n", "1 row of empty cells, left out; the first is line 3"),
        ("a,b\nx,12 EUR\ny,5\nz,6\n", "line 2 is taken for units"),
        ("Measured at noon\n1 5\n3 7\n", "3 names on line 1 for 2 columns, so the columns go by number"),
    ],
)
def test_a_guess_gets_a_note(load, text, note):
    values, message = load(text)
    assert values and note in message


def test_what_is_not_loaded_as_written_is_named(load):
    values, message = load("Year,2024\nname,a,b\nx,1,\ny,NA,16777217\nz,3,4\nTotal,4,16777221\n", ty="float32")
    np.testing.assert_array_equal(values, [[1, np.nan], [np.nan, 16777216], [3, 4]])
    assert "its table from line 3; the numbers above are left out" in message
    for note in ("left out `name`", "2 empty cells, loaded as NaN", "as in 16777217 on line 4", "footer from line 6"):
        assert note in message


def test_a_saved_matrix_comes_back_with_the_same_bits(run_cell):
    cell = 'let m = reshape 50 4 (map (fun x -> exp (40. *. x)) (random_normal 200))\nsave "m.csv" m\n'
    assert run_cell(cell + 'print (sum (map2 (fun a b -> if a = b then 0 else 1) m (load "m.csv")))').stdout == "0\n"


def test_records_are_saved_under_their_fields(run_cell, tmp_path):
    run_cell('type p = { x : float; n : int }\nsave "p.csv" [| { x = 0.1; n = 2 } |]')
    assert (tmp_path / "p.csv").read_text() == "x,n\n0.1,2\n"
