"""`load` and `save` of .safetensors, .npz, .parquet and .arrow files, against the libraries that define them."""

import datetime
import json
import resource
import signal
import struct
import subprocess
import zipfile
from decimal import Decimal

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
import safetensors.numpy
from harness import SPOC
from huggingface_hub import hf_hub_download
from number_types import INTEGERS
from PIL import Image

NAN = np.nan
NUMPY_TYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]
WIDENED = dict.fromkeys(["int8", "int16", "uint16"], "int32") | dict.fromkeys(["uint32", "uint64"], "int64")
WIDENED |= dict.fromkeys(["float16", "bfloat16"], "float32")
# How to write a dictionary of arrays, and how to read one.
ARCHIVES = {
    "a.safetensors": (lambda path, arrays: safetensors.numpy.save_file(arrays, path), safetensors.numpy.load_file),
    "a.npz": (lambda path, arrays: np.savez(path, **arrays), np.load),
    "compressed.npz": (lambda path, arrays: np.savez_compressed(path, **arrays), np.load),
}


def extremes(name):
    """Six values of a type, with its least and its greatest."""
    if name == "bool":
        return np.array([True, False, False, True, True, False])
    limits = np.iinfo(name) if name in INTEGERS else ml_dtypes.finfo(name)
    return np.array([limits.min, limits.max, 0, 1, 100, 7 if name in INTEGERS else limits.smallest_subnormal], name)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.fixture
def run(run_cell):
    """Runs lines that must succeed."""

    def run(*lines):
        ran = run_cell("\n".join(lines))
        assert ran.returncode == 0, ran.stderr
        return ran

    return run


@pytest.fixture
def loaded(run, tmp_path):
    """Gives the value of a `load`, and what spoc said about it."""

    def loaded(call):
        said = run(f'save "out.npy" ({call})').stderr
        return np.load(tmp_path / "out.npy"), said

    return loaded


