"""`load` and `save` of .npy files, against NumPy."""

import io
import os
import resource
import signal

import numpy as np
import pytest

COPY = 'let v = load "in.npy"\nsave "out.npy" v'
WIDENED = {"i1": "i4", "i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8", "f2": "f4"}


def npy(array, **options):
    out = io.BytesIO()
    np.lib.format.write_array(out, array, **options)
    return out.getvalue()


def with_header(header):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + bytes(64)


@pytest.mark.parametrize("order", ["<C", ">F"])
@pytest.mark.parametrize("dtype", ["b1", "u1", "i4", "i8", "f4", "f8", "c8", "c16", *WIDENED])
def test_values_survive(run_cell, tmp_path, dtype, order):
    values = np.array([[0, 1, 2], [100, 127, 3 if dtype[0] == "u" else -3]]).astype(order[0] + dtype, order=order[1])
    np.save(tmp_path / "in.npy", values)
    assert run_cell(COPY).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), values.astype(WIDENED.get(dtype, dtype)), strict=True)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(("shape", "loaded"), [((), (1,)), ((0,), (0,)), ((0, 3), (0, 3)), ((2, 3, 4), (2, 3, 4))])
def test_shapes_and_versions(run_cell, tmp_path, shape, loaded, version):
    values = np.arange(np.prod(shape), dtype="f8").reshape(shape).copy(order="F")
    (tmp_path / "in.npy").write_bytes(npy(values, version=(version, 0)))
    assert run_cell(COPY).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), values.reshape(loaded), strict=True)


@pytest.mark.parametrize(("endian", "order", "align"), [("<", "C", True), ("<", "C", False), (">", "F", False)])
def test_a_structured_type_is_a_record(run_cell, tmp_path, endian, order, align):
    inner = [("on", "?"), ("z", endian + "c8")]
    fields = [("Tag", "u1"), ("mass", endian + "f8"), ("to", endian + "i2", (2,)), ("state", inner)]
    values = np.zeros((2, 3), np.dtype(fields, align=align), order=order)
    values["mass"] = [[1, 2, 3], [4, 5, 6.5]]
    values[1, 0] = (200, 4, (-7, 8), (True, 1 - 2j))
    np.save(tmp_path / "in.npy", values)
    ran = run_cell(COPY + "\nlet p = v.(1, 0)\nprint (p.tag, p.to_, p.state.z.im, sum (map (fun p -> p.mass) v))")
    assert ran.stdout == "(200, (-7, 8), -2, 21.5)\n", ran.stderr
    saved = np.load(tmp_path / "out.npy")
    assert saved[1, 0].tolist() == (200, 4.0, (-7, 8), (True, 1 - 2j))
    np.testing.assert_array_equal(saved["mass"], values["mass"])


@pytest.mark.parametrize(
    ("version", "names", "fields"),
    [(1, ("größe", "n"), "p.gr__e, p.n"), (2, ("Ã©", "n"), "p.__, p.n"), (3, ("温度", "湿度"), "p.__, p.__2")],
)
def test_a_header_is_read_in_the_encoding_of_its_version(run_cell, tmp_path, version, names, fields):
    values = np.array([(1.5, 2)], dtype=list(zip(names, ["f4", "i4"], strict=True)))
    (tmp_path / "in.npy").write_bytes(npy(values, version=(version, 0)))
    assert run_cell(f'let v = load "in.npy"\nlet p = v.(0)\nprint ({fields})').stdout == "(1.5, 2)\n"


def test_a_declared_record_is_used_if_its_fields_agree(run_cell, tmp_path):
    np.save(tmp_path / "in.npy", np.array([(1.5, 2)], dtype=[("x", "f4"), ("n", "i4")]))
    agreeing = 'type p = { x : float; n : int }\nlet v = load "in.npy"\nprint (v.(0) = { x = 1.5; n = 2 })'
    assert run_cell(agreeing).stdout == "true\n"
    refused = run_cell('type q = { y : float; n : int }\nlet v : q vector = load "in.npy"').stderr
    assert "loads as `{ x : float32; n : int32 }`, but here it must be `{ y : float32; n : int32 }`" in refused


