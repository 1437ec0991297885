"""Bad input is an error that says why, and never a crash."""

import numpy as np
import pytest
import spoc
import torch
from libraries import DEVICES, SCALE, WRITABLE, needs_cuda, on_host

scale, total = spoc.sarek(SCALE), spoc.sarek("fun v -> sum v")
poke = spoc.sarek("kern (at : int32 vector) v -> v.(at.(0)) <- 5.")


def freed(bytes_left):
    x = torch.ones(1000)
    x.untyped_storage().resize_(bytes_left)
    return x


def circular():
    own = []
    own.append(own)
    return own


BAD = {
    "objects": (lambda: np.array([None, 1]), "Python objects"),
    "text": (lambda: np.array(["a"]), "text"),
    "dates": (lambda: np.array(["2024"], "M8[Y]"), "datetime64"),
    "long doubles": (lambda: np.ones(2, np.longdouble), "float128"),
    "a mask": (lambda: np.ma.masked_array([1.0, 2.0], [True, False]), "mask"),
    "seven axes": (lambda: np.ones((2,) * 7), "axes"),
    "integers": (lambda: np.ones(2, bool), "bool vector"),
    "a list": (lambda: [1.0, 2.0], "list"),
    "a set": (lambda: {1}, "`set`"),
    "a vast number": (lambda: 10**30, "64 bits"),
    "a circle": (circular, "nested"),
    "no device": (lambda: torch.ones(2, device="meta"), "meta"),
    "sparse": (lambda: torch.eye(2).to_sparse(), "sparse"),
    "8-bit floats": (lambda: torch.ones(2).to(torch.float8_e4m3fn), "float8"),
    "freed": (lambda: freed(0), "freed"),
    "shrunk": (lambda: freed(8), "resized"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_argument(name):
    make, message = BAD[name]
    total(torch.ones(2))
    with pytest.raises(spoc.Error, match=message):
        total(make())
    assert total(np.ones(2)) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: scale(x), "takes 2 arguments"),
        (lambda x: scale(2, x, blok=4), "has no label `~blok`"),
        (lambda x: scale(2, x, **{"a b": 4}), "has no label"),
        (lambda x: scale(2, x, device="tpu"), "no device matches"),
        (lambda x: scale("2", x), "string"),
        (lambda x: spoc.sarek("1 +"), "line 1"),
        (lambda x: spoc.sarek("let rec f n = 1 + f n\nf 0"), "deep"),
        (lambda x: spoc.sarek("fun l -> List.length l")([1, "a"]), "expected"),
    ],
)
def test_a_bad_call(call, message):
    with pytest.raises(spoc.Error, match=message):
        call(np.ones(2, np.float32))


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize(
    "spoil", [lambda x: x.resize_(1 << 22), lambda x: x.untyped_storage().resize_(0), torch.Tensor.set_]
)
def test_a_kept_tensor_that_loses_its_memory(place, spoil):
    x = torch.ones(1000, device=place)
    later, vector = spoc.sarek("fun () -> sum x", x=x), spoc.sarek("x", x=x)
    assert later() == 1000
    spoil(x)
    for use in (later, lambda: total(vector), lambda: np.asarray(vector)):
        with pytest.raises(spoc.Error, match="resized or freed"):
            use()


@pytest.mark.parametrize("library", WRITABLE)
@pytest.mark.parametrize("device", [None, *DEVICES])
def test_a_bad_index_is_raised_by_its_call_or_at_the_end_of_the_queue(library, device):
    x, good, bad = library.floats(3), library.array(np.int32([0])), library.array(np.int32([3]))
    with pytest.raises(IndexError, match="index 3 is out of bounds for `v`") as raised:
        poke(bad, x, device=device)
    assert isinstance(raised.value, spoc.Error)
    with pytest.raises(IndexError), spoc.queued():
        poke(good, x, device=device)
        poke(bad, x, device=device)
    scale(2, x, device=device)
    assert on_host(x).tolist() == [10, 2, 4]
