"""What spoc decides for hardware that is not here, from the answers and errors that its drivers are known to give."""

import json
import re
import struct

import pytest
from harness import ROOT
from interrupts import interrupt
from mock_drivers import mocked, pocl
from test_foreign import PRELUDES
from test_resets import HELPERS, KERNELS

needs_pocl = pytest.mark.skipif(not pocl(), reason="it needs PoCL to stand in for the device")

CUDA_OUT_OF_MEMORY, CUDA_LAUNCH_OUT_OF_RESOURCES, CUDA_LAUNCH_TIMEOUT, CUDA_DRIVER_MISMATCH = 2, 701, 702, 803
CL_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, CL_OUT_OF_HOST_MEMORY, CL_INVALID_OPERATION = -4, -5, -6, -59
QUERIES = {
    "type": 0x1000,
    "max_work_group_size": 0x1004,
    "max_work_item_sizes": 0x1005,
    "single_fp_config": 0x101B,
    "version": 0x102F,
    "extensions": 0x1030,
    "opencl_c_version": 0x103D,
    "atomic_fence_capabilities": 0x1064,
    "max_work_group_size_amd": 0x4031,
}


def answers(**values):
    def encoded(value):
        return value.encode() + b"\0" if isinstance(value, str) else struct.pack(f"{len(value)}Q", *value)

    return {f"0x{QUERIES[name]:X}": encoded(value) for name, value in values.items()}


GPU = [1 << 2]
RUSTICL = answers(
    single_fp_config=[0b110],  # infinities and rounding to nearest
    atomic_fence_capabilities=[0b10011],  # relaxed, and acquire and release, within a work-group
    extensions="cl_khr_byte_addressable_store cl_khr_global_int32_base_atomics cl_khr_local_int32_base_atomics",
)
ROCM = answers(
    max_work_group_size=[256],
    max_work_item_sizes=[1024] * 3,
    max_work_group_size_amd=[1024],
    extensions="cl_khr_fp64 cl_khr_int64_base_atomics cl_amd_device_attribute_query",
    version="OpenCL 2.0",
    opencl_c_version="OpenCL C 2.0",
)
FENCE = "let v = make 1 1\nrun (kern v -> v.(0) <- 2; memory_fence_device ()) v ~block:1\nprint v"


def sarek(kernel, code, flags=""):
    return kernel.execute(f"%%sarek --quiet {flags}\n{code}")


def prints(kernel, code):
    return kernel.run(f"%%sarek --quiet\n{code}").stream().strip()


def with_a_vector_only_on_the_device(kernel, kind):
    kernel.run(PRELUDES[kind] + KERNELS)
    prints(kernel, HELPERS + "let kept = made 1_000_000 7")


def assert_nothing_was_lost(kernel):
    assert prints(kernel, "fill_in_c kept 0L 1L 8; print (kept.(0), kept.(999_999))") == "(8, 7)"


@pytest.mark.parametrize(
    ("architecture", "driver", "wheel"),
    [(61, 13000, "nvrtc-cu12"), (70, 13000, "nvrtc-cu12"), (86, 12040, "nvrtc-cu12"), (75, 13000, "nvrtc")],
)
def test_the_advice_names_an_nvrtc_that_suits_the_gpu(architecture, driver, wheel):
    with mocked("cuda", {"SPOC_NVRTC": "absent"}, architecture=architecture, driver=driver) as kernel:
        assert f"`pip install nvidia-cuda-{wheel}`" in sarek(kernel, "make 1 1").error


def test_a_driver_that_does_not_start_is_named_once():
    with mocked("cuda", {"SPOC_DEVICE": ""}, cuInit=CUDA_DRIVER_MISMATCH) as kernel:
        first, second = sarek(kernel, "print (make 1 1)"), sarek(kernel, "print (make 1 1)")
        assert re.match("warning: using .*, since there is no cuda device: .*DRIVER_MISMATCH", first.stream("stderr"))
        assert (second.stream(), second.stream("stderr")) == ("1\n", "")


@pytest.fixture(scope="module", params=[1, 0], ids=["slabs", "no slabs"])
def cuda(request):
    with mocked("cuda", can_export=request.param, has_display=1) as kernel:
        with_a_vector_only_on_the_device(kernel, "cuda")
        yield kernel


