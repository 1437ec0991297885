"""A literal file name gives `load` the file's type, wherever it is written."""

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def files(tmp_path, run_cell):
    np.save(tmp_path / "k.npy", np.array([1, 2, 3], np.int32))
    np.save(tmp_path / "d.npy", np.array([0.1]))
    np.save(tmp_path / "b.npy", np.array([(1.5, 2)], [("mass", "f4"), ("count", "i4")]))
    assert run_cell('save "p.png" (init2 2 2 (fun r c -> uint8 (7 + r + c)))').returncode == 0


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ('plot (load "p.png") ~title:"a picture"\nprint 1', "1"),
        ('print ((load "p.png").(0, 0).r, sum (load "k.npy"), (load "d.npy").(0))', "(7, 6, 0.1)"),
        ('"k.npy" |> load |> sum |> print', "6"),
        ('let name = "k.npy"\nprint (sum (load name))', "6"),
        ('print (let name = "k.npy" in sum (load name))', "6"),
        ('let a, b = load "k.npy", load "d.npy"\nprint (a.(0), b.(0))', "(1, 0.1)"),
        ('print (sum (map (fun row -> row.mass) (load "b.npy")))', "1.5"),
        ('let name = "b.npy"\nprint (sum (map (fun row -> row.count) (load name)))', "2"),
        # The name of the file is evaluated once.
        ('let v = load (print 7; "k.npy")\nprint (sum v)', "7 6"),
        ('save "t.csv" [| 2. |]\nlet v = load (print 7; "t.csv")\nprint (sum v)', "7 2"),
        ('save "a.npz" [| 2 |] ~name:"x"\nlet v = load "a.npz" ~name:(print 7; "x")\nprint v', "7 2"),
        # A function follows its file, and the name of its file.
        ('let show () = print (sum (load "k.npy"))\nshow ()\nsave "k.npy" [| 0.5G |]\nshow ()', "6 0.5"),
        ('let f = "k.npy"\nlet get () = load f\nlet show () = print (get ())\nlet f = "d.npy"\nshow ()', "0.1"),
        ('let show () = print (load "new.npy")\nsave "new.npy" [| 4L |]\nshow ()', "4"),
        # What the phrase saves counts, and not what the file held before.
        ('(save "k.npy" [| 0.5 |]; print (load "./k.npy"))', "0.5"),
        ('(save "new.npy" (iota 2); print (load "new.npy"))', "0 1"),
        ('(save "new.png" (make 1 1. |> reshape 1 1); print (load "new.png").(0).g)', "255"),
        ('let write () = save "k.npy" [| 0.5G |]\n(write (); print (load "k.npy"))', "0.5"),
        ('let write name = save name [| 0.5 |]\n(write "k.npy"; print (load "k.npy"))', "0.5"),
        ('let show () = print (load "k.npy")\n(save "k.npy" [| 0.5 |]; show ())', "0.5"),
        ('save "k.npy" (map float (load "k.npy"))\nprint (sum (load "k.npy") /. 4.)', "1.5"),
        # The program's own choice of a type with the same layout stands.
        ('print ((load "b.npy" : (float * int) vector).(0), sum (load "k.npy"))', "((1.5, 2), 6)"),
        ('let get () = load "b.npy"\nprint (snd ((get ()).(0) : float * int))\nprint (get ()).(0).mass', "2 1.5"),
        ('if false then print (load "missing.npy")\nprint 1', "1"),
    ],
)
def test_the_type_comes_from_the_file(run_cell, code, printed):
    ran = run_cell(code)
    assert ran.returncode == 0, ran.stderr
    assert " ".join(line for line in ran.stdout.splitlines() if not line.startswith("[")) == printed


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ('print (load "k.npy" : float vector)', "`k.npy` loads as `int32`, but here it must be `float32`"),
        ('print (sum (load "k.npy") +. 1.)', "`k.npy` loads as `int32`, but here it must be `float32`"),
        ('plot (load "missing.png")', "cannot load `missing.png`"),
    ],
)
def test_a_file_that_does_not_suit(run_cell, code, error):
    assert run_cell(code).stderr.startswith(f"error: {error}")