@pytest.mark.parametrize("shape", [(4099, 3, 101), (3, 7, 50_001)])
@pytest.mark.parametrize(("dtype", "order"), [("<f4", "C"), (">i4", "C"), (">u4", "C"), ("<f8", "F"), (">u4", "F")])
def test_a_file_of_many_chunks(run_cell, tmp_path, shape, dtype, order):
    values = np.arange(np.prod(shape)).reshape(shape).astype(dtype, order=order)
    np.save(tmp_path / "in.npy", values)
    assert run_cell(COPY).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), values)


REFUSED = {
    "Python objects": npy(np.array([{}])),
    "its field `name` is '<U3', which no Sarek type holds": npy(np.zeros(1, dtype=[("x", "f4"), ("name", "U3")])),
    "its field `X` has no name of its own": npy(np.zeros(1, dtype=[("x", "f4"), ("X", "f4")])),
    "more than 4096 numbers": npy(np.zeros(1, dtype=[("x", "f4", (4000, 4000))])),
    "no Sarek type holds exactly": npy(np.zeros(1, dtype="M8[s]")),
    "does not fit in `int64`": npy(np.array([2**63], dtype="u8")),
    "needs 40 bytes of data, and it has 39": npy(np.zeros(5))[:-1],
    "needs 4000000000000 bytes": with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,)}"),
    "not one that NumPy writes": with_header("{'shape': " + "[" * 40 + "]" * 40 + "}"),
    "header is cut short": npy(np.zeros(5))[:30],
    "does not start as a .npy file": b"1,2,3\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_by_name(run_cell, tmp_path, cause):
    (tmp_path / "in.npy").write_bytes(REFUSED[cause])
    error = run_cell(COPY).stderr
    assert "cannot load `in.npy`" in error
    assert cause in error


def test_a_pipe_is_not_waited_for(run_cell, tmp_path):
    os.mkfifo(tmp_path / "in.npy")
    assert "not a regular file" in run_cell(COPY).stderr


def test_an_annotation_must_agree_with_the_file(run_cell, tmp_path):
    np.save(tmp_path / "in.npy", np.array([0.1]))
    assert run_cell('print (load "in.npy" : float64 vector)').stdout == "0.1\n"
    assert run_cell('print (load "in.npy")').stdout == "0.1\n"
    assert (
        "loads as `float64`, but here it must be `float32`" in run_cell('print (load "in.npy" : float32 vector)').stderr
    )


@pytest.mark.parametrize("name", ["out.npy", "out.csv", "out.png"])
def test_a_failed_save_leaves_the_old_file_whole(run_cell, tmp_path, name):
    def allow_only_the_data():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (409_600, 409_600))

    (tmp_path / name).write_bytes(b"old")
    noise = "let byte k = uint8 (256. *. rand_uniform 1 (r * 320 + c) k) in "
    noise += "{ r = byte 0; g = byte 1; b = byte 2; a = byte 3 }"
    ran = run_cell(f'save "{name}" (init2 320 320 (fun r c -> {noise}))', preexec_fn=allow_only_the_data)
    assert f"cannot save `{name}`" in ran.stderr
    assert (tmp_path / name).read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cell.sarek", name]


@pytest.mark.parametrize("stem", ["n" * 245, "é" * 125 + "n"], ids=["249 bytes", "255 bytes"])
def test_the_longest_names_are_saved(run_cell, tmp_path, stem):
    path = tmp_path / f"{stem}.npy"
    assert run_cell(f'save "{path.name}" (iota 2)').returncode == 0
    path.chmod(0o600)
    assert run_cell(f'save "{path.name}" (iota 3)').returncode == 0
    assert (np.load(path).tolist(), path.stat().st_mode & 0o777) == ([0, 1, 2], 0o600)
    assert "too long" in run_cell(f'save "{"n" * 252}.npy" (iota 2)').stderr
    assert {own.name for own in tmp_path.iterdir()} == {"cell.sarek", path.name}


def test_saving_through_a_link_keeps_the_link_and_the_mode(run_cell, tmp_path):
    (tmp_path / "real.npy").touch(0o600)
    (tmp_path / "link.npy").symlink_to("real.npy")
    assert run_cell('save "link.npy" (iota 2)').returncode == 0
    assert (tmp_path / "link.npy").is_symlink()
    assert np.load(tmp_path / "real.npy").tolist() == [0, 1]
    assert (tmp_path / "real.npy").stat().st_mode & 0o777 == 0o600
