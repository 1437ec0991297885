"""`load` and `save` of PNG and JPEG files, against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

RAMP = Image.fromarray(np.fromfunction(lambda r, c, k: 3 * r + 2 * c + 30 * k, (24, 40, 4)).astype("u1"))


def copied(run_cell, tmp_path, name):
    ran = run_cell(f'let photo = load "{name}"\nsave "out.png" photo')
    assert ran.returncode == 0, ran.stderr
    return np.array(Image.open(tmp_path / "out.png"), dtype=int)


@pytest.mark.parametrize("mode", ["RGBA", "RGB", "L", "LA", "P", "1"])
def test_png(run_cell, tmp_path, mode):
    RAMP.convert(mode).save(tmp_path / "in.png")
    expected = Image.open(tmp_path / "in.png").convert("RGBA")
    np.testing.assert_array_equal(copied(run_cell, tmp_path, "in.png"), expected)


@pytest.mark.parametrize(
    ("name", "mode", "turn"), [("in.jpg", "RGB", 1), ("IN.JPEG", "L", 3), ("in.jpg", "CMYK", 1), ("in.png", "RGB", 6)]
)
def test_jpeg_is_turned_as_the_camera_held_it(run_cell, tmp_path, name, mode, turn):
    note = Image.Exif()
    note[0x0112] = turn
    RAMP.convert(mode).save(tmp_path / name, "JPEG", exif=note, progressive=turn == 3, quality=95)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / name)).convert("RGBA")
    np.testing.assert_allclose(copied(run_cell, tmp_path, name), expected, atol=4)


def test_numbers_are_saved_as_greys(run_cell, tmp_path):
    run_cell('save "out.png" (reshape 1 4 [| -0.001; 0.2; 1.; 1.001 |])')
    assert np.array(Image.open(tmp_path / "out.png")).tolist() == [[0, 51, 255, 255]]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ("0.; 255.", "from 0 to 1, but these go from 0 to 255, and element (0, 1) is 255"),
        ("-1.; 1.", "from 0 to 1, but these go from -1 to 1, and element (0, 0) is -1"),
        ("0; 4095", "from 0 to 255, but these go from 0 to 4095"),
        ("0.5; nan", "element (0, 1) is nan"),
    ],
)
def test_greys_out_of_range_are_refused(run_cell, tmp_path, values, cause):
    assert cause in run_cell(f'save "out.png" (reshape 1 2 [| {values} |])').stderr
    assert not (tmp_path / "out.png").exists()


def test_a_damaged_or_huge_picture_is_refused(run_cell, tmp_path):
    RAMP.save(tmp_path / "in.png")
    whole = (tmp_path / "in.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 100_000, 100_000) + whole[24:29]
    huge = whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]
    for content, cause in ((whole[:70], "not a whole PNG or JPEG"), (huge, "more than 512 MiB")):
        (tmp_path / "in.png").write_bytes(content)
        assert cause in run_cell('let photo = load "in.png"').stderr


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_must_be_whole_but_may_have_a_tail(run_cell, tmp_path, progressive):
    Image.radial_gradient("L").save(tmp_path / "in.jpg", progressive=progressive)
    whole = (tmp_path / "in.jpg").read_bytes()
    for content, loads in ((whole[: len(whole) // 2], False), (whole + b"a phone's video \xff\xda", True)):
        (tmp_path / "in.jpg").write_bytes(content)
        ran = run_cell('let photo = load "in.jpg"')
        assert (ran.returncode == 0, "not a whole" not in ran.stderr) == (loads, loads)
