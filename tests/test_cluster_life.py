"""Starting and stopping a cluster, and what is left when something is killed or interrupted. Both MPIs are real."""

import os
import re
import shutil
import subprocess
import time

import psutil
import pytest
from client import started
from family import descendants, eventually, is_alive
from harness import LAUNCHERS, needs_mpi, spoc
from ranks import census, processes_of, start_line

CPU = {"SPOC_DEVICE": "cpu"}
FOR_EVER = "run (kern v -> while v.(0) >= 0 do () done) [| 0 |] ~grid:6 ~block:1"


@pytest.fixture(params=[pytest.param(mpi, marks=needs_mpi(mpi)) for mpi in LAUNCHERS])
def mpi(request):
    return request.param


@pytest.fixture
def kernel(tmp_path):
    with started(env=CPU, cwd=tmp_path) as kernel:
        kernel.run("%sarek let mine = iota 1000")
        yield kernel


def with_cluster(kernel, mpi):
    """Gives every process that the cluster has added."""
    before = descendants(kernel)
    kernel.run(f"{start_line(3, mpi)}\n%device mpi\n%sarek let theirs = make 1_000_000 1")
    return [process for process in descendants(kernel) if process not in before]


def assert_gone(processes):
    eventually(lambda: not any(map(is_alive, processes)), lambda: [own.name() for own in filter(is_alive, processes)])


def begin(kernel, code):
    request = kernel.client.execute(f'%%sarek\nprint "begun"\n{code}')
    kernel.wait_for("begun")
    time.sleep(0.3)
    return request


def assert_the_kernel_lives(kernel):
    assert kernel.run("%sarek print (sum mine)").stream() == "499500\n"
    assert "No cluster is running" in kernel.run("%cluster").shown


def test_stop_refuses_to_lose_a_named_vector(kernel, mpi):
    processes = with_cluster(kernel, mpi)
    kernel.run("%%sarek\nlet other = iota 9\nlet hidden = let v = make 5 4 in fun () -> sum v")
    assert "only the ranks hold `other`, `theirs`" in kernel.execute("%cluster stop").error
    kernel.run('%%sarek\nlet theirs = copy ~device:"cpu" theirs\nlet other = copy ~device:"cpu" other')
    assert "has stopped." in kernel.run("%cluster stop").shown
    assert_gone(processes)
    assert kernel.run("%sarek print (sum theirs, hidden ())").stream() == "(1000000, 20)\n"
    assert "%cluster start" in kernel.execute("%device mpi").error

    processes = with_cluster(kernel, mpi)
    kernel.run("%sarek fill mine 0")
    assert "`mine`, `theirs` went with it" in kernel.run("%cluster stop --force").shown
    assert_gone(processes)
    assert "lost" in kernel.execute("%sarek sum mine").error


@pytest.mark.parametrize("is_busy", [True, False])
@pytest.mark.parametrize("rank", [0, 2])
def test_a_rank_is_killed(kernel, mpi, rank, is_busy):
    processes = with_cluster(kernel, mpi)
    victim = processes_of(kernel)[rank]
    request = begin(kernel, FOR_EVER) if is_busy else None
    victim.kill()
    error = kernel.collect(request or kernel.client.execute("%sarek sum theirs"), timeout=10).error
    assert f"rank {rank} died" in error and "`theirs` did not survive" in error
    assert_gone(processes)
    assert_the_kernel_lives(kernel)
    with_cluster(kernel, mpi)
    assert kernel.run("%sarek print (sum theirs)").stream() == "1000000\n"


def test_the_launcher_is_killed(kernel, mpi):
    processes = with_cluster(kernel, mpi)
    request = begin(kernel, FOR_EVER)
    next(own for own in processes if "mpirun" in own.cmdline()[0]).kill()
    error = kernel.collect(request, timeout=10).error
    assert re.search(r"its launcher `mpirun\S*` ended", error) and "`theirs` did not survive" in error
    assert_gone(processes)
    assert_the_kernel_lives(kernel)


@pytest.mark.parametrize("ending", ["shut down", "killed"])
def test_the_ranks_end_with_the_kernel(mpi, ending):
    with started(env=CPU) as kernel:
        processes = with_cluster(kernel, mpi)
        if ending == "killed":
            begin(kernel, FOR_EVER)
            psutil.Process(kernel.manager.provisioner.pid).kill()
    assert_gone(processes)


@pytest.mark.parametrize(
    "code",
    [
        FOR_EVER,
        "run (kern v -> if block_idx_x = 5 then while v.(0) >= 0 do () done) [| 0 |] ~grid:6 ~block:1\nsum theirs",
        "while true do ignore (sort (random 3_000_000)) done",
        "let v = random 4_000_000\nwhile true do fill v 1.; ignore (gather (map (fun x -> x * 9) theirs) v) done",
        "let mutable u = random (500, 500)\nwhile sum u > 0. do u := stencil2 (fun at -> at 1 0 +. 1e-9) u done",
    ],
    ids=["kernel", "one rank", "sort", "whole copies", "replay"],
)
def test_an_interrupt_loses_nothing(kernel, mpi, code):
    with_cluster(kernel, mpi)
    before = census(kernel)
    for _ in range(2):
        request = begin(kernel, code)
        kernel.manager.interrupt_kernel()
        assert kernel.collect(request, timeout=10).reply["evalue"] == "interrupted"
        assert kernel.run("%sarek print (sum (sort theirs))").stream() == "1000000\n"
    assert [row[:3] for row in census(kernel)] == [row[:3] for row in before]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-n 2 --launcher no-such-launcher", "the launcher `no-such-launcher` is not a program"),
        (
            """-n 2 --launcher "sh -c 'echo no nodes are free >&2; exit 3'" """,
            r"exit status: 3\)\s+sh: no nodes are free",
        ),
        ("""-n 2 --launcher "sh -c 'sleep 600 & wait'" --timeout 1""", "did not start within 1 s"),
        ("-n 0", "not in 1..="),
        ("", "--ranks"),
    ],
)
def test_a_launcher_that_fails_or_never_starts(kernel, options, words):
    before = descendants(kernel)
    assert re.search(words, kernel.execute(f"%cluster start {options}").error)
    assert_gone([process for process in descendants(kernel) if process not in before])
    assert_the_kernel_lives(kernel)