@pytest.mark.parametrize("file", ARCHIVES)
def test_each_type_widens_unless_it_is_asked_for(run, tmp_path, file):
    write, read = ARCHIVES[file]
    types = NUMPY_TYPES + ["bfloat16"] * file.endswith("safetensors")
    own = {name: extremes(name).reshape(1, 3, 2) for name in types}
    fitting = {f"fit_{name}": values // 2 if name == "uint64" else values for name, values in own.items()}
    write(tmp_path / file, own | fitting | {"complex": np.array([1 - 2j], "c8")})
    run(
        *(f'save "out_{file}" (load "{file}" ~name:"{name}" : {name} vector) ~name:"{name}"' for name in own),
        *(f'save "out_{file}" (load "{file}" ~name:"{name}") ~name:"{name}"' for name in [*fitting, "complex"]),
    )
    saved = read(tmp_path / f"out_{file}")
    assert_same(saved["complex"], np.array([1 - 2j], "c8"))
    for name in types:
        assert_same(saved[name], own[name])
        assert_same(saved[f"fit_{name}"], fitting[f"fit_{name}"].astype(WIDENED.get(name, name)))


def test_shapes_are_kept_in_either_order(run, tmp_path):
    shapes = [(), (0,), (2, 0, 3), (5, 4), (2, 3, 4), (2, 3, 1, 4, 2, 5), (70, 3, 1001), (2, 3, 2, 1, 2, 3, 2, 2)]
    arrays = {
        f"{order}{number}": np.arange(np.prod(shape), dtype=">i2").reshape(shape).copy(order=order)
        for number, shape in enumerate(shapes)
        for order in "CF"
    }
    np.savez_compressed(tmp_path / "in.npz", **arrays)
    for name, values in arrays.items():
        np.save(tmp_path / f"{name}.npy", values)
    ran = run(
        *(f'save "out.safetensors" (load "in.npz" ~name:"{name}") ~name:"{name}"' for name in arrays),
        *(f'save "out.npz" (load "{name}.npy") ~name:"{name}"' for name in arrays),
    )
    assert "loaded as 12 × 1 × 2 × 3 × 2 × 2, since a vector has at most 6 axes" in ran.stderr
    for saved in (safetensors.numpy.load_file(tmp_path / "out.safetensors"), np.load(tmp_path / "out.npz")):
        for name, values in arrays.items():
            shape = (-1, *values.shape[-5:]) if values.ndim > 6 else values.shape or (1,)
            assert_same(saved[name], values.astype("i4").reshape(shape))


def test_tables_and_pictures_fold_the_leading_axes(run, tmp_path):
    values = np.arange(24, dtype="u2").reshape(2, 3, 4)
    np.save(tmp_path / "in.npy", values)
    run('let v : uint16 vector = load "in.npy"', *(f'save "out.{ending}" v' for ending in ["csv", "png", "parquet"]))
    for saved in (np.loadtxt(tmp_path / "out.csv", delimiter=","), Image.open(tmp_path / "out.png")):
        np.testing.assert_array_equal(saved, values.reshape(6, 4))
    assert_same(pd.read_parquet(tmp_path / "out.parquet").to_numpy(), values.reshape(6, 4))


def test_each_field_of_a_record_may_keep_its_type(run, tmp_path):
    np.savez(tmp_path / "in.npz", p=np.array([(1.5, -2, 3)], [("x", "f2"), ("n", "i1"), ("k", "u2")]), q=[0])
    ran = run(
        "type p = { x : float16; n : int32; k : uint16 }",
        'let own : p vector = load "in.npz" ~name:"p"',
        'save "out.npz" (map (fun r -> { x = r.x; n = r.n + 1; k = r.k }) own)',
        "type z = { re : float16; im : float16 }",
        'save "z.npy" [| { re = float16 1; im = float16 2 } |]',
    )
    saved = np.load(tmp_path / "out.npz")["arr_0"]
    assert ([saved.dtype[name] for name in "xnk"], saved.tolist()) == (["f2", "i4", "u2"], [(1.5, -1, 3)]), ran.stderr
    assert np.load(tmp_path / "z.npy").tolist() == [(1, 2)]
    assert run('print (sum (map (fun r -> r.x) (load "in.npz" ~name:"p")) +. 1e5)').stdout == "100001.5\n"


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ('print (sum (load file ~name:"ids"), (load file ~name:"d").(0))', "(6, 0.1)"),
        ('let name = "ids"\nprint (sum (load file ~name))', "6"),
        ('let pick k = if k then "ids" else "d"\nlet v = load file ~name:(pick true)\nprint (sum v)', "6"),
        ('let weight name = load file ~name\nprint (sum (weight "w"), sum (weight "half") +. 1e5)', "(4, 100001.5)"),
        ('let weight name = load file ~name\nprint (sum (weight "half" : float16 vector))', "1.5"),
        # A later use asks for one array's own type, and the other keeps the type of its file.
        (
            "let first (v : float16 vector) = v.(0)\n"
            'print (let h = load file ~name:"half" in let k = load file ~name:"ids" in (first h, k.(2)))',
            "(1.5, 3)",
        ),
        (
            '(save file [| 0.5 |] ~name:"ids"; print ((load file ~name:"ids").(0), (load file ~name:"d").(0)))',
            "(0.5, 0.1)",
        ),
        ('(save "new.npz" [| 4L |] ~name:"n"; print (load "new.npz"))', "4"),
        ('(save "new.npz" [| float16 2 |]; print (sum (load "new.npz" ~name:"arr_0") +. 1e5))', "100002"),
        ('let put name = save file [| 7 |] ~name\n(put "d"; print (load file ~name:"d"))', "7"),
        ('let get () = load file ~name:"w"\nsave file [| 5L |] ~name:"w"\nprint (get ())', "5"),
        ('let get () = load file ~name:"w"\n(save file [| 5L |] ~name:"w"; print (get ()))', "5"),
    ],
)
def test_the_type_comes_from_the_named_array(run, tmp_path, code, printed):
    arrays = {"ids": np.array([1, 2, 3]), "d": np.array([0.1]), "w": np.ones(4, "f4"), "half": np.array([1.5], "f2")}
    safetensors.numpy.save_file(arrays, tmp_path / "m.safetensors")
    assert run('let file = "m.safetensors"', code).stdout == printed + "\n"


