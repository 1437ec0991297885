"""Rust cells by themselves: output, errors, input, interrupts and help."""

import os
import shlex
import shutil
import time

import psutil
import pytest
from client import started
from interrupts import SLOW_RUSTC


@pytest.fixture(scope="module")
def kernel():
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        kernel.run("let kept: u64 = (1..=100).sum(); fn double(x: u64) -> u64 { 2 * x }")
        yield kernel


def assert_nothing_was_lost(kernel):
    assert kernel.run("double(kept)").shown == "10100"


def interrupted(kernel, code, sign):
    request = kernel.client.execute(code)
    kernel.wait_for(sign)
    kernel.manager.interrupt_kernel()
    outcome = kernel.collect(request, timeout=20)
    assert outcome.reply["ename"] == "Interrupted", outcome.error
    return outcome


def test_types_are_inferred(kernel):
    kernel.run(
        'let words = vec!["a".to_string()]; let mut table = std::collections::HashMap::new(); table.insert(1, 2.5);'
    )
    assert kernel.run("(words.len(), table[&1])").shown == "(1, 2.5)"


def test_output_with_no_newline_or_not_in_utf8(kernel):
    outcome = kernel.run('print!("open"); eprint!("aside"); 1')
    assert (outcome.stream(), outcome.stream("stderr"), outcome.shown) == ("open", "aside", "1")
    outcome = kernel.run('std::io::Write::write_all(&mut std::io::stdout(), b"\\xff\\n")?; 2')
    assert (outcome.stream(), outcome.shown) == ("\ufffd\n", "2")
    assert kernel.run('println!("EVCXR_EXECUTION_COMPLETE"); 3').shown == "3"
    assert_nothing_was_lost(kernel)


def test_a_loop_has_no_value_and_a_warning_is_no_error(kernel):
    assert kernel.run("for _ in 0..2 {}").bundles == []
    error = kernel.execute("let once = 5; once = 6;").error
    assert error.count("error:") == 1
    assert error.endswith("mutable: `mut`")


def test_an_error_in_a_last_expression_is_told_once(kernel):
    assert kernel.execute("Vector::from([1u128])").error.count("error:") == 1


def test_every_rich_output_shows(kernel):
    code = 'for n in 0..3 { println!("EVCXR_BEGIN_CONTENT text/html\\n<i>{n}</i>\\nEVCXR_END_CONTENT"); }'
    assert [bundle["text/html"] for bundle in kernel.run(code).bundles] == ["<i>0</i>", "<i>1</i>", "<i>2</i>"]


def test_a_display_is_updated_from_a_later_cell(kernel):
    (shown,) = kernel.run('let bar = display("text/html", "0%");').contents("display_data")[-1:]
    updates = kernel.run('bar.update("text/html", "50%"); bar.update("text/html", "100%");').contents(
        "update_display_data"
    )
    assert [own["data"] for own in updates if own["transient"] == shown["transient"]][-1] == {"text/html": "100%"}


def test_clear_output(kernel):
    outcome = kernel.run('println!("old"); clear_output(true); println!("new");')
    assert outcome.contents("stream", "clear_output")[-2:] == [{"wait": True}, {"name": "stdout", "text": "new\n"}]


def test_a_flood_is_batched_and_capped(kernel):
    outcome = kernel.run('for i in 0..400_000 { println!("{i}"); } 7')
    assert (len(outcome.stream()), outcome.shown) == (1 << 20, "7")
    assert "more bytes of text are not shown" in outcome.stream("stderr")
    assert len(outcome.contents("stream")) < 1000


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('\nlet wrong: u8 = "é";', '2 │ let wrong: u8 = "é";\n  │                 ^^^'),
        ("%device cpu\n/* é */ nothing_here()", "2 │ /* é */ nothing_here()\n  │         ^^^^^^^^^^^^"),
        ('if kept > 0 { panic!("boom") }', "panicked: boom"),
        ("let v = vec![1];\nlet _ = v[kept as usize];", "2 │ let _ = v[kept as usize];\n  │          ^"),
        ('"x".parse::<i32>()?;', "invalid digit"),
        ("Vector::from([1u8])[0]", "as a slice: `.read()?`"),
        ("for _ in &Vector::from([1u8]) {}", "as a slice: `.read()?`"),
        (":quit", "whole kernel"),
        ("std::process::exit(3);", "exit status: 3"),
        ("unsafe { std::ptr::write_volatile(8 as *mut u8, 1) };", "SIGSEGV"),
        ("(" * 600, "nested more than 500 deep"),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_failure_is_an_error_and_loses_nothing(kernel, code, expected):
    outcome = kernel.execute(code)
    assert outcome.reply["status"] == "error"
    assert expected in outcome.error
    assert_nothing_was_lost(kernel)


def test_input(kernel):
    code = 'let name = input("who? ")?; let mut line = String::new(); std::io::stdin().read_line(&mut line)?;'
    request = kernel.client.execute(code + 'format!("{name} {line}{}", password("key: ")?)', allow_stdin=True)
    for prompt, is_hidden, answer in (("who? ", False, "Zoë"), ("", False, "two"), ("key: ", True, "")):
        assert kernel.client.get_stdin_msg(timeout=60)["content"] == {"prompt": prompt, "password": is_hidden}
        kernel.client.input(answer)
    assert kernel.collect(request).shown == '"Zoë two\\n"'