def test_a_start_can_be_interrupted(kernel):
    request = kernel.client.execute("""%cluster start -n 2 --launcher "sh -c 'sleep 600 & wait'" """)
    eventually(lambda: any(own.name() == "sleep" for own in descendants(kernel)))
    waiting = [own for own in descendants(kernel) if own.name() in ("sh", "sleep")]
    kernel.manager.interrupt_kernel()
    assert kernel.collect(request, timeout=10).reply["evalue"] == "interrupted"
    assert_gone(waiting)
    assert_the_kernel_lives(kernel)


def test_a_rank_s_own_trouble_is_told(kernel, mpi):
    assert "on rank 0, no device matches `nothing`" in kernel.execute(start_line(2, mpi, on="nothing")).error
    line = f'%cluster start -n 2 --launcher "env SPOC_MPI_LIBRARY=/no/libmpi.so {LAUNCHERS[mpi]}"'
    assert "MPI's library was not found" in kernel.execute(line).error


def test_without_mpi_it_says_how_to_install_it(tmp_path):
    (tmp_path / "cell.sarek").write_text("%cluster start -n 2")
    assert "apt install openmpi-bin" in spoc("run", "cell.sarek", cwd=tmp_path, env={"PATH": str(tmp_path)}).stderr


def test_a_batch_job_shows_its_output_once_and_reports_failure(mpi, tmp_path):
    (tmp_path / "job.sarek").write_text("print (sum (iota 50_000))\n(iota 3).(3)")
    ran = spoc("run", "--device", f"mpi-3-{mpi}-cpu", "job.sarek", cwd=tmp_path)
    assert (ran.returncode, ran.stdout, ran.stderr.count("index 3 is out of bounds")) == (1, "1249975000\n", 1)


def ip(*words):
    return subprocess.run(["ip", *words], capture_output=True, text=True)


@pytest.fixture
def hosts():
    """Two network namespaces, named after their addresses, with a cable between them."""
    names = {f"10.77.0.{number}": f"spoc-{os.getpid()}-{number}" for number in (1, 2)}
    if not shutil.which("ip") or any(ip("netns", "add", name).returncode for name in names.values()):
        pytest.skip("network namespaces cannot be made here")
    try:
        first, second = names.values()
        if ip(
            "link", "add", "cable", "netns", first, "type", "veth", "peer", "name", "cable", "netns", second
        ).returncode:
            pytest.skip("network namespaces cannot be joined here")
        for address, name in names.items():
            for words in (
                ["addr", "add", f"{address}/24", "dev", "cable"],
                *(["link", "set", own, "up"] for own in ("lo", "cable")),
            ):
                ip("-n", name, *words).check_returncode()
        yield names
    finally:
        for name in names.values():
            ip("netns", "delete", name)


@pytest.mark.parametrize("mpi", [pytest.param("openmpi", marks=needs_mpi("openmpi"))])
def test_ranks_on_two_hosts(mpi, hosts, kernel, tmp_path):
    (here, there), (first, second) = hosts, hosts.values()
    # It stands in for ssh. The other host has a name of its own, and cannot see the notebook's files.
    (tmp_path / "private").mkdir()
    remote_shell = tmp_path / "remote-shell"
    setup = f"hostname there; mount -t tmpfs none {tmp_path}/private"
    remote_shell.write_text(f'#!/bin/sh\nshift\nexec ip netns exec {second} unshare -um sh -c "{setup}; $*"\n')
    remote_shell.chmod(0o755)
    launcher = f"ip netns exec {first} {LAUNCHERS[mpi]} --host {here}:1,{there}:2 --mca plm_rsh_agent {remote_shell}"
    kernel.run(f'%cluster start -n 3 --on cpu --launcher "{launcher}"\n%device mpi')
    assert [row[1] == "there" for row in census(kernel)] == [False, True, True]

    def bytes_sent():
        return int(ip("netns", "exec", first, "cat", "/sys/class/net/cable/statistics/tx_bytes").stdout)

    before = bytes_sent()
    code = """%%sarek --device {}
    let m = transpose (reshape 1500 2000 (sort (random ~seed:1 3_000_000)))
    save "private/m.npy" (stencil2 (fun at -> at 1 0 -. at 0 1) m)
    print (sum (load "private/m.npy"), m.(1999, 1499))"""
    on_ranks = kernel.run(code.format("mpi"))
    assert bytes_sent() - before > 4_000_000
    assert "is not a file that every rank can open" in on_ranks.stream("stderr")
    assert on_ranks.stream() == kernel.run(code.format("cpu")).stream()

    kernel.run("%sarek let theirs = make 1_000_000 1")
    ranks = processes_of(kernel)
    ranks[2].kill()
    assert "rank 2 died" in kernel.execute("%sarek sum theirs").error
    assert_gone(ranks)
