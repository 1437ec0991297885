"""`Plot`, mostly of awkward data."""

import base64
import io

import numpy as np
import pytest
from client import started
from harness import devices
from PIL import Image

BLUE = (31, 104, 191)
ORANGE = (230, 145, 45)
YELLOW = (253, 231, 37)


@pytest.fixture
def plot(run_cell, tmp_path):
    def plot(code, **options):
        ran = run_cell(code, "--plots", "plots", **options)
        assert ran.returncode == 0, ran.stderr
        path = tmp_path / "plots/plot-001.png"
        assert path.stat().st_size < 400_000
        return ran.stderr.splitlines()[-1], np.array(Image.open(path).convert("RGB"))

    return plot


def places(pixels, colour):
    return np.nonzero((pixels == colour).all(axis=2))


def test_one_spike_in_a_long_line_shows(plot):
    _, pixels = plot("plot (init 100_000_000 (fun i -> if i = 75_000_001 then 1. else 0.))")
    rows, columns = places(pixels, BLUE)
    assert rows.max() - rows.min() > 350
    assert 0.7 < columns[rows == rows.min()].mean() / pixels.shape[1] < 0.78


def test_one_spike_in_a_large_image_shows(plot):
    _, pixels = plot("plot (init2 3000 3000 (fun r c -> r = 1500 && c = 10))")
    assert places(pixels, YELLOW)[1].min() < 120


@pytest.mark.parametrize(
    ("vector", "text", "spread"),
    [
        ("[| 1.; nan; 3.; infinity; 2. |]", "line of 5 values from 1 to 3; left out: 1 NaN and 1 infinite", True),
        ("[| nan |]", "line of 1 value; left out: 1 NaN", None),
        ("zeros 0", "line of 0 values; there are no elements", None),
        ("[| 5 |]", "line of 1 value from 5 to 5", False),
        ("zeros 500", "line of 500 values from 0 to 0", False),
        ("[| -1.7e308G; 1.7e308G |]", "line of 2 values from -1.7e+308 to 1.7e+308", True),
        ("[| 0.G; 5e-324G |]", "line of 2 values from 0 to 4.94066e-324", True),
        ("init 9 (fun i -> 1_700_000_000_000L + i)", "the scale counts from 1700000000000", True),
    ],
)
def test_lines(plot, vector, text, spread):
    shown, pixels = plot(f"plot ({vector})")
    assert text in shown
    rows, _ = places(pixels, BLUE)
    assert (rows.max() - rows.min() > 300 if len(rows) else None) == spread


@pytest.mark.parametrize("shape", ["1 1", "1 5000", "5000 1", "3 4"])
def test_images_of_any_shape(plot, shape):
    shown, pixels = plot(f'plot ~title:"<b>&" ~xlabel:"x" ~ylabel:"y" (init2 {shape} (fun r c -> r + c))')
    assert shown.startswith(f"[<b>&: image of {shape.replace(' ', ' × ')} values")
    assert len(places(pixels, YELLOW)[0]) > 0


def test_a_line_leaves_its_range_at_its_own_slope(plot):
    rows, columns = places(plot("plot [| -10.; 10.; 10. |] ~range:(-1, 1)")[1], BLUE)
    assert rows.max() - rows.min() > 300
    assert 40 < columns.max() - columns.min() < 100


@pytest.mark.parametrize(("palette", "colour"), [("viridis", (200, 45, 60)), ("coolwarm", (150, 157, 168))])
def test_nan_has_a_colour_that_its_palette_lacks(plot, palette, colour):
    _, pixels = plot(f'plot (reshape 1 3 [| 0.; nan; 1. |]) ~cmap:"{palette}"')
    assert len(places(pixels, colour)[0]) > 10_000


def test_an_overlay_shares_the_axes_and_gets_a_legend(plot):
    shown, pixels = plot('let low, high = make 200 1., make 200 3.\nplot low\nplot high ~overlay:true ~label:"<3>"')
    assert shown == "[low: line of 200 values from 1 to 1; <3>: line of 200 values from 3 to 3]"
    blue, orange = places(pixels, BLUE)[0], places(pixels, ORANGE)[0]
    assert blue.min() == orange.min()
    assert blue.max() - orange.max() > 350


