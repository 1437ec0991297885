"""`load` and `save`, against NumPy."""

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
@pytest.mark.parametrize("dtype", ["b1", "u1", "i4", "i8", "f4", "f8", *WIDENED])
def test_values_survive(run_cell, tmp_path, dtype, order):
    values = np.array([[0, 1, 2], [100, 127, 3 if dtype[0] == "u" else -3]]).astype(order[0] + dtype, order=order[1])
    np.save(tmp_path / "in.npy", values)
    assert run_cell(COPY).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), values.astype(WIDENED.get(dtype, dtype)), strict=True)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(("shape", "loaded"), [((), (1,)), ((0,), (0,)), ((0, 3), (0, 3)), ((2, 3, 4), (6, 4))])
def test_shapes_and_versions(run_cell, tmp_path, shape, loaded, version):
    values = np.arange(np.prod(shape), dtype="f8").reshape(shape).copy(order="F")
    (tmp_path / "in.npy").write_bytes(npy(values, version=(version, 0)))
    assert ("loaded as 6 × 4" in run_cell(COPY).stderr) == (len(shape) == 3)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), values.reshape(loaded), strict=True)


REFUSED = {
    "Python objects": npy(np.array([{}])),
    "holds records": npy(np.zeros(1, dtype=[("x", "f4")])),
    "no Sarek type holds exactly": npy(np.zeros(1, dtype="c8")),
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
    assert "loads as `float64`, but here it must be `float32`" in run_cell('print (load "in.npy")').stderr


def test_a_failed_save_leaves_the_old_file_whole(run_cell, tmp_path):
    def allow_only_the_data():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    (tmp_path / "out.npy").write_bytes(b"old")
    assert "cannot save `out.npy`" in run_cell('save "out.npy" (zeros 100_000)', preexec_fn=allow_only_the_data).stderr
    assert (tmp_path / "out.npy").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cell.sarek", "out.npy"]
