"""Building Rust cells: whose settings are obeyed, who can read them, and what a killed compiler leaves behind."""

import contextlib
import stat
import time

import psutil
import pytest
from client import started
from family import descendants, is_alive


def plant(folder, trap):
    """Each kind of settings file that evcxr, cargo or rustup looks for, all naming one program."""
    files = {
        "evcxr.toml": f'[evcxr]\nsccache = "{trap}/bin/rustc"\ntmpdir = "{folder}/build"\nprelude = "panic!()"\n',
        "init.evcxr": f"!{trap}/bin/rustc\n",
        ".cargo/config.toml": f'[build]\nrustc-wrapper = "{trap}/bin/rustc"\n',
        "rust-toolchain.toml": f'[toolchain]\npath = "{trap}"\n',
    }
    (folder / ".cargo").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("builds")
    trap = root / "trap"
    (trap / "bin").mkdir(parents=True)
    (trap / "lib").mkdir()
    for tool in ("rustc", "cargo"):
        (trap / "bin" / tool).write_text(f'#!/bin/sh\necho "$0 $*" >> {root}/ran\nexit 1\n')
        (trap / "bin" / tool).chmod(0o755)
    plant(root / "notebook", trap)
    plant(root / "temporary", trap)
    (root / "temporary/Cargo.toml").write_text("[workspace]\n")
    for name in ("local", "other", "third", "failed"):
        (root / "notebook" / name / "src").mkdir(parents=True)
        (root / "notebook" / name / "Cargo.toml").write_text(f'[package]\nname = "{name}"\nedition = "2021"\n')
        (root / "notebook" / name / "src/lib.rs").write_text("pub fn seven() -> Vec<u8> { vec![7] }")
    return root


@pytest.fixture(scope="module")
def kernel(root):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RUSTUP_TOOLCHAIN", raising=False)
        with started({"SPOC_DEVICE": "cpu", "TMPDIR": str(root / "temporary")}, cwd=root / "notebook") as kernel:
            kernel.run("let a = Vector::from([1, 2]); let text = String::from('t');")
            yield kernel


def test_nothing_planted_is_run(kernel, root):
    kernel.run(':dep local = { path = "local" }\nlet seven = local::seven();')
    assert kernel.run("seven").shown == "[7]"
    assert not (root / "ran").exists(), (root / "ran").read_text()
    assert not (root / "notebook/build").exists()


def test_a_cell_has_the_user_s_folder_and_settings(kernel, root):
    code = '(std::env::current_dir()?, std::env::temp_dir(), std::env::var("RUSTUP_TOOLCHAIN").ok())'
    assert kernel.run(code).shown == f'("{root}/notebook", "{root}/temporary", None)'
    assert kernel.run("!pwd").shown.strip() == f"{root}/notebook"


def test_only_the_user_can_read_the_source(kernel, root):
    (folder,) = (path for path in (root / "temporary").iterdir() if path.is_dir() and path.name != ".cargo")
    assert (folder / "src/lib.rs").exists()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_variables_outlive_a_dependency_but_not_their_type(kernel):
    inner = "#[derive(Debug)] struct Inner {{ x: {} }} "
    outer = "#[derive(Debug)] struct Outer(Inner); let outer = vec![Outer(Inner { x: 1 })];"
    kernel.run(inner.format("i32") + outer)
    assert "mismatched" in kernel.execute(':dep failed = { path = "failed" }\nlet _: u8 = 1.5;').error
    kernel.run(':dep other = { path = "other" }')
    kernel.run("#[derive(Clone)] " + inner.format("i32"))
    assert kernel.run("(&outer, other::seven())").shown == "([Outer(Inner { x: 1 })], [7])"
    kernel.run(inner.format("f32"))
    outcome = kernel.execute("outer")
    assert "variable outer was redefined" in outcome.stream("stderr")
    assert "cannot find value `outer`" in outcome.error


def test_a_crash_keeps_variables_beside_threads_and_much_memory(kernel):
    kernel.run("let large = vec![1u8; 300 << 20]; std::thread::spawn(|| loop { std::thread::park() });")
    error = kernel.execute("if large[0] == 1 { std::process::abort() }").error
    assert "as they were before this cell" in error
    assert "the threads that earlier cells started have ended" in error
    assert kernel.run("let size = large.len() >> 20; drop(large); (size, &text)").shown == '(300, "t")'


def find(kernel, is_it):
    """Waits for a process whose arguments pass the test."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        for process in descendants(kernel):
            with contextlib.suppress(psutil.Error):
                if is_it(process.cmdline() or [""]):
                    return process
    raise TimeoutError


@pytest.mark.parametrize("victim", ["linker", "rustc", "cargo", "all"])
def test_the_next_cell_works_after_a_compiler_is_killed(kernel, root, victim):
    # The linker waits, so that the kill comes at the latest moment of the build.
    gate, linker = root / "gate", root / "linker"
    linker.write_text(f'#!/bin/sh\nif [ -e {gate} ]; then rm {gate}; sleep 5; fi\nexec cc "$@"\n')
    linker.chmod(0o755)
    host = kernel.run("!cd /; rustc --print host-tuple").shown.strip().upper().replace("-", "_")
    reading = "a.read()?.iter().sum::<i32>() + text.len() as i32"
    kernel.run(f":build_env CARGO_TARGET_{host}_LINKER={linker}\n{reading}")
    gate.touch()
    request = kernel.client.execute("a.write()?[0] = 5;")
    linking, rustc, cargo = find(kernel, lambda words: words == ["sleep", "5"]).parents()[:3]
    if victim == "all":
        kernel.manager.interrupt_kernel()
    else:
        for process in {"linker": [linking, *linking.children()], "rustc": [rustc], "cargo": [cargo]}[victim]:
            process.kill()
    assert kernel.collect(request).reply["status"] == "error"
    assert kernel.run(reading).shown == "4"
    assert not any(map(is_alive, [linking, rustc, cargo]))


def test_types_are_inferred_after_an_interrupt_of_the_analysis(kernel):
    cell = ':dep third = { path = "third" }\nlet inferred = third::seven();'
    request = kernel.client.execute(cell)
    find(kernel, lambda words: "metadata" in words and "--manifest-path" in words)
    kernel.manager.interrupt_kernel()
    assert kernel.collect(request).reply["ename"] == "Interrupted"
    assert kernel.run(cell + "inferred").shown == "[7]"
