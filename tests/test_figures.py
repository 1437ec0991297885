"""`Plot.save`, and the labels that make a figure fit for a paper."""

import xml.etree.ElementTree as ET
from inspect import cleandoc

import numpy as np
import pypdfium2
import pytest
from client import started
from harness import devices
from PIL import Image

RED = (255, 0, 0)
AWKWARD = ["a < b & \"c\" > 'd'", "</text><script>x</script>", "(50%) \\ ]]> &amp;", "µ = ½ é Ω"]


@pytest.fixture
def saved(run_cell, tmp_path):
    def saved(code, name="fig.png", size="(600, 400)", **options):
        ran = run_cell(f'{code}\nPlot.save "{name}" ~size:{size}', **options)
        assert ran.returncode == 0, ran.stderr
        return tmp_path / name

    return saved


def pixels(path):
    if path.suffix == ".pdf":
        return np.array(pypdfium2.PdfDocument(path)[0].render().to_pil().convert("RGB"))
    return np.array(Image.open(path).convert("RGB"))


def box(path, colour=RED):
    """The left, right, top and bottom of what has about this colour."""
    rows, columns = np.nonzero(np.abs(pixels(path).astype(int) - colour).max(axis=2) < 90)
    return np.array([columns.min(), columns.max(), rows.min(), rows.max()])


def texts(path):
    if path.suffix == ".pdf":
        return pypdfium2.PdfDocument(path)[0].get_textpage().get_text_range()
    return "\n".join(element.text or "" for element in ET.parse(path).iterfind(".//{*}text"))


@pytest.mark.parametrize("name", ["fig.svg", "fig.pdf"])
def test_text_stays_text(saved, name):
    title, xlabel, label, bar = (own.replace("\\", "\\\\").replace('"', '\\"') for own in AWKWARD)
    path = saved(
        f'Plot.bar [| 1.; 2. |] ~title:"{title}" ~xlabel:"{xlabel}" ~label:"{label}" ~names:["{bar}"; "b"]', name
    )
    assert [own for own in AWKWARD if own not in texts(path)] == []
    assert b"<script" not in path.read_bytes()


@pytest.mark.parametrize("device", devices())
def test_the_formats_show_the_same_figure(saved, device):
    code = "let wave by = init 99 (fun i -> sin (float i /. 16.) +. by)\n"
    code += 'Plot.line (wave 0.) ~ink:"red" ~band:(wave (-0.2), wave 0.2)'
    png, pdf, svg = (saved(code, f"fig.{own}", device=device["selector"]) for own in ["png", "pdf", "svg"])
    assert pixels(png).shape == (400, 600, 3)
    assert np.abs(box(png) - box(pdf)).max() <= 3
    assert (ET.parse(svg).getroot().get("width"), ET.parse(svg).getroot().get("height")) == ("600", "400")


def test_notes_go_to_the_cell(run_cell, tmp_path):
    ran = run_cell('plot [| 1.; nan; 2. |]\nPlot.save "fig.svg"')
    assert "1 NaN" in ran.stderr
    assert "NaN" not in texts(tmp_path / "fig.svg")


def test_equal_axes_make_a_circle_round(saved):
    circle = 'let t = linspace 0. 6.3 400\nPlot.line ~x:(map cos t) (map sin t) ~ink:"#ff0000"'
    left, right, top, bottom = box(saved(circle + " ~equal:true"))
    assert abs((right - left) - (bottom - top)) <= 2
    left, right, top, bottom = box(saved(circle))
    assert right - left > 1.3 * (bottom - top)


def test_ranges_set_the_axes(saved):
    line = 'Plot.line ~x:[| 0.; 1. |] [| 0.; 1. |] ~ink:"red"'
    whole, half = (box(saved(f"{line} ~xrange:(0, {end}) ~yrange:(0, {end})")) for end in (1, 2))
    assert (half[1] - half[0]) / (whole[1] - whole[0]) == pytest.approx(0.5, abs=0.03)
    assert (half[3] - half[2]) / (whole[3] - whole[2]) == pytest.approx(0.5, abs=0.03)


def test_an_extent_places_an_image_under_an_overlay(saved):
    path = saved(
        cleandoc("""Plot.image (init2 4 4 (fun r c -> r = 0 && c = 3)) ~extent:(10, 14, -2, 2)
        Plot.scatter [| 13.5 |] [| 1.5 |] ~ink:"red" ~overlay:true""")
    )
    left, right, top, bottom = box(path)
    assert tuple(pixels(path)[(top + bottom) // 2, left - 12]) == (253, 231, 37)


def test_a_dashed_line_has_gaps(saved):
    solid, dashed = (
        (pixels(saved(f'plot [| 1.; 1. |] ~ink:"red" ~dash:{own}'))[..., 1] < 90).sum() for own in ["false", "true"]
    )
    assert dashed < solid - 100


def test_frames_of_any_kind_make_an_animation(tmp_path):
    with started({"SPOC_DEVICE": "cpu"}, cwd=tmp_path) as kernel:
        kernel.run("""%%sarek
            for k = 1 to 5 do Plot.hist (random 9) ~frame:true; plot [| 0; k |] ~overlay:true done""")
        kernel.run('%%sarek\nPlot.save "moving.png"')
    moving = Image.open(tmp_path / "moving.png")
    assert moving.n_frames - moving.default_image == 5


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ('Plot.save "fig.svg"', "there is no plot to save yet"),
        ('plot v\nPlot.save "fig.gif"', ".png, .svg or .pdf"),
        ('plot v\nPlot.save "no/such/fig.pdf"', "cannot save `no/such/fig.pdf`"),
        ('plot v\nPlot.save "fig.png" ~size:(0, 9)', "sides are from 100 to 8000"),
        ('plot v ~ink:"rde"', "there is no colour `rde`"),
        ("plot v ~xrange:(1, 1)", "must rise"),
        ("Plot.line v ~band:(v, zeros 2)", "band"),
        ('Plot.bar v ~names:["a"]', "1 name"),
        ('plot v ~cmap:"gray"', "`~cmap` would have no effect"),
        ("plot v ~extent:(0, 1, 0, 1)", "`~extent` would have no effect"),
        ("plot (zeros (3, 3)) ~dash:true", "`~dash` would have no effect"),
        ('plot (zeros (3, 3)) ~ink:"red"', "`~ink` would have no effect"),
        ("Plot.scatter v v ~range:(0, 1)", "`~range` would have no effect"),
        ("plot (zeros (3, 9, 9)) ~xrange:(0, 1)", "`~xrange` would have no effect"),
    ],
)
def test_refusals(run_cell, code, message):
    ran = run_cell(f"let v = [| 1.; 2.; 3. |]\n{code}")
    assert ran.returncode == 1
    assert message in ran.stderr