def test_the_weights_of_a_real_model_load_by_name(run, run_cell, tmp_path):
    path = hf_hub_download("distilbert/distilgpt2", "model.safetensors")
    with safetensors.safe_open(path, "numpy") as model:
        names = list(model.keys())
        copies = [f'save "{name}.npy" (weight "{name}")' for name in names]
        run(f'let file = "{path}"', "let weight name = load file ~name", *copies)
        assert len(names) == 82
        for name in names:
            assert_same(np.load(tmp_path / f"{name}.npy"), model.get_tensor(name))
            (tmp_path / f"{name}.npy").unlink()
    assert "did you mean `transformer.h.0.ln_1.weight`?" in run_cell(f'load "{path}" ~name:"h.0.ln_1.weight"').stderr


def test_one_array_of_a_vast_file_loads_at_once(run, tmp_path):
    size = 1 << 40
    small = {"dtype": "U8", "shape": [2], "data_offsets": [size, size + 2]}
    header = json.dumps({"vast": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}, "small": small}).encode()
    with open(tmp_path / "a.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.seek(size, 1)
        file.write(b"\x07\x09")
    printed = run('print (load "a.safetensors" ~name:"small")').stdout
    (tmp_path / "a.safetensors").unlink()
    assert printed == "7\n9\n"


def test_a_save_keeps_what_spoc_cannot_load(run, run_cell, tmp_path):
    eighths = np.array([0.5, 2, 3], ml_dtypes.float8_e4m3fn)
    safetensors.numpy.save_file({"f8": eighths, "x": np.zeros(9)}, tmp_path / "a.safetensors", {"format": "pt"})
    np.savez_compressed(tmp_path / "a.npz", words=["a", "bc"], x=np.zeros(9), größe=[1])
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("notes.txt", "kept")
    run(*(f'save "a.{ending}" (iota 3) ~name:"{name}"' for ending in ["safetensors", "npz"] for name in "xé"))

    arrays = dict(safetensors.deserialize((tmp_path / "a.safetensors").read_bytes()))
    iota = ("I32", np.arange(3, dtype="i4").tobytes())
    expected = {"f8": ("F8_E4M3", eighths.tobytes()), "x": iota, "é": iota}
    assert {name: (own["dtype"], own["data"]) for name, own in arrays.items()} == expected
    with safetensors.safe_open(tmp_path / "a.safetensors", "numpy") as saved:
        assert saved.metadata() == {"format": "pt"}
    assert "is F8_E4M3, which Sarek has no type for" in run_cell('load "a.safetensors" ~name:"f8"').stderr

    saved = np.load(tmp_path / "a.npz")
    assert (saved.files, saved["notes.txt"]) == (["words", "x", "größe", "notes.txt", "é"], b"kept")
    assert [saved[name].tolist() for name in ["words", "x", "größe", "é"]] == [["a", "bc"], [0, 1, 2], [1], [0, 1, 2]]


def test_a_file_of_several_arrays_lists_them(run_cell, tmp_path):
    np.savez(tmp_path / "a.npz", weight=np.zeros((2, 3), "f2"), step=np.int64(4), words=["a"])
    lines = [line.strip() for line in run_cell('let v = load "a.npz"').stderr.splitlines()]
    assert lines[0] == "error: cannot load `a.npz`: it has 3 arrays, so `~name` must say which one is meant"
    listed = ["= `weight`: float16, 2 × 3", "= `step`: int64, one value", "= `words`: '<U1', 1"]
    assert [line for line in lines if line.startswith("=")] == listed


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ('save "b.npy" [| bfloat16 1 |]', "NumPy has no `bfloat16`; save it as .safetensors"),
        ('save "b.npz" [| (1, bfloat16 1) |]', "NumPy has no `bfloat16`; save it as .safetensors"),
        ('save "b.safetensors" [| (1, 2) |]', "save them as .npz"),
        ('save "b.npy" [| 1 |] ~name:"x"', "`~name` is for .npz and .safetensors files"),
        ('load "a.npz" ~column:"x"', "`~column` is for CSV, Parquet and Arrow files"),
        ('load "t.parquet" ~skip:1', "`~skip` is for CSV files"),
        ('(load "a.npz" ~name:"half" : bfloat16 vector)', "annotate it as `float32 vector` or `float16 vector`"),
        ('load "a.npz" ~name:"large"', "does not fit in `int64`; annotate it as `uint64`"),
        ('load "a.npz" ~name:"hlaf"', "it has no array `hlaf`; did you mean `half`?"),
        ('load "pointer.safetensors"', "only Git LFS's pointer to the real file"),
        ('load "t.parquet" ~column:"name"', "its column `name` holds text"),
        ('load "t.parquet" ~column:"cuont"', "did you mean `count`?"),
        ('(load "t.parquet" ~column:"count" : int vector)', "row 2 has no value in column `count`"),
    ],
)
def test_a_mistake_is_explained(run_cell, tmp_path, code, error):
    np.savez(tmp_path / "a.npz", half=np.zeros(1, "f2"), large=np.array([2**63], "u8"))
    (tmp_path / "pointer.safetensors").write_text("version https://git-lfs.github.com/spec/v1\nsize 352824413\n")
    table = pa.table({"name": ["a", "b"], "count": [1, None]})
    pa.parquet.write_table(table, tmp_path / "t.parquet")
    assert error in run_cell(code).stderr
    assert not list(tmp_path.glob("b.*"))


