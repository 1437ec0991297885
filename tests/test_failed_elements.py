"""An error in a skeleton's function names its element, whether that is stored or fused, on every device."""

import pytest
from client import started
from harness import devices


@pytest.fixture(scope="module")
def kernel():
    with started() as kernel:
        yield kernel


@pytest.mark.parametrize("device", devices())
@pytest.mark.parametrize(
    ("code", "element"),
    [
        ("mapi (fun i x -> x +. v.(wrong i)) long", "1234567"),
        ("sum (map abs (mapi (fun i x -> x +. v.(wrong i)) long))", "1234567"),
        ("scan (+.) 0. (init 2_000_000 (fun i -> v.(wrong i)))", "1234567"),
        ("maximum (map2 (fun i x -> x +. v.(wrong i)) places long)", "1234567"),
        ("sum (gather (map wrong places) v)", "1234567"),
        ("sum (map (fun i -> 1 / (wrong i - 10)) places)", "1234567"),
        ("reduce_rows (+.) 0. (mapi2 (fun r c x -> v.(wrong (1000 * r + c))) (view (-1, 1000) long))", "(1234, 567)"),
        ("transpose (init (2000, 1000) (fun (r, c) -> v.(wrong (1000 * r + c))))", "(1234, 567)"),
        ("stencil (fun at -> v.(wrong (at 0))) places", "1234567"),
        ("stencil2 (fun at -> v.(wrong (at 0 0))) (view (-1, 1000) places)", "1234567"),
        ("stencil3 (fun at -> v.(wrong (at 0 0 0))) (view (-1, 100, 100) places)", "1234567"),
    ],
)
def test_it_is_named(kernel, device, code, element):
    setup = "let v, long, places = make 10 1., make 2_000_000 1., iota 2_000_000\n"
    setup += "let wrong i = if i = 1234567 then 10 else 0\n"
    error = kernel.execute(f"%%sarek --device {device['selector']}\n{setup}let w = {code}\nflush ()").error
    assert f"^ for element {element} of the result" in error
