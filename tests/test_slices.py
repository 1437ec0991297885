"""Plots of vectors with more than two axes."""

import base64
import io

import numpy as np
import pytest
from client import started
from harness import devices
from PIL import Image

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


@pytest.fixture(scope="module")
def kernel():
    with started({"SPOC_DEVICE": "cpu"}) as kernel:
        yield kernel


def drawn(kernel, code):
    bundle = kernel.run(f"%%sarek --quiet\n{code}").bundles[-1]
    return bundle["text/plain"], Image.open(io.BytesIO(base64.b64decode(bundle["image/png"])))


def tiles(picture):
    """The colour of each picture that has only one, in rows. The colour bar and the text are too narrow to count."""
    pixels = np.array(picture.convert("RGB")).astype(int) @ [1 << 16, 1 << 8, 1]
    rows = []
    for line in pixels:
        starts = np.flatnonzero(np.diff(line, prepend=-1))
        colours = line[starts[np.diff(starts, append=len(line)) > 60]]
        rows.append([tuple(int(own).to_bytes(3, "big")) for own in colours if own not in (0xFFFFFF, 0xE4E7EC)])
    return [row for row, above in zip(rows[1:], rows, strict=False) if row and not above]


def greys(picture):
    return [[red for red, _, _ in row] for row in tiles(picture)]


@pytest.mark.parametrize(
    ("shape", "text"),
    [
        ((64, 28, 28), "64 slices of 28 × 28 values from 0 to 50175"),
        ((8, 12, 64, 64), "96 slices of 64 × 64 values from 0 to 393215"),
        ((1000, 2, 2), "1000 slices of 2 × 2 values from 0 to 3999; showing 96 of 1000 slices"),
        ((1, 20, 30), "image of 20 × 30 values from 0 to 599"),
        ((20, 1, 30, 1), "image of 20 × 30 values from 0 to 599"),
        ((20, 30, 3), "3 slices of 20 × 30 values from 0 to 1799"),
        ((9, 1, 1), "line of 9 values from 0 to 8"),
        ((1, 1, 1, 1, 1, 1), "line of 1 value from 0 to 0"),
        ((3, 0, 3), "line of 0 values; there are no elements"),
        ((2, 2, 50_000), "2 slices of 2 × 50000 values from 0 to 199999"),
        ((3, 50_000, 2), "3 slices of 50000 × 2 values from 0 to 299999"),
        ((5, 5, 5, 5, 5, 5), "625 slices of 5 × 5 values from 0 to 15624; showing 80 of 625 slices"),
    ],
)
def test_what_each_shape_draws(kernel, shape, text):
    shown, picture = drawn(kernel, f"view {shape} (iota {np.prod(shape)})")
    assert shown == f"[{text}]"
    assert picture.width <= 1500 and picture.height <= 1200


def test_two_leading_axes_are_rows_and_columns_on_one_scale(kernel):
    gray = '~cmap:"gray" ~range:(0, 12)'
    slices = greys(drawn(kernel, f"plot (init (3, 4, 9, 9) (fun (i, j, _, _) -> 4 * i + j)) {gray}")[1])
    alone = [greys(drawn(kernel, f"plot (make (2, 2) {value}) {gray}")[1])[0][0] for value in (0, 6, 11)]
    assert np.shape(slices) == (3, 4)
    assert (np.diff(np.ravel(slices)) > 0).all()
    assert [slices[0][0], slices[1][2], slices[2][3]] == alone


def test_the_slices_shown_are_evenly_spread(kernel):
    # Each slice's red is its number.
    pixel = "{ r = uint8 i; g = uint8 0; b = uint8 0; a = uint8 255 }"
    shown, picture = drawn(kernel, f"init (250, 200, 200) (fun (i, _, _) -> {pixel})")
    numbers = np.ravel(greys(picture))
    assert shown == f"[250 slices of 200 × 200 pixels; showing {len(numbers)} of 250 slices]"
    np.testing.assert_allclose(numbers, np.linspace(0, 249, len(numbers)), atol=0.5)


def test_a_slice_that_is_left_out_still_counts(kernel):
    shown, _ = drawn(kernel, "init (1000, 2, 2) (fun (i, j, _) -> if i <> 1 then 0. else if j = 0 then nan else 7.)")
    assert "from 0 to 7; showing 96 of 1000 slices; left out: 2 NaN" in shown