@pytest.mark.parametrize(("scale", "is_straight"), [("", False), ("y", True)])
def test_a_log_axis_makes_growth_straight(plot, scale, is_straight):
    rows, columns = places(plot(f'plot (map exp (linspace 0. 20. 500)) ~log:"{scale}"')[1], BLUE)
    assert (np.corrcoef(rows, columns)[0, 1] < -0.999) == is_straight


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ('plot [| 0.; 1.; 10. |] ~log:"y"', "a log scale leaves out what is not above 0"),
        ("Plot.scatter [| 1.; nan |] [| 1; 2 |]", "scatter of 2 points; left out: 1 point"),
        ("Plot.scatter (zeros 0) (zeros 0)", "there are no points"),
        ("Plot.scatter (zeros 30_000) (zeros 30_000)", "density of 30000 points"),
        ("Plot.hist [| 1.; 2.; 9.; nan |] ~range:(0, 3)", "left out: 1 NaN and 1 outside the range"),
        ('Plot.hist [| -1; 1; 100 |] ~log:"x" ~bins:2', "2 values in 2 bins from 1 to 100; left out: 1 that a log"),
        ("Plot.hist (make 5 7) ~bins:1", "5 values in 1 bin from 6.5 to 7.5"),
        ("Plot.hist [| -1.7e308G; 1.7e308G |]", "2 values in 50 bins"),
        ("Plot.hist (zeros 0)", "histogram of 0 values"),
    ],
)
def test_a_plot_says_what_it_leaves_out(plot, code, text):
    assert text in plot(code)[0]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ('plot (zeros2 2 2) ~cmap:"virdis"', "did you mean `viridis`?"),
        ("Plot.hist (iota 3) ~bins:10_001", "from 1 to 10000 bins"),
        ("Plot.hist (iota 3) ~range:(2, 1)", "must rise"),
        ('plot (iota 3) ~log:"z"', '`~log` takes "x", "y" or "xy"'),
        ("Plot.scatter (iota 3) (iota 4)", "3 elements and 4"),
        ("for _ = 0 to 64 do plot (iota 3) ~overlay:true done", "at most 64 series"),
    ],
)
def test_refusals(run_cell, code, cause):
    assert cause in run_cell(code).stderr


@pytest.mark.parametrize("device", [own for own in devices() if own.id != "cpu:0"])
@pytest.mark.parametrize(
    "code",
    ["plot v", "plot (reshape 3000 3000 v)", "Plot.hist v", 'Plot.hist v ~log:"xy"', "Plot.scatter v (map abs v)"],
)
def test_a_device_reduces_a_large_vector_as_the_host_does(plot, device, code):
    code = "let v = init 9_000_000 (fun i -> if i = 77 then nan else float (i mod 3000 * 3 - i / 30_000 * 20))\n" + code
    (text, pixels), (own_text, own_pixels) = plot(code), plot(code, device=device["selector"])
    assert own_text == text
    np.testing.assert_allclose(own_pixels, pixels, atol=2)


@pytest.mark.parametrize("device", [own for own in devices() if own.id != "cpu:0"])
def test_a_large_vector_stays_on_its_device(device):
    with started({"SPOC_DEVICE": device["selector"]}) as kernel:
        assert "mean 0.5" in kernel.run("%%sarek\nlet v = linspace 0. 1. 9_000_000\nPlot.hist v\nv").shown
        assert kernel.run("%who").shown.endswith(f"9000000  {device['selector']}")


def test_frames_update_one_display_and_end_as_an_animation():
    with started() as kernel:
        frames = "for k = 1 to 200 do Plot.frame (init 50 (fun i -> float (i * k))) done"
        outcome = kernel.run("%%sarek --quiet\n" + frames)
    [bundle] = outcome.bundles
    assert bundle["text/plain"].startswith("animation of 200 frames, of which 26 are kept")
    assert any("image/png" in own["data"] for own in outcome.contents("display_data"))
    animation, tops = Image.open(io.BytesIO(base64.b64decode(bundle["image/png"]))), []
    for frame in range(1, animation.n_frames):
        animation.seek(frame)
        tops.append(places(np.array(animation.convert("RGB")), BLUE)[0].min())
    assert len(set(tops)) == 26
    assert tops == sorted(tops, reverse=True)


@pytest.mark.parametrize(
    ("code", "ends"),
    [
        ("histogram [|1.; infinity|]", "from 1 to inf"),
        ("histogram [|nan|]", "from nan to nan"),
        ("histogram ~range:(neg_infinity, 0.) [|1.|]", "(-inf, 0)"),
        ("histogram ~range:(0., nan) [|1.|]", "(0, nan)"),
        ("plot ~range:(0., infinity) (zeros2 2 2)", "(0, inf)"),
    ],
)
def test_a_range_that_is_not_finite_is_refused(run_cell, code, ends):
    said = run_cell(code).stderr
    assert "finite" in said and ends in said and "bug" not in said


def test_zeros_on_a_log_scale_do_not_fill_the_plot(plot):
    text, pixels = plot('Plot.line ~log:"y" (init 100_000 (fun i -> if i mod 2 = 0 then 0. else float i))')
    assert "left out: 50000 that a log scale cannot show" in text
    assert len(places(pixels, BLUE)[0]) < 0.02 * pixels[..., 0].size
