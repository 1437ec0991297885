"""Modules in files, through a Jupyter client and from the command line."""

from inspect import cleandoc

import pytest
from client import started
from harness import devices, spoc

STATS = """let eps = 0.5
type span = { low : float32; high : float32 }
let shifted x = x +. eps
let span_of v = { low = minimum v; high = maximum v }
let double = kern v -> let i = global_thread_id in v.(i) <- 2. *. v.(i)
"""


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / "stats.sarek").write_text(STATS)
    (tmp_path / "far").mkdir()
    with started({"SPOC_DEVICE": "cpu", "SPOC_PATH": f"/no/such:{tmp_path / 'far'}"}, cwd=tmp_path) as kernel:
        yield kernel


def printed(kernel, code):
    return kernel.run(f"%%sarek\n{code}").stream("stdout").strip()


def error(kernel, code):
    return kernel.execute(f"%%sarek\n{code}").error


@pytest.mark.parametrize("device", devices())
def test_a_module_s_names_bind_inside_it(run_cell, tmp_path, device):
    (tmp_path / "stats.sarek").write_text(STATS)
    code = cleandoc("""let eps = 100. let minimum v = 7.
        let v = map Stats.shifted [| 1.; 2. |]
        run Stats.double v ~block:2
        print (Stats.span_of v)
        open Stats
        let eps = 9.
        print (shifted 1., (span_of v).low)""")
    ran = run_cell(code, device=device["selector"])
    assert ran.stdout == "{ low = 3; high = 5 }\n(1.5, 3)\n", ran.stderr


def test_an_edited_file_is_read_again(kernel, tmp_path):
    (tmp_path / "far/outer.sarek").write_text("let twice x = Stats.shifted (Stats.shifted x)")
    assert printed(kernel, "let mine x = Stats.shifted x\nopen Stats\nprint (mine 0., Outer.twice 0.)") == "(0.5, 1)"
    for eps, code, result in [("2.", "mine 0.", "2"), ("3.", "Outer.twice 0.", "6"), ("4.", "shifted 0.", "4")]:
        (tmp_path / "stats.sarek").write_text(STATS.replace("0.5", eps))
        assert printed(kernel, f"print ({code})") == result
    (tmp_path / "stats.sarek").write_text(STATS + "let gained = 8")
    assert printed(kernel, "print gained") == "8"


def test_values_outlive_an_edit_of_their_type_s_module(kernel, tmp_path):
    printed(kernel, "let s = Stats.span_of [| 1.; 2. |]")
    (tmp_path / "stats.sarek").write_text(STATS + "let width s = s.high -. s.low")
    assert printed(kernel, "print (Stats.width s)") == "1"


def test_a_file_that_is_not_edited_runs_once(kernel, tmp_path):
    (tmp_path / "loud.sarek").write_text('print "read"\nlet v = zeros 1')
    assert printed(kernel, "Loud.v.(0) <- 3.") == "read"
    assert printed(kernel, "print Loud.v.(0)") == "3"


def test_an_error_points_into_the_file_and_loses_nothing(kernel, tmp_path):
    printed(kernel, "let kept = Stats.shifted 1.")
    (tmp_path / "stats.sarek").write_text(STATS + "let bad = 1 + true")
    assert "stats.sarek, line 6" in error(kernel, "Stats.shifted 1.")
    (tmp_path / "stats.sarek").write_text(STATS)
    assert "stats.sarek, line 5" in error(kernel, "run Stats.double (zeros 2)")
    assert printed(kernel, "print kept") == "1.5"


