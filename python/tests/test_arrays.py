"""Arrays of each library, going in and coming out."""

import gc
import weakref

import numpy as np
import pytest
import spoc
from libraries import ALL, DEVICES, SCALE, WRITABLE, Library, address, on_host
from numpy.testing import assert_allclose, assert_array_equal

scale, same = spoc.sarek(SCALE), spoc.sarek("fun x -> x")
double = spoc.sarek("fun v -> map (fun x -> x + x) v")
TYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
]


@pytest.mark.parametrize("library", ALL)
def test_a_result_has_the_kind_of_the_first_array(library):
    x = library.floats(30, 7)
    norms = spoc.sarek("fun m -> map sqrt (reduce_rows (+.) 0. (map (fun a -> a *. a) m)), sum m")
    found, total = norms(x)
    assert (type(found), found.device, total) == (type(x), x.device, 209 * 105)
    assert_allclose(on_host(found), np.linalg.norm(on_host(x), axis=1), 1e-6)


@pytest.mark.parametrize("library", WRITABLE)
@pytest.mark.parametrize("dtype", [*TYPES, "complex64", "complex128"])
def test_each_type_goes_in_and_out_with_no_copy(library, dtype):
    values = (np.arange(24).reshape(2, 3, 4) % 5).astype(dtype)
    x = library.array(values)
    assert address(same(x)) == address(x)
    assert_array_equal(on_host(spoc.sarek("fun v -> copy v")(x)), values, strict=True)