@pytest.mark.parametrize("channels", [3, 4])
def test_bytes_with_channels_are_colours_unless_a_scale_is_asked_for(kernel, channels):
    bytes_ = f"(init (3, 9, 9, {channels}) (fun (i, _, _, k) -> uint8 (if k = i || k = 3 then 255 else 0)))"
    assert tiles(drawn(kernel, f"Plot.image {bytes_}")[1]) == [[RED, GREEN, BLUE]]
    assert tiles(drawn(kernel, f"Plot.image (part 1 {bytes_})")[1]) == [[GREEN]]
    levels = np.array(greys(drawn(kernel, f'Plot.image {bytes_} ~cmap:"gray" ~range:(0, 500)')[1]))
    np.testing.assert_array_equal(levels[:, :3] > 0, np.eye(3))


def test_a_mask_of_bytes_is_not_taken_for_colours(kernel):
    shown, _ = drawn(kernel, "init (16, 16, 4) (fun (y, x, k) -> uint8 ((y + x + k) mod 2))")
    assert shown == "[4 slices of 16 × 16 values from 0 to 1]"


def test_a_logarithmic_scale_of_colours(kernel):
    powers = '(init (3, 9, 9) (fun (i, _, _) -> 10. ** float (2 * i))) ~log:"y" ~range:(1., 1e6)'
    exponents = "(init (3, 9, 9) (fun (i, _, _) -> 2 * i)) ~range:(0, 6)"
    (text, picture), (_, wanted) = drawn(kernel, f"plot {powers}"), drawn(kernel, f"plot {exponents}")
    assert text == "[3 slices of 9 × 9 values from 1 to 10000]"
    assert len(tiles(picture)[0]) == 3 and tiles(picture) == tiles(wanted)
    assert "left out: 1 that a log scale cannot show" in drawn(kernel, 'plot (view (2, 2) (iota 4)) ~log:"y"')[0]


def test_frames_of_slices_share_one_scale(kernel):
    frame = 'Plot.frame (init (2, 9, 9) (fun (i, _, _) -> k + i)) ~cmap:"blues"'
    text, animation = drawn(kernel, f"for k = 1 to 3 do {frame} done")
    assert text == "animation of 3 frames, ending with [2 slices of 9 × 9 values from 3 to 4]"
    frames = []
    for number in range(1, animation.n_frames):
        animation.seek(number)
        frames += tiles(animation)
    assert [first for first, _ in frames[1:]] == [second for _, second in frames[:-1]]
    assert len({first for first, _ in frames}) == 3


def test_frames_may_mix_scales_and_shapes(kernel):
    frames = ["(view (2, 2, 2) (iota 8))", '(view (3, 2, 2) (iota 12)) ~log:"y"', "(iota 3)", "(zeros (2, 2))"]
    assert drawn(kernel, "\n".join(f"Plot.frame {own}" for own in frames))[1].n_frames == 5


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("plot (zeros (2, 2, 2))\nplot (iota 3) ~overlay:true", "no axes to overlay on"),
        ("plot (iota 3)\nplot (zeros (2, 2, 2)) ~overlay:true", "no axes to overlay on"),
        ("let none : rgba vector = zeros (2, 0, 2)\nplot none", "`none` has no pixels"),
    ],
)
def test_refusals(kernel, code, cause):
    assert cause in kernel.execute(f"%%sarek\n{code}").error


@pytest.mark.parametrize("device", [own for own in devices() if own.id != "cpu:0"])
@pytest.mark.parametrize(
    "vector",
    [
        "init (210, 200, 220) (fun (i, j, k) -> if k = 7 && j = i then nan else float (i * j - 100 * k))",
        "init (2, 1700, 1700, 3) (fun (i, y, x, k) -> bfloat16 (i * y + k * x))",
        "init (3, 2000, 2000, 3) (fun (i, y, x, k) -> uint8 ((i * y + k * x) / 16))",
    ],
)
def test_a_device_reduces_slices_as_the_host_does(kernel, device, vector):
    code = f"let v = {vector}\nplot v"
    with started({"SPOC_DEVICE": device["selector"]}) as distant:
        (text, picture), (own_text, own_picture) = drawn(kernel, code), drawn(distant, code)
        assert distant.run("%who").shown.endswith(f"  {device['selector']}")
    assert own_text == text
    np.testing.assert_allclose(np.array(own_picture), np.array(picture), atol=3)