def test_modules_that_are_missing_or_circular(kernel, tmp_path):
    missing = error(kernel, "Stat.shifted 1.")
    assert all(own in missing for own in ["there is no module `Stat`", "`stat.sarek`", str(tmp_path / "far")])
    assert "did you mean `Stats.shifted`" in error(kernel, "Stats.shiftd 1.")
    (tmp_path / "hen.sarek").write_text("let x = Egg.x")
    (tmp_path / "egg.sarek").write_text("open Hen")
    assert "`hen.sarek` needs `egg.sarek` needs `hen.sarek`" in error(kernel, "Hen.x")
    (tmp_path / "nosy.sarek").write_text("let x = secret")
    assert "`secret` is not defined" in error(kernel, "let secret = 1\nNosy.x")


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbflet x = 3\r\n", b"%%sarek\nlet x = 3", b"(* \xc3\xa9 *)\rlet x = 3"])
def test_a_file_as_editors_save_it(run_cell, tmp_path, saved):
    (tmp_path / "saved.sarek").write_bytes(saved)
    assert run_cell("print Saved.x").stdout == "3\n"


def test_an_interrupt_in_a_module(kernel, tmp_path):
    (tmp_path / "slow.sarek").write_text('let x = 1\nprint "go"\nwhile true do () done')
    sent = kernel.client.execute("%%sarek\nSlow.x")
    while kernel.client.get_iopub_msg(timeout=20)["msg_type"] != "stream":
        pass
    kernel.manager.interrupt_kernel()
    assert "interrupted" in kernel.collect(sent).error
    (tmp_path / "slow.sarek").write_text("let x = 2")
    assert printed(kernel, "print Slow.x") == "2"


@pytest.mark.parametrize(
    ("marked", "matches"),
    [
        ("Stats.s‸", ["shifted", "span", "span_of"]),
        ("open Stats\nshif‸", ["shifted"]),
        ("module M = struct let inner = 1 end\nM.in‸", ["inner"]),
        ("List.fold‸", ["fold_left"]),
        ("let train ~rate ?(epochs = 1) x = x\ntrain ~epo‸", ["epochs"]),
        ("Plot.sa‸", ["save"]),
        ("plot v ~xr‸", ["xrange"]),
    ],
)
def test_completion(kernel, marked, matches):
    code = "%%sarek\n" + marked
    assert kernel.collect(kernel.client.complete(code.replace("‸", ""), code.index("‸"))).reply["matches"] == matches


def test_help(kernel):
    def told(code):
        return kernel.collect(kernel.client.inspect(f"%%sarek\n{code}", len(code) + 7)).reply["data"]["text/plain"]

    assert "real -> real" in told("Stats.shifted")
    assert "list" in told("List.map")
    printed(kernel, "let train ~rate ?(epochs = 10) x = x +. rate *. float epochs")
    assert "?epochs:" in told("train")


@pytest.mark.parametrize(
    ("settings", "result"),
    [
        (["rate=0.25"], "(0.25, 0.5, a, [1])"),
        (["rate=2", "name=my run", "sizes=[4; 5]"], "(2, 4, my run, [4; 5])"),
    ],
)
def test_a_setting_replaces_a_definition(run_cell, settings, result):
    code = 'let rate = 0.5 let double = 2. *. rate let name, sizes = "a", [1]\nprint (rate, double, name, sizes)'
    assert run_cell(code, *(f"--set={own}" for own in settings)).stdout == result + "\n"


@pytest.mark.parametrize(
    ("setting", "message"), [("rat=1", "matches no top-level"), ("rate=(", "--set rate"), ("rate", "=")]
)
def test_a_bad_setting_runs_nothing(run_cell, setting, message):
    ran = run_cell('print "ran"\nlet rate = 0.5', "--set", setting)
    assert (ran.returncode != 0, ran.stdout) == (True, "")
    assert message in ran.stderr


def test_a_script_finds_the_modules_beside_it(tmp_path):
    (tmp_path / "stats.sarek").write_text(STATS)
    (tmp_path / "main.sarek").write_text("print Stats.eps")
    assert spoc("run", "--quiet", "--device", "cpu", tmp_path / "main.sarek", cwd="/").stdout == "0.5\n"
