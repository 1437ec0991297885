"""The progress bar. Each cell runs until it has shown what the test waits for, and is then interrupted."""

import re

import pytest
from client import started
from harness import devices

SPIN = "let spin = kern v n -> for _ = 1 to n do v.(0) <- v.(0) * v.(0) + v.(1) done\nlet v = make 2 1"


@pytest.fixture(scope="module", params=devices())
def kernel(request):
    with started(env={"SPOC_DEVICE": request.param["selector"]}) as kernel:
        kernel.run(f"%%sarek\n{SPIN}\nrun spin v 1L ~threads:1 ~block:1")
        yield kernel


def shown_until(kernel, code, pattern):
    request = kernel.client.execute(f"%%sarek\n{code}")
    for _ in range(40):
        content = kernel.client.get_iopub_msg(timeout=60)["content"]
        if found := re.fullmatch(rf"as of \d+ s: {pattern}", content.get("data", {}).get("text/plain", "")):
            break
    kernel.manager.interrupt_kernel()
    assert kernel.collect(request).reply["evalue"].startswith("interrupted")
    assert found
    return found


def test_the_bar_follows_the_device_and_not_the_host(kernel):
    """The host queues both loops at once, and the device never ends the second trip."""
    loop = "for trip = 1 to 4 do run spin v (if trip = 1 then 1L else 1L lsl 60) ~threads:1 ~block:1 done"
    shown_until(kernel, f"{loop}\n{loop}", r"line 2 █{5}░{15} 1 of 4, \d+ s left")


def test_only_the_outermost_loop_counts(kernel):
    code = "let wait k = for _ = 1 to 3 do while k = 7 do () done done\nfor k = 10 downto 1 do wait k done"
    shown_until(kernel, code, r"line 3 █{6}░{14} 3 of 10, \d+ s left")


def test_the_time_left_follows_from_the_time_so_far(kernel):
    code = "for k = 1 to 10_000 do while k > 101 do () done done"
    found = shown_until(kernel, code, r"line 2 ░{20} 101 of 10000, (\d+) (s|min) left")
    seconds = int(found[0].split()[2])
    assert 0.5 * 98 * seconds < int(found[1]) * (60 if found[2] == "min" else 1) < 1.5 * 98 * (seconds + 1)


def test_a_while_loop_counts_its_trips(kernel):
    shown_until(kernel, "let mutable k = 0\nwhile true do k := k + 1; while k = 5 do () done done", "line 3, trip 5")


def test_a_loop_that_has_ended_is_not_shown(kernel):
    code = "for _ = 1 to 300 do run spin v 1L ~threads:1 ~block:1 done\nrun spin v (1L lsl 60) ~threads:1 ~block:1"
    shown_until(kernel, code, "line 3: run spin .*")