VIEWS = {
    "dense": lambda x: x,
    "every other": lambda x: x[::2],
    "columns": lambda x: x[:, 1:4],
    "transposed": lambda x: x.T,
    "off by one": lambda x: x.reshape(-1)[1:],
    "off by two": lambda x: x.reshape(-1)[2:-6].reshape(-1, 8),
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("library", WRITABLE)
@pytest.mark.parametrize("device", [None, *DEVICES])
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_read_and_written_on_any_device(library, device, view):
    x, model = library.floats(66, 8), np.arange(66 * 8, dtype=np.float32).reshape(66, 8)
    assert_array_equal(on_host(double(VIEWS[view](x), device=device)), 2 * VIEWS[view](model))
    for factor in (3, 0.5):
        scale(factor, VIEWS[view](x), device=device, block=64)
        VIEWS[view](model)[...] *= factor
        x += 1
        model += 1
    assert_array_equal(on_host(x), model)


@pytest.mark.parametrize("library", WRITABLE)
def test_skeletons_that_load_many_elements_at_once_take_any_alignment(library):
    work = spoc.sarek("fun v m -> sum v, scan (+.) 0. v, sort v, matmul m m")
    for start in (0, 1, 2):
        values = (np.arange(9000) % 7).astype(np.float32)
        whole, halves = library.array(values), library.array(values.astype(np.float16))
        total, scanned, ordered, product = work(whole[start:], halves[start : start + 4096].reshape(64, 64))
        square = values[start : start + 4096].reshape(64, 64)
        assert total == values[start:].sum()
        assert_array_equal(on_host(scanned), values[start:].cumsum())
        assert_array_equal(on_host(ordered), np.sort(values[start:]))
        assert_allclose(on_host(product), square @ square, 1e-3)


def test_numpy_s_other_layouts():
    values = np.arange(6, dtype=np.float32)
    misaligned = np.frombuffer(bytearray(25), np.float32, offset=1)
    misaligned[:] = values
    for x in (misaligned, values.astype(">f4"), values[::-1].copy()[::-1]):
        scale(2, x)
        assert_array_equal(x, 2 * values)


@pytest.mark.parametrize("align", [False, True])
def test_structured_arrays_are_records(align):
    bodies = np.zeros(5, np.dtype([("alive", "?"), ("Mass", "f8"), ("at", "f4", 2)], align=align))
    bodies["Mass"] = np.arange(5)
    code = "run (kern v -> v.(thread_idx_x).at <- (float v.(thread_idx_x).mass, 1.)) bodies ~block:5 ;; copy bodies"
    copied = np.asarray(spoc.sarek(code, bodies=bodies))
    assert_array_equal(bodies["at"], [[k, 1] for k in range(5)])
    assert_array_equal(copied["mass"], np.arange(5))


@pytest.mark.parametrize("library", WRITABLE)
@pytest.mark.parametrize("device", [None, *DEVICES])
def test_swaps_and_arrays_that_are_given_twice(library, device):
    a, b = library.floats(4), library.floats(4)
    step = "let t = zeros 4 in for _ = 1 to n do blit (map (fun x -> x +. 1.) a) t; swap a t done; swap a b; t"
    t = spoc.sarek(f"fun n a b -> {step}")(301, a, b, device=device)
    assert [on_host(own).tolist() for own in (a, b, t)] == [[0, 1, 2, 3], [301, 302, 303, 304], [300, 301, 302, 303]]
    assert spoc.sarek("fun a b -> fill a 9.; b.(3) <- 1.; sum b")(a, a, device=device) == 28
    assert on_host(a).tolist() == [9, 9, 9, 1]


@pytest.mark.parametrize("library", WRITABLE)
@pytest.mark.parametrize("view", ["dense", "transposed"])
def test_python_may_change_an_array_that_sarek_has_kept(library, view):
    x = VIEWS[view](library.floats(2, 2))
    total, clear = spoc.sarek("fun () -> sum x", x=x), spoc.sarek("fun () -> fill x 1.", x=x)
    x += 1
    assert total() == 10
    clear()
    assert on_host(x).sum() == 4


@pytest.mark.parametrize("library", WRITABLE)
def test_a_vector_is_shared_both_ways(library):
    vector = spoc.sarek("init 4 float", device=library.place)
    shared = library.module.from_dlpack(vector)
    assert (vector.shape, vector.dtype) == ((4,), np.float32)
    for device in DEVICES:
        before = on_host(shared).copy()
        shared += 1
        scale(2, vector, device=device)
        assert_array_equal(on_host(shared), 2 * (before + 1))
    before = on_host(shared).copy()
    del vector
    spoc.sarek("sum (make 4 9.)", device=library.place)
    assert_array_equal(on_host(shared), before)


def test_a_vector_keeps_its_owner_alive_and_no_longer():
    x = np.ones(4, np.float32)
    owner, vector = weakref.ref(x), spoc.sarek("sub x 1 2", x=x)
    del x
    assert np.asarray(vector).tolist() == [1, 1]
    assert owner() is not None
    del vector
    gc.collect()
    assert owner() is None
    x = np.ones(4, np.float32)
    owner = weakref.ref(x)
    scale(2, x)
    del x
    assert owner() is None


def read_only():
    frozen = np.ones(4, np.float32)
    frozen.flags.writeable = False
    return [frozen, frozen[::2], np.broadcast_to(np.float32(1), (4,))]


@pytest.mark.parametrize("write", ["fill v 2.", "v.(0) <- 2.", "swap v (zeros (length v))", f"run ({SCALE}) 2. v"])
def test_a_read_only_array_is_not_written(write):
    torch, jax = Library("torch").module, Library("jax")
    for x in [*read_only(), torch.ones(1).expand(4), jax.array(np.ones(4, np.float32))]:
        with pytest.raises(spoc.Error, match="read-only"):
            spoc.sarek(f"fun v -> {write}")(x)
        assert on_host(double(x)).tolist() == [2] * len(x)


def test_other_values():
    spoc.sarek("type layer = { w : float32 vector; gain : float32 }")
    total = spoc.sarek(
        'fun ~name ?(by = 1) layers -> name ^ "!", List.map (fun l -> l.gain *. float by *. sum l.w) layers'
    )
    layers = [{"w": np.ones(2, np.float32), "gain": gain} for gain in (1, 2.5)]
    assert total(layers, name="a", by=np.int64(2)) == ("a!", [4, 10])
    assert spoc.sarek("(n *. 0.5, n / 2, rows + rows2, float64 x)", n=3, rows=1, rows2=2, x=0.1) == (1.5, 1, 3, 0.1)
    assert same(2**40) == 2**40
    assert spoc.sarek("fun f x -> f (f x)")(spoc.sarek("fun x -> x * 3"), 2) == 18
    assert spoc.sarek("let rate = 2\nlet by_rate x = rate * x")(4) == 8


def test_a_function_that_was_returned_does_not_change():
    first = spoc.sarek("let offset = 1\nfun x -> x + offset")
    spoc.sarek("let offset = 100")
    assert first(1) == 2