def test_input_that_nobody_gives(kernel):
    assert kernel.execute("std::io::read_to_string(std::io::stdin())?", allow_stdin=False).shown == '""'
    request = kernel.client.execute('input("ever? ")?', allow_stdin=True)
    kernel.client.get_stdin_msg(timeout=60)
    kernel.manager.interrupt_kernel()
    assert kernel.collect(request).reply["ename"] == "Interrupted"
    assert_nothing_was_lost(kernel)


def test_an_interrupt_undoes_a_loop(kernel):
    kernel.run("let mut turns = vec![0u64];")
    outcome = interrupted(
        kernel, 'println!("started"); while kept > 0 { turns[0] = std::hint::black_box(1) }', "started"
    )
    assert "as they were before this cell" in outcome.error
    assert kernel.run("turns").shown == "[0]"
    kernel.manager.interrupt_kernel()
    time.sleep(0.2)
    assert_nothing_was_lost(kernel)


def test_an_interrupt_stops_rustc(kernel):
    interrupted(kernel, SLOW_RUSTC, "compiling this cell")
    children = psutil.Process(kernel.manager.provisioner.pid).children(recursive=True)
    assert not {"rustc", "cargo"} & {child.name() for child in children}
    assert_nothing_was_lost(kernel)


def test_completion_and_help(kernel):
    code = '"𝄞"; kept.leading_z + 1'
    reply = kernel.collect(kernel.client.complete(code, len(code) - 4)).reply
    assert [match.split("(")[0] for match in reply["matches"]] == ["leading_zeros"]
    assert code[reply["cursor_start"] : reply["cursor_end"]] == "leading_z"
    reply = kernel.collect(kernel.client.inspect('"𝄞"; double(', 8)).reply
    assert "fn double(x: u64) -> u64" in reply["data"]["text/plain"]
    assert "u64" in kernel.run("kept?").page


@pytest.fixture
def slow_to_build_plotters(tmp_path):
    """Progress is sampled once a second, and a quick machine builds plotters in less."""
    rustc = tmp_path / "rustc"
    rustc.write_text(f'#!/bin/sh\n[ "$2" = plotters ] && sleep 2\nexec {shlex.quote(shutil.which("rustc"))} "$@"\n')
    rustc.chmod(0o755)
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        kernel.run(f":build_env RUSTC={rustc}")
        yield kernel


def test_a_dependency_shows_progress_and_its_figure_displays(slow_to_build_plotters):
    kernel = slow_to_build_plotters
    outcome = kernel.run(':dep plotters = { version = "0.3", default-features = false, features = ["evcxr"] }')
    progress = [own["data"].get("text/plain", "") for own in outcome.contents("display_data", "update_display_data")]
    assert any("compiling plotters" in text for text in progress)
    assert progress[-1] == ""
    figure = "plotters::evcxr::evcxr_figure((40, 30), |root| Ok(root.fill(&plotters::style::RED)?))"
    assert 'fill="#FF0000"' in kernel.run(figure).bundles[-1]["text/html"]


def test_restart_keeps_items_and_the_next_cell_runs():
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        kernel.run("let text = String::new(); fn one() -> u8 { 1 }")
        kernel.run(":restart")
        assert kernel.run("one() as usize + Vector::<f32>::zeros(2).len()").shown == "3"
        assert "cannot find value `text`" in kernel.execute("text").error


def test_without_the_sources_of_std(tmp_path):
    # A toolchain whose sysroot seems empty, and a rustup that cannot add to it.
    rustc = f'[ "$*" = "--print sysroot" ] && echo {tmp_path} || exec {shutil.which("rustc")} "$@"'
    (tmp_path / "bin").mkdir()
    for tool, script in (("rustc", rustc), ("rustup", "exit 1")):
        (tmp_path / "bin" / tool).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / tool).chmod(0o755)
    env = dict.fromkeys(("RUST_SRC_PATH", "CARGO_HOME"), str(tmp_path))
    with started(env={**env, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}) as kernel:
        error = kernel.execute("let v = vec![1u8];").error
        assert "rustup component add rust-src" in error
        assert "explicit type" in error
        assert kernel.run("let v: Vec<u8> = vec![1]; v").shown == "[1]"


def test_a_panic_names_its_own_line(kernel):
    twice = "let few = vec![1];\nlet mut at = 0;\nlet _ = few[at];\nat = 4;\nlet _ = few[at];"
    assert "5 │ let _ = few[at];" in kernel.execute(twice).error
    kernel.run("fn fifth(v: &[i32]) -> i32 {\n    let n = 5;\n    v[n]\n}")
    assert "3 │     v[n]" in kernel.execute("fifth(&[1])").error


def test_sarek_with_no_magic_is_told_so(kernel):
    for code in ("let k = kern v -> v.(0) <- 1.", "let xs = linspace 0. 1. 10\nplot xs", "sum (iota 4)"):
        assert "put `%%sarek`" in kernel.execute(code).error
    assert "%%sarek" not in kernel.execute("let n = missing(1)").error


def test_a_variable_does_not_hide_a_built_in(kernel):
    kernel.run("let sum = 3;")
    assert kernel.run("%sarek print (sum (iota 4) + sum)").stream() == "9\n"