@pytest.mark.parametrize("file", ["a.safetensors", "a.npz"])
def test_a_failed_save_leaves_the_old_file_whole(run_cell, tmp_path, file):
    def allow_only_the_data():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (409_600, 409_600))

    ARCHIVES[file][0](tmp_path / file, {"old": np.arange(5)})
    whole = (tmp_path / file).read_bytes()
    for old, cause in [(whole, "File too large"), (whole[:-9], "the file that is there was left as it is")]:
        (tmp_path / file).write_bytes(old)
        error = run_cell(f'save "{file}" (iota 102_400) ~name:"new"', preexec_fn=allow_only_the_data).stderr
        assert error.startswith(f"error: cannot save `{file}`: {cause}")
        assert (tmp_path / file).read_bytes() == old
        assert sorted(path.name for path in tmp_path.iterdir()) == [file, "cell.sarek"]


def write_stream(table, path, **options):
    with pa.ipc.new_stream(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as stream:
        stream.write_table(table, max_chunksize=17_001)


def writers():
    """Each way of writing a table, by the name of its file."""
    parquet, feather = pa.parquet.write_table, pa.feather.write_feather
    for codec in ["none", "snappy", "zstd", "gzip", "lz4", "brotli"]:
        yield f"{codec}.parquet", parquet, {"compression": codec, "row_group_size": 17_001}
        yield f"v2_{codec}.parquet", parquet, {"compression": codec, "data_page_version": "2.0", "data_page_size": 999}
    encodings = {"whole": "DELTA_BINARY_PACKED", "x": "BYTE_STREAM_SPLIT", "price": "DELTA_BYTE_ARRAY"}
    for version in ["1.0", "2.0"]:
        options = {"use_dictionary": False, "column_encoding": encodings, "data_page_version": version}
        yield f"encoded_{version}.parquet", parquet, options
    yield "checksums.parquet", parquet, {"write_page_checksum": True}
    yield "integers.parquet", parquet, {"store_decimal_as_integer": True}
    for codec in ["uncompressed", "lz4", "zstd"]:
        yield f"{codec}.feather", feather, {"compression": codec, "chunksize": 17_001}
        yield (
            f"polars_{codec}.arrow",
            lambda own, path, **how: pl.from_arrow(own).write_ipc(path, **how),
            {"compression": codec},
        )
    yield "stream.arrow", write_stream, {"compression": "zstd"}
    yield "polars.arrows", lambda own, path: pl.from_arrow(own).write_ipc_stream(path), {}
    yield "polars.parquet", lambda own, path: pl.from_arrow(own).write_parquet(path), {}
    yield "pandas.parquet", lambda own, path: own.to_pandas().to_parquet(path), {}
    yield "pandas.feather", lambda own, path: own.to_pandas().to_feather(path), {}


def test_a_table_loads_the_same_from_every_writer(run, tmp_path):
    rows = np.arange(20_000)
    x, is_missing = np.random.default_rng(1).normal(size=len(rows)), rows % 7 == 3
    columns = {
        "name": [f"a name that is too long to be inlined {row % 50}" for row in rows],
        "x": pa.array(x, mask=is_missing),
        "nested": [{"a": [1, 2], "b": "c"}] * len(rows),
        "whole": rows * 3 - 5,
        "day": [datetime.date(2020, 1, 2)] * len(rows),
        "kind": pa.array(["u", "v"] * (len(rows) // 2)).dictionary_encode(),
        "flag": rows % 3 == 0,
        "price": pa.array([Decimal(int(row) - 99) / 100 for row in rows], pa.decimal128(9, 2)),
        "level": pa.array(rows % 4 * 10, mask=is_missing).dictionary_encode(),
        "nothing": pa.nulls(len(rows)),
        "last": (rows % 200).astype("u1"),
    }
    gaps = np.where(is_missing, NAN, 0)
    expected = [x + gaps, rows * 3 - 5, rows % 3 == 0, (rows - 99) / 100, rows % 4 * 10 + gaps, rows * NAN, rows % 200]
    table, files = pa.table(columns), [file for file, _, _ in writers()]
    for file, write, options in writers():
        write(table, tmp_path / file, **options)
    notes = run(*(f'save "{file}.npy" (load "{file}" : float64 vector)' for file in files)).stderr
    for file in files:
        np.testing.assert_array_equal(np.load(tmp_path / f"{file}.npy"), np.stack(expected, 1), file, strict=True)
        assert f"`{file}` has {2 * is_missing.sum() + len(rows)} missing values, loaded as NaN" in notes
    assert notes.count("; left out `name`, `nested`, `day`, `kind`\n") == len(files)
    assert "more digits" not in notes


@pytest.mark.parametrize("version", ["V4", "V5"])
def test_numbers_are_found_after_columns_of_every_layout(loaded, tmp_path, version):
    kinds, parts, pairs = pa.array([0, 1], "i1"), [pa.array([1, 2]), pa.array(["a", "b"])], [[1, 2], [3, 4]]
    lists = [pa.large_list(pa.int8()), pa.list_view(pa.int8()), pa.list_(pa.int8(), 2)]
    others = [
        pa.UnionArray.from_sparse(kinds, parts),
        pa.UnionArray.from_dense(kinds, pa.array([0, 0], "i4"), parts),
        pa.RunEndEncodedArray.from_arrays([2], ["a"]),
        pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
        pa.array([["too long to be inlined"], None], pa.list_(pa.string_view())),
        pa.array([b"ab", b"cd"], pa.binary(2)),
        pa.array([1, 2], pa.decimal256(50)),
        *(pa.array(pairs, ty) for ty in lists),
    ]
    table = pa.table([*others, pa.array([7, None])], names=list(map(str, range(len(others) + 1))))
    write_stream(table, tmp_path / "t.arrows", metadata_version=getattr(pa.ipc.MetadataVersion, version))
    assert_same(loaded('load "t.arrows"')[0].ravel(), np.array([7, NAN], "f4"))


def test_a_stream_may_change_its_dictionary(loaded, tmp_path):
    parts = [([0, 1], [5, 6]), ([2, 0], [5, 6, 7]), ([0], [9])]
    batches = [pa.record_batch({"v": pa.DictionaryArray.from_arrays(*part)}) for part in parts]
    write_stream(pa.Table.from_batches(batches), tmp_path / "t.arrows", emit_dictionary_deltas=True)
    assert loaded('load "t.arrows" ~column:"v"')[0].tolist() == [5, 6, 7, 5, 9]


def test_streams_that_follow_each_other_are_refused(run_cell, tmp_path):
    write_stream(pa.table({"v": [1]}), path := tmp_path / "t.arrows")
    path.write_bytes(path.read_bytes() * 2)
    assert "it holds several streams" in run_cell('load "t.arrows"').stderr


@pytest.mark.parametrize("write", [pa.parquet.write_table, lambda table, path: pl.DataFrame(table).write_parquet(path)])
def test_durations_are_not_taken_for_numbers(loaded, tmp_path, write):
    write(pa.table({"pair": [{"a": 1, "b": 2}], "wait": [datetime.timedelta(1)], "n": [3]}), tmp_path / "t.parquet")
    values, notes = loaded('load "t.parquet"')
    assert values.tolist() == [[3]]
    assert "`wait`" in notes


@pytest.mark.parametrize("file", ["t.parquet", "t.feather"])
def test_the_index_of_pandas_is_left_out_unless_it_is_named(loaded, tmp_path, file):
    frame = pd.DataFrame({"Height": [1.5, 0.123456789], "wait": pd.to_timedelta([1, 2], "s"), "n": [3, 4]}, [10, 7])
    write = pd.DataFrame.to_parquet if file == "t.parquet" else pd.DataFrame.to_feather
    for name in [None, "year"]:
        write(frame.rename_axis(name), tmp_path / file)
        values, notes = loaded(f'load "{file}"')
        assert_same(values, frame[["Height", "n"]].to_numpy("f4"))
        assert f'`~column:"{name or ""}"` loads it' in notes
        assert "more digits than `float32` holds, as in 0.123456789 in row 2 of column `Height`" in notes
        assert_same(loaded(f'load "{file}" ~column:"{name or ""}" : int64 vector')[0], np.array([10, 7]))
    assert loaded(f'load "{file}" ~columns:["n"; "height"]')[0][0].tolist() == [3, 1.5]


@pytest.mark.parametrize("ending", ["parquet", "arrow", "arrows", "csv"])
def test_every_type_goes_through_a_table_exactly(run, tmp_path, ending):
    arrays = {name: extremes(name) for name in [*NUMPY_TYPES, "bfloat16"]}
    safetensors.numpy.save_file(arrays, tmp_path / "in.safetensors")
    fields = "; ".join(f"of_{name} = (v_{name} : {name} vector).(i)" for name in arrays)
    ran = run(
        f"type row = {{ {'; '.join(f'of_{name} : {name}' for name in arrays)} }}",
        *(f'let v_{name} : {name} vector = load "in.safetensors" ~name:"{name}"' for name in arrays),
        f'save "t.{ending}" (init 6 (fun i -> {{ {fields} }}))',
        *(
            f'save "o.safetensors" (load "t.{ending}" ~column:"of_{name}" : {name} vector) ~name:"{name}"'
            for name in arrays
        ),
    )
    assert "note:" not in ran.stderr
    saved = safetensors.numpy.load_file(tmp_path / "o.safetensors")
    for name, values in arrays.items():
        assert_same(saved[name], values)
    readers = {
        "parquet": [pd.read_parquet, pl.read_parquet],
        "arrow": [pd.read_feather, pl.read_ipc],
        "arrows": [lambda path: pa.ipc.open_stream(path).read_pandas(), pl.read_ipc_stream],
    }
    for frame in (read(tmp_path / f"t.{ending}") for read in readers.get(ending, [])):
        for name, values in arrays.items():
            assert_same(frame[f"of_{name}"].to_numpy(), values.astype("f4") if name == "bfloat16" else values)


@pytest.mark.parametrize("file", ["a.safetensors", "a.npz"])
def test_programs_that_add_to_one_file_lose_nothing(tmp_path, file):
    names = [[f"{writer}{number}" for number in range(20)] for writer in "pqr"]
    for number, own in enumerate(names):
        (tmp_path / f"{number}.sarek").write_text("".join(f'save "{file}" [| 1 |] ~name:"{name}"\n' for name in own))
    writers = [subprocess.Popen([SPOC, "run", "--device=cpu", f"{n}.sarek"], cwd=tmp_path) for n in range(len(names))]
    assert [writer.wait(60) for writer in writers] == [0] * len(names)
    assert sorted(ARCHIVES[file][1](tmp_path / file)) == sorted(name for own in names for name in own)


def test_a_failed_first_save_leaves_no_file(run_cell, tmp_path):
    assert "safetensors" in run_cell('save "a.npz" [| bfloat16 1. |]').stderr
    assert not (tmp_path / "a.npz").exists()


def test_an_archive_from_another_tool_keeps_its_comment_and_gets_the_new_value(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x", "w") as entry:
        archive.comment = b"kept"
        np.save(entry, [1])
    run('save "a.npz" [| 5 |] ~name:"x"')
    with np.load(tmp_path / "a.npz") as saved:
        assert (saved["x"].tolist(), saved.zip.comment) == ([5], b"kept")


def test_a_typed_column_never_becomes_infinite(run_cell, tmp_path):
    pd.DataFrame({"a": [1.0, 1e300]}).to_parquet(tmp_path / "a.parquet.gzip", compression="gzip")
    assert "row 2 has `1e300` in column `a`, which is no `float32`" in run_cell('load "a.parquet.gzip"').stderr