@pytest.mark.parametrize(
    ("script", "code", "message"),
    [
        ({"free_bytes": 0, "cuMemAlloc_v2": CUDA_OUT_OF_MEMORY}, "zeros 200_000", "no room for 781.2 KiB on Mock GPU"),
        ({"cuLaunchKernel": CUDA_OUT_OF_MEMORY}, "fill_in_c kept 0L 9L 0", "out of memory"),
        ({"cuLaunchKernel": CUDA_LAUNCH_OUT_OF_RESOURCES}, "fill_in_c kept 0L 9L 0", "LAUNCH_OUT_OF_RESOURCES"),
        ({"cuModuleLoadData": CUDA_OUT_OF_MEMORY}, "map (fun x -> x * 31) kept |> print", "out of memory"),
        ({"cuStreamCreate": CUDA_OUT_OF_MEMORY}, "run put kept 0L 9L 0 ~grid:1 ~queue:9", "out of memory"),
        ({"cuMemsetD8Async": CUDA_OUT_OF_MEMORY}, "let blank = (zeros 5 : int32 vector)", "out of memory"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_an_error_that_leaves_a_cuda_device_healthy_loses_nothing(cuda, script, code, message):
    with cuda.script.meanwhile(**script):
        error = sarek(cuda, code).error
    assert message in error
    assert "reset" not in error
    assert_nothing_was_lost(cuda)


def test_a_small_vector_takes_the_last_room_on_a_gpu():
    with mocked("cuda", free_bytes=2 << 20) as kernel:
        assert prints(kernel, "print (zeros 200_000).(9)") == "0"


def test_the_watchdog_of_a_gpu_with_a_display_is_named_and_costs_no_vector(cuda):
    with cuda.script.meanwhile(after_a_launch=CUDA_LAUNCH_TIMEOUT):
        error = sarek(cuda, "run (kern v -> while v.(0) = 0 do () done) (zeros 1)").error
    assert "the driver's watchdog ended a kernel" in error
    assert_nothing_was_lost(cuda)


def test_a_gpu_that_has_lost_its_memory_works_again():
    with mocked("cuda") as kernel:
        with_a_vector_only_on_the_device(kernel, "cuda")
        with kernel.script.meanwhile(cuMemImportFromShareableHandle=999):
            assert "was reset" in sarek(kernel, "crash kept").error
            outcome = sarek(kernel, "print (made 2 3).(1)")
        assert (outcome.stream(), "did not survive its reset" in outcome.stream("stderr")) == ("3\n", True)
        assert "contents were lost" in sarek(kernel, "kept.(0)").error


@pytest.fixture(scope="module")
def opencl():
    with mocked("opencl") as kernel:
        with_a_vector_only_on_the_device(kernel, "opencl")
        yield kernel


@needs_pocl
@pytest.mark.parametrize(
    "code", [CL_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, CL_OUT_OF_HOST_MEMORY, CL_INVALID_OPERATION]
)
@pytest.mark.parametrize("function", ["NDRangeKernel", "FillBuffer", "WriteBuffer", "MarkerWithWaitList"])
def test_a_command_that_opencl_does_not_queue_loses_nothing(opencl, function, code):
    prints(opencl, "let fresh, sent = make 3 4, [| 5; 6 |]")
    with opencl.script.meanwhile(**{f"clEnqueue{function}": code}):
        error = sarek(opencl, "ignore (zeros 77); fill sent 1 ~queue:3; fill fresh 1").error
    assert error
    assert "reset" not in error
    assert prints(opencl, "print (sum fresh, sum sent)") == "(12, 11)"
    assert_nothing_was_lost(opencl)


@needs_pocl
def test_the_watchdog_of_intel_s_driver_is_named_and_costs_no_vector():
    with mocked("opencl", **answers(type=GPU)) as kernel:
        prints(kernel, "let kept = iota 1000")
        with kernel.script.meanwhile(after_a_launch=CL_OUT_OF_RESOURCES):
            assert "the likely cause is the driver's watchdog" in sarek(kernel, "fill kept 0").error
        assert prints(kernel, "print kept.(999)") == "999"


@needs_pocl
def test_an_interrupt_waits_for_a_driver_that_its_compiler_has_locked():
    with mocked("opencl") as kernel:
        prints(kernel, "let kept = iota 1000")
        with kernel.script.meanwhile(build_milliseconds=4000):
            outcome, _ = interrupt(kernel, "%sarek run (kern v -> v.(0) <- 5) kept", after=0.2)
        assert outcome.reply["evalue"] == "interrupted"
        assert prints(kernel, "print (sum kept)") == "499500"


@needs_pocl
def test_rusticl_refuses_what_it_cannot_honour():
    with mocked("opencl", **RUSTICL) as kernel:
        assert "lacks the exact arithmetic" in sarek(kernel, "print (map sqrt (make 1 2.))", "--strict").error
        kernel.run("%%opencl --strict\nkernel void halve(global float* v) { v[0] /= 2; }")
        assert "lacks the exact arithmetic" in sarek(kernel, "run halve [| 1. |]").error
        assert "uses `memory_fence_device`, which" in sarek(kernel, FENCE).error
        wide = "run (kern v -> ignore (atomic_add v 0 1L)) [| 0L |]"
        assert "uses an atomic operation on 64 bits, which" in sarek(kernel, wide).error


@needs_pocl
def test_rocm_takes_the_blocks_of_a_cuda_tutorial():
    with mocked("opencl", **ROCM) as kernel:
        cells = json.loads((ROOT / "notebooks/from-cuda.ipynb").read_text())["cells"]
        for code in ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"):
            if code.startswith("%%sarek"):
                assert "threads in a block" not in kernel.execute(code).error
        assert (
            prints(kernel, "let v = make 1 0\nrun (kern v -> ignore (atomic_add v 0 1)) v ~block:1024\nprint v")
            == "1024"
        )
        assert "the limit on" in sarek(kernel, "run (kern () -> ()) () ~threads:1 ~block:2048").error


@needs_pocl
def test_opencl_s_device_fence_is_not_a_block_s(opencl):
    outcome = sarek(opencl, FENCE, "--emit opencl")
    assert outcome.stream() == "2\n"
    assert "memory_scope_device" in outcome.shown
    assert "mem_fence(" not in outcome.shown
