"""Input past a limit is refused by name; input within it works."""

import pytest

DOUBLING = "".join(f"let f{n + 1} x = f{n} (f{n} x)\n" for n in range(60))
CHAIN = "".join(f"let f{n + 1} x = f{n} x\n" for n in range(300))
REFUSED = {
    "parentheses": ("(" * 100_000 + "1" + ")" * 100_000, "nested more than 500 deep"),
    "operators": ("1" + " + 1" * 100_000, "nested more than 500 deep"),
    "negations": ("- " * 100_000 + "x", "nested more than 500 deep"),
    "annotation": ("(1 : " + "(" * 100_000 + "int", "nested more than 500 deep"),
    "inlining": (f"let f0 x = x + 1\n{DOUBLING}let k = kern v -> v.(0) <- f60 v.(0)", "more than 1000000 expressions"),
    "types": ("let f0 x = (x, x)\n" + DOUBLING, "more than 10000 parts"),
    "calls": (f"let f0 x = x\n{CHAIN}map f300 (iota 1)", "calls are nested more than 200 deep"),
    "branches": ("let k = kern v -> " + "if v.(1) > v.(2) then " * 130 + "v.(0) <- 1", "nest at most 120 deep"),
    "local array": ("run (kern v -> let a = local 5000 in v.(0) <- a.(0)) [| 1 |]", "limit on any device is 16384"),
    "size": (" " * (4 << 20) + "1", "the limit is 4194304"),
}


@pytest.mark.parametrize("what", REFUSED)
def test_refused(run_cell, what):
    code, message = REFUSED[what]
    ran = run_cell(code)
    assert ran.returncode == 1
    assert message in ran.stderr
    assert len(ran.stderr) < 10_000


def test_a_kernel_of_ten_thousand_lines(run_cell):
    lines = "".join(f"  let x{n + 1} = x{n} + v.({n % 4}) in\n" for n in range(10_000))
    code = f"let k = kern v ->\n  let x0 = 0 in\n{lines}  v.(0) <- x10000\n"
    code += "let v = [| 1; 2; 3; 4 |]\nrun k v ~block:1 ~grid:1\nprint v.(0)"
    assert run_cell(code).stdout == "25000\n"
